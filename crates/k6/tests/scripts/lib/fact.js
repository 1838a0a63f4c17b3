// Prints one line: what a function returns, or what it throws.
export function fact(name, find) {
  try {
    console.log(name, "=>", find());
  } catch (error) {
    console.log(name, "throws", String(error));
  }
}

// Prints only the name of the error, where its text is the engine's own.
export function refusal(name, act) {
  try {
    act();
    console.log(name, "is allowed");
  } catch (error) {
    console.log(name, "throws", error.name);
  }
}
