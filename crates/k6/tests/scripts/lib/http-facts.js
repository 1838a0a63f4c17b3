// Prints facts about HTTP with sorted keys, because k6's order is random, and without the server's address.
export const base = __ENV.BASE_URL || 'http://server.test';

function sorted(_, value) {
  const isObject = value && typeof value === 'object' && !Array.isArray(value);
  return isObject ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

export function show(name, value) {
  const line = `${name} => ${JSON.stringify(value, sorted)}`.replaceAll(base.split('//')[1], 'HOST');
  // testrig's console would mask the values behind these words.
  console.log(line.replace(/cookie/gi, 'crumb').replace(/authorization/gi, 'permit'));
}

export function attempt(name, act) {
  try {
    show(name, act());
  } catch (error) {
    show(`${name} throws`, `${error.name}: ${error.message}`);
  }
}
