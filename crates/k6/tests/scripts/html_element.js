import { parseHTML } from "k6/html";
import { attempt, form, page } from "./lib/page.js";

const COMMON = "childElementCount childNodes children classList className firstChild firstElementChild hasAttributes hasChildNodes id innerHTML isDefaultNamespace lang lastChild lastElementChild namespaceURI nextElementSibling nextSibling nodeName nodeType nodeValue ownerDocument parentElement parentNode previousElementSibling previousSibling selection textContent toString".split(" ");
const MORE = `<a id="rel" href="../x?y"></a><a id="plain" href="http://shop.test:80"></a><a id="tls" href="https://shop.test/%7Ea%20b?x=%20#%20"></a><a id="mail" href="mailto:a@b.test"></a><a id="net" href="//cdn.test/x"></a><a id="hash" href="#x"></a><a id="broken" href="http://[x"></a><a id="void"></a><a id="full" href="https://ann:pw@shop.test:8443/a b/c?q=1#f" hreflang="de" accesskey="k" referrerpolicy="origin">A <b>b</b></a><a id="usual" href="https://shop.test:443"></a><a id="named" href="x/y"></a>
<base id="base" href="/b" target="t"><link id="link" href="s.css" rel="a b" crossorigin="use-credentials" referrerpolicy="origin"><meta id="meta" http-equiv="refresh" content="1" name="n">
<map id="map" name="m"><area id="area" href="/z"></map><img id="img" usemap="#n" src="i.png" width="3" height="x" crossorigin referrerpolicy="bad"><object id="obj" data="d" usemap="#n" width="4"></object>
<table id="table"><caption id="cap"></caption><colgroup><col id="col" span="0"></colgroup><thead id="head"><tr id="r1"><th id="th" scope="col" colspan="2"></thead><tbody id="body"><tr id="r2"><th id="th2" scope="x"><td id="td" rowspan="3" headers="th"><tr id="r3"></tbody><tfoot id="foot"><tr id="r4"></tfoot></table>
<video id="video" src="v.mp4" preload="none" muted crossorigin="anonymous"><track id="track" kind="captions" src="t.vtt" default><source id="source" src="s.mp4"></video><audio id="audio" preload="x"></audio>
<progress id="pr" value="3" max="4"></progress><progress id="pr2" value="3"></progress><progress id="pr3" max="4"></progress><meter id="meter" min="1" max="2.5"></meter><canvas id="canvas" width="9"></canvas>
<ol id="ol" type="a" start="2" reversed><li id="li" value="4" type="disc"></ol><ul id="ul" type="x"></ul><time id="time" datetime="2020"></time><del id="del" cite="c"></del><ins id="ins"></ins><q id="q" cite="c"></q><data id="data" value="1"></data>
<script id="script" src="a.js" async crossorigin="x">a < b</script><style id="style" media="print">p {}</style><title id="title">T</title><iframe id="iframe" src="f" allowfullscreen></iframe><embed id="embed" src="e"><param id="param" name="n"><pre id="pre"></pre>
<form id="f2" enctype="text/plain" method="post" novalidate target="_top" autocomplete="off"><input id="odd" type="odd" formaction="" formenctype="multipart/form-data" src="i.png" maxlength="3"><button id="b3" type="reset" formmethod="POST"></button><textarea id="t2" wrap="hard" rows="2"></textarea></form><form id="f3" enctype="x" method="put"></form>`;

/** The names of an element's methods. k6 also lists the parts that its elements are made of. */
function methodsOf(element) {
  const names = [];
  for (const name in element) if (typeof element[name] === "function") names.push(name);
  return names.sort();
}

/** k6 crashes when it is asked for a node that is not there. */
function isSafe(element, name) {
  if (!element.nodeType) return true;
  const around = element.nodeType() === 9 ? undefined : element.selection().parent().contents();
  if (name === "previousSibling") return around?.size() && !around.get(0).isSameNode(element);
  if (name === "nextSibling") return around?.size() && !around.get(-1).isSameNode(element);
  if (/^(parentNode|ownerDocument)$/.test(name)) return around;
  return !/^(first|last)Child$/.test(name) || element.hasChildNodes();
}

const results = (element, names) => names.filter((name) => isSafe(element, name)).map((name) => `${name}→${attempt(() => element[name]())}`).join(" ");

export default function () {
  const doc = parseHTML(page);
  const get = (id) => doc.find(`#${id}`).get(0);
  const nodes = { h: get("h"), l2: get("l2"), l3: get("l3"), br: get("br"), lg: get("lg"), text: get("h").firstChild(), comment: get("h").lastChild(), doctype: doc.contents().get(0) };
  for (const [name, node] of Object.entries(nodes)) console.log(`${name}: ${results(node, COMMON)}`);
  console.log(`document: ${results(doc.get(0), COMMON.filter((name) => !/^(innerHTML|textContent)$/.test(name)))}`);
  console.log(`html: ${results(doc.find("html").get(0), ["parentElement", "parentNode", "previousSibling", "lang"])}`);
  console.log(`classes: ${results(get("top"), ["classList", "className"])}`);
  for (const [name, attribute] of Object.entries(get("use").attributes()).sort()) {
    console.log(`attribute ${name}: ${attempt(() => [attribute.name, attribute.value, attribute.owner_element, attribute.ownerElement])} ${results(attribute, ["prefix", "localName", "namespaceURI"])}`);
  }
  const [top, list] = [get("top"), get("ul")];
  for (const [name, find] of Object.entries({
    getAttribute: () => [top.getAttribute("id"), top.getAttribute("x"), top.hasAttribute("id"), top.hasAttribute("x")],
    getAttributeNode: () => [top.getAttributeNode("id").value, top.getAttributeNode("x")],
    getElementsByClassName: () => [top.getElementsByClassName("odd"), top.getElementsByClassName("odd last"), top.getElementsByTagName("LI"), list.getElementsByTagName("*")],
    querySelector: () => [top.querySelector("li"), list.querySelectorAll("div li.odd"), list.querySelectorAll("x")],
    "querySelector of nothing": () => top.querySelector("x"),
    contains: () => [top.contains(get("b")), get("b").contains(top), top.contains(top), top.contains(1), list.matches("div > ul"), list.matches("li")],
    isSameNode: () => [top.isSameNode(get("top")), top.isSameNode(get("b")), top.isSameNode(1), top.isEqualNode(parseHTML(page).find("div").get(0)), top.isEqualNode(get("b")), top.isEqualNode(1)],
  })) {
    console.log(`${name}: ${attempt(find)}`);
  }
  const common = methodsOf(top);
  console.log(`methods: ${common.join(" ")}`);
  parseHTML(form + MORE).find("[id]").each((_, element) => {
    console.log(`${element.id()}: ${results(element, methodsOf(element).filter((name) => !common.includes(name)))}`);
  });
}
