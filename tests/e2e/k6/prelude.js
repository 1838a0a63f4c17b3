// Gives both programs the same random numbers, and silences the init code of the users with the number 0.
let state = 1;
if (__ENV.SEEDED) {
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
}

const real = console;
if (__VU === 0) {
  globalThis.console = { log() {} };
}
export const restoreConsole = () => (globalThis.console = real);
