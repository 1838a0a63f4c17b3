// Requests, their bodies and params, and responses. It needs an httpbin at BASE_URL.
import http from 'k6/http';
import { attempt, base, show } from './lib/http-facts.js';

attempt('get in init', () => http.get(base));
attempt('batch in init', () => http.batch([base]));
attempt('asyncRequest in init', () => http.asyncRequest('GET', base));

const echo = (response) => {
  const { method, url, headers, data, form, files } = response.json();
  return { method, url, headers, data, form, files };
};
const anything = `${base}/anything`;

function methods() {
  show('exports', Object.entries(http).map(([name, one]) => (typeof one === 'string' ? `${name}=${one}` : name)));
  show('get', echo(http.get(`${anything}/a b/é?x=1&y=%20#part`)));
  show('head', http.head(anything).body);
  for (const name of ['post', 'put', 'patch', 'del']) {
    show(name, echo(http[name](anything)));
    show(`${name} with nothing`, echo(http[name](anything, '')));
    show(`${name} with a text`, echo(http[name](anything, 'é')));
  }
  show('options', http.options(anything).headers.Allow.split(', ').sort());
  show('request', echo(http.request('GET', anything, 'body', { headers: { 'x-a': 1 } })));
  const url = http.url`${anything}/${5}/items`;
  show('url', [url, http.get(url).url]);
}

function bodies() {
  const fields = { z: 'a b&é*~', number: 1.5, large: 12345678.5, tiny: 1e-7, whole: 1e6, none: null, list: [1, 'b'], object: { b: [2], a: true } };
  show('form', http.post(anything, fields).request.body);
  show('form arrives', echo(http.post(anything, { a: [1, 2] })));
  show('form with a type', echo(http.post(anything, { a: 1 }, { headers: { 'content-type': 'text/plain' } })));
  show('buffer', echo(http.post(anything, new Uint8Array([65, 66]).buffer)).data);
  show('view', echo(http.post(anything, new Uint8Array([65, 66, 67]).subarray(1))).data);
  const file = http.file('text', 'a"b.txt', 'text/plain');
  show('file', [file, http.file('a').content_type]);
  const upload = echo(http.post(anything, { file, bytes: http.file(new Uint8Array([65]).buffer, 'b'), list: [1, 2] }));
  show('multipart', [upload.files, upload.form, upload.headers['Content-Length'], upload.headers['Content-Type'].length]);
  for (const compression of ['gzip', 'deflate', 'br', 'zstd', 'gzip, br']) {
    const response = http.post(anything, 'a'.repeat(1000), { compression });
    const { headers } = response.json();
    show(compression, [headers['Content-Encoding'], headers['Content-Length'] < 100, response.request.body.length]);
  }
}

function params() {
  const headers = { host: 'shop.test', 'user-agent': 'me', 'X-List': [1, 2], 'X-Null': null, 'X-Space': ' a ', 'Content-Length': 9 };
  show('headers', http.get(`${base}/headers`, { headers }).json());
  show('no agent', http.get(`${base}/headers`, { headers: { 'User-Agent': '' } }).json());
  show('binary', new Uint8Array(http.get(`${base}/base64/QUI=`, { responseType: 'binary' }).body).join());
  show('none', http.get(anything, { responseType: 'none' }).body);
  const login = base.replace('//', '//us%40er:pass@');
  show('basic', http.get(`${login}/basic-auth/us@er/pass`, { auth: 'basic' }).json());
  for (const word of ['pass', 'other']) {
    const response = http.get(`${login}/digest-auth/auth/us@er/${word}`, { auth: 'digest', jar: new http.CookieJar() });
    show('digest', [response.status, response.url]);
  }
}

function redirects() {
  for (const status of [301, 302, 303, 307, 308]) {
    const response = http.put(`${base}/redirect-to?url=/anything&status_code=${status}`, 'body', {
      headers: { Authorization: 'mine', 'Content-Type': 'text/plain' },
    });
    show(`redirect ${status}`, [echo(response), response.url, response.request.url]);
  }
  for (const redirects of [0, 2, 3, undefined]) {
    const response = http.get(`${base}/relative-redirect/3`, { redirects });
    show(`${redirects} redirects`, [response.status, response.url]);
  }
  show('absolute', http.get(`${base}/absolute-redirect/2`).url);
}

