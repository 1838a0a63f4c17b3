export { count } from "../plain.js";

export const own = open("./note.txt");
export const requireHere = (path) => require(path);
