import { parseHTML } from "k6/html";
import { attempt, form, page } from "./lib/page.js";

const show = (name, find) => console.log(`${name}: ${attempt(find)}`);

export default function () {
  const doc = parseHTML(page);
  const $ = (selector) => doc.find(selector);
  const [items, none] = [$("li"), $("nope")];
  show("document", () => [doc, doc.size(), doc.url, doc.contents(), doc.children(), doc.parent()]);
  show("as JSON", () => [JSON.stringify(items), String(items)]);
  show("whole", () => doc.html());
  for (const source of [undefined, "", "text", "<td>a", "<p>a<p>b<b>c<i>d</b>e", "<table>a<tr><td>b", "<a X=1 b>\r\n&#13;", "<body a=1><body b=2>", '<!DOCTYPE html PUBLIC "p" "s"><?x y?>']) {
    show(`parse ${JSON.stringify(source)}`, () => parseHTML(source).html());
  }
  show("text", () => [items.text(), $("#h").text(), $("script").text(), none.text(), $("#h").contents().text()]);
  show("html", () => [items.html(), $("script").html(), $("#br").html(), none.html(), $("#ns").html()]);
  show("attr", () => [items.attr("id"), items.attr("ID"), items.attr("x"), items.attr("x", "else"), none.attr("x"), $("#img").attr("alt"), $("#use").attr("href"), $("#svg").attr("viewBox")]);
  show("data", () => $("#top").data());
  show("data by key", () => ["userId", "user-id", "x", "list"].map((key) => $("#top").data(key)));
  const odd = parseHTML(`<p data-id="-1" data-my-url="1.50" data-http-api-key="0.5" data-a--b="0x1" data-a-1="NaN" data-json=' {}' data-text='"a"' data-long="12345678901234567890" data-="e" data-f="false" data-g="1e+21" data-a_b="+1" data-html-uuid-xml-ip-uid="Infinity" data-js-os-sql-ui-vm-css="-0">`).find("p");
  show("odd data", () => [odd.data(), odd.data("myUrl"), odd.data("myURL"), odd.data("my-url"), odd.data("id")]);
  const words = "acl api ascii cpu css dns eof eta gpu guid html http https id ip json lhs os qps ram rhs rpc sla smtp sql ssh tcp tls ttl udp ui uid uri url utf8 uuid vm xml xmpp xsrf xss csrf jwt js".split(" ");
  show("initialisms", () => Object.keys(parseHTML(`<p data-a-${words.join("-")} data-b-oauth>`).find("p").data()).sort());
  show("no data", () => [items.data(), none.data(), doc.data(), $("b").parent().parent().parent().data()]);
  for (const at of [0, 1, -1, 9, -9, "2", undefined]) {
    show(`eq ${at}`, () => items.eq(at));
    show(`get ${at}`, () => items.get(at));
  }
  show("get all", () => [items.get(), none.get(), none.get(0)]);
  for (const range of [[1], [1, 3], [-2], [0, -1], [4], [2, 2]]) show(`slice ${range}`, () => items.slice(...range));
  show("ends", () => [items.first(), items.last(), none.first(), none.last(), items.first().end(), doc.end()]);
  show("toArray", () => [items.toArray(), none.toArray()]);
  const others = { nothing: undefined, null: null, empty: "", selector: ".odd", invalid: "li[", selection: $("#l3, #i, #ul"), element: $("#l3").get(0), number: 1 };
  for (const method of ["add", "children", "closest", "filter", "find", "has", "index", "is", "next", "nextAll", "nextUntil", "not", "parent", "parents", "parentsUntil", "prev", "prevAll", "prevUntil", "siblings"]) {
    const start = { children: $("ul, li"), find: $("div, ul"), has: $("div, ul, li"), closest: $("#i, #l3"), parent: $("#i, li"), parents: $("#i, #b"), parentsUntil: $("#i, #b"), prevUntil: $("#l4"), nextUntil: $("#l1") }[method] ?? $("#l2, #l3, #l4");
    // k6 crashes when these methods are given no test.
    const safe = Object.entries(others).filter(([name]) => !/^(filter|is|not)$/.test(method) || !/^(nothing|null)$/.test(name));
    const results = safe.map(([name, other]) => `${name} ${attempt(() => (name === "nothing" ? start[method]() : start[method](other)))}`);
    console.log(`${method}: ${results.join(", ")}`);
  }
  show("until with a filter", () => [$("#l1").nextUntil("#l4", ".odd"), $("#l1").nextUntil(null, ".odd"), $("#l4").prevUntil($("#l1"), ".odd"), $("#i").parentsUntil("body", "ul"), $("#l1, #l2").nextUntil(), $("#l3, #l4").prevAll()]);
  show("index", () => [$("#l3").index(), $("#l3").index("li"), $("#l3").index("#l3, #h, #a"), items.index($("#l3")), none.index(), $("#b").index()]);
  show("filter by function", () => [items.filter((at, one) => at > 1 && one.is(".odd")), items.not((at) => at % 2), items.is((at) => at === 3), items.is(() => 0)]);
  show("map", () => items.map((at, one) => [`${at}${one.text()}`, undefined, null, { at }][at]));
  show("map to selections", () => [items.map((_, one) => one), none.map(() => 1)]);
  const seen = [];
  show("each", () => [items.each((at, one) => seen.push(at, one) && false), seen]);
  show("each without a function", () => items.each(1));
  show("map without a function", () => items.map());
  show("a callback that throws", () => items.each(() => JSON.parse("{")));

  const fields = parseHTML(form);
  for (const id of ["user", "bare", "c1", "c2", "btn", "btn2", "ta", "s1", "s2", "s3", "s4", "o1", "o2", "out", "f", "nope"]) {
    show(`val ${id}`, () => fields.find(`#${id}`).val());
  }
  show("val of options", () => ["<option selected>a<option selected>b", '<option value="" selected>a'].map((options) => parseHTML(`<select>${options}`).find("select").val()));
  for (const selector of ["#f", "form", "#user, #c3, #la, #s3", "#fs", "#g, #user", "#user, #g", "nope"]) {
    show(`serialize ${selector}`, () => fields.find(selector).serialize());
    show(`serializeArray ${selector}`, () => fields.find(selector).serializeArray());
    show(`serializeObject ${selector}`, () => fields.find(selector).serializeObject());
  }
}
