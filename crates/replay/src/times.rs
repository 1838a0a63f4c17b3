//! Times as servers print them, and which of them follow the clock.

use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use regex::{Regex, regex};

use crate::dates;
use crate::shapes::{Shape, regex};

/// How each month's name starts in English, German, French and Spanish.
#[rustfmt::skip]
pub(crate) const MONTHS: [&str; 12] = [
    "jan|ene", "feb|fév", "mar|mär", "apr|avr|abr", "may|mai", "jun|juin", "jul|juil", "aug|aoû|ago", "sep", "oct|okt",
    "nov", "dec|dez|déc|dic",
];
/// A clock on a page is this many minutes from ours, at most, apart from its zone.
const DRIFT: i64 = 3;

/// Each format is a shape's name and its pattern, the longer forms first. A year is 2000 or later, so that
/// 1970 and 0001, which stand for no time, do not fit.
pub(crate) fn formats() -> Vec<(&'static str, String)> {
    let (year, two, few) = ("2[0-9]{3}", "[0-9]{2}", "[0-9]{1,2}");
    let space = "(?:[ \u{a0}\u{202f}]|&nbsp;)";
    let month = format!(r"(?i:{})[A-Za-z]{{0,7}}\.?", MONTHS.join("|"));
    let weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
    let day = format!("{few}(?:st|nd|rd|th)?");
    let half = r"(?:[AaPp]\.[Mm]\.|[AaPp][Mm])";
    let seconds = format!("(?::{two}(?:[.,][0-9]+)?)?");
    let clock =
        format!("(?:{few}:{two}{seconds}(?:{space}?{half})?|{few}{space}?{half}|noon|midnight)");
    let offset = format!("[+-]{two}(?::?{two})?");
    let named = "(?:UTC|GMT|[A-Z]{1,3}[SDE]T)";
    let zone = format!(
        r"(?: ?{offset}(?: {named})?| {named}(?:{offset})?|Z)(?: \([A-Za-z ]+\)|\[[A-Za-z/_]+\])?"
    );
    let date = format!("{year}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])");
    let local = format!("{date}[T ]{two}:{two}{seconds}");
    let written = format!(
        r"{weekday}(?:{month} +{day},? |{day}(?:\.? |[-/]| of | de ){month}(?:,? |[-/]| de )){year}"
    );
    let numeric = format!(
        "(?:{few}[./-]{few}[./-]{year}|{year}[./]{few}[./]{few}|{few}/{few}/[2-9][0-9]|{year}年{few}月{few}日)"
    );
    let english = "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
    let and_clock = format!("(?:,? |,? (?:at|um|à|-) |:){clock}(?:{zone})?");
    let unit = "(?:second|sec|minute|min|hour|day|week|month|year)s?";
    let amount = format!("(?:[0-9]+|an?|a few){space}{unit}");
    let unix = |more: u8| format!(r"(?:1[0-9]|2[01])[0-9]{{{}}}(?:\.[0-9]+)?", 8 + more);
    vec![
        ("iso-time", format!("{local}{zone}")),
        ("local-time", local),
        ("iso-date", date),
        (
            "http-time",
            format!("[A-Z][a-z]{{2}}, {two} [A-Z][a-z]{{2}} {year} [0-9:]{{8}} GMT"),
        ),
        (
            "written-time",
            format!(
                "{written}{and_clock}|{weekday}{month} +{few} {clock}(?:{zone})? {year}|{weekday}(?:{few} {month}|{month} +{few}){and_clock}"
            ),
        ),
        (
            "written-date",
            format!(r"{written}|{weekday}(?:{english}\.? {day}|{day} {english})"),
        ),
        (
            "numeric-time",
            format!("{numeric}{and_clock}|{year}[01][0-9][0-3][0-9]T[0-9]{{6}}Z?"),
        ),
        ("numeric-date", numeric),
        ("clock", format!("{clock}(?:{zone})?")),
        ("unix-nanos", unix(9)),
        ("unix-micros", unix(6)),
        ("unix-millis", unix(3)),
        ("unix-seconds", unix(0)),
        (
            "ago",
            format!("(?:(?:about|over|almost|less than) )?{amount}(?:, {amount})? ago|[Jj]ust now"),
        ),
    ]
}

