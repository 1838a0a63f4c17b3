// An echo server made with Node's `ws`. Usage: server.cjs FOLDER. It writes `urls.json` in FOLDER.

const fs = require("node:fs");
// The folder of the tools' programs is on the PATH, and their packages are above it.
const { WebSocketServer } = require(require.resolve("ws", { paths: process.env.PATH.split(":") }));

const server = new WebSocketServer({ host: "127.0.0.1", port: 0, perMessageDeflate: { threshold: 0 } }, () => {
  process.chdir(process.argv[2]);
  fs.writeFileSync("urls.new", JSON.stringify({ WS: `ws://127.0.0.1:${server.address().port}` }));
  fs.renameSync("urls.new", "urls.json");
});

server.on("connection", (socket, request) => {
  socket.on("error", console.error);
  socket.on("message", (data, binary) => {
    if (request.url === "/describe") {
      socket.send(JSON.stringify({ binary, size: data.length, extensions: socket.extensions }));
    } else {
      socket.send(data, { binary });
    }
  });
  if (request.url === "/ping") {
    socket.on("pong", (data) => socket.send(`pong ${data}`));
    socket.ping("one");
  }
});
