//! The table of what the methods of elements give, where they take no argument.

use html5ever::ns;

use super::document::{Content, Node};
use Property::{Computed, Flag, LinkPart, Number, OneOf, Text, Url};

pub enum Answer<'a> {
    Nothing,
    Flag(bool),
    Number(f64),
    Text(String),
    Words(&'a str),
    Node(Node<'a>),
    Nodes(Vec<Node<'a>>),
}

/// How a method finds its answer. All but the last two read an attribute.
#[derive(Clone, Copy)]
pub enum Property {
    Text,
    Flag,
    Url,
    /// A whole number, with its default.
    Number(i32),
    /// One of these words, or else the first.
    OneOf(&'static str),
    LinkPart,
    Computed(for<'a> fn(Node<'a>) -> Answer<'a>),
}

impl Property {
    pub fn read<'a>(self, node: Node<'a>, attribute: &str) -> Answer<'a> {
        let value = node.attribute(attribute);
        match self {
            Text => text(value.unwrap_or_default()),
            Flag => Answer::Flag(value.is_some()),
            Url => text(value.map(|link| node.resolved(link)).unwrap_or_default()),
            Number(default) => {
                let number = value.and_then(|value| value.parse().ok());
                Answer::Number(number.unwrap_or(default).into())
            }
            OneOf(words) => one_of(words, value),
            LinkPart => text(node.link_part(attribute)),
            Computed(compute) => compute(node),
        }
    }
}

/// The tag of the methods that all nodes have.
pub const ANY: &str = "*";
pub const XHTML: &str = "http://www.w3.org/1999/xhtml";

const ENCODINGS: &str = "application/x-www-form-urlencoded multipart/form-data text/plain";
const INPUT_TYPES: &str = "text button checkbox color date datetime-local email file hidden image month number password radio range reset search submit tel time url week";
const POLICIES: &str =
    " no-referrer no-referrer-when-downgrade origin origin-when-cross-origin unsafe-url";

/// Each row has tags, methods, and what the methods give for elements with those tags. A method
/// reads the attribute of its own name in lower case, or the one after its `=`.
#[rustfmt::skip]
pub const PROPERTIES: &[(&str, &str, Property)] = &[
    (ANY, "id", Text),
    (ANY, "childElementCount", Computed(|node| count(node.children().count()))),
    (ANY, "childNodes", Computed(|node| Answer::Nodes(node.contents().collect()))),
    (ANY, "children", Computed(|node| Answer::Nodes(node.children().collect()))),
    (ANY, "classList", Computed(|node| Answer::Words(node.attribute_or_empty("class")))),
    (ANY, "className", Computed(|node| optional(node.attribute("class")))),
    (ANY, "firstChild", Computed(|node| found(node.contents().next()))),
    (ANY, "firstElementChild", Computed(|node| found(node.children().next()))),
    (ANY, "hasAttributes", Computed(|node| Answer::Flag(!node.attributes().is_empty()))),
    (ANY, "hasChildNodes", Computed(|node| Answer::Flag(node.contents().next().is_some()))),
    (ANY, "innerHTML", Computed(|node| text(node.inner_html()))),
    (ANY, "isDefaultNamespace", Computed(|node| Answer::Flag(namespace(node) == XHTML))),
    (ANY, "lang", Computed(|node| optional(node.attribute("lang")))),
    (ANY, "lastChild", Computed(|node| found(node.contents().last()))),
    (ANY, "lastElementChild", Computed(|node| found(node.children().last()))),
    (ANY, "namespaceURI", Computed(|node| text(namespace(node)))),
    (ANY, "nextElementSibling", Computed(|node| found(node.following().next()))),
    (ANY, "nextSibling", Computed(|node| found(node.next()))),
    (ANY, "nodeName", Computed(|node| text(name_and_type(node).0))),
    (ANY, "nodeType", Computed(|node| count(name_and_type(node).1))),
    (ANY, "nodeValue", Computed(node_value)),
    (ANY, "ownerDocument", Computed(|node| found(node.parent().map(|_| node.document.root())))),
    (ANY, "parentElement", Computed(|node| found(node.ancestors().next()))),
    (ANY, "parentNode", Computed(|node| found(node.parent()))),
    (ANY, "previousElementSibling", Computed(|node| found(node.preceding().next()))),
    (ANY, "previousSibling", Computed(|node| found(node.previous()))),
    (ANY, "textContent", Computed(|node| text(node.text()))),
    (ANY, "toString", Computed(description)),

    ("a area", "accessKey download hrefLang rel target type", Text),
    ("audio video", "currentSrc=src mediaGroup", Text),
    ("base", "target", Text),
    ("button input", "accessKey name", Text),
    ("data", "value", Text),
    ("del ins", "cite datetime", Text),
    ("embed", "height src type width", Text),
    ("fieldset select", "name", Text),
    ("form", "acceptCharset=accept-charset name target", Text),
    ("iframe", "height name width", Text),
    ("img", "alt name sizes srcset useMap", Text),
    ("input", "accept alt defaultValue=value dirName height max min pattern placeholder step value width", Text),
    ("keygen", "challenge name", Text),
    ("label", "htmlFor=for", Text),
    ("legend", "accessKey", Text),
    ("link", "hreflang media rel target type", Text),
    ("map", "name", Text),
    ("meta", "content name", Text),
    ("object", "height name type useMap width", Text),
    ("optgroup", "label", Text),
    ("output", "htmlFor=for name", Text),
    ("param pre", "name value", Text),
    ("script", "charset crossOrigin type", Text),
    ("source", "keySystem media sizes srcset type", Text),
    ("style", "media", Text),
    ("td th", "headers", Text),
    ("textarea", "accessKey defaultValue=value placeholder value", Text),
    ("th", "abbr", Text),
    ("time", "datetime", Text),
    ("track", "label srclang", Text),
    ("ul", "type", Text),

    ("audio video", "autoplay controls defaultMuted=muted loop muted", Flag),
    ("button input keygen select", "autofocus disabled", Flag),
    ("fieldset optgroup", "disabled", Flag),
    ("form", "noValidate", Flag),
    ("iframe", "allowfullscreen", Flag),
    ("img", "isMap", Flag),
    ("input", "checked defaultChecked=checked readonly", Flag),
    ("input select", "multiple required", Flag),
    ("object", "typeMustMatch", Flag),
    ("ol", "reversed", Flag),
    ("option", "defaultSelected=selected selected", Flag),
    ("script", "async defer noModule", Flag),
    ("table", "sortable", Flag),
    ("textarea", "readOnly required", Flag),
    ("th", "sorted", Flag),
    ("track", "default", Flag),

    ("a area base link", "href", Url),
    ("audio iframe img input script source track video", "src", Url),
    ("form", "action", Url),
    ("img", "currentSrc=src", Url),
    ("object", "data", Url),
    ("a area", "hash host hostname origin password pathname port protocol search username", LinkPart),

    ("button input object select textarea", "tabIndex", Number(0)),
    ("canvas", "height width", Number(150)),
    ("img", "height width", Number(0)),
    ("input", "maxLength", Number(-1)),
    ("input", "size", Number(0)),
    ("li", "value", Number(0)),
    ("meter", "high low max min optimum", Number(0)),
    ("ol", "start", Number(0)),
    ("td th", "colSpan rowSpan", Number(1)),
    ("textarea", "cols length maxLength rows", Number(0)),

    ("a area iframe img link", "referrerPolicy", OneOf(POLICIES)),
    ("audio video", "preload", OneOf("auto metadata none")),
    ("button", "type", OneOf("submit button menu reset")),
    ("fieldset", "type", OneOf("fieldset")),
    ("form", "encoding=enctype enctype", OneOf(ENCODINGS)),
    ("form", "method", OneOf("get post")),
    ("form input textarea", "autocomplete", OneOf("on off")),
    ("input", "type", OneOf(INPUT_TYPES)),
    ("keygen", "keytype", OneOf("RSA DSA EC")),
    ("keygen", "type", OneOf("keygen")),
    ("li", "type", OneOf(" 1 a A i I circle disc square")),
    ("meta", "httpEquiv=http-equiv", OneOf("content-type default-style refresh")),
    ("ol", "type", OneOf("1 a A i I")),
    ("output", "type", OneOf("output")),
    ("textarea", "autocapitalize", OneOf("sentences characters none off words")),
    ("textarea", "type", OneOf("textarea")),
    ("textarea", "wrap", OneOf("soft hard off")),
    ("th", "scope", OneOf(" col colgroup row rowgroup")),
    ("track", "kind", OneOf("subtitle captions chapters descriptions metadata")),

    ("a area option script title", "text", Computed(|node| text(node.text()))),
    ("a area link", "relList", Computed(|node| Answer::Words(node.attribute_or_empty("rel")))),
    ("audio img link video", "crossOrigin", Computed(cross_origin)),
    ("audio video", "textTracks", Computed(|node| all(node, &["track"]))),
    ("map", "areas", Computed(|node| all(node, &["area"]))),
    ("map", "images", Computed(images)),
    ("style", "type", Computed(|node| text(node.attribute("type").unwrap_or("text/css")))),

    ("button fieldset input keygen label legend object option output select textarea", "form", Computed(|node| found(node.form()))),
    ("button input keygen meter output progress select textarea", "labels", Computed(|node| Answer::Nodes(node.labels()))),
    ("button input", "formAction", Computed(|node| text(node.resolved(node.form_setting("action").unwrap_or_default())))),
    ("button input", "formEnctype", Computed(|node| one_of(ENCODINGS, node.form_setting("enctype")))),
    ("button input", "formMethod", Computed(|node| one_of("get post", node.form_setting("method").map(str::to_lowercase).as_deref()))),
    ("button input", "formNoValidate", Computed(|node| Answer::Flag(node.form_setting("novalidate").is_some()))),
    ("button input", "formTarget", Computed(|node| text(node.form_setting("target").unwrap_or_default()))),
    ("button option", "value", Computed(|node| text(node.value_or_html()))),
    ("datalist select", "options", Computed(|node| all(node, &["option"]))),
    ("fieldset", "elements", Computed(|node| all(node, &CONTROLS[1..]))),
    ("fieldset", "validity", Computed(|_| Answer::Nothing)),
    ("form", "elements", Computed(|node| all(node, CONTROLS))),
    ("form", "length", Computed(|node| count(node.tagged(CONTROLS).len()))),
    ("input", "list", Computed(|node| named_by(node, "list"))),
    ("label", "control", Computed(|node| named_by(node, "for"))),
    ("option", "disabled", Computed(|node| Answer::Flag(node.has("disabled") || node.enclosing(&["optgroup"]).is_some_and(|group| group.has("disabled"))))),
    ("option", "index", Computed(|node| index(node, &["datalist", "select"], &["option"]))),
    ("option", "label", Computed(|node| node.attribute("label").map_or_else(|| text(node.text()), text))),
    ("output", "defaultValue value", Computed(|node| text(node.text()))),
    ("progress", "max", Computed(|node| Answer::Number(fraction(node, "max").unwrap_or(1.0)))),
    ("progress", "position", Computed(|node| Answer::Number(progress(node).unwrap_or(-1.0)))),
    ("progress", "value", Computed(|node| Answer::Number(progress(node).unwrap_or(0.0)))),
    ("select", "length", Computed(|node| count(node.tagged(&["option"]).len()))),
    ("select", "selectedIndex", Computed(selected_index)),
    ("select", "selectedOptions", Computed(|node| Answer::Nodes(node.selected_options()))),
    ("select", "size", Computed(|node| count(if node.has("multiple") { 4 } else { 1 }))),
    ("select", "type", Computed(|node| text(if node.has("multiple") { "select-multiple" } else { "select" }))),
    ("select", "value", Computed(|node| text(node.selected_value()))),

    ("col", "span", Computed(|node| Answer::Number(fraction(node, "span").unwrap_or(1.0).max(1.0)))),
    ("table", "caption", Computed(|node| first(node, "caption"))),
    ("table", "tBodies", Computed(|node| all(node, &["tbody"]))),
    ("table", "tFoot", Computed(|node| first(node, "tfoot"))),
    ("table", "tHead", Computed(|node| first(node, "thead"))),
    ("table tbody tfoot thead", "rows", Computed(|node| all(node, &["tr"]))),
    ("td th", "cellIndex", Computed(|node| index(node, &["tr"], &["td", "th"]))),
    ("tr", "cells", Computed(|node| all(node, &["td", "th"]))),
    ("tr", "rowIndex", Computed(|node| index(node, &["table"], &["tr"]))),
    ("tr", "sectionRowIndex", Computed(|node| index(node, &["tbody", "tfoot", "thead"], &["tr"]))),
];

const CONTROLS: &[&str] = &["fieldset", "button", "input", "select", "textarea"];

fn text<'a>(text: impl Into<String>) -> Answer<'a> {
    Answer::Text(text.into())
}

fn optional<'a>(value: Option<&str>) -> Answer<'a> {
    value.map_or(Answer::Nothing, text)
}

fn count<'a>(count: usize) -> Answer<'a> {
    Answer::Number(count as f64)
}

fn found(node: Option<Node>) -> Answer {
    node.map_or(Answer::Nothing, Answer::Node)
}

fn all<'a>(node: Node<'a>, tags: &[&str]) -> Answer<'a> {
    Answer::Nodes(node.tagged(tags))
}