/// A pattern for a time in any of those formats, up to the end of a word.
pub(crate) fn any() -> &'static str {
    static ANY: LazyLock<String> = LazyLock::new(|| {
        // An HTTP date is a written time, too.
        let each = formats()
            .into_iter()
            .filter(|(name, _)| *name != "http-time");
        let each = Vec::from_iter(each.map(|(_, pattern)| pattern));
        format!(r"(?:{})(?-u:\b{{end-half}})", each.join("|"))
    });
    &ANY
}

/// The moments of a recording and of its learning. A date or a minute of then may be the same in every
/// pass, and still be another tomorrow.
pub(crate) struct Clock {
    moments: Vec<Timestamp>,
    /// The days of the moments, here and in UTC.
    days: Vec<Date>,
    /// The case in hand comes after a request that changes data.
    pub follows_write: bool,
}

impl Clock {
    pub fn at(moments: Vec<Timestamp>) -> Self {
        let days = moments.iter().flat_map(|moment| {
            [TimeZone::UTC, TimeZone::system()].map(|zone| moment.to_zoned(zone).date())
        });
        Self {
            days: days.collect(),
            moments,
            follows_write: false,
        }
    }

    /// The day of the first moment, here.
    pub fn day(&self) -> Option<Date> {
        Some(self.moments.first()?.to_zoned(TimeZone::system()).date())
    }

    /// Whether `text` holds a time that follows the clock.
    pub fn shows_in(&self, text: &str) -> bool {
        static TIME: LazyLock<Regex> = LazyLock::new(|| regex(any()));
        !self.moments.is_empty()
            && (TIME.find_iter(text))
                .any(|time| self.is_followed(time.as_str(), &text[..time.start()]))
    }

    /// Whether a time in full is of about the day of the recording.
    pub fn is_recent(&self, time: &str) -> bool {
        let of_day_pattern =
            regex!(r"[0-9]{1,2}:[0-9]{2}[0-9:.]*(?:\s?[+-][0-9:]+)?|[0-9]{1,2}\W*[AaPp]\.?[Mm]");
        if let Some(seconds) = time.get(..10).and_then(|start| start.parse::<i64>().ok()) {
            let mut moments = self.moments.iter();
            return moments.any(|moment| moment.as_second().abs_diff(seconds) < 86_400);
        }
        let date = of_day_pattern.replace(time, " ");
        !date.contains(|letter: char| letter.is_ascii_digit()) || self.names_a_near_day(&date)
    }

    /// Whether `date` is one of the days, or is next to one.
    fn names_a_near_day(&self, date: &str) -> bool {
        let around = |day: &Date| [day.yesterday(), Ok(*day), day.tomorrow()];
        let mut days = self.days.iter().flat_map(around).flatten();
        days.any(|day| names_day(date, day))
    }

