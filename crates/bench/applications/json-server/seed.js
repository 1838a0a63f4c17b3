// The data of a fresh database. All its times are in 2024.
const { planted } = require("./planted");

/**
 * @typedef {{id: number, name: string, category: string, price: number, stock: number}} Product
 * @typedef {{id: number, email: string, name: string, password: string}} User
 * @typedef {{id: number, orderId: number, action: string, at: string}} Event
 * @typedef {object} Order
 * @property {number} id
 * @property {number} userId
 * @property {number} productId
 * @property {number} quantity
 * @property {string} note
 * @property {number} total
 * @property {string} reference
 * @property {string} createdAt
 * @typedef {{users: User[], products: Product[], orders: Order[], events: Event[]}} Data
 */

const PRODUCTS = {
  kitchen: ["Apron", "Bread knife", "Café press", "Colander", "Kettle", "Steel pan"],
  garden: ["Bird house", "Gloves", "Hose", "Rake", "Steel spade"],
  office: ["Binder", "Desk lamp", "Notebook", "Stapler", "Steel ruler"],
};
/** The customer's id, the product's id and the quantity. */
const ORDERS = [[1, 6, 2], [2, 3, 1], [1, 10, 1], [1, 13, 4], [2, 8, 3]];
/** The visits' password, with bcrypt's lowest cost. */
const HASH = "$2a$04$FFx5LZ12AK1WPeCuyqflb.vuTOBf5BubgHaPJZcRDSetVEsgqquaW";

/**
 * @param {Product} product
 * @param {number} quantity
 * @returns {number} with shipping
 */
const totalOf = (product, quantity) => Math.round(product.price * quantity * 100 + 490) / 100;

/** @returns {Data} */
function seed() {
  const users = ["Alice", "Bob"].map((name, index) => ({
    id: index + 1,
    email: `${name.toLowerCase()}@shop.example`,
    name,
    password: HASH,
  }));
  const products = Object.entries(PRODUCTS)
    .flatMap(([category, names]) => names.map((name) => ({ name, category })))
    .map((product, index) => ({
      id: index + 1,
      ...product,
      price: (399 + (((index + 1) * 1370) % 4100)) / 100,
      stock: 3 + ((index * 7) % 40),
    }));
  const orders = ORDERS.map(([userId, productId, quantity], index) => ({
    id: index + 1,
    userId,
    productId,
    quantity,
    note: "",
    total: totalOf(products[productId - 1], quantity),
    reference: `5f0c1a7e-93b2-4d68-a1c4-7be02d9f310${index}`,
    createdAt: new Date(Date.UTC(2024, 3, 2 + 5 * index, 9, 13 * index)).toISOString(),
  }));
  if (planted("price")) products[3].price = Math.round(products[3].price * 100 + 10) / 100;
  if (planted("added-item")) products[14].category = "garden";
  return { users, products, orders, events: [] };
}

module.exports = { seed, totalOf };
