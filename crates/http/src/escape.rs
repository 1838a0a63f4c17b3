//! Keeps a value within the place where it lands.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use testrig_plan::Filter;

const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const NOT_IN_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'`')
    .add(b'{')
    .add(b'}');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    None,
    /// One segment of a path, or one value of a query or a form.
    Component,
    /// Part of a URL, with its own slashes and question marks.
    Url,
    Header,
    /// Within the quotes of a JSON string.
    Json,
    Xml,
    /// Within the quotes of a multipart name.
    Disposition,
}

/// The text of a value after `filter`, and before it is escaped for its place.
pub(crate) fn filtered(text: &str, filter: Filter) -> Cow<'_, str> {
    let repeated = |escape: Escape, times| {
        (0..times).fold(Cow::from(text), |text, _| {
            escape.spell(&text, Filter::None).into()
        })
    };
    match filter {
        Filter::None | Filter::Raw | Filter::Text | Filter::Number => text.into(),
        Filter::Url(times) => repeated(Escape::Component, times),
        Filter::Json(times) => repeated(Escape::Json, times),
        Filter::Form => url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        Filter::Decoded => percent_decode_str(text).decode_utf8_lossy(),
    }
}

impl Escape {
    /// What is left to do for a value that has passed `filter`. No value can end a line of the head.
    pub(crate) fn after(self, filter: Filter) -> Self {
        match (filter, self) {
            (Filter::Raw | Filter::Url(_) | Filter::Form, Self::Component) => Self::Url,
            (Filter::Raw, Self::Disposition) => Self::Header,
            (Filter::Raw, Self::Json | Self::Xml) => Self::None,
            _ => self,
        }
    }

    /// Writes the value of a placeholder that has `filter`.
    pub fn write_filtered(self, value: &str, filter: Filter, to: &mut Vec<u8>) {
        match filter {
            // No place escapes what this leaves, so it needs no copy.
            Filter::Url(1) => Self::Component.write(value, to),
            _ => self.after(filter).write(&filtered(value, filter), to),
        }
    }

    /// The text that [`write_filtered`](Self::write_filtered) writes.
    pub fn spell(self, value: &str, filter: Filter) -> String {
        let mut bytes = Vec::new();
        self.write_filtered(value, filter, &mut bytes);
        String::from_utf8(bytes).expect("an escape keeps text whole")
    }

    pub fn write(self, text: &str, to: &mut Vec<u8>) {
        let mut encode =
            |set| percent_encode(text.as_bytes(), set).for_each(|run| to.extend(run.as_bytes()));
        match self {
            Self::None => to.extend(text.as_bytes()),
            Self::Component if text == "." || text == ".." => encode(NON_ALPHANUMERIC),
            Self::Component => encode(COMPONENT),
            Self::Url => encode(NOT_IN_URL),
            Self::Header if text.bytes().all(|byte| !byte.is_ascii_control()) => {
                to.extend_from_slice(text.as_bytes())
            }
            Self::Header | Self::Disposition => {
                for byte in text.bytes() {
                    match byte.is_ascii_control() && byte != b'\t'
                        || byte == b'"' && self == Self::Disposition
                    {
                        true => to.extend(percent_encoding::percent_encode_byte(byte).as_bytes()),
                        false => to.push(byte),
                    }
                }
            }
            Self::Json => {
                let quote = to.len();
                serde_json::to_writer(&mut *to, text).expect("memory can be written to");
                to.pop();
                to.remove(quote);
            }
            Self::Xml => to.extend(quick_xml::escape::escape(text).as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_and_a_place_escape_a_value_once_each() {
        for (filter, place, spelled) in [
            (Filter::None, Escape::Component, "a%20%22%2F%2541"),
            (Filter::Raw, Escape::Component, "a%20%22/%41"),
            (Filter::Raw, Escape::Json, "a \"/%41"),
            (Filter::Url(1), Escape::Json, "a%20%22%2F%2541"),
            (Filter::Url(2), Escape::Component, "a%2520%2522%252F%252541"),
            (Filter::Form, Escape::Component, "a+%22%2F%2541"),
            (Filter::Decoded, Escape::Xml, "a &quot;/A"),
            (Filter::Json(1), Escape::Json, r#"a \\\"/%41"#),
        ] {
            assert_eq!(place.spell("a \"/%41", filter), spelled, "{filter:?}");
        }
    }
}
