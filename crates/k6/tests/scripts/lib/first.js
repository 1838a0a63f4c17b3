import { second } from "./second.js";

export const name = "first";
export const first = () => second();
