// Cookies, jars, links and forms. It needs an httpbin at BASE_URL.
import encoding from 'k6/encoding';
import http from 'k6/http';
import { base, show } from './lib/http-facts.js';

export const options = { iterations: 2 };

const own = new http.CookieJar();
const sent = (params) => http.get(`${base}/headers`, params).json('headers.Cookie');
const page = (html) => http.get(`${base}/base64/${encoding.b64encode(html, 'url')}`);

function cookies() {
  show('at the start', [sent(), sent({ jar: own })]);
  show('through a redirect', http.get(`${base}/cookies/set?a=1`).json());
  http.get(`${base}/cookies/set?kept=1`, { jar: own });
  const lines = [
    'b="x y"; Path=/; HttpOnly; Max-Age=50',
    'b=2; Path=/headers; Expires=Wed, 21 Oct 2099 07:28:00 GMT',
    'secure=1; Secure',
    'gone=1; Expires=Thu, 01-Jan-1970 00:00:00 GMT',
    'foreign=1; Domain=other.test',
    'json={"a":1}',
  ];
  const query = lines.map((line) => `Set-Cookie=${encodeURIComponent(line)}`).join('&');
  show('of a response', http.get(`${base}/response-headers?${query}`).cookies);
  show('sent', sent());
  show('with its own', sent({ cookies: { a: 'own' }, headers: { Cookie: 'h=1' } }));
  show('replaced', sent({ cookies: { b: { value: 'own', replace: true } } }));
  show('of a request', http.get(`${base}/get`).request.cookies);
  show('deleted by the server', http.get(`${base}/cookies/delete?a=`).json());
  http.cookieJar().set(base, 'set', 'by hand');
  show('set', [sent(), http.cookieJar().cookiesForURL(`${base}/headers`)]);
}

function pages() {
  const form = (attributes) => page(`<form ${attributes}><input name="a" value="1 2"><textarea name="t">hi</textarea>
    <select name="s" multiple><option selected>1<option selected>2</select>
    <input type="submit" name="go" value="Go"><button name="other" value="2">x</button></form>`);
  const echo = (response) => ['method', 'url', 'form', 'headers.X-A'].map((key) => response.json(key));
  show('post', echo(form('action="/anything?x=1" method="post"').submitForm()));
  show('get', echo(form('action="../anything?x=1"').submitForm({ fields: { a: 2, list: [1, 2] }, submitSelector: 'button' })));
  const params = { headers: { 'X-A': 'a' } };
  show('fields', echo(form('id="f" action="/anything" method="PUT"').submitForm({ formSelector: '#f', fields: { list: [1, 2] }, params })));
  const links = page('<a href="/anything/1">one</a><a id="two" href="../anything/2?a=1#b">two</a><p>no</p>');
  show('link', [echo(links.clickLink()), echo(links.clickLink({ selector: '#two', params }))]);
  show('html', [links.html().find('a').size(), links.html('p').text()]);
  for (const act of [() => links.submitForm(), () => links.clickLink({ selector: 'b' }), () => links.clickLink({ selector: 'p' })]) {
    try {
      act();
    } catch (error) {
      show('missing', error.message.split(' in response')[0]);
    }
  }
}

export default function () {
  cookies();
  if (__ITER === 0) {
    pages();
  }
}
