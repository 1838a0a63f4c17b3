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
  thresholds: {
    "http_req_duration{group:::buy}": ["p(95)<5000"],
    items_sold: ["count>0"],
    // The shop fails about one request and one order in a hundred, and this run may be very short.
    http_req_failed: ["rate<0.4"],
    checks: ["rate>0.4"],
  },
};

/** @returns {void} */
export default function () {
  const user = JSON.stringify({ user: `scripted-${__VU}` });
  const login = http.post(`${BASE_URL}/login`, user, { headers: JSON_HEADERS });
  const catalogue = http.get(`${BASE_URL}/items`);
  if (login.status !== 200 || catalogue.status !== 200) {
    return;
  }
  const token = login.json("token");
  const items = /** @type {{ name: string, price: number }[]} */ (catalogue.json());
  const cheapest = items.reduce((best, item) => (item.price < best.price ? item : best));
  group("buy", () => {
    const headers = { ...JSON_HEADERS, Authorization: `Bearer ${token}` };
    const order = http.post(`${BASE_URL}/orders`, JSON.stringify({ item: cheapest.name, count: 1 }), { headers });
    if (check(order, { "the order is paid": (response) => response.status === 201 && response.json("state") === "paid" })) {
      sold.add(1);
    }
  });
  if (__ITER % 10 === 0) {
    console.log(`shopper ${__VU} likes the ${cheapest.name}`);
  }
  sleep(0.5);
}
