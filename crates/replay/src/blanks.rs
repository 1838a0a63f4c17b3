//! Placeholders in a script's texts: `{{ name }}`, `{{ name | url }}`, and `{{ '{{' }}` for the braces.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::bytes::Regex;
use testrig_http::Escape;

/// The server that is spoken to, as in `http://shop:8080`, and the part after the slashes.
pub(crate) const ORIGIN: &str = "origin";
pub(crate) const HOST: &str = "host";

/// In a response, any token under a secret's name.
pub(crate) const HIDDEN: &str = "hidden";
/// What stands for that while answers are compared, and for a link with no value. JSON can hold them with or without quotes.
pub(crate) const HIDDEN_MARK: &str = "7307193551406001";
pub(crate) const MISSING_MARK: &str = "7307193551407001";
/// How people see the second.
pub(crate) const MISSING: &str = "(a linked value)";

static BLANK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\{\{ *(?:'\{\{'|([A-Za-z_][A-Za-z0-9_]*)(?: *\| *(raw|url *\| *url|url|form|decoded|json(?: *\| *json){0,2}))?) *\}\}";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Filter {
    /// Escaped for where it lands.
    #[default]
    None,
    Url,
    /// The same, with `+` for a space.
    Form,
    Raw,
    /// Its percent escapes are undone first, as pages do with a cookie.
    Decoded,
    /// For a URL that is itself within a query or a form.
    UrlInUrl,
    /// For a string in JSON or GraphQL that is so many strings deep within its place.
    Json(u8),
}

impl Filter {
    pub const ALL: [Self; 6] = [
        Self::None,
        Self::Url,
        Self::Form,
        Self::Raw,
        Self::Decoded,
        Self::Json(1),
    ];

    pub fn write(self, value: &str, place: Escape, to: &mut Vec<u8>) {
        match self {
            Self::None => place.write(value, to),
            Self::Url => Escape::Component.write(value, to),
            Self::Form => to.extend(
                url::form_urlencoded::byte_serialize(value.as_bytes()).flat_map(str::bytes),
            ),
            Self::Raw => place.raw().write(value, to),
            Self::Decoded => place.write(&percent_decode_str(value).decode_utf8_lossy(), to),
            Self::UrlInUrl => Self::Url.write(&Self::Url.written(value, place), place, to),
            Self::Json(depth) => {
                let quoted = (0..depth).fold(value.to_owned(), |value, _| {
                    Self::None.written(&value, Escape::Json)
                });
                place.write(&quoted, to);
            }
        }
    }

    pub fn written(self, value: &str, place: Escape) -> String {
        let mut bytes = Vec::new();
        self.write(value, place, &mut bytes);
        string(bytes)
    }

    pub fn placeholder(self, name: &str) -> String {
        let filter = match self {
            Self::None => "",
            Self::Url => " | url",
            Self::Form => " | form",
            Self::Raw => " | raw",
            Self::Decoded => " | decoded",
            Self::UrlInUrl => " | url | url",
            Self::Json(depth) => &" | json".repeat(depth.into()),
        };
        format!("{{{{ {name}{filter} }}}}")
    }
}

pub(crate) struct Blank<'a> {
    pub span: Range<usize>,
    /// The braces themselves have none.
    pub name: Option<&'a str>,
    pub filter: Filter,
}

pub(crate) fn find(text: &[u8]) -> impl Iterator<Item = Blank<'_>> {
    let any = memchr::memmem::find(text, b"{{").map(|_| BLANK.captures_iter(text));
    any.into_iter().flatten().map(|found| Blank {
        span: found.get_match().range(),
        name: found
            .get(1)
            .and_then(|name| str::from_utf8(name.as_bytes()).ok()),
        filter: match found.get(2).map(|filter| filter.as_bytes()) {
            None => Filter::None,
            Some(b"url") => Filter::Url,
            Some(b"form") => Filter::Form,
            Some(b"raw") => Filter::Raw,
            Some(b"decoded") => Filter::Decoded,
            Some([b'u', ..]) => Filter::UrlInUrl,
            Some(all) => Filter::Json(all.split(|&byte| byte == b'|').count() as u8),
        },
    })
}

pub(crate) fn names(text: &[u8]) -> impl Iterator<Item = &str> {
    find(text).filter_map(|blank| blank.name)
}

