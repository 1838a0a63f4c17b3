//! Reads XML one element at a time, and knows where each is. Only the five built-in entities exist.

use std::borrow::Cow;
use std::ops::Range;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use testrig_plan::{Invalid, suggest};

const MOST_ATTRIBUTES: usize = 32;

pub(super) type Fault = (Range<usize>, Invalid);

#[derive(Debug, Default)]
pub(super) struct Element {
    /// The element's name in small letters, as are the names of its attributes.
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
    /// The element's start tag.
    pub tag: Range<usize>,
    pub span: Range<usize>,
}

impl Element {
    pub fn fault(&self, invalid: Invalid) -> Fault {
        (self.tag.clone(), invalid)
    }

    pub fn refusal(&self, problem: impl Into<String>, advice: impl Into<String>) -> Fault {
        self.fault(Invalid::new(problem, advice))
    }

    pub fn children_named(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |one| one.name == name)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let at = self.attributes.iter().position(|(own, _)| own == name)?;
        Some(self.attributes.remove(at).1)
    }

    pub fn need(&mut self, name: &str, example: &str) -> Result<String, Fault> {
        self.take(name).ok_or_else(|| {
            let problem = format!("this <{}> has no {name}", self.name);
            self.refusal(problem, format!("add one, as in {name}=\"{example}\""))
        })
    }

    /// An empty attribute counts as left out.
    pub fn parse<T>(
        &mut self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let text = self.take(name).filter(|text| !text.trim().is_empty());
        let bad = |text: &str| {
            self.refusal(
                format!("{name} cannot be `{text}`"),
                format!("write {wanted}"),
            )
        };
        text.map(|text| parse(text.trim()).ok_or_else(|| bad(&text)))
            .transpose()
    }

    /// Refuses any other attribute or child, and text unless `#text` is among the `children`.
    pub fn allow(&self, attributes: &[&str], children: &[&str]) -> Result<(), Fault> {
        let mut names = self.attributes.iter().map(|(name, _)| name);
        if let Some(name) = names.find(|name| !attributes.contains(&name.as_str())) {
            let problem = format!("<{}> has no attribute `{name}`", self.name);
            return Err(self.refusal(problem, suggest(name, attributes)));
        }
        if !children.contains(&"#text") && !self.text.trim().is_empty() {
            let (name, text) = (&self.name, self.text.trim());
            let problem = format!("<{name}> cannot hold text, such as `{text:.30}`");
            return Err(self.refusal(problem, "put it in a <body>, or in a comment"));
        }
        self.children
            .iter()
            .try_for_each(|child| child.must_be(children, &self.name))
    }

    pub fn must_be(&self, names: &[&str], parent: &str) -> Result<(), Fault> {
        let advice = match names {
            _ if names.contains(&&*self.name) => return Ok(()),
            [] => "remove it".to_owned(),
            ["#text"] => "write < as &lt;, or put the text within <![CDATA[ and ]]>".to_owned(),
            _ => suggest(&self.name, names),
        };
        let problem = format!("<{parent}> cannot hold a <{}>", self.name);
        Err(self.refusal(problem, advice))
    }
}

pub(super) struct Elements<'a>(Reader<&'a [u8]>);

enum Token<'a> {
    /// A start tag, with whether the element has content.
    Start(Element, bool),
    Text(Cow<'a, str>),
    End,
    Eof,
}

