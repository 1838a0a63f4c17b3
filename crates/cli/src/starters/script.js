// A k6 script. Try it with: testrig run script.js -e BASE_URL=http://localhost:8080 --once
import { check, sleep } from "k6";
import http from "k6/http";

const BASE_URL = __ENV.BASE_URL || "http://localhost:8080";

export const options = {
  stages: [
    { duration: "10s", target: 10 },
    { duration: "20s", target: 10 },
  ],
  // Exceptions fail the run too, and so do 1% of failed requests or checks.
  thresholds: {
    http_req_duration: ["p(95)<500"],
  },
};

/**
 * Each user repeats this function.
 * @returns {void}
 */
export default function () {
  const home = http.get(`${BASE_URL}/`);
  check(home, { "the home page loads": (response) => response.status === 200 });
  sleep(1);
}
