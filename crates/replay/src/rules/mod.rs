//! Rules, which say what may vary in a response, and links, which take a value from one.

mod blind_spot;
mod links;
pub(crate) mod template;

use std::borrow::Cow;

use jiff::civil::Date;
use regex::{Regex, RegexBuilder};
use testrig_plan::{Invalid, PlainPath, Segment, suggest};

pub(crate) use self::links::{Coding, Link, Pick, Source};
use self::template::Template;
use crate::placeholders::{self, PlaceholderNumbers};
use crate::shapes::{Family, Shape};
use crate::times;

/// Stands for the part of a rule's `text` that varies.
pub(crate) const GAP: &str = "{}";

/// A part of a response.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Body,
    Json(PlainPath),
    Header(String),
}

impl Part {
    /// The part as a script writes it.
    pub fn attribute(&self) -> Option<(&'static str, String)> {
        match self {
            Self::Body => None,
            Self::Json(path) => Some(("json", path.to_string())),
            Self::Header(name) => Some(("header", name.clone())),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub written: String,
    pub regex: Regex,
}

impl Pattern {
    /// A pattern that must match all of a value.
    pub fn whole(written: &str) -> Result<Self, Invalid> {
        Self::new(written, ["^(?:", ")$"])
    }

    /// Compiles a pattern between `before` and `after`.
    pub fn new(written: &str, [before, after]: [&str; 2]) -> Result<Self, Invalid> {
        let built = RegexBuilder::new(&format!("{before}{written}{after}"))
            .size_limit(4 << 20)
            .build();
        let regex = built.map_err(|error| {
            let why = error.to_string();
            let why = why.lines().last().unwrap_or_default();
            let why = why.trim_start_matches("error: ");
            let problem = format!("`{written}` is not a regular expression: {why}");
            Invalid::new(problem, "correct it")
        })?;
        Ok(Self {
            written: written.to_owned(),
            regex,
        })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.regex.as_str() == other.regex.as_str()
    }
}

/// What a rule says of the lines that fit its template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Role {
    /// One line may take the place of another.
    Varying,
    /// A text may have more of them than were recorded.
    Extra,
    /// The recorded lines may be missing.
    Optional,
    /// The lines may change places with each other.
    Movable,
    /// Wherever a line moves, it keeps some of the lines that were recorded around it.
    Anchor,
}

/// What a rule asks of its part.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constraint {
    Shape(Shape),
    Like(Pattern),
    /// The items, or lines, may come in any order.
    Unordered,
    /// Any number of items, each built like one that was recorded.
    List,
    /// Anything, or nothing.
    Any,
    /// The recorded value, whatever an earlier rule says.
    Same,
    /// The length of that list. One of the given length or more may be a page of a longer one.
    Counts(PlainPath, Option<u64>),
    /// A file that starts with these bytes.
    Starts(Vec<u8>),
    /// The part may also be like this JSON, which may have placeholders.
    Or(String),
    /// The part may also be missing.
    Absent,
    /// The number of items, members or lines is within the rule's bounds.
    Size,
    /// The items beyond the recorded ones come after those.
    Appended,
    /// Further items come before the recorded ones.
    Prepended,
    /// Further items may push the recorded ones off the other end.
    Window,
    /// The item keeps its place in a list whose order varies.
    Fixed,
    Line(Role, Template),
    /// The part has the value of this link, whatever other rules allow.
    Linked(String),
    /// The keys of an object's further entries.
    Keys(Pattern),
    /// Dates near this day may have moved on by the days that have passed since.
    Since(Date),
}

impl Constraint {
    const WORDS: [(&str, Self); 8] = [
        ("window", Self::Window),
        ("appended", Self::Appended),
        ("prepended", Self::Prepended),
        ("fixed", Self::Fixed),
        ("unordered", Self::Unordered),
        ("list", Self::List),
        ("any", Self::Any),
        ("same", Self::Same),
    ];

    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let shapes = Shape::all().map(|shape| (shape.name(), Self::Shape(shape)));
        shapes.chain(Self::WORDS)
    }

    pub fn named(word: &str) -> Result<Self, Invalid> {
        let found = Self::all().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        found.map(|(_, demand)| demand).ok_or_else(|| {
            let known = Vec::from_iter(Self::all().map(|(name, _)| name));
            Invalid::new(format!("`{word}` is not a shape"), suggest(word, &known))
        })
    }

    pub fn like(pattern: &str) -> Result<Self, Invalid> {
        Pattern::whole(pattern).map(Self::Like)
    }

    /// The attributes as a script writes it.
    pub fn attributes(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Like(pattern) => vec![("like", pattern.written.clone())],
            Self::Counts(list, page) => {
                let mut all = vec![("counts", list.to_string())];
                all.extend(page.map(|page| ("page", page.to_string())));
                all
            }
            Self::Starts(bytes) => vec![("starts", hex::encode(bytes))],
            Self::Or(model) => vec![("or", model.clone())],
            Self::Absent => vec![("or", "absent".to_owned())],
            Self::Size => Vec::new(),
            Self::Linked(name) => vec![("link", name.clone())],
            Self::Keys(pattern) => vec![("keys", pattern.written.clone())],
            Self::Since(day) => vec![("since", day.to_string())],
            Self::Line(role, template) => {
                let mut all = vec![("line", template.written.clone()), ("is", role.to_string())];
                all.extend(template.like.clone().map(|like| ("like", like.written)));
                for (name, line) in ["after", "before"].into_iter().zip(&template.between) {
                    all.extend(line.clone().map(|line| (name, line)));
                }
                for (name, count) in ["above", "below"].into_iter().zip(template.neighbours) {
                    all.extend((count > 0).then(|| (name, count.to_string())));
                }
                all
            }
            _ => Self::all()
                .filter(|(_, one)| one == self)
                .map(|(name, _)| ("is", name.to_owned()))
                .collect(),
        }
    }
}

