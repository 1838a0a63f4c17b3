import grpc from "k6/net/grpc";
import { fact, refusal } from "../../../../crates/k6/tests/scripts/lib/fact.js";

export const options = { thresholds: { "grpc_streams{method:List}": [], "grpc_streams{service:shop.Shop}": [], "grpc_streams{name:/shop.Shop/Sum}": [] } };
const [client, described] = [new grpc.Client(), new grpc.Client()];
const methods = client.load([__ENV.PROTO], "shop.proto");
described.loadProtoset(`${__ENV.FOLDER}/shop.protoset`);
const cacerts = [open(`${__ENV.FOLDER}/authority.pem`)];

// k6 has no fixed order of keys.
const sorted = (_, value) => (value?.constructor === Object && !value.toJSON ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value);
const plain = (value) => JSON.stringify(JSON.parse(JSON.stringify(value)), sorted);
const invoke = (name, method, ...rest) => fact(name, () => plain(client.invoke(`shop.Shop/${method}`, ...rest)));

async function stream(method, act, params) {
  const [own, events] = [new grpc.Stream(client, `shop.Shop/${method}`, params), []];
  own.on("data", (item, { ts }) => events.push([item.count, typeof ts]));
  own.on("error", (error) => events.push([plain(error), String(error), error.code === grpc.StatusFailedPrecondition]));
  await new Promise((resolve) => [own.on("end", resolve), act(own)]);
  console.log(method, JSON.stringify(events));
}

export default async function () {
  fact("methods", () => plain(methods));
  fact("constants", () => [grpc.StatusOK === 0, grpc.StatusOK == 0, !grpc.StatusOK, String(grpc.StatusNotFound), grpc.StatusNotFound + 1, String(grpc.HealthCheckServing)]);
  fact("a status", () => grpc.StatusNotFound);
  fact("a late load", () => client.load([], "shop.proto"));
  invoke("no connection", "Echo", {});
  fact("a wrong param", () => client.connect(__ENV.GRPC, { foo: 1 }));
  refusal("untrusted", () => client.connect(__ENV.GRPCS, { timeout: 200 }));
  fact("connect", () => client.connect(__ENV.GRPCS, { tls: { cacerts }, authority: "shop.test" }));
  invoke("empty", "Echo", {});
  const item = { item_name: "é", count: "2", big: 5, price: 1.5, blob: "AQI=", colour: 1, tags: ["x"], stock: { a: 1 }, made: "2020-01-02T03:04:05.5Z", order: {}, isNew: false, word: "w" };
  invoke("full", "Echo", item, { metadata: { "X-A": "b", "x-b-bin": new Uint8Array([65, 66]) } });
  fact("as an object", () => {
    const answer = client.invoke("shop.Shop/Echo", {});
    answer.message.count = 7;
    return [Object.keys({ ...answer }), answer.message.count, "error" in answer, answer.none, String(answer)];
  });
  invoke("a wrapper", "Shout", "hi");
  invoke("discarded", "Echo", {}, { discardResponseMessage: true });
  invoke("a status", "Get", { status: 5 });
  invoke("too large", "Get", { size: 5e6 });
  fact("a deadline", () => client.invoke("shop.Shop/Get", { pause: 9 }, { timeout: "50ms" }).status === grpc.StatusDeadlineExceeded);
  invoke("no such method", "None", {});
  invoke("no message", "Echo");
  invoke("a wrong param", "Echo", {}, { foo: 1 });
  refusal("no such field", () => client.invoke("shop.Shop/Echo", { foo: 1 }));
  refusal("a number as metadata", () => client.invoke("shop.Shop/Echo", {}, { metadata: { a: 1 } }));
  fact("health", () => client.healthCheck().status === grpc.HealthCheckServing);
  refusal("the health of nothing", () => client.healthCheck("none"));
  const answers = await Promise.all([3, 4].map((count) => client.asyncInvoke("shop.Shop/Get", { count })));
  console.log(answers.map((one) => one.message.count), await client.asyncInvoke("shop.Shop/None", {}).catch(() => "rejected"));

  await stream("List", (own) => own.write({ count: 2 }));
  await stream("List", (own) => own.write({ count: 1, status: 9 }));
  await stream("Get", (own) => own.write({ count: 2 }));
  await stream("Sum", (own) => [own.write({ count: 2 }), own.write({ count: 3 }), own.end(), own.end()]);
  await stream("Chat", (own) => [own.write({ count: 0 }), own.on("data", ({ count }) => (count < 2 ? own.write({ count: count + 1 }) : own.end()))]);
  await stream("List", (own) => [own.write({ count: -1, pause: 0.3 }), own.on("data", () => client.close())]);

  const reflecting = new grpc.Client();
  reflecting.connect(__ENV.GRPC, { plaintext: true, reflect: true });
  fact("reflected", () => reflecting.invoke("shop.Shop/Shout", "a").message);
  described.connect(__ENV.GZIP, { plaintext: true, maxSendSize: 10 });
  fact("compressed", () => described.invoke("shop.Shop/Get", { size: 1000 }).message.itemName.length);
  fact("too large to send", () => plain(described.invoke("shop.Shop/Shout", "a".repeat(20)).error));
}
