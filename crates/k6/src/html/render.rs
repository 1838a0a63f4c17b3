//! Writes nodes as HTML, in the spelling that k6 has: `<br/>`, and numbers for quotes.

use html5ever::ns;

use super::document::{Content, Node};

const VOID: &[&str] = &[
    "area", "base", "br", "col", "embed", "hr", "img", "input", "keygen", "link", "meta", "param",
    "source", "track", "wbr",
];
const UNESCAPED: &[&str] = &[
    "iframe",
    "noembed",
    "noframes",
    "noscript",
    "plaintext",
    "script",
    "style",
    "xmp",
];

impl Node<'_> {
    /// The node's own text is escaped even if it is a script.
    pub fn inner_html(self) -> String {
        render(self.descendants())
    }

    pub fn outer_html(self) -> String {
        render([self].into_iter().chain(self.descendants()))
    }
}

fn render<'a>(nodes: impl Iterator<Item = Node<'a>>) -> String {
    let (mut html, mut open) = (String::new(), Vec::<Node>::new());
    for node in nodes {
        while let Some(ended) = open.pop_if(|outer| !outer.contains(node)) {
            html.extend(["</", ended.tag(), ">"]);
        }
        match node.content() {
            Content::Document => {}
            Content::Doctype(parts) => write_doctype(parts.each_ref().map(|one| &**one), &mut html),
            Content::Comment(text) => html.extend(["<!--", text, "-->"]),
            Content::Text(text) if open.last().is_some_and(has_raw_text) => html.push_str(text),
            Content::Text(text) => write_escaped(text, &mut html),
            Content::Element(..) => {
                write_start_tag(node, &mut html);
                open.extend((!node.is(VOID)).then_some(node));
            }
        }
    }
    html.extend(open.iter().rev().flat_map(|ended| ["</", ended.tag(), ">"]));
    html
}

fn has_raw_text(node: &Node) -> bool {
    matches!(node.content(), Content::Element(name, _) if name.ns == ns!(html))
        && node.is(UNESCAPED)
}

fn write_doctype([name, public, system]: [&str; 3], html: &mut String) {
    html.push_str(&match (public, system) {
        ("", "") => format!("<!DOCTYPE {name}>"),
        ("", _) => format!("<!DOCTYPE {name} SYSTEM \"{system}\">"),
        (_, "") => format!("<!DOCTYPE {name} PUBLIC \"{public}\">"),
        _ => format!("<!DOCTYPE {name} PUBLIC \"{public}\" \"{system}\">"),
    });
}

fn write_start_tag(node: Node, html: &mut String) {
    html.extend(["<", node.tag()]);
    for attribute in node.attributes() {
        html.push(' ');
        let prefix = attribute.name.prefix.iter().filter(|one| !one.is_empty());
        html.extend(prefix.flat_map(|prefix| [&**prefix, ":"]));
        html.extend([&attribute.name.local, "=\""]);
        write_escaped(&attribute.value, html);
        html.push('"');
    }
    html.push_str(if node.is(VOID) { "/>" } else { ">" });
    // A parser drops the first line end in these elements.
    let first_text = node.contents().next().and_then(Node::characters);
    if node.is(&["listing", "pre", "textarea"]) && first_text.is_some_and(|t| t.starts_with('\n')) {
        html.push('\n');
    }
}

fn write_escaped(text: &str, html: &mut String) {
    for letter in text.chars() {
        match letter {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '>' => html.push_str("&gt;"),
            '"' => html.push_str("&#34;"),
            '\'' => html.push_str("&#39;"),
            '\r' => html.push_str("&#13;"),
            _ => html.push(letter),
        }
    }
}
