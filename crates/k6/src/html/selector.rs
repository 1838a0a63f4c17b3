//! Tells whether a CSS selector matches an element.

use regex::Regex;

use super::document::Node;

/// A list of alternatives.
#[derive(Default)]
pub struct Selector(pub(super) Vec<Vec<Compound>>);

/// The tests of one element, and how it relates to the element of the compound before it.
pub(super) struct Compound {
    pub combinator: Combinator,
    pub tests: Vec<Test>,
}

#[derive(Clone, Copy)]
pub(super) enum Combinator {
    Descendant,
    Child,
    NextSibling,
    LaterSibling,
}

pub(super) enum Test {
    Tag(String),
    Attribute {
        name: String,
        operator: Operator,
        value: String,
        ignores_case: bool,
    },
    AttributePattern(String, Regex),
    /// The element's position among its siblings is `step` times a natural number, plus `offset`.
    Nth {
        step: i64,
        offset: i64,
        from_end: bool,
        of_type: bool,
    },
    Not(Selector),
    Has(Selector),
    HasChild(Selector),
    /// The element's text has this, which is in lower case.
    Contains(TextOf, String),
    TextPattern(TextOf, Regex),
    Language(String),
    State(fn(Node) -> bool),
}

/// Compares an attribute's value with the wanted one.
pub(super) type Operator = fn(Option<&str>, &str) -> bool;
pub(super) type TextOf = fn(Node) -> String;

enum Outcome {
    Match,
    Mismatch,
    /// No element further out can match either. Knowing that keeps the search from exploding.
    Hopeless,
}

impl Selector {
    pub fn matches(&self, node: Node) -> bool {
        let fits = |chain: &Vec<Compound>| matches!(try_chain(chain, node), Outcome::Match);
        node.is_element() && self.0.iter().any(fits)
    }
}

fn try_chain(chain: &[Compound], node: Node) -> Outcome {
    let Some((last, before)) = chain.split_last() else {
        return Outcome::Match;
    };
    if !last.tests.iter().all(|test| test.holds(node)) {
        return Outcome::Mismatch;
    }
    if before.is_empty() {
        return Outcome::Match;
    }
    let try_before = |other| try_chain(before, other);
    let is_decisive = |outcome: &Outcome| !matches!(outcome, Outcome::Mismatch);
    let (mut outer, mut earlier) = (
        node.ancestors().map(try_before),
        node.preceding().map(try_before),
    );
    match last.combinator {
        Combinator::Descendant => outer.find(is_decisive).unwrap_or(Outcome::Hopeless),
        Combinator::Child => outer.next().unwrap_or(Outcome::Hopeless),
        Combinator::NextSibling => earlier.next().unwrap_or(Outcome::Mismatch),
        Combinator::LaterSibling => earlier.find(is_decisive).unwrap_or(Outcome::Mismatch),
    }
}

impl Test {
    fn holds(&self, node: Node) -> bool {
        match self {
            Self::Tag(tag) => node.tag() == tag,
            Self::Attribute {
                name,
                operator,
                value,
                ignores_case,
            } => match node.attribute(name) {
                Some(own) if *ignores_case => {
                    operator(Some(&own.to_lowercase()), &value.to_lowercase())
                }
                own => operator(own, value),
            },
            Self::AttributePattern(name, pattern) => {
                (node.attribute(name)).is_some_and(|own| pattern.is_match(own))
            }
            &Self::Nth {
                step,
                offset,
                from_end,
                of_type,
            } => {
                let counts = |other: &Node| !of_type || other.tag() == node.tag();
                let most = if step > 0 {
                    usize::MAX
                } else {
                    offset.max(0) as usize
                };
                let others = match from_end {
                    true => node.following().filter(counts).take(most).count(),
                    false => node.preceding().filter(counts).take(most).count(),
                };
                let distance = others as i64 + 1 - offset;
                distance == 0 || step != 0 && distance % step == 0 && distance / step > 0
            }
            Self::Not(inner) => !inner.matches(node),
            Self::Has(inner) => node.descendants().any(|one| inner.matches(one)),
            Self::HasChild(inner) => node.children().any(|one| inner.matches(one)),
            Self::Contains(text_of, part) => text_of(node).to_lowercase().contains(part),
            Self::TextPattern(text_of, pattern) => pattern.is_match(&text_of(node)),
            Self::Language(wanted) => {
                let mut outwards = [node].into_iter().chain(node.ancestors());
                outwards.any(|one| is_in_language(one.attribute("lang"), wanted))
            }
            Self::State(holds) => holds(node),
        }
    }
}

pub(super) const EXISTS: Operator = |own, _| own.is_some();
pub(super) const EQUALS: Operator = |own, wanted| own == Some(wanted);
pub(super) const HAS_WORD: Operator =
    |own, wanted| own.is_some_and(|own| own.split_ascii_whitespace().any(|word| word == wanted));

pub(super) const OPERATORS: [(&str, Operator); 7] = [
    ("=", EQUALS),
    ("!=", |own, wanted| own != Some(wanted)),
    ("~=", HAS_WORD),
    ("|=", is_in_language),
    ("^=", |own, wanted| {
        unless_blank(own).is_some_and(|own| own.starts_with(wanted))
    }),
    ("$=", |own, wanted| {
        unless_blank(own).is_some_and(|own| own.ends_with(wanted))
    }),
    ("*=", |own, wanted| {
        unless_blank(own).is_some_and(|own| own.contains(wanted))
    }),
];

fn unless_blank(value: Option<&str>) -> Option<&str> {
    value.filter(|value| !value.trim().is_empty())
}

fn is_in_language(own: Option<&str>, wanted: &str) -> bool {
    let rest = own.and_then(|own| own.strip_prefix(wanted));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// The test of a pseudo-class that takes no argument and counts no siblings.
pub(super) fn state(name: &str) -> Option<fn(Node) -> bool> {
    Some(match name {
        "root" => |node| node.ancestors().next().is_none(),
        "empty" => |node| {
            let mut contents = node.contents();
            contents.all(|one| !one.is_element() && unless_blank(one.characters()).is_none())
        },
        "input" => |node| node.is(&["button", "input", "select", "textarea"]),
        "link" => is_link,
        "checked" => |node| match (node.tag(), &*node.attribute_or_empty("type").to_lowercase()) {
            ("input", "checkbox" | "radio") => node.has("checked"),
            (tag, _) => tag == "option" && node.has("selected"),
        },
        "disabled" => |node| is_disabled(node) == Some(true),
        "enabled" => |node| is_link(node) || is_disabled(node) == Some(false),
        "active" | "focus" | "hover" | "target" | "visited" => |_| false,
        _ => return None,
    })
}

fn is_link(node: Node) -> bool {
    node.is(&["a", "area", "link"]) && node.has("href")
}

/// Most elements can be neither disabled nor enabled.
fn is_disabled(node: Node) -> Option<bool> {
    let disables = |outer: Node| {
        let legend = || outer.children().find(|child| child.is(&["legend"]));
        outer.is(&["fieldset"])
            && outer.has("disabled")
            && !legend().is_some_and(|legend| legend.contains(node))
    };
    match node.tag() {
        "fieldset" | "optgroup" => Some(node.has("disabled")),
        "button" | "input" | "option" | "select" | "textarea" => {
            Some(node.has("disabled") || node.ancestors().any(disables))
        }
        _ => None,
    }
}