/// A text in which nothing is a placeholder.
pub(crate) fn literal(text: &[u8]) -> Vec<u8> {
    let braces = find(text).map(|blank| (blank.span.start..blank.span.start + 2, "{{ '{{' }}"));
    splice(text, braces)
}

/// A name with no value stays as it is written.
pub(crate) fn fill<'v>(
    text: &[u8],
    place: Escape,
    value_of: impl Fn(&str) -> Option<&'v str>,
) -> Vec<u8> {
    let filled = find(text).filter_map(|blank| {
        let mut bytes = Vec::new();
        match blank.name {
            Some(name) => blank.filter.write(value_of(name)?, place, &mut bytes),
            None => bytes.extend(b"{{"),
        }
        Some((blank.span, bytes))
    });
    splice(text, filled)
}

/// Makes the `edits`, which are in order. One that overlaps the one before is left out.
pub(crate) fn splice<T: AsRef<[u8]>>(
    text: &[u8],
    edits: impl IntoIterator<Item = (Range<usize>, T)>,
) -> Vec<u8> {
    let (mut spliced, mut done) = (Vec::with_capacity(text.len()), 0);
    for (span, replacement) in edits {
        if span.start >= done {
            spliced.extend(&text[done..span.start]);
            spliced.extend(replacement.as_ref());
            done = span.end;
        }
    }
    spliced.extend(&text[done..]);
    spliced
}

/// Puts the placeholder where its mark is.
pub(crate) fn name_hidden(text: &[u8]) -> Vec<u8> {
    let marks = memchr::memmem::find_iter(text, HIDDEN_MARK);
    splice(
        text,
        marks.map(|at| (at..at + HIDDEN_MARK.len(), Filter::None.placeholder(HIDDEN))),
    )
}

/// For what is known to be UTF-8, such as a text that has been spliced with other text.
pub(crate) fn string(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Long numbers in place of placeholders. They fit within a JSON string and outside one, so texts
/// can be compared and patched without their values.
#[derive(Default)]
pub(crate) struct StandIns(RefCell<Vec<String>>);

impl StandIns {
    const START: &str = "7307193551408";
    const DIGITS: usize = 5;
    /// The one for the braces themselves, which is the same in all texts.
    const BRACES: &str = "730719355140899999";

    pub fn put(&self, text: &[u8]) -> Vec<u8> {
        let mut known = self.0.borrow_mut();
        let numbers = find(text).map(|blank| {
            let Some(written) = blank.name.map(|name| blank.filter.placeholder(name)) else {
                return (blank.span, Self::BRACES.to_owned());
            };
            let number = known
                .iter()
                .position(|one| *one == written)
                .unwrap_or(known.len());
            if number == known.len() {
                known.push(written);
            }
            (
                blank.span,
                format!("{}{number:0width$}", Self::START, width = Self::DIGITS),
            )
        });
        splice(text, numbers)
    }

    pub fn take_out(&self, text: &[u8]) -> Vec<u8> {
        let placeholders = memchr::memmem::find_iter(text, Self::START).filter_map(|start| {
            let (middle, end) = (
                start + Self::START.len(),
                start + Self::START.len() + Self::DIGITS,
            );
            if text[start..].starts_with(Self::BRACES.as_bytes()) {
                return Some((start..end, "{{ '{{' }}".to_owned()));
            }
            let number: usize = str::from_utf8(text.get(middle..end)?).ok()?.parse().ok()?;
            Some((start..end, self.0.borrow().get(number)?.clone()))
        });
        splice(text, placeholders)
    }

    pub fn show(&self, text: &str) -> String {
        string(self.take_out(text.as_bytes()))
    }

    /// The one for `{{ origin }}`.
    pub fn origin(&self) -> String {
        string(self.put(Filter::None.placeholder(ORIGIN).as_bytes()))
    }

    /// With the braces that a server sent, in place of their stand-in.
    pub fn with_braces(text: &str) -> Cow<'_, str> {
        match text.contains(Self::BRACES) {
            true => text.replace(Self::BRACES, "{{").into(),
            false => text.into(),
        }
    }

    pub fn is_one(text: &str) -> bool {
        text.len() == Self::START.len() + Self::DIGITS && text.starts_with(Self::START)
    }

    pub fn is_in(text: &str) -> bool {
        text.contains(Self::START)
    }
}

pub(crate) fn decoded(text: &str) -> Cow<'_, str> {
    percent_decode_str(text)
        .decode_utf8()
        .unwrap_or(text.into())
}
