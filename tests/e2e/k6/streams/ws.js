import http from "k6/http";
import ws from "k6/ws";
import { fact, refusal } from "../../../../crates/k6/tests/scripts/lib/fact.js";

export const options = { thresholds: { "ws_sessions{status:101}": [], "ws_sessions{status:403}": [], "ws_msgs_sent{name:own}": [], "ws_sessions{subproto:b}": [] } };
const { WS, SSE } = __ENV;

// Gives the events of one session in their order, and its response.
function session(url, params, act = () => {}) {
  const events = [];
  const { status, body, headers } = ws.connect(url, params, (socket) => {
    for (const name of ["open", "message", "ping", "close"]) socket.on(name, (...all) => events.push([name, ...all]));
    socket.on("binaryMessage", (data) => events.push([...new Uint8Array(data)]));
    socket.on("error", (error) => events.push([error.error(), String(error), error.code]));
    act(socket, events);
  });
  return JSON.stringify([events, status, body, Object.keys(headers).sort()]);
}

export default function () {
  const params = { headers: { "x-a": "b", "Sec-WebSocket-Protocol": "a, b", "User-Agent": "own" }, compression: "deflate", tags: { name: "own" } };
  fact("all kinds", () => session(`${WS}/?headers=1&ping=1`, params, (socket, events) => {
    fact("keys", () => Object.keys(socket).sort());
    refusal("text as binary", () => socket.sendBinary("x"));
    fact("nothing as binary", () => socket.sendBinary());
    fact("no time", () => socket.setTimeout(() => {}, 0));
    socket.on("ping", () => socket.ping());
    socket.on("pong", () => {
      ["é", 5, "long ".repeat(3)].forEach((one) => socket.send(one));
      socket.sendBinary(new Uint8Array([1, 2]).buffer);
    });
    socket.on("binaryMessage", () => {
      socket.close();
      events.push("after");
      socket.ping();
      socket.close();
    });
  }));
  fact("cookies", () => http.cookieJar().cookiesForURL(WS.replace("ws", "http")));
  fact("with a cookie", () => session(`${WS}/?headers=1&after=0&close=1000`, { headers: { "User-Agent": "own" } }));
  for (const end of ["close=1001", "close=1011", "close=4000", "cut=1"]) fact(end, () => session(`${WS}/?after=0&${end}`, null));
  fact("own code", () => session(WS, {}, (socket) => socket.close(4001)));
  fact("timers", () => session(WS, {}, (socket, events) => {
    let ticks = 0;
    socket.setInterval(() => ++ticks === 3 && socket.setTimeout(() => socket.close(1000), 1), 5);
    Promise.resolve().then(() => events.push("too late"));
  }));
  fact("a flood", () => ws.connect(`${WS}/?push=3000&after=0&close=1000`, (socket) => {
    let sum = 0;
    socket.on("message", (text) => (sum += Number(text)));
    socket.on("close", () => console.log(sum));
  }).status);
  fact("forbidden", () => session(`${WS}/forbidden`, {}));
  fact("no socket", () => session(`${SSE.replace("http", "ws")}/plain/a`, {}));
  fact("another scheme", () => ws.connect(SSE, () => {}).error);
  fact("untrusted", () => ws.connect(__ENV.WSS, () => {}).status);
  fact("no function", () => ws.connect(WS, {}, 5));
  fact("no arguments", () => ws.connect(WS));
  fact("gzip", () => ws.connect(WS, { compression: "gzip" }, () => {}));
  fact("a handler throws", () => session(WS, {}, (socket) => socket.on("open", () => { throw new Error("own"); })));
}
