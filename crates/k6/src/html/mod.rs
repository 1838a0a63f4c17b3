//! The module `k6/html`.
//!
//! html5ever parses a page into a [`Document`], which never changes. Scripts see it through selections
//! and elements. Selectors, the written form of HTML and the fields of a form are those of k6, also
//! where a browser has others.

mod data;
mod document;
mod element;
mod form;
mod link;
mod parser;
mod properties;
mod render;
mod selection;
mod selector;
mod selector_syntax;

use rquickjs::function::Opt;
use rquickjs::{Ctx, Object, Result, Value};

use self::document::Document;
use crate::values::{given_text, set_function};

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    let parse_html = |ctx: Ctx<'js>, text: Opt<Value<'js>>| parse(&ctx, &given_text(text)?, "");
    set_function(&module, "parseHTML", parse_html)?;
    Ok(module)
}

/// The selection of a whole page. Its links start at `url`, unless that is empty.
pub fn parse<'js>(ctx: &Ctx<'js>, text: &str, url: &str) -> Result<Value<'js>> {
    let document = Document::parse(ctx, text, url)?;
    selection::of_node(ctx, &document.into(), 0)
}

#[cfg(test)]
mod tests {
    use crate::testing::{assert_prints_as_k6, run};

    #[test]
    fn selections_answer_as_in_k6() {
        assert_prints_as_k6("html_selection");
    }

    #[test]
    fn selectors_find_what_they_find_in_k6() {
        assert_prints_as_k6("html_selectors");
    }

    #[test]
    fn elements_answer_as_in_k6() {
        assert_prints_as_k6("html_element");
    }

    fn printed(body: &str) -> Vec<String> {
        let ran = run(&format!(
            "import {{ parseHTML }} from 'k6/html'; export default () => {{ {body} }}"
        ));
        assert_eq!(ran.exceptions, []);
        ran.lines
    }

    #[test]
    fn what_crashes_k6_gives_nothing_or_throws() {
        let lines = printed(
            "const items = parseHTML('<ul><li><li></ul>').find('li'), last = items.get(1);
            console.log(items.slice(2, 1).size(), items.slice(1, 9).size());
            console.log(typeof last.firstChild(), typeof last.nextSibling());
            try { items.filter() } catch (error) { console.log(error.message) }",
        );
        let refusal = "the argument must be a selector or a selection";
        assert_eq!(lines, ["0 1", "undefined undefined", refusal]);
    }

    #[test]
    fn deep_pages_and_long_chains_need_no_deep_stack() {
        let lines = printed(
            "const doc = parseHTML('<span>'.repeat(20000) + 'x');
            console.log(doc.text(), doc.html().length, doc.find('span').last().parents().size());
            console.log(parseHTML('<q>'.repeat(200)).find('p' + ' q'.repeat(30)).size());
            console.log(doc.find(':not('.repeat(9999)).size(), doc.find('* '.repeat(9999)).size());
            for (let one = doc, count = 0; count < 50000; count++) one = one.first();",
        );
        assert_eq!(lines, ["x 260040 20001", "0", "0 0"]);
    }
}
