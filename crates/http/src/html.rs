//! What is read from a page's markup.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use regex::Regex;

fn tokens(page: &str) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(page, emitter).flatten()
}

fn attribute<'a>(tag: &'a StartTag<()>, name: &str) -> Cow<'a, str> {
    let value = tag
        .attributes
        .iter()
        .find(|(own, _)| ***own == *name.as_bytes());
    value
        .map(|(_, value)| String::from_utf8_lossy(value))
        .unwrap_or_default()
}

/// What a page's `<base>` has its links resolved against.
pub(crate) fn base(page: &str) -> Option<String> {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i-u)<base\s").expect("the pattern is valid"));
    TAG.find(page)?;
    tokens(page).find_map(|token| match token {
        Token::StartTag(tag) if **tag.name == *b"base" => {
            Some(attribute(&tag, "href").into_owned()).filter(|link| !link.is_empty())
        }
        _ => None,
    })
}

/// The parts of a page in which an entity is plain text, in order.
pub(crate) fn verbatim_parts(page: &str) -> Vec<Range<usize>> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is)<script(?:\s[^>]*)?>(.*?)</script|<!\[CDATA\[(.*?)\]\]>")
            .expect("the pattern is valid")
    });
    PART.captures_iter(page)
        .filter_map(|groups| Some(groups.get(1).or(groups.get(2))?.range()))
        .collect()
}

#[derive(Debug, Default)]
pub(crate) struct Form {
    pub action: String,
    /// Fields for a password that the user has already.
    pub passwords: usize,
    pub asks_for_new_password: bool,
    /// Other fields that a user types in.
    pub text_fields: usize,
    /// The form's text and its attributes.
    pub content: String,
}

/// A page, as far as it tells whether the user is signed in.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The first has the fields that are in no form.
    pub forms: Vec<Form>,
    /// The page's title and its main headings.
    pub headings: Vec<String>,
    /// Where the page's links and forms lead.
    pub links: Vec<String>,
    pub words_outside_forms: usize,
}

impl Outline {
    pub fn of(page: &str) -> Self {
        let mut outline = Self {
            forms: vec![Form::default()],
            ..Self::default()
        };
        let (mut form, mut within) = (0, Vec::new());
        for token in tokens(page) {
            match token {
                Token::StartTag(tag) => {
                    if **tag.name == *b"form" {
                        form = outline.forms.len();
                        outline.forms.push(Form {
                            action: attribute(&tag, "action").into_owned(),
                            ..Form::default()
                        });
                    }
                    outline.note(&tag, form);
                    if matches!(&**tag.name, b"title" | b"h1" | b"h2" | b"script" | b"style") {
                        within = tag.name.to_vec();
                    }
                }
                Token::EndTag(tag) if **tag.name == *b"form" => form = 0,
                Token::EndTag(tag) if **tag.name == *within => within.clear(),
                Token::String(text) if !matches!(&*within, b"script" | b"style") => {
                    let text = String::from_utf8_lossy(&text);
                    outline
                        .headings
                        .extend((!within.is_empty()).then(|| text.to_string()));
                    match form {
                        0 => outline.words_outside_forms += text.split_whitespace().count(),
                        _ => outline.forms[form].content += &text,
                    }
                }
                _ => {}
            }
        }
        outline
    }

    fn note(&mut self, tag: &StartTag<()>, number: usize) {
        let links = ["href", "action", "data-url"].map(|name| attribute(tag, name));
        self.links.extend(
            links
                .into_iter()
                .filter(|link| !link.is_empty())
                .map(Cow::into_owned),
        );
        let (form, is_input) = (&mut self.forms[number], **tag.name == *b"input");
        if number > 0 || is_input {
            tag.attributes.values().for_each(|value| {
                form.content
                    .extend([" ", &String::from_utf8_lossy(value), " "])
            });
        }
        match &*attribute(tag, "type").trim().to_lowercase() {
            _ if !is_input => {}
            "password" if attribute(tag, "autocomplete").contains("new-password") => {
                form.asks_for_new_password = true
            }
            "password" => form.passwords += 1,
            "" | "text" | "email" | "tel" => form.text_fields += 1,
            _ => {}
        }
    }
}
