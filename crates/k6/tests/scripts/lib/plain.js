exports.count = 1;
exports.inside = [this === exports, module.exports === exports, typeof (function () { return this; })()];
