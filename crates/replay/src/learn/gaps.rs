//! What varies within one line: gaps, each known by the words around it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::values::Values;
use crate::placeholders::PlaceholderNumbers;
use crate::rules::template::{self, Template};
use crate::rules::{Constraint, GAP, Part, Rule};
use crate::shapes::{Shape, UUID, regex};
use crate::times::{self, Clock};

/// How many bytes before and after a gap its rule quotes, at most.
const CONTEXT: [usize; 2] = [30, 12];
const LEAST_CONTEXT: usize = 3;

/// What may follow a number with no space between.
const UNIT: &str = "[mµun]?s|[kKMG]?B";

/// One word of a line, as each version has it.
type Column<'a> = Vec<&'a str>;

/// A recorded line, word by word, with the values of each word that varies.
pub(super) struct Line<'a>(Vec<Word<'a>>);

struct Word<'a> {
    text: &'a str,
    differs: bool,
    values: Option<Values>,
}

impl<'a> Line<'a> {
    pub fn of(old: &'a str, new: &[&'a str], clock: &Clock) -> Self {
        let columns = columns(&[&[old], new].concat(), 0);
        let word = |(at, column): (usize, &Column<'a>)| {
            let before = at.checked_sub(1).map_or("", |last| columns[last][0]);
            let (text, others) = (column[0], &column[1..]);
            let differs = others.iter().any(|other| *other != text);
            let is_fresh = clock.is_followed(text, before);
            let values = (differs || is_fresh).then(|| Values::of(text, others, is_fresh));
            Word {
                text,
                differs,
                values: values.flatten(),
            }
        };
        Self(columns.iter().enumerate().map(word).collect())
    }

    /// The line's gaps, each with the text around it.
    pub fn gaps(&self) -> Vec<(String, Values)> {
        let words = &self.0;
        let context = |places: &mut dyn Iterator<Item = usize>, most: usize| {
            let fixed = places.map(|at| &words[at]).take_while(|word| {
                !word.differs
                    && !word.text.contains(['\r', '\n'])
                    && !PlaceholderNumbers::is_in(word.text)
                    && Shape::of_time(word.text).is_none()
            });
            let mut taken = 0;
            let near = fixed.take_while(|word| {
                // A rule that quoted a price would stop holding when that is changed.
                let goes_on = taken < most
                    && (taken < LEAST_CONTEXT
                        || !word.text.starts_with(|first: char| first.is_ascii_digit()));
                taken += word.text.len();
                goes_on
            });
            Vec::from_iter(near.map(|word| word.text))
        };
        let gaps = words.iter().enumerate().filter_map(|(at, word)| {
            let values = word.values.clone()?;
            let before =
                String::from_iter(context(&mut (0..at).rev(), CONTEXT[0]).into_iter().rev());
            let after = context(&mut (at + 1..words.len()), CONTEXT[1]).concat();
            let before = before.rsplit(GAP).next().unwrap_or_default();
            let margin = match before.trim_start() {
                "" => before,
                trimmed => trimmed,
            };
            Some((format!("{margin}{GAP}{after}"), values))
        });
        gaps.collect()
    }

    /// This line with only the gaps that a fresh database fills anew. `None` if it has none, or has an old time.
    pub fn made_anew(mut self, clock: &Clock) -> Option<Self> {
        for word in &mut self.0 {
            let kept = word.values.take_if(|values| !values.is_made_anew(clock));
            kept.is_none_or(|values| !values.shape().is_evident())
                .then_some(())?;
        }
        let has_gap = self.0.iter().any(|word| word.values.is_some());
        has_gap.then_some(self)
    }

    /// The whole line. A placeholder's value is a gap, too.
    pub fn template(&self) -> Option<Template> {
        let (mut written, mut fixed) = (String::new(), String::new());
        for word in &self.0 {
            let text = PlaceholderNumbers::with_braces(word.text);
            let gap = match &word.values {
                Some(values)
                    if !PlaceholderNumbers::is_in(word.text)
                        || values.shape().name() == "whole" =>
                {
                    values.shape().name()
                }
                None if !PlaceholderNumbers::is_in(&text) => {
                    fixed += &text;
                    continue;
                }
                _ => "words",
            };
            written += &template::literal(&std::mem::take(&mut fixed));
            written += &format!("{{{gap}}}");
        }
        written += &template::literal(&fixed);
        Template::new(&written)
            .ok()
            .filter(|_| written.len() <= template::LONGEST)
    }
}

/// The gaps of a text's lines, by the text around them.
#[derive(Default)]
pub(super) struct Gaps(pub BTreeMap<String, Values>);

impl Gaps {
    pub fn add(&mut self, line: &Line<'_>) {
        for (text, values) in line.gaps() {
            self.0
                .entry(text)
                .and_modify(|known| known.join(values.clone()))
                .or_insert(values);
        }
    }
}

/// Whether a rule for this gap would cover just the places in `lines` where it varied. One that covered others too, such
/// as every cell of a table, could hide a change.
pub(super) fn is_exact(text: &str, values: &Values, lines: &[&str]) -> bool {
    let demand = Constraint::Shape(values.shape());
    let rule = Rule::new(None, Part::Body, Some(text.to_owned()), demand);
    let Some((_, pattern)) = rule.ok().and_then(|rule| rule.text) else {
        return false;
    };
    let places = lines.iter().flat_map(|line| pattern.regex.find_iter(line));
    places.count() == values.recorded.len()
}