/// The bounds of a number, or of the size of anything else.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bounds {
    pub least: Option<f64>,
    pub most: Option<f64>,
}

impl Bounds {
    pub fn hold(self, measure: f64) -> bool {
        self.least.is_none_or(|least| measure >= least)
            && self.most.is_none_or(|most| measure <= most)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// The type of the cases that it is for. With none, it is for all.
    pub kind: Option<String>,
    pub part: Part,
    /// With a text, the constraint is only for its [`GAP`], wherever the part has that text.
    pub text: Option<(String, Pattern)>,
    pub demand: Constraint,
    pub bounds: Bounds,
}

impl Rule {
    pub fn new(
        kind: Option<String>,
        part: Part,
        text: Option<String>,
        demand: Constraint,
    ) -> Result<Self, Invalid> {
        let is_unrecorded = |step: &Segment| matches!(step, Segment::Below | Segment::Further(_));
        let refusal = match (&demand, &part) {
            (Constraint::List, Part::Body)
            | (Constraint::Unordered | Constraint::List, Part::Header(_)) => {
                Some(("is for a list in JSON", "name one, as in json=\"$.items\""))
            }
            (
                Constraint::Or(_)
                | Constraint::Appended
                | Constraint::Prepended
                | Constraint::Window
                | Constraint::Fixed
                | Constraint::Keys(_),
                Part::Body | Part::Header(_),
            ) => Some(("is for a value in JSON", "name one, as in json=\"$.eta\"")),
            (Constraint::Absent | Constraint::Counts(..), Part::Body) => Some((
                "is for a part of a response",
                "name one with `json` or `header`",
            )),
            (Constraint::Counts(..), Part::Json(path)) if !path.is_single() => {
                Some(("is for one value", "name it without `*` and `..`"))
            }
            (Constraint::Linked(_), Part::Json(path)) if path.0.iter().any(is_unrecorded) => {
                Some(("is for recorded values", "name them without `+` and `..`"))
            }
            (Constraint::Size, Part::Header(_)) => {
                Some(("needs a shape", "add one, as in is=\"whole\""))
            }
            (
                Constraint::Line(..) | Constraint::Starts(_) | Constraint::Since(_),
                Part::Json(_) | Part::Header(_),
            ) => Some(("is for a whole body", "take `json` and `header` out")),
            _ => None,
        };
        if let Some((problem, advice)) = refusal {
            return Err(Invalid::new(format!("this rule {problem}"), advice));
        }
        Ok(Self {
            kind,
            part,
            text: text
                .map(|text| gap_in(&text, &demand).map(|pattern| (text, pattern)))
                .transpose()?,
            demand,
            bounds: Bounds::default(),
        })
    }

    /// The rule's `text`, as it is written.
    pub fn quoted_text(&self) -> Option<&str> {
        self.text.as_ref().map(|(text, _)| text.as_str())
    }

    /// Whether the rule says what a whole value must be. Other rules add to that.
    pub fn is_for_whole(&self) -> bool {
        self.text.is_none()
            && !matches!(
                self.demand,
                Constraint::Or(_)
                    | Constraint::Absent
                    | Constraint::Size
                    | Constraint::Line(..)
                    | Constraint::Appended
                    | Constraint::Prepended
                    | Constraint::Window
                    | Constraint::Fixed
                    | Constraint::Linked(_)
                    | Constraint::Keys(_)
                    | Constraint::Since(_)
            )
    }

    /// Whether a value has the shape.
    pub fn fits(&self, value: &str) -> bool {
        match &self.demand {
            // Nothing is known of the value that it stands for.
            Constraint::Shape(_) if PlaceholderNumbers::is_one(value) => true,
            Constraint::Shape(shape) => shape.fits(value) && self.bounds_hold(value),
            Constraint::Like(pattern) => pattern.regex.is_match(value) && self.bounds_hold(value),
            Constraint::Counts(..) => value.parse::<u64>().is_ok(),
            demand => *demand == Constraint::Any,
        }
    }

