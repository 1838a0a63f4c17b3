//! Keeps a value within the place where it lands.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode};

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

impl Escape {
    /// What is left of it for a value that is marked `raw`. No value can end a line of the head.
    pub fn raw(self) -> Self {
        match self {
            Self::Component | Self::Url => Self::Url,
            Self::Header | Self::Disposition => Self::Header,
            _ => Self::None,
        }
    }

    pub(crate) fn repeated(self, text: &str, times: u8) -> String {
        (0..times).fold(text.to_owned(), |text, _| {
            let mut escaped = Vec::new();
            self.write(&text, &mut escaped);
            String::from_utf8_lossy(&escaped).into_owned()
        })
    }

    pub fn write(self, text: &str, to: &mut Vec<u8>) {
        let mut encode =
            |set| percent_encode(text.as_bytes(), set).for_each(|run| to.extend(run.as_bytes()));
        match self {
            Self::None => to.extend(text.as_bytes()),
            Self::Component if text == "." || text == ".." => encode(NON_ALPHANUMERIC),
            Self::Component => encode(COMPONENT),
            Self::Url => encode(NOT_IN_URL),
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