/// The gaps of a header or a string. A gap with no text around it is the whole value.
pub(super) fn in_value(old: &str, new: &[&str], clock: &Clock) -> Vec<(Option<String>, Values)> {
    let (lines, mut gaps) = (Vec::from_iter(old.split('\n')), Gaps::default());
    let others = Vec::from_iter(new.iter().map(|one| Vec::from_iter(one.split('\n'))));
    if others.iter().any(|other| other.len() != lines.len()) {
        return Vec::from_iter(Values::of(old, new, false).map(|values| (None, values)));
    }
    for (at, line) in lines.iter().enumerate() {
        let versions = Vec::from_iter(others.iter().map(|other| other[at]));
        gaps.add(&Line::of(line, &versions, clock));
    }
    let mut gaps = gaps.0;
    gaps.retain(|text, values| values.shape().is_evident() || is_exact(text, values, &lines));
    let quoted = |text| Some(text).filter(|text| text != GAP || lines.len() > 1);
    Vec::from_iter(
        gaps.into_iter()
            .map(|(text, values)| (quoted(text), values)),
    )
}

/// Cuts the versions of a line so that their words line up. If they do not, it cuts them at tags, then at
/// punctuation, and tries each part alone. What is left is one gap.
fn columns<'a>(versions: &[&'a str], level: usize) -> Vec<Column<'a>> {
    static FINE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let time = times::any();
        let number = format!(r"[0-9]+\.[0-9]+(?:e-?[0-9]+|{UNIT})?");
        [
            regex(&format!(
                r"(?:{UUID})(?-u:\b)|{time}|{number}(?-u:\b)|\w+|(?s:.)"
            )),
            regex(&format!("{time}|[0-9A-Za-z_+/.~-]+=*|(?s:.)")),
        ]
    });
    static COARSE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"[<>"]|[^<>"]+"#.to_owned(),
            format!("{}|[,;|()]|(?s:.)", times::any()),
        ]
        .map(|pattern| regex(&pattern))
    });
    let is_word = |word: &&str| word.contains(char::is_alphanumeric);
    let lined_up = |rows: Vec<Vec<&'a str>>, may_differ: &dyn Fn(&&str) -> bool| {
        let is_even = rows.iter().all(|row| row.len() == rows[0].len());
        let column = |at| Vec::from_iter(rows.iter().map(|row| row[at]));
        let columns = Vec::from_iter((0..rows[0].len()).filter(|_| is_even).map(column));
        let fits = |column: &Column<'_>| {
            column.iter().all(|word| *word == column[0]) || column.iter().all(may_differ)
        };
        (is_even && columns.iter().all(fits)).then_some(columns)
    };
    let cut = |cutter: &Regex| Vec::from_iter(versions.iter().map(|line| words(cutter, line)));
    let fine = |cutter| lined_up(cut(cutter), &is_word);
    if let Some(columns) = FINE.iter().find_map(fine) {
        return columns;
    }
    for level in level..COARSE.len() {
        let is_stop = |part: &&str| {
            part.len() == 1 && part.contains(['<', '>', '"', ',', ';', '|', '(', ')'])
        };
        let rows = versions.iter().map(|line| {
            let parts = COARSE[level].find_iter(line).map(|found| found.as_str());
            let is_wanted = |stop: &&str| level > 0 || stop.contains(['<', '>', '"']);
            between(line, parts.filter(is_stop).filter(is_wanted))
        });
        if let Some(parts) =
            lined_up(rows.collect(), &|part| !is_stop(part)).filter(|parts| parts.len() > 1)
        {
            return Vec::from_iter(parts.iter().flat_map(|part| columns(part, level + 1)));
        }
    }
    as_one_gap(versions, cut(&FINE[0]))
}

/// `line` in parts: each of its `stops`, and all between two of them, even if that is nothing.
fn between<'a>(line: &'a str, stops: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for stop in stops {
        let span = crate::json::span(line, stop);
        parts.extend([&line[done..span.start], stop]);
        done = span.end;
    }
    parts.push(&line[done..]);
    parts
}

/// A measure is two words: its number and its unit.
fn words<'a>(cutter: &Regex, line: &'a str) -> Vec<&'a str> {
    static MEASURE: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"^([0-9]+(?:\.[0-9]+)?)({UNIT})$")));
    let parts = cutter.find_iter(line).flat_map(|word| {
        let word = word.as_str();
        let is_number = word.starts_with(|first: char| first.is_ascii_digit());
        let measure = is_number.then(|| MEASURE.captures(word)).flatten();
        measure.map_or([word, ""], |found| found.extract().1)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// Joins the words between those that all versions start and end with.
fn as_one_gap<'a>(versions: &[&'a str], rows: Vec<Vec<&'a str>>) -> Vec<Column<'a>> {
    let (first, shortest) = (&rows[0], rows.iter().map(Vec::len).min().unwrap_or(0));
    let start = (0..shortest)
        .take_while(|&at| rows.iter().all(|row| row[at] == first[at]))
        .count();
    let is_shared = |back: &usize| {
        rows.iter()
            .all(|row| row[row.len() - back] == first[first.len() - back])
    };
    let before = &first[..start];
    let after = &first[first.len() - (1..=shortest - start).take_while(is_shared).count()..];
    let [head, tail] =
        [before, after].map(|words| words.iter().map(|word| word.len()).sum::<usize>());
    let middle = versions.iter().map(|line| &line[head..line.len() - tail]);
    let shared = |word: &&'a str| vec![*word; versions.len()];
    let start = before.iter().map(shared).chain([middle.collect()]);
    start.chain(after.iter().map(shared)).collect()
}
