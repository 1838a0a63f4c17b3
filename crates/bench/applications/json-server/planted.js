// The switch that chooses a regression.

/**
 * Whether this server has the regression of this name in regressions.txt.
 * @param {string} regression
 * @returns {boolean}
 */
exports.planted = (regression) => process.env.REGRESSION === regression;
