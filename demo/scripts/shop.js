// A k6 script for the demo's shop: shoppers log in, compare all items and buy the cheapest.
import { check, group, sleep } from "k6";
import http from "k6/http";
import { Counter } from "k6/metrics";

const BASE_URL = __ENV.BASE_URL || "http://127.0.0.1:8080";
const JSON_HEADERS = { "Content-Type": "application/json" };
const sold = new Counter("items_sold");

export const options = {
  vus: 5,
  duration: "10m",
  thresholds: { "http_req_duration{group:::buy}": ["p(95)<3000"], items_sold: ["count>0"] },
};

/** @returns {void} */
export default function () {
  const user = JSON.stringify({ user: `scripted-${__VU}` });
  const token = http.post(`${BASE_URL}/login`, user, { headers: JSON_HEADERS }).json("token");
  const items = /** @type {{ name: string, price: number }[]} */ (http.get(`${BASE_URL}/items`).json());
  const cheapest = items.reduce((best, item) => (item.price < best.price ? item : best));
  group("buy", () => {
    const headers = { ...JSON_HEADERS, Authorization: `Bearer ${token}` };
    const order = http.post(`${BASE_URL}/orders`, JSON.stringify({ item: cheapest.name, count: 1 }), { headers });
    if (check(order, { "the order is paid": (response) => response.json("state") === "paid" })) {
      sold.add(1);
    }
  });
  if (__ITER % 10 === 0) {
    console.log(`shopper ${__VU} likes the ${cheapest.name}`);
  }
  sleep(0.5);
}