    /// Whether `new` fits, and is written in the layout of the `old` value.
    pub fn fits_like(&self, old: &str, new: &str) -> bool {
        let is_alike = |(a, b): (u8, u8)| a == b || a.is_ascii_digit() && b.is_ascii_digit();
        let differ_in_digits =
            || old.len() == new.len() && old.bytes().zip(new.bytes()).all(is_alike);
        let has_no_layout = || {
            !self.fits(old) || PlaceholderNumbers::is_one(old) || PlaceholderNumbers::is_one(new)
        };
        self.fits(new)
            && (!self.has_layout()
                || differ_in_digits()
                || self.layout(old) == self.layout(new)
                || has_no_layout())
    }

    fn has_layout(&self) -> bool {
        matches!(self.demand, Constraint::Shape(shape) if shape.family() == Family::Time && shape.name() != "time")
    }

    /// What two values of the rule's shape must share.
    fn layout(&self, value: &str) -> String {
        match self.has_layout() {
            true => times::layout(value),
            false => String::new(),
        }
    }

    fn is_for_numbers(&self) -> bool {
        matches!(self.demand, Constraint::Shape(shape) if shape.family() == Family::Number)
    }

    fn bounds_hold(&self, value: &str) -> bool {
        match self.is_for_numbers() {
            _ if self.bounds == Bounds::default() => true,
            true => value.parse().is_ok_and(|number| self.bounds.hold(number)),
            false => self.bounds.hold(value.chars().count() as f64),
        }
    }

    /// What the rule's part must be, as in "a whole number of 3 or more".
    pub fn wants(&self) -> String {
        let what = match &self.demand {
            Constraint::Shape(shape) => shape.to_string(),
            Constraint::Like(pattern) => format!("like `{}`", pattern.written),
            Constraint::Counts(list, _) => format!("the length of `{list}`"),
            Constraint::Starts(_) => "a file of its format".to_owned(),
            _ => "one".to_owned(),
        };
        let of = if self.is_for_numbers() {
            "of"
        } else {
            "with a length of"
        };
        match (self.bounds.least, self.bounds.most) {
            (Some(least), Some(most)) if least == most => format!("{what} {of} {least}"),
            (Some(least), Some(most)) => format!("{what} {of} {least} to {most}"),
            (Some(least), None) => format!("{what} {of} {least} or more"),
            (None, Some(most)) => format!("{what} {of} {most} or less"),
            (None, None) => what,
        }
    }
}

/// The pattern for a rule's `text`. Its first group is the gap.
fn gap_in(text: &str, demand: &Constraint) -> Result<Pattern, Invalid> {
    let example = "write it like text=\"made at {}\" is=\"time\"";
    let no_gap = || Invalid::new("this text has no {} for the part that varies", example);
    let (before, after) = text.split_once(GAP).ok_or_else(no_gap)?;
    let gap = match demand {
        Constraint::Shape(shape) if shape.name() != "text" => shape.pattern(),
        Constraint::Shape(_) | Constraint::Any => ".*?",
        Constraint::Like(pattern) => &pattern.written,
        Constraint::Linked(_) => "[0-9A-Za-z_-]+",
        _ => return Err(Invalid::new("a part of a text cannot be that", example)),
    };
    // A gap at an end of the text reaches to that end of its line.
    let start = if before.is_empty() { "(?mR:^)" } else { "" };
    let end = if after.is_empty() { "(?mR:$)" } else { "" };
    let around = [
        format!("{start}{}(", regex::escape(before)),
        format!("){}{end}", regex::escape(after)),
    ];
    Pattern::new(gap, [&around[0], &around[1]])
}

/// `text` without the gaps of these rules. Each becomes two NULs, with the layout of its value between them.
pub(crate) fn masked<'t, 'r>(text: &'t str, rules: impl Iterator<Item = &'r Rule>) -> Cow<'t, str> {
    let mut gaps = Vec::new();
    let rules = rules.filter(|rule| !matches!(rule.demand, Constraint::Linked(_)));
    for (rule, (_, pattern)) in rules.filter_map(|rule| Some((rule, rule.text.as_ref()?))) {
        let is_refused =
            |value| matches!(rule.demand, Constraint::Shape(shape) if shape.refuses(value));
        let found = pattern.regex.captures_iter(text);
        let found = found.filter_map(|found| found.get(1));
        let fitting =
            found.filter(|gap| rule.bounds_hold(gap.as_str()) && !is_refused(gap.as_str()));
        gaps.extend(fitting.map(|gap| (gap.range(), format!("\0{}\0", rule.layout(gap.as_str())))));
    }
    gaps.sort_by_key(|(span, _)| span.start);
    match gaps.is_empty() {
        true => text.into(),
        false => placeholders::splice_text(text, gaps).into(),
    }
}
