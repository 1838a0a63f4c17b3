export const page = `<!DOCTYPE html>
<html lang="en"><head><title>A &amp; B</title><style>p > a {}</style><script>if (a < b) c("&amp;")</script></head>
<body><div id="top" class="box  wide" data-user-id="7" data-ratio="1.5" data-zip="007" data-on="true" data-none="null" data-list='[1,"a"]' data-map='{"a":1}' data-bad="{a" data-empty="" data-big="1e3" data-a_b-C="x">
<h1 id="h">Hi <b id="b">there</b><!-- note --></h1>
<ul id="ul"><li id="l1" class="odd">One</li><li id="l2" lang="de-CH">Two <i id="i">2</i></li><li id="l3" class="odd last">Three</li><li id="l4"> </li></ul>
<p id="p" title="a 'b' &quot;c&quot; <d>">x &lt; y&nbsp;& 'z' "q"<br id="br"><img id="img" src="/a.png" alt=""></p>
<a id="a" href="https://ann:pw@shop.test:8443/a b/c?q=1#f" rel="next prev">Link</a>
<noscript id="ns"><img src="n.png"></noscript><template id="t"><b id="tb">in</b></template>
<svg id="svg" viewBox="0 0 1 1"><linearGradient id="lg"/><use id="use" xlink:href="#lg"/></svg><pre id="pre">

x</pre></div></body></html>`;

export const form = `<form id="f" action="/send" method="POST">
<label id="la" for="user">User</label><input id="user" name="user" value="ann b&amp;~*é" list="dl">
<input id="bare" name="bare"><input id="anon" value="x"><input id="off" name="off" disabled value="x">
<label id="lb"><input id="c1" type="checkbox" name="c" checked></label><input id="c2" type="checkbox" name="c" value="2" checked><input id="c3" type="checkbox" name="d" value="3">
<input name="twice" value="1"><input name="twice" value="2"><input name="" value="e"><input name="no" disabled="disabled"><input name="no2" disabled="false"><input type="checkbox" name="yes" checked="checked"><input type="radio" name="yes2" value="y" checked="false"><input type="button" name="ib">
<input id="r1" type="radio" name="r" value="a"><input id="r2" type="radio" name="r" value="b" checked><input id="up" type="CHECKBOX" name="up" value="u">
<input id="file" type="file" name="file"><input id="sub" type="submit" name="go" value="Go"><input id="image" type="image" name="im"><input id="reset" type="reset" name="re">
<button id="btn" name="btn" formaction="/other" formmethod="get">B</button><button id="btn2" type="button" name="btn2" value="v">C</button>
<textarea id="ta" name="ta">a <b> & c</textarea>
<select id="s1" name="s1"><option id="o1" value="1">A</option><option id="o2" selected label="L"> B &amp; b </option></select>
<select id="s2" name="s2"><option id="o3">A</option></select>
<select id="s3" name="s3" multiple><optgroup id="og" disabled label="G"><option id="o4" selected value="x">X</option></optgroup><option id="o5" selected>Y</option></select>
<select id="s4" name="s4" multiple><option id="o6">A</option></select>
<fieldset id="fs" disabled><legend id="le"><input id="inl" name="inl" value="l"></legend><input id="inf" name="inf" value="f"></fieldset>
<datalist id="dl"><option id="o7" value="d"></datalist><output id="out" name="out" for="user">5</output><keygen id="kg" name="kg"></form>
<input id="far" name="far" form="f" value="1"><form id="g"><input id="other" name="other" value="2"></form>`;

/** Names a value, and each node in it by its id. Its signs keep the console from masking what looks like a secret. */
export function describe(value) {
  if (value === undefined) return "undefined";
  if (Array.isArray(value)) return `[${value.map(describe).join(" ")}]`;
  if (value?.toArray) return `$(${value.toArray().map((one) => describe(one.get(0))).join(" ")})`;
  if (value?.nodeName) return value.id() || value.nodeName();
  if (value === null || typeof value !== "object") return JSON.stringify(value).replaceAll("@", "(at)");
  return `{${Object.keys(value).sort().map((key) => `${key}→${describe(value[key])}`).join(" ")}}`;
}

export function attempt(find) {
  try {
    return describe(find());
  } catch {
    return "throws";
  }
}
