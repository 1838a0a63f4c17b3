// Each user keeps one socket for SECONDS, and sends MESSAGE again whenever its echo has come.
/* global __ENV */
// @ts-expect-error The types are those of a later k6, which calls this module k6/websockets.
import { WebSocket } from "k6/experimental/websockets";
import { setTimeout } from "k6/timers";

const message = __ENV.MESSAGE;

export default function () {
  const socket = new WebSocket(`ws://${__ENV.TARGET}/`);
  let isOver = false;
  socket.onmessage = () => (isOver ? socket.close() : socket.send(message));
  socket.onopen = () => {
    setTimeout(() => (isOver = true), 1000 * Number(__ENV.SECONDS));
    socket.send(message);
  };
}