impl<'a> Elements<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(Reader::from_str(text))
    }

    fn position(&self) -> usize {
        self.0.buffer_position() as usize
    }

    fn token(&mut self) -> Result<(Range<usize>, Token<'a>), Fault> {
        let start = self.position();
        let event = self.0.read_event().map_err(|error| {
            let at = self.0.error_position() as usize;
            (at..at + 1, ill_formed(error))
        })?;
        let span = start..self.position();
        let token = match event {
            Event::Start(tag) => open(&tag, &span).map(|element| Token::Start(element, true)),
            Event::Empty(tag) => open(&tag, &span).map(|element| Token::Start(element, false)),
            Event::End(_) => Ok(Token::End),
            Event::Eof => Ok(Token::Eof),
            Event::Text(text) => text.xml10_content().map(Token::Text).map_err(ill_formed),
            Event::CData(text) => text.xml10_content().map(Token::Text).map_err(ill_formed),
            Event::GeneralRef(name) => {
                let written = format!("&{};", String::from_utf8_lossy(&name));
                let known = quick_xml::escape::unescape(&written)
                    .map(|text| Token::Text(text.into_owned().into()));
                let advice =
                    "a script has no entities of its own: write the text itself, and & as &amp;";
                known.map_err(|_| {
                    Invalid::new(format!("`{written:.40}` is not a known entity"), advice)
                })
            }
            _ => Ok(Token::Text("".into())),
        };
        token
            .map(|token| (span.clone(), token))
            .map_err(|why| (span, why))
    }

    /// The start tag of the next element on this level, and whether it has content. `None` at the
    /// end of the `parent`, or with none, of the text.
    pub fn open(&mut self, parent: Option<&Element>) -> Result<Option<(Element, bool)>, Fault> {
        loop {
            match self.token()? {
                (_, Token::Start(element, has_content)) => return Ok(Some((element, has_content))),
                (_, Token::Text(text)) if text.trim().is_empty() => {}
                (span, Token::Text(text)) => {
                    let advice = match text.trim_start().starts_with('{') {
                        true => {
                            "if this is a HAR file, make a script of it with `testrig script import`"
                        }
                        false => {
                            "a script is XML, with its cases within <script>; put other text within <!-- and -->"
                        }
                    };
                    let at = span.start + text.len() - text.trim_start().len();
                    let invalid = Invalid::new("this text is in no element", advice);
                    return Err((at..at + 1, invalid));
                }
                (_, Token::Eof) if let Some(parent) = parent => return Err(unclosed(parent)),
                _ => return Ok(None),
            }
        }
    }

    /// Reads the content of an element that has been opened, and has up to so many levels below it.
    pub fn fill(&mut self, element: &mut Element, levels: usize) -> Result<(), Fault> {
        loop {
            match self.token()? {
                (_, Token::Start(child, _)) if levels == 0 => {
                    return child.must_be(&["#text"], &element.name);
                }
                (_, Token::Start(mut child, has_content)) => {
                    if has_content {
                        self.fill(&mut child, levels - 1)?;
                    }
                    element.children.push(child);
                }
                (_, Token::Text(text)) => element.text += &text,
                (_, Token::Eof) => return Err(unclosed(element)),
                (span, Token::End) => {
                    element.span.end = span.end;
                    return Ok(());
                }
            }
        }
    }
}

fn open(tag: &BytesStart<'_>, span: &Range<usize>) -> Result<Element, Invalid> {
    let word = |bytes: &[u8]| String::from_utf8_lossy(bytes).to_ascii_lowercase();
    let mut attributes = Vec::new();
    for attribute in tag.attributes().take(MOST_ATTRIBUTES) {
        let attribute = attribute.map_err(ill_formed)?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0);
        let value = value.map_err(ill_formed)?.into_owned();
        attributes.push((word(attribute.key.as_ref()), value));
    }
    Ok(Element {
        name: word(tag.name().as_ref()),
        attributes,
        tag: span.clone(),
        span: span.clone(),
        ..Element::default()
    })
}

fn ill_formed(error: impl std::fmt::Display) -> Invalid {
    let advice =
        "close every tag, put values in straight quotes, and write & as &amp; and < as &lt;";
    Invalid::new(format!("this is not well-formed XML: {error}"), advice)
}

fn unclosed(element: &Element) -> Fault {
    let problem = format!("the file ends before this <{}> does", element.name);
    let advice = "it may have been cut off; restore it, or add the end tags";
    element.refusal(problem, advice)
}