fn first<'a>(node: Node<'a>, tag: &str) -> Answer<'a> {
    found(node.descendants().find(|one| one.tag() == tag))
}

fn named_by<'a>(node: Node<'a>, attribute: &str) -> Answer<'a> {
    found(node.attribute(attribute).and_then(|id| node.with_id(id)))
}

fn one_of<'a>(words: &str, value: Option<&str>) -> Answer<'a> {
    let known = words.split(' ').find(|&word| Some(word) == value);
    optional(known.or(words.split(' ').next()))
}

/// The position of a node among the elements with these `tags` in the nearest `container`.
fn index<'a>(node: Node, container: &[&str], tags: &[&str]) -> Answer<'a> {
    let all = node.enclosing(container).map(|outer| outer.tagged(tags));
    count((all.iter().flatten().position(|&one| one == node)).unwrap_or(0))
}

fn namespace(node: Node<'_>) -> &str {
    match node.content() {
        Content::Element(name, _) if name.ns != ns!(html) => &name.ns,
        _ => XHTML,
    }
}

fn name_and_type(node: Node<'_>) -> (&str, usize) {
    match node.content() {
        Content::Element(..) => (node.tag(), 1),
        Content::Text(_) => ("#text", 3),
        Content::Comment(_) => ("#comment", 8),
        Content::Document => ("#document", 9),
        Content::Doctype(parts) => (&parts[0], 10),
    }
}

fn node_value(node: Node) -> Answer {
    match node.content() {
        Content::Comment(_) => text(""),
        _ => optional(node.characters()),
    }
}

fn description(node: Node) -> Answer {
    match node.is_element() {
        true => text("[object html.Node]"),
        false => text(format!("[object {}]", name_and_type(node).0)),
    }
}

fn cross_origin(node: Node) -> Answer {
    let value = node.attribute("crossorigin");
    optional(value.filter(|value| matches!(*value, "anonymous" | "use-credentials")))
}

fn images(map: Node) -> Answer {
    let reference = format!("#{}", map.attribute_or_empty("name"));
    let mut images = map.document.root().tagged(&["img", "object"]);
    images.retain(|image| image.attribute("usemap") == Some(&reference));
    Answer::Nodes(images)
}

fn selected_index(select: Node) -> Answer {
    let options = select.tagged(&["option"]);
    let position = options.iter().position(|option| option.has("selected"));
    position.map_or(Answer::Number(-1.0), count)
}

fn fraction(node: Node, attribute: &str) -> Option<f64> {
    node.attribute(attribute)?.parse().ok()
}

fn progress(node: Node) -> Option<f64> {
    Some(fraction(node, "value")? / fraction(node, "max").unwrap_or(1.0))
}