    /// Whether `time`, which comes after the text `before`, does. One with seconds does not, or it would have varied.
    pub fn is_followed(&self, time: &str, before: &str) -> bool {
        let of_day_pattern = regex!(
            r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?|[0-9]{1,2}\W*[AaPp]\.?[Mm]|noon|midnight"
        );
        let Some(shape) = Shape::of_time(time).filter(|_| !self.moments.is_empty()) else {
            return false;
        };
        if shape.name() == "ago" {
            return true;
        }
        let of_day = of_day_pattern.captures(time);
        let part = |group| of_day.as_ref()?.get(group)?.as_str().parse::<i64>().ok();
        let date = of_day.as_ref().map_or(time.to_owned(), |found| {
            let rest = &time[found.get_match().end()..];
            let year = rest.rsplit(' ').next().filter(|last| last.len() == 4);
            [&time[..found.get_match().start()], year.unwrap_or_default()].join(" ")
        });
        let is_day = |day: Date| names_day(&date, day);
        let is_date = of_day.is_none() || [part(1), part(2), part(3)] == [Some(0); 3];
        if !is_date {
            // Zones differ by quarters of an hour.
            let is_near = |moment: &Timestamp| {
                let apart = (moment.as_second() / 60 - part(2).unwrap_or(0)).rem_euclid(15);
                apart <= DRIFT || apart >= 15 - DRIFT
            };
            // "A week from now" is this very time of day, here or in UTC.
            let is_now = |moment: &Timestamp| {
                [TimeZone::UTC, TimeZone::system()].into_iter().any(|zone| {
                    let now = moment.to_zoned(zone);
                    let apart = (i64::from(now.hour()) - part(1).unwrap_or(0)) * 60
                        + i64::from(now.minute())
                        - part(2).unwrap_or(0);
                    (apart + DRIFT).rem_euclid(12 * 60) <= 2 * DRIFT
                })
            };
            let is_ahead = |day: &Date| {
                (1..=*dates::NEAR.end()).any(|days| is_day(day.saturating_add(days.days())))
            };
            return part(3).is_none()
                && (self.moments.iter().any(is_near) && self.names_a_near_day(&date)
                    || self.moments.iter().any(is_now) && self.days.iter().any(is_ahead));
        }
        // A filter in a link names today, or a period around it.
        let is_in_link = before.ends_with('=');
        self.days
            .iter()
            .any(|&day| is_day(day) || is_in_link && periods(day).any(is_day))
    }
}

/// The days on which the periods around `day` start and end.
fn periods(day: Date) -> impl Iterator<Item = Date> {
    let near = (-31..=31).map(move |days: i32| day.saturating_add(days.days()));
    let next_year = day.last_of_year().saturating_add(1.day());
    near.chain([day.first_of_year(), day.last_of_year(), next_year])
}

/// Whether the parts of `date` are those of `day`, in whatever order.
fn names_day(date: &str, day: Date) -> bool {
    let numbers = date.split(|letter: char| !letter.is_ascii_digit());
    let mut numbers = Vec::from_iter(numbers.filter_map(|number| number.parse::<i16>().ok()));
    let lower = date.to_lowercase();
    let mut names = MONTHS[day.month() as usize - 1].split('|');
    let is_named = names.any(|start| lower.contains(start));
    let is_in_order =
        numbers.first() != Some(&day.year()) || numbers.last() == Some(&day.day().into());
    numbers.sort();
    let is_with = |year: Option<i16>| {
        let mut wanted = vec![day.day().into()];
        wanted.extend(year);
        wanted.extend((!is_named).then_some(i16::from(day.month())));
        wanted.sort();
        numbers == wanted
    };
    is_in_order
        && (is_with(Some(day.year())) || is_with(Some(day.year() % 100).filter(|_| !is_named)))
}

