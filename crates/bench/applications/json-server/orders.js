// The shop's rules for orders. They run before json-server's router, which reads and stores them.
const { randomUUID } = require("node:crypto");
const { Router } = require("express");
const { planted } = require("./planted");
const { totalOf } = require("./seed");

/**
 * @import { Request } from "express"
 * @import { Data, Order } from "./seed"
 * @typedef {{getState(): Data, write(): unknown}} Database
 */

/**
 * The id in the request's token, which json-server-auth has checked.
 * @param {Request & {claims?: {sub: string}}} request
 * @returns {number}
 */
const userOf = (request) => Number(request.claims?.sub);

/**
 * @param {string} text
 * @returns {string}
 */
const escaped = (text) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/**
 * @param {Order} order
 * @returns {string}
 */
const receiptOf = (order) => `<!doctype html>
<title>Receipt ${order.id}</title>
<h1>Receipt for order ${order.id}</h1>
<p>Reference ${order.reference}, placed <time>${order.createdAt}</time></p>
<p>${order.quantity} items, $${Number(order.total).toFixed(2)}</p>
<p>${planted("escaping") ? order.note : escaped(order.note)}</p>
`;

/**
 * @param {Data} data
 * @param {number} orderId
 * @param {string} action
 */
function record({ events }, orderId, action) {
  const id = Math.max(0, ...events.map((event) => event.id)) + 1;
  events.push({ id, orderId, action, at: new Date().toISOString() });
}

/**
 * The routes of `/orders`.
 * @param {Database} db
 * @returns {Router}
 */
function allOrders(db) {
  const routes = Router();
  routes.use((_request, response, next) => {
    if (!planted("caching-header")) response.set("Cache-Control", "private, no-store");
    next();
  });
  routes.get("/", (request, _response, next) => {
    if (!planted("others-orders")) request.query.userId = String(userOf(request));
    if (planted("dropped-item")) request.query.id_gte = "2";
    if (planted("order")) delete request.query._order;
    next();
  });
  routes.post("/", (request, response, next) => {
    const { productId, quantity, note = "" } = request.body;
    const data = db.getState();
    const product = data.products.find(({ id }) => id === productId);
    const errors = [];
    if (!product) errors.push({ field: "productId", message: "There is no such product" });
    if (!(quantity >= 1) && !planted("validation")) {
      errors.push({ field: "quantity", message: "Order at least one" });
    }
    if (!product || errors.length > 0) return void response.status(422).json({ errors });
    const id = Math.max(0, ...data.orders.map((order) => order.id)) + 1;
    const total = totalOf(product, quantity);
    request.body = {
      id,
      userId: userOf(request),
      productId,
      quantity,
      note,
      total: planted("type") ? String(total) : total,
      reference: planted("null-field") ? null : randomUUID(),
      createdAt: new Date().toISOString(),
    };
    record(data, id, "placed");
    next();
  });
  return routes;
}

/**
 * The routes of `/orders/:id`.
 * @param {Database} db
 * @returns {Router}
 */
function oneOrder(db) {
  const routes = Router({ mergeParams: true });
  routes.use((request, response, next) => {
    const order = db.getState().orders.find(({ id }) => String(id) === request.params.id);
    if (!order) return void response.status(404).json({});
    if (order.userId !== userOf(request)) return void response.status(403).json("Not your order");
    response.locals.order = order;
    next();
  });
  routes.get("/history", (_request, response) => {
    const { id } = response.locals.order;
    response.json(db.getState().events.filter((event) => event.orderId === id));
  });
  routes.get("/receipt", (_request, response) => {
    response.type(planted("content-type") ? "text" : "html").send(receiptOf(response.locals.order));
  });
  routes.patch("/", (request, response, next) => {
    const [data, { order }, { quantity }] = [db.getState(), response.locals, request.body];
    const product = data.products[order.productId - 1];
    request.body = {
      quantity,
      total: planted("total") ? order.total : totalOf(product, quantity),
      updatedAt: planted("garbage-time") ? String(new Date(NaN)) : new Date().toISOString(),
    };
    if (planted("misplaced-write")) data.orders[0].quantity = quantity;
    record(data, order.id, "edited");
    if (planted("duplicated-item")) record(data, order.id, "edited");
    next();
  });
  routes.delete("/", (_request, response, next) => {
    if (planted("lost-write")) return void response.jsonp({});
    next();
  });
  return routes;
}

module.exports = { allOrders, oneOrder, userOf };
