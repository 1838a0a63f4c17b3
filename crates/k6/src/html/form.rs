//! The values of a form's fields, as k6 reads them.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rquickjs::{Ctx, IntoJs, Result, Value};

use super::document::Node;

const FIELDS: &[&str] = &["input", "keygen", "select", "textarea"];
const ESCAPED: &AsciiSet = &(NON_ALPHANUMERIC.remove(b' ').remove(b'-').remove(b'.'))
    .remove(b'_')
    .remove(b'~');

pub enum FieldValue {
    None,
    One(String),
    /// The chosen options of a `select` that allows several.
    Several(Vec<String>),
}

impl FieldValue {
    pub fn texts(&self) -> &[String] {
        match self {
            Self::None => &[],
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        }
    }
}

impl<'js> IntoJs<'js> for FieldValue {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self {
            Self::None => ().into_js(ctx),
            Self::One(text) => text.into_js(ctx),
            Self::Several(texts) => texts.into_js(ctx),
        }
    }
}

impl<'a> Node<'a> {
    pub fn field_value(self) -> FieldValue {
        FieldValue::One(match (self.tag(), self.attribute("value")) {
            ("input" | "button", Some(value)) => value.to_owned(),
            ("input", None) if self.is_checkable() => "on".to_owned(),
            ("input" | "button", None) => String::new(),
            ("textarea", _) => self.inner_html(),
            ("option", _) => self.value_or_html(),
            ("select", _) if self.has("multiple") => {
                let chosen = self.selected_options().into_iter();
                return FieldValue::Several(chosen.map(Node::value_or_html).collect());
            }
            ("select", _) => self.selected_value(),
            _ => return FieldValue::None,
        })
    }

    pub(super) fn value_or_html(self) -> String {
        (self.attribute("value")).map_or_else(|| self.inner_html(), str::to_owned)
    }

    pub(super) fn selected_options(self) -> Vec<Self> {
        let mut options = self.tagged(&["option"]);
        options.retain(|option| option.has("selected"));
        options
    }

    pub(super) fn selected_value(self) -> String {
        let first = self.selected_options().into_iter().next();
        first.map(Node::value_or_html).unwrap_or_default()
    }

    /// The form around a field, or else the one that it names.
    pub(super) fn form(self) -> Option<Self> {
        let named = || self.with_id(self.attribute("form")?);
        self.enclosing(&["form"]).or_else(named)
    }

    /// An attribute of a field's form, such as `action`, unless the field has a `formaction`.
    pub(super) fn form_setting(self, name: &str) -> Option<&'a str> {
        let own = self.attribute(&format!("form{name}"));
        own.or_else(|| self.form()?.attribute(name))
    }

    pub(super) fn labels(self) -> Vec<Self> {
        let mut labels = self.document.root().tagged(&["label"]);
        let is_named =
            |label: &Node| label.has("for") && label.attribute("for") == self.attribute("id");
        labels.retain(|label| label.contains(self) || is_named(label));
        labels
    }

    fn is_checkable(self) -> bool {
        matches!(self.attribute_or_empty("type"), "checkbox" | "radio")
    }

    /// k6 heeds `checked` and `disabled` only where they have their own name as their value.
    fn is_submitted(self) -> bool {
        let is_set = |flag| self.attribute(flag) == Some(flag);
        let kind = self.attribute_or_empty("type");
        self.is(FIELDS)
            && !self.attribute_or_empty("name").is_empty()
            && !matches!(kind, "button" | "file" | "image" | "reset" | "submit")
            && !is_set("disabled")
            && (is_set("checked") || !self.is_checkable())
    }
}

/// The names and values of the fields in these nodes if a form is among them, or else of the nodes themselves.
pub fn fields<'a>(nodes: &[Node<'a>]) -> Vec<(&'a str, FieldValue)> {
    let candidates = match nodes.iter().any(|node| node.is(&["form"])) {
        true => super::selection::distinct(nodes.iter().flat_map(|node| node.tagged(FIELDS))),
        false => nodes.to_vec(),
    };
    let sent = candidates.into_iter().filter(|node| node.is_submitted());
    Vec::from_iter(sent.map(|node| (node.attribute_or_empty("name"), node.field_value())))
}

/// The fields are sorted by name, and of several with one name the last is kept.
pub fn urlencoded(fields: Vec<(&str, FieldValue)>) -> String {
    let escaped = |text| utf8_percent_encode(text, ESCAPED);
    let fields = BTreeMap::from_iter(fields);
    let pairs = fields.iter().flat_map(|(name, value)| {
        (value.texts().iter()).map(|text| format!("{}={}", escaped(name), escaped(text)))
    });
    Vec::from_iter(pairs).join("&").replace(' ', "+")
}
