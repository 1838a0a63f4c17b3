// Many servers listen as soon as they are imported, and several processes load a suite before any
// of them has a test to run. So a server gets a fixed port only in the process that needs it.

const { Server } = require("node:net");

const { listen } = Server.prototype;
/** @type {{server: any, port: number, address: unknown[]}[]} */
const waiting = [];

/** From now on, a server that asks for a fixed port gets a free one. */
exports.postpone = () => {
  Server.prototype.listen = function (/** @type {any[]} */ ...all) {
    const port = Number(all[0]?.port ?? all[0]);
    if (!(port > 0)) return Reflect.apply(listen, this, all);
    waiting.push({ server: this, port, address: all.filter((one) => typeof one !== "function") });
    return Reflect.apply(listen, this, [typeof all[0] === "object" ? { ...all[0], port: 0 } : 0, ...all.slice(1)]);
  };
};

/** Leaves later servers alone. */
exports.release = () => void (Server.prototype.listen = listen);

/** Moves the servers to the ports that they have asked for. */
exports.bind = () => {
  exports.release();
  for (const { server, address } of waiting.filter((one) => one.server.listening)) {
    // The server's own `close` would tell its listeners.
    server._handle.close();
    server._handle = null;
    Reflect.apply(listen, server, address);
  }
};

exports.firstWanted = () => waiting[0]?.port;
