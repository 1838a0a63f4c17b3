import { Blob, WebSocket } from "k6/experimental/websockets";
import { fact, refusal } from "../../../../crates/k6/tests/scripts/lib/fact.js";

const { WS, SSE } = __ENV;

// Prints the events of one socket in their order.
async function session(name, act, ...args) {
  const [socket, events] = [new WebSocket(...args), []];
  await new Promise((resolve) => {
    for (const type of ["open", "message", "ping", "pong", "error", "close"]) {
      socket.addEventListener(type, (event) => {
        const data = event.data instanceof ArrayBuffer ? [...new Uint8Array(event.data)] : event.data;
        events.push([type, socket.readyState, Object.keys(event), event.target === socket, data, event.error]);
      });
    }
    socket.addEventListener("close", resolve);
    act(socket, events);
  });
  console.log(name, JSON.stringify([events, socket.protocol, socket.extensions]));
}

export default async function () {
  const params = { headers: { "x-a": "b", "User-Agent": "own" }, compression: "deflate" };
  await session("all kinds", (socket, events) => {
    fact("at first", () => JSON.stringify(socket));
    fact("too early", () => socket.send("x"));
    fact("binary type", () => (socket.binaryType = "x"));
    socket.onopen = () => events.push("the property first");
    socket.addEventListener("ping", () => socket.ping());
    socket.addEventListener("pong", () => [new Uint8Array([1, 2]).buffer, new Uint16Array([1]), "end"].forEach((one) => socket.send(one)));
    socket.onmessage = ({ data }) => {
      if (data.size) socket.binaryType = "arraybuffer";
      if (data !== "end") return;
      socket.close();
      fact("too late", () => socket.send("x"));
    };
  }, `${WS}/?headers=1&ping=1`, ["a", "b"], params);
  for (const end of ["close=1000", "close=1011", "cut=1"]) await session(end, () => {}, `${WS}/?after=0&${end}`);
  await session("forbidden", () => {}, `${WS}/forbidden`);
  await session("closed at once", (socket) => socket.close(), WS);
  await session("own code", (socket) => (socket.onopen = () => socket.close(4001, "why")), WS, "alone");
  await Promise.all([1, 2, 3].map(() => session("side by side", (socket) => {
    socket.onopen = () => setTimeout(() => socket.send("a"), 5);
    socket.onmessage = () => socket.close();
  }, WS)));
  for (const args of [[SSE], [], [`${WS}/#a`], [WS, null, { foo: 1 }], [WS, null, { compression: "x" }]]) fact("refused", () => new WebSocket(...args));

  const blob = new Blob(["ab", new Uint8Array([99]), new Uint8Array([100, 101]).buffer], { type: "text/x" });
  console.log(blob.size, blob.type, await blob.text(), String(await blob.bytes()), (await blob.arrayBuffer()).byteLength);
  console.log(await blob.slice(1, -1).text(), await blob.slice(3).text(), new Blob().size);
  refusal("a number as a part", () => new Blob([5]));
}
