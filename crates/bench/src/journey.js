// journey.toml, as a k6 script. THINK gives each iteration a pause of so many seconds.
import { check, sleep } from "k6";
import http from "k6/http";

export const options = { thresholds: { checks: ["rate==1"] } };
const target = __ENV.TARGET;
const think = Number(__ENV.THINK ?? 0);
/** @param {import("k6/http").Response} response */
const isOk = (response) => response.status === 200;

export default function () {
  const json = { "Content-Type": "application/json" };
  const user = { user: `user-${__VU}`, nonce: 1 + Math.floor(Math.random() * 1000000) };
  const login = http.post(`${target}login`, JSON.stringify(user), { headers: json });
  check(login, { status: isOk });
  const bearer = `Bearer ${login.json("name")}`;

  const items = http.get(`${target}items`, { headers: { Authorization: bearer } });
  check(items, { status: isOk, stock: (response) => response.json("in_stock") === true });
  const item = items.json("id");

  const headers = { "Content-Type": "application/json", Authorization: bearer };
  const order = http.post(`${target}orders/${item}`, JSON.stringify({ item }), { headers });
  check(order, { status: isOk, body: (response) => /** @type {string} */ (response.body).includes("price") });
  if (think > 0) {
    sleep(think);
  }
}
