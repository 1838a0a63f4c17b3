// Each user keeps one connection, and makes a unary call on it in each iteration.
/* global __ENV, __ITER */
import grpc from "k6/net/grpc";

const client = new grpc.Client();
client.load([], "echo.proto");
const item = { id: 7, name: "kettle" };

export default function () {
  if (__ITER === 0) {
    client.connect(__ENV.TARGET, { plaintext: true });
  }
  const { status } = client.invoke("bench.Echo/Say", item);
  if (status !== grpc.StatusOK) {
    throw new Error(`the status is ${status}`);
  }
}
