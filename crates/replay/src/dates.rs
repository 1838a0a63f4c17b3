//! Dates that are a fixed number of days from today, as a due date is.
//!
//! The passes of one day cannot tell such a date from a stored one. So it may stay as it was recorded, or move on by just
//! the days that have passed. A moved date is put back before two texts are compared.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use regex::{Regex, regex};

use crate::rules::{Constraint, Rule};
use crate::script::Body;
use crate::shapes::regex;
use crate::times::{self, Clock, MONTHS};
use crate::{Response, placeholders};

/// The days from today within which a date may follow the calendar.
pub(crate) const NEAR: RangeInclusive<i32> = -31..=92;

/// A date in a text.
struct Written<'a> {
    span: Range<usize>,
    text: &'a str,
    /// The days that the text may mean: `1/2/2027` means two.
    days: Vec<Date>,
}

fn dates_in(text: &str) -> Vec<Written<'_>> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let formats = times::formats().into_iter();
        let formats = formats.filter(|(name, _)| name.ends_with("-date"));
        regex(&Vec::from_iter(formats.map(|(_, pattern)| pattern)).join("|"))
    });
    let dates = DATE.find_iter(text).map(|found| Written {
        span: found.range(),
        text: found.as_str(),
        days: days_named(found.as_str()),
    });
    dates.filter(|date| !date.days.is_empty()).collect()
}

/// A date with no year names none.
fn days_named(date: &str) -> Vec<Date> {
    let numbers = date.split(|letter: char| !letter.is_ascii_digit());
    let numbers = Vec::from_iter(numbers.filter_map(|number| number.parse::<i16>().ok()));
    let lower = date.to_lowercase();
    let month = (1..)
        .zip(MONTHS)
        .find(|(_, names)| names.split('|').any(|start| lower.contains(start)));
    let readings = match (&numbers[..], month) {
        (&[day, year], Some((month, _))) => vec![[year, month, day]],
        (&[year, month, day], None) if year > 31 => vec![[year, month, day]],
        (&[one, other, year], None) => {
            let year = if year < 100 { year + 2000 } else { year };
            vec![[year, one, other], [year, other, one]]
        }
        _ => Vec::new(),
    };
    let date = |[year, month, day]: [i16; 3]| {
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    };
    readings.into_iter().filter_map(date).collect()
}

fn days_between(from: Date, to: Date) -> i32 {
    (to - from).get_days()
}

/// Whether `texts` all have one date near `today` that no other rule lets vary.
pub(crate) fn are_near(texts: &[&str], today: Date, clock: &Clock) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| regex(times::any()));
    // A time with such seconds was stored, or it would have varied.
    let seconds = regex!("[0-9]:[0-9]{2}:(?:0[1-9]|[1-4][0-9]|5[0-8])");
    let Some((text, others)) = texts.split_last() else {
        return false;
    };
    let is_near = |day: &Date| NEAR.contains(&days_between(today, *day));
    TIME.find_iter(text).any(|found| {
        let time = found.as_str();
        let has_near_day = |date: &Written<'_>| date.days.iter().any(is_near);
        dates_in(time).iter().any(has_near_day)
            && !seconds.is_match(time)
            && !clock.is_followed(time, &text[..found.start()])
            && others.iter().all(|other| other.contains(time))
    })
}

/// How far the calendar has moved on from a rule's day.
pub(crate) struct Calendar {
    since: Date,
    /// The days that have passed, here and in UTC.
    passed: [i32; 2],
}

impl Calendar {
    /// `None` if no rule names a day that is past.
    pub fn of<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Option<Self> {
        let days = rules.into_iter().filter_map(|rule| match rule.demand {
            Constraint::Since(day) => Some(day),
            _ => None,
        });
        let (since, now) = (days.last()?, Timestamp::now());
        let passed = [TimeZone::system(), TimeZone::UTC]
            .map(|zone| days_between(since, now.to_zoned(zone).date()));
        let is_past = passed.iter().any(|&days| days > 0);
        is_past.then_some(Self { since, passed })
    }

    /// The recorded dates that may move, by their days and their layouts.
    fn movable<'a>(&self, dates: &[Written<'a>]) -> HashMap<(Date, String), &'a str> {
        let mut movable = HashMap::new();
        for date in dates {
            let is_near = |day: &&Date| NEAR.contains(&days_between(self.since, **day));
            let near = date.days.iter().filter(is_near);
            movable.extend(near.map(|day| ((*day, times::layout(date.text)), date.text)));
        }
        movable
    }

    /// `new`, with the date of `old` for each that has moved on to today. `None` if none has.
    pub fn put_back(&self, old: &Response, new: &Response) -> Option<Response> {
        let (text, before) = (new.text()?, dates_in(old.text()?));
        let (after, movable) = (dates_in(text), self.movable(&before));
        let recorded = HashSet::<_>::from_iter(before.iter().map(|date| date.text));
        let edits = after.iter().enumerate().filter_map(|(at, date)| {
            let mut passed = self.passed.into_iter().filter(|&days| days > 0);
            let was = passed.find_map(|days| earlier(date, days, &movable))?;
            // In a run of days, one moves to where the next was. Only its place tells that it has.
            let is_in_place = before.len() == after.len() && before[at].text == was;
            (is_in_place || !recorded.contains(date.text)).then(|| (date.span.clone(), was))
        });
        let edits = Vec::from_iter(edits);
        (!edits.is_empty()).then(|| Response {
            status: new.status,
            headers: new.headers.clone(),
            body: Body::Bytes(placeholders::splice(text.as_bytes(), edits)),
        })
    }

    /// An item beyond the recorded ones was made on any day since. This is how it could have looked on the day of its `model`.
    pub fn as_of(&self, model: &str, item: &str) -> Vec<String> {
        let (movable, dates) = (self.movable(&dates_in(model)), dates_in(item));
        let days = dates.iter().flat_map(|date| &date.days);
        let shifts = days.flat_map(|day| movable.keys().map(|(own, _)| days_between(*own, *day)));
        let shifts =
            shifts.filter(|&days| days > 0 && self.passed.iter().any(|&most| days <= most));
        let version = |days| {
            let edit =
                |date: &Written<'_>| Some((date.span.clone(), earlier(date, days, &movable)?));
            placeholders::splice_text(item, dates.iter().filter_map(edit))
        };
        Vec::from_iter(BTreeSet::from_iter(shifts).into_iter().map(version))
    }
}

/// The `movable` date that is so many days before this one, and is written alike.
fn earlier<'a>(
    date: &Written<'_>,
    days: i32,
    movable: &HashMap<(Date, String), &'a str>,
) -> Option<&'a str> {
    let layout = times::layout(date.text);
    let key = |day: &Date| (day.saturating_sub(days.days()), layout.clone());
    let found = date.days.iter().find_map(|day| movable.get(&key(day)));
    found.copied()
}
