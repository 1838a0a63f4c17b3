Object.defineProperty(exports, "__esModule", { value: true });
exports.default = require("./plain.js").count + 1;
