// What k6/http does without a server: jars, wrong arguments, and hosts that are blocked.
import http from 'k6/http';
import { attempt, show } from './lib/http-facts.js';

export const options = {
  hosts: { 'closed.test': '127.0.0.9' },
  blacklistIPs: ['127.0.0.0/8'],
  blockHostnames: ['*.blocked.test'],
};

attempt('cookieJar in init', () => http.cookieJar());

const failure = (response) => [response.status, response.error, response.error_code, response.url, response.body];
const closed = 'http://closed.test/';

function jars() {
  const [jar, url] = [new http.CookieJar(), 'http://a.test'];
  jar.set(`${url}/a/b`, 'a', 'deep');
  jar.set(url, 'a', 2);
  jar.set(url, 'wide', 'x y', { path: '/', domain: 'a.test', http_only: true, max_age: 100 });
  jar.set(url, 'secure', '1', { secure: true });
  jar.set(url, 'old', '1', { expires: 'Mon, 02 Jan 2006 15:04:05 MST' });
  jar.set(url, 'new', '1', { expires: 'Wed, 21 Oct 2099 07:28:00 GMT' });
  jar.set(url, 'gone', '1', { max_age: -1 });
  show('set', jar.set(url, 'odd', 'a;b"c'));
  for (const other of [`${url}/a/c`, 'https://a.test', 'https://x.a.test', 'http://b.test', 'nowhere']) {
    show(`for ${other}`, jar.cookiesForURL(other));
  }
  show('header', http.get(closed, { cookies: { a: 'x,y' } }).request.headers);
  jar.delete(url, 'wide');
  show('deleted', jar.cookiesForURL(url));
  jar.clear(url);
  show('cleared', jar.cookiesForURL(`${url}/a/c`));
  attempt('no name', () => jar.delete(url, ''));
}

export default async function () {
  jars();
  for (const url of ['', 'shop', 'ftp://closed.test/', 'http://', 'http://a b/', '://x', 'http://closed.test/%zz', 'http://closed.test:x/', '1.2:3/a', undefined, 5, closed, 'http://x.BLOCKED.test']) {
    show(`url ${url}`, failure(http.get(url)));
  }
  for (const params of [{ timeout: 'x' }, { compression: 'x' }, { responseType: 'x' }, { tags: { a: {} } }, { responseCallback: 5 }, { headers: { 'a b': 1 } }, { headers: { a: '1\n2' } }]) {
    show(`params ${JSON.stringify(params)}`, failure(http.get(closed, params)));
  }
  show('method', failure(http.request('a b', closed)));
  show('whole', [http.get('://x'), http.post(closed, 'a')]);
  show('batch', [http.batch([{}]).map(failure), http.batch([closed]).map(failure)]);
  attempt('two batches', () => http.batch([], []));
  attempt('throw', () => http.get('ftp://closed.test/', { throw: true }));
  show('async', failure(await http.asyncRequest('GET', closed)));
  await http.asyncRequest('GET', 'shop', null, { throw: true }).catch((error) => show('rejected', String(error).includes('unsupported protocol')));
  for (const statuses of [[], ['x'], [200, 1.5], [{ min: 1 }], [{ min: 'a', max: 2 }], [200, { min: 300, max: 399 }]]) {
    attempt(`statuses ${JSON.stringify(statuses)}`, () => http.expectedStatuses(...statuses));
  }
  attempt('callback', () => http.setResponseCallback(() => true));
  attempt('no callback', () => http.setResponseCallback(null));
}