function responses() {
  const response = http.post(`${base}/response-headers?x-a=1&X-A=2&x_b-cD=3`, 'hi', { headers: { 'x-own': 'a' } });
  const { headers, timings, remote_port: port, body, ...rest } = JSON.parse(JSON.stringify(response));
  show('keys', Object.keys(response).join());
  show('fields', rest);
  show('headers', [Object.keys(headers).sort(), headers['X-A'], body.length > 0, base.endsWith(port)]);
  const sum = timings.sending + timings.waiting + timings.receiving;
  show('timings', [Object.keys(timings).join(), timings.duration > 0, Math.abs(timings.duration - sum) < 1e-3]);
  show('plain', [String(response), 'status' in response, 'toString' in response, 'other' in response, Object.hasOwn(response, 'url'), response.other]);
  const { json, status } = response;
  show('destructured', [json()['x_b-cD'], status, { ...response }.json()['x_b-cD']]);
  const changed = http.get(anything);
  Object.assign(changed, { status: 5, body: '{"a":1}' });
  changed.headers.Mine = 'kept';
  changed.json().b = 2;
  show('assigned', [changed.status, changed.json(), changed.headers.Mine]);
  attempt('new field', () => (changed.other = 1));
  for (const code of [204, 304, 404, 503]) {
    const { status_text: text, error, error_code: number, body: content } = http.get(`${base}/status/${code}`);
    show(`status ${code}`, [text, error, number, content]);
  }
  for (const coding of ['gzip', 'deflate', 'brotli']) {
    const packed = http.get(`${base}/${coding}`);
    show(coding, [packed.json().method, packed.headers['Content-Encoding']]);
  }
  const streamed = http.get(`${base}/stream/2`);
  show('chunks', [streamed.body.split('\n').length, Object.keys(streamed.headers).sort()]);
  attempt('json of a page', () => http.get(`${base}/html`).json());
  attempt('json of nothing', () => http.get(`${base}/status/204`).json());
}

function selectors() {
  const response = http.get(anything);
  response.body = JSON.stringify({
    a: { b: [1, 2, { c: null }] },
    'x.y': 1,
    people: [{ name: 'Al', age: 44, tags: ['a', 'b'] }, { name: 'Bo', age: 68, tags: ['b'] }, { name: 'Cy', age: 47, ok: true }],
  });
  for (const selector of [
    'a.b.1', 'a.b.#', 'a.b.2.c', 'other', 'x\\.y', 'people.#.name', 'people.#(age>45).name', 'people.#(age>45)#.name',
    'people.#(name=="Bo").age', 'people.#(name%"C*").age', 'people.#(name!%"C*")#.age', 'people.#(tags.#(=="a"))#.name',
    'people.#(ok==true).name', 'people.#(ok)#.name', 'people.#(age>99)#', 'people.#(age>99)', 'peo*.0.name', 'a|b|0',
    'people.#.name|0', 'people.#.tags.0', 'people.#.tags|@flatten', 'a.b.@reverse', '@this.a.b.0', '@keys', 'a.@values.0.1',
    'people.#.@keys', 'people.#.@keys.0', 'people.@keys', 'other.@keys', 'a.@tostr', 'a.@tostr.@fromstr.b.0', '{"q":a.b.0,people.0.name}',
    '[a.b.0,other]', '', 'people.#(age>45)#|#', 'a.b[0]', 'a.b.-1', 'people.#(age!=44).name', 'people.#[age>45].name', '..0.a.b.0', '!true', 'people.#(ok==~true)#.name',
  ]) {
    show(`json ${selector}`, response.json(selector));
  }
}

async function together() {
  const listed = http.batch([
    `${anything}/0`,
    ['POST', `${anything}/1`, 'one', { headers: { a: 1 } }],
    { url: `${anything}/2` },
    { method: 'put', url: `${anything}/3`, body: { a: 3 } },
    http.url`${anything}/${4}`,
  ]);
  show('batch', listed.map(echo));
  const named = http.batch({ z: `${base}/status/201`, a: ['GET', `${base}/status/202`] });
  show('named batch', [Object.keys(named).sort(), named.z.status, named.a.status, http.batch([])]);
  show('long batch', http.batch(Array.from({ length: 40 }, (_, n) => `${anything}?n=${n}`)).map((one) => one.json('args.n')).join());
  const both = await Promise.all([http.asyncRequest('POST', anything, 'a'), http.asyncRequest('GET', `${base}/status/404`)]);
  show('asyncRequest', [both[0].json().data, both[1].status]);
}

export default async function () {
  methods();
  bodies();
  params();
  redirects();
  responses();
  selectors();
  await together();
  const late = http.get(`${base}/delay/1`, { timeout: '100ms' });
  show('timeout', [late.status, late.error, late.error_code, late.body, late.headers, late.proto]);
}
