import { parseHTML } from "k6/html";
import { attempt, form, page } from "./lib/page.js";

const ON_PAGE = String.raw`LI ; ul > * ; div li i ; #l1 + li ; #l2 ~ li ; #l3,#l1 ; li.odd.last ; .ODD ; *#h ; #\6c 1 ; #l\31 ; ul /* c */ i ; ul>li+li>i
  [lang] ; [LANG=en] ; [ class = "odd" ] ; [class~=wide] ; [lang|=de] ; [id^=l] ; [id^=""] ; [src$='.png'] ; [href*="shop"] ; [id*=""] ; li[class!=odd] ; [id#=(^l[12]$)] ; [class=ODD i] ; [alt=""] ; [data-user-id=7] ; [src=/a.png] ; [title*='\'b']
  li:first-child ; li:last-child ; :only-child ; h1 > :first-of-type ; ul :last-of-type ; p > :only-of-type ; li:nth-child(2) ; li:nth-child(odd) ; li:nth-child(EVEN) ; li:nth-child(2n + 3) ; li:nth-child(-n+2) ; li:nth-child(n) ; li:nth-child(3n-1) ; li:nth-last-child(1) ; div > :nth-of-type(1) ; li:nth-last-of-type(2)
  :root ; :empty ; li:not(.odd) ; li:not(#l1, #l2) ; li:not(ul > .last) ; li:has(i) ; div:has(ul i) ; :haschild(i) ; li:has(> i) ; li:contains(TWO) ; li:contains("o 2") ; :containsOwn('two') ; li:matches(^T) ; :matchesOwn(^\d$) ; :link ; li:lang(de), i:lang(de) ; a:hover ; a:visited ; a:focus ; li:FIRST-CHILD
  lineargradient ; linearGradient ; template b ; noscript img ; [viewBox] ; [href="#lg"]
  li:first ; li:eq(1) ; :is(li) ; li::before ; > li ; li > ; li, ; li:nth-child() ; li:not( ; #1 ; .1 ; li) ; [id ; [id="l1]`;
const ON_FORM = ":checked ; :disabled ; input:enabled ; label :input ; #f > :input:not(input) ; :selected ; [type=checkbox] ; option[selected]";

export default function () {
  for (const [source, selectors] of [[page, ON_PAGE], [form, ON_FORM]]) {
    const doc = parseHTML(source);
    for (const selector of selectors.split(/ ; |\n */)) console.log(`${selector} finds ${attempt(() => doc.find(selector))}`);
  }
}
