// Gives both programs the same random numbers, and silences the init code of the users with the number 0.
let state = 1;
Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;

const log = console.log;
if (__VU === 0) {
  console.log = () => {};
}
export const restoreConsole = () => (console.log = log);
