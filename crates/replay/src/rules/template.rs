//! A whole line of text with gaps, as in `<li>Order {whole}, made {iso-time}</li>`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use testrig_plan::Invalid;

use crate::placeholders::PlaceholderNumbers;
use crate::rules::Pattern;
use crate::shapes::{Shape, regex};

/// A longer line is not quoted whole.
pub(crate) const LONGEST: usize = 8000;

/// In braces, this word stands for a `{` that would start a gap.
const BRACE: &str = "brace";
static GAP: LazyLock<Regex> = LazyLock::new(|| regex(r"\{([a-z-]+)\}"));

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    pub written: String,
    /// How the lines start that those which fit must come after, and before.
    pub between: [Option<String>; 2],
    /// What the template's gaps for words must be like.
    pub like: Option<Pattern>,
    /// How many lines above and below it an anchor keeps.
    pub neighbours: [usize; 2],
    gaps: Vec<Shape>,
    /// A template with no gap needs no pattern.
    pattern: Option<Pattern>,
}

impl Template {
    /// Braces around anything but a shape's name are text.
    pub fn new(written: &str) -> Result<Self, Invalid> {
        let written = &squeezed(written);
        let (mut pattern, mut gaps, mut done) = (String::new(), Vec::new(), 0);
        for found in GAP.captures_iter(written) {
            let shape = Shape::named(&found[1]);
            if shape.is_some() || &found[1] == BRACE {
                pattern += &regex::escape(&written[done..found.get_match().start()]);
                pattern +=
                    &shape.map_or(r"\{".to_owned(), |shape| format!("({})", shape.pattern()));
                gaps.extend(shape);
                done = found.get_match().end();
            }
        }
        pattern += &regex::escape(&written[done..]);
        let pattern = (done > 0).then(|| Pattern::new(&pattern, ["^", "$"]));
        let advice = "use `text` for a part of it";
        let too_long = |_| Invalid::new("this line is too long for a rule", advice);
        Ok(Self {
            written: written.to_owned(),
            pattern: pattern.transpose().map_err(too_long)?,
            between: [None, None],
            like: None,
            neighbours: [0, 0],
            gaps,
        })
    }

    pub fn gaps(&self) -> &[Shape] {
        &self.gaps
    }

    /// How wide a space is does not count.
    pub fn fits(&self, line: &str) -> bool {
        self.values_in(line).is_some()
    }

    /// What a line that fits has in each gap.
    pub fn values_in(&self, line: &str) -> Option<Vec<String>> {
        // Most lines start otherwise.
        line.trim_ascii_start()
            .strip_prefix(self.written.split([' ', '{']).next()?)?;
        let line = squeezed(&PlaceholderNumbers::with_braces(line));
        let Some(Pattern { regex, .. }) = &self.pattern else {
            return (line == self.written).then(Vec::new);
        };
        let found = regex.captures(&line)?;
        let values = self.gaps.iter().zip(found.iter().skip(1).flatten());
        values
            .map(|(shape, value)| {
                let mut like = self.like.iter().filter(|_| shape.is_for_words());
                let value = value.as_str();
                (!shape.refuses(value) && like.all(|like| like.regex.is_match(value)))
                    .then(|| value.to_owned())
            })
            .collect()
    }

    /// Where among `lines` one that fits may stand. A bound that is not there is a difference of its own.
    pub fn places_in(&self, lines: &[&str]) -> Range<usize> {
        let is = |bound| move |line: &&str| squeezed(line).starts_with(bound);
        let [after, before] = self.between.each_ref().map(Option::as_deref);
        let start = after.and_then(|bound| lines.iter().position(is(bound)));
        let end = before.and_then(|bound| lines.iter().rposition(is(bound)));
        start.map_or(0, |at| at + 1)..end.unwrap_or(lines.len())
    }

    /// Whether the template leaves a name open, and so fits the lines of many records.
    pub fn is_wide(&self) -> bool {
        self.gaps.iter().any(|gap| gap.is_for_words())
    }

    /// Whether the template is nothing but tags and gaps for words, and so fits any message.
    pub fn is_bare(&self) -> bool {
        let own = regex!(r"<[^<>]*>|\{(?:words?|text)\}");
        self.is_wide()
            && self.gaps.iter().all(|gap| gap.is_for_words())
            && !own
                .replace_all(&self.written, "")
                .contains(char::is_alphanumeric)
    }
}

/// `text` as a template that has no gap.
pub(crate) fn literal(text: &str) -> String {
    let escape = |found: &regex::Captures<'_>| match Shape::named(&found[1]).is_some()
        || &found[1] == BRACE
    {
        true => format!("{{{BRACE}}}{}}}", &found[1]),
        false => found[0].to_owned(),
    };
    GAP.replace_all(text, escape).into()
}

/// The lines of a text, with their ends. In markup, a row or an item is one line however it is broken, and a block
/// starts one, so that a page on one line has as many as any other.
pub(crate) fn lines(text: &str) -> Vec<&str> {
    let end_pattern = regex!(
        r"\n|><(?:/?(?:ul|ol|dl|main|tbody|table|select)|li|tr|option|div|article|section|h[1-6]|p|dt|item|entry|url)[ >]"
    );
    let mut records = records(text).into_iter().peekable();
    let (mut lines, mut done, mut next) = (Vec::new(), 0, 0);
    while let Some(found) = end_pattern.find_at(text, next) {
        next = found.start() + 1;
        while records.next_if(|record| record.end <= next).is_some() {}
        if records.peek().is_none_or(|record| next <= record.start) {
            lines.push(&text[done..next]);
            done = next;
        }
    }
    lines.extend(Some(&text[done..]).filter(|rest| !rest.is_empty()));
    lines
}

/// The elements that each show one record, and have no other within them.
fn records(text: &str) -> Vec<Range<usize>> {
    let tag_pattern = regex!(r"(?-u)<(/?)(tr|li|article|item|entry|div)\b(?u:([^<>]*))>");
    let class =
        regex!(r#"(?-u)class=["']?(?:[\w -]*[ -])?(?:card|item|product|post|comment|result)[ "']"#);
    let (mut records, mut open) = (Vec::new(), None);
    for tag in tag_pattern.captures_iter(text) {
        let (span, (_, [slash, name, attributes])) = (tag.get_match().range(), tag.extract());
        open = match open {
            _ if slash.is_empty() && (name != "div" || class.is_match(attributes)) => {
                Some((name, span.start, 1))
            }
            Some((own, start, 1)) if own == name && !slash.is_empty() => {
                records.extend(Some(start..span.end).filter(|record| record.len() <= LONGEST));
                None
            }
            Some((own, start, depth)) if own == name => match slash {
                "" => Some((own, start, depth + 1)),
                _ => Some((own, start, depth - 1)),
            },
            open => open,
        };
    }
    records
}

/// The text with one space for each run of spaces, and none at its ends.
pub(crate) fn squeezed(text: &str) -> String {
    Vec::from_iter(text.split_ascii_whitespace()).join(" ")
}
