// Deploys a shop on json-server and json-server-auth into the working folder, and serves it.
// It writes the fresh database to `seed`, prints its port and its clock, and ends with its input.
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const jsonServer = require("json-server");
const auth = require("json-server-auth");
const { allOrders, oneOrder, userOf } = require("./orders");
const { planted } = require("./planted");
const { seed } = require("./seed");

/** @import { Request, Response } from "express" */

function deploy() {
  const size = planted("static-file") ? 50 : 5;
  fs.mkdirSync("public");
  fs.writeFileSync(
    "public/index.html",
    '<!doctype html>\n<title>Shop</title>\n<script type="module" src="/app.js"></script>\n',
  );
  fs.writeFileSync(
    "public/app.js",
    `const answer = await fetch("/products?_page=1&_limit=${size}");\n` +
      "for (const { name } of await answer.json()) document.body.append(name);\n",
  );
  for (const name of ["seed", "data"]) fs.writeFileSync(name, JSON.stringify(seed()));
}

/**
 * Sends what json-server's router has found.
 * @param {Request} request
 * @param {Response} response
 */
function render(request, response) {
  const { data } = response.locals;
  // json-server-auth puts the permissions in front, as in /600/users/1.
  const path = request.originalUrl.replace(/^\/\d{3}/, "");
  if (path.startsWith("/users/") && !planted("leaked-field")) delete data.password;
  if (path.startsWith("/products/") && planted("vanished-field")) delete data.stock;
  if (path.startsWith("/products?") && response.get("X-Total-Count") && planted("count")) {
    response.set("X-Total-Count", String(Number(response.get("X-Total-Count")) + 1));
  }
  if (planted("paging-header")) response.removeHeader("Link");
  if (response.statusCode === 201) {
    if (planted("status")) response.status(200);
    if (planted("redirect")) {
      response.location(String(response.get("Location")).replace(/\d+$/, String(data.id - 1)));
    }
  }
  response.jsonp(data);
}

deploy();
const app = jsonServer.create();
const router = Object.assign(jsonServer.router("data"), { render });
const db = /** @type {import("./orders").Database & {read(): unknown}} */ (router.db);
Object.assign(app, { db });

app.use(jsonServer.defaults({ logger: false }));
app.use((_request, response, next) => {
  // As with --watch, a file that is put back is the new data.
  db.read();
  response.set("X-Request-Id", randomUUID());
  if (planted("cors-header")) response.removeHeader("Access-Control-Allow-Credentials");
  next();
});
app.post(["/login", "/register"], (_request, response, next) => {
  const httpOnly = !planted("cookie-httponly");
  response.cookie("device", randomUUID(), { httpOnly, sameSite: "lax", maxAge: 30 * 86400e3 });
  next();
});
app.post("/logout", (_request, response) => void response.clearCookie("device").sendStatus(204));
app.use(auth.rewriter({ users: 600, orders: 660, me: 660, events: 400, products: 444 }));
app.use(auth);
app.get("/me", (request, response) => response.redirect(`/users/${userOf(request)}`));
app.use("/orders", allOrders(db));
app.use("/orders/:id", oneOrder(db));
app.use(router);

const server = app.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`${port} ${Math.floor(Date.now() / 1000)}`);
});
process.stdin.on("end", () => process.exit()).resume();
