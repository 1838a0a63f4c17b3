//! A framework's XML report as a tree, which can be changed and written again.

use std::fmt::{self, Display};
use std::time::Duration;

use quick_xml::Reader;
use quick_xml::escape::{escape, partial_escape, unescape};
use quick_xml::events::Event;

const DEEPEST: usize = 100;

#[derive(Clone, Debug, Default)]
pub(crate) struct Element {
    pub tag: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
}

fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    unescape(&text).map_or(text.to_string(), Into::into)
}

impl Element {
    pub fn new(tag: &str, attributes: &[(&str, &str)]) -> Self {
        let attributes = attributes.iter();
        Self {
            tag: tag.to_owned(),
            attributes: Vec::from_iter(
                attributes.map(|&(name, value)| (name.into(), value.into())),
            ),
            ..Self::default()
        }
    }

    /// The root of a document, unless that is cut short.
    pub fn parse(xml: &str) -> Option<Self> {
        let (mut reader, mut open) = (Reader::from_str(xml), Vec::<Self>::new());
        reader.config_mut().expand_empty_elements = true;
        loop {
            let text = match reader.read_event().ok()? {
                Event::Start(start) if open.len() < DEEPEST => {
                    let mut element = Self::new(&plain(start.name().as_ref()), &[]);
                    for one in start.attributes().with_checks(false).flatten() {
                        (element.attributes).push((plain(one.key.as_ref()), plain(&one.value)));
                    }
                    open.push(element);
                    continue;
                }
                Event::End(_) => {
                    let element = open.pop()?;
                    match open.last_mut() {
                        Some(parent) => parent.children.push(element),
                        None => return Some(element),
                    }
                    continue;
                }
                Event::Text(text) => String::from_utf8_lossy(&text).into_owned(),
                Event::CData(text) => String::from_utf8_lossy(&text).into_owned(),
                Event::GeneralRef(name) => plain(&[b"&", &*name, b";"].concat()),
                Event::Start(_) | Event::Eof => return None,
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text += &text;
            }
        }
    }

    /// The value of an attribute, which is empty if there is none.
    pub fn get(&self, name: &str) -> &str {
        let found = self.attributes.iter().find(|(own, _)| own == name);
        found.map_or("", |(_, value)| value)
    }

    pub fn time(&self) -> Duration {
        Duration::try_from_secs_f64(self.get("time").parse().unwrap_or(0.0)).unwrap_or_default()
    }

    /// The first child that has one of these tags.
    pub fn child(&self, tags: &[&str]) -> Option<&Self> {
        (self.children.iter()).find(|child| tags.contains(&child.tag.as_str()))
    }

    /// Each `testcase` of a `testsuites`, with the name of its `testsuite`.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.children.iter().flat_map(|suite| {
            let cases = suite.children.iter().filter(|one| one.tag == "testcase");
            cases.map(|case| (suite.get("name"), case))
        })
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.tag)?;
        for (name, value) in &self.attributes {
            write!(f, " {name}=\"{}\"", escape(value).replace('\n', "&#10;"))?;
        }
        let is_layout = !self.children.is_empty() && self.text.trim().is_empty();
        let text = if is_layout { "\n" } else { &self.text };
        write!(f, ">{}", partial_escape(text))?;
        self.children.iter().try_for_each(|child| child.fmt(f))?;
        writeln!(f, "</{}>", self.tag)
    }
}
