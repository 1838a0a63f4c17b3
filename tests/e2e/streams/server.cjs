// An echo server made with Node's `ws`, and a server in HTTP/2 whose streams end badly.
// Usage: server.cjs FOLDER. It writes `urls.json` in FOLDER.

const { once } = require("node:events");
const fs = require("node:fs");
const http2 = require("node:http2");
const zlib = require("node:zlib");
// The folder of the tools' programs is on the PATH, and their packages are above it.
const { WebSocketServer } = require(require.resolve("ws", { paths: process.env.PATH.split(":") }));

const server = new WebSocketServer({ host: "127.0.0.1", port: 0, perMessageDeflate: { threshold: 0 } });
const multiplexed = http2.createServer().listen(0, "127.0.0.1");

Promise.all([once(server, "listening"), once(multiplexed, "listening")]).then(() => {
  const [socket, H2] = [server, multiplexed].map((one) => `127.0.0.1:${one.address().port}`);
  process.chdir(process.argv[2]);
  fs.writeFileSync("urls.new", JSON.stringify({ WS: `ws://${socket}`, H2 }));
  fs.renameSync("urls.new", "urls.json");
});

multiplexed.on("stream", (stream, { ":path": path }) => {
  stream.on("error", console.error).resume();
  if (path.startsWith("/shop.")) {
    // An empty message is followed by the status INTERNAL, or by none.
    stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: path.endsWith("Get") });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "13" }));
    stream.end(new Uint8Array(5));
  } else {
    stream.respond({ "content-type": "text/event-stream", "content-encoding": "gzip" });
    stream.write(zlib.gzipSync("data: a\n\ndata: b\n\n"), () => (path === "/reset" ? stream.destroy(new Error(path)) : stream.end()));
  }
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