/// How a time is written: the order of its date's parts, what is between and after them, and whether it has 12 hours.
pub(crate) fn layout(time: &str) -> String {
    let parts = regex!(
        r"([0-9]{1,2}:[0-9]{2}.*|[0-9]{1,2}\W*[AaPp]\.?[Mm].*|noon.*|midnight.*)|([0-9]{4})|([0-9]+)(?:st|nd|rd|th)?|\p{L}{3,}\.?| +"
    );
    let half = regex!(r"[0-9]\W*(?:nbsp;)?[AaPp]\.?[Mm]|noon|midnight");
    let part = |found: &regex::Captures<'_>| match [1, 2, 3].map(|group| found.get(group).is_some())
    {
        [true, ..] if half.is_match(&found[0]) => "12",
        [true, ..] => "24",
        [_, true, _] => "Y",
        [.., true] => "N",
        _ if found[0].starts_with(' ') => " ",
        _ => "M",
    };
    let is_dated = time.contains(|letter: char| !letter.is_ascii_digit() && letter != '.')
        && !time.ends_with("ago")
        && !time.ends_with("now");
    if is_dated {
        parts.replace_all(time, part).into()
    } else {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_one_word_however_a_framework_prints_it() {
        let whole = regex(&format!("^{}", any()));
        for (shape, times) in [
            (
                "iso-time",
                "2026-03-04T08:14:00Z;2026-03-04 08:14:00.5 +0000 UTC;2026-03-04T08:14+01:00[Europe/Paris]",
            ),
            ("local-time", "2026-03-04 08:14:00"),
            ("http-time", "Wed, 04 Mar 2026 08:14:00 GMT"),
            (
                "written-time",
                "Dec. 30, 2026, 2:14 a.m.;Sept. 3, 2026, 2 p.m.;March 4, 2026, noon;March 4, 2026 at 8:14 am",
            ),
            (
                "written-time",
                "Wed Mar 04 2026 08:14:00 GMT+0100 (Central European Time);Wed Mar  4 08:14:00 UTC 2026",
            ),
            (
                "written-time",
                "04 Mar 08:14;4. März 2026 08:14;04/Mar/2026:08:14:00 +0000;Wed, Mar 4, 2026 8:14 AM",
            ),
            ("written-date", "March 4th, 2026;Wednesday, 4 March 2026"),
            (
                "numeric-time",
                "3/4/2026, 8:14:00\u{202f}AM;2026/03/04 08:14;20260304T081400Z",
            ),
            ("unix-millis", "1772612040000"),
            (
                "ago",
                "0\u{a0}minutes ago;1 day, 2 hours ago;about an hour ago",
            ),
        ] {
            for time in times.split(';') {
                assert_eq!(Shape::of_time(time).map(Shape::name), Some(shape), "{time}");
                assert_eq!(
                    whole
                        .find(&format!("{time}</td>"))
                        .map(|found| found.as_str()),
                    Some(time)
                );
            }
        }
        assert_eq!(Shape::of_time("1970-01-01T00:00:00Z"), None);
    }

    #[test]
    fn a_times_layout_stays_as_the_time_goes_on_and_differs_between_formats() {
        #[rustfmt::skip]
        let formats = [
            ["Dec. 30, 2026, 2:14 a.m.", "May 1, 2027, noon"], ["30/Dec/2026:09:00:00 +0000", "01/May/2027:19:00:00 +0200"],
            ["30.12.2026 09:39", "1.5.2027 19:00"], ["12/30/2026, 2:14 AM", "5/1/2027, 12:00 PM"],
            ["2026-12-30T09:39:40.1Z", "2027-05-01T19:00:00+01:00"], ["2026-12-30 09:00:00 UTC", "2027-05-01 19:00:00 CEST"],
        ];
        let layouts = formats.map(|times| times.map(layout));
        assert!(
            layouts.iter().all(|[one, other]| one == other),
            "{layouts:?}"
        );
        assert_eq!(
            std::collections::BTreeSet::from(layouts).len(),
            formats.len()
        );
    }

    #[test]
    fn today_and_this_minute_follow_the_clock_and_other_times_do_not() {
        let clock = Clock::at(vec!["2026-03-04T12:14:30Z".parse().unwrap()]);
        for text in [
            "2026-03-04",
            "4.3.2026",
            "March 4, 2026, 6:14 a.m.",
            "?from=2026-01-01+00",
            "3 days ago",
            "04 Mar 12:14",
            "Mar 4",
            "3/4/26",
            "2026年3月4日 12:14",
        ] {
            assert!(clock.shows_in(text), "{text}");
        }
        for text in [
            "2026-04-03",
            "2026-01-01",
            "March 4, 2026, 6:20 a.m.",
            "2026-03-04T12:14:07Z",
            "12:14",
        ] {
            assert!(!clock.shows_in(text), "{text}");
        }
    }
}
