//! The one way in which each kind of number, and other people's text, is printed.

use std::time::Duration;

use testrig_plan::Unit;

/// What stands where there is no figure.
pub const NONE: &str = "-";

/// `1,234,567`
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// `1 user`, `2 users`
pub fn counted(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

/// Three significant digits, without trailing zeros. Larger numbers keep all their whole digits.
pub(crate) fn digits(number: f64) -> String {
    let text = match number {
        ..9.995 => format!("{number:.2}"),
        ..99.95 => format!("{number:.1}"),
        _ => return count(number.round() as u64),
    };
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn scaled(mut number: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number >= 999.5 && unit + 1 < units.len() {
        number /= 1000.0;
        unit += 1;
    }
    format!("{}{}", digits(number), units[unit])
}

/// `12.3k`, where room is short.
pub fn short(number: f64) -> String {
    scaled(number, &["", "k", "M", "G"])
}

/// `1,025/s`
pub fn rate(per_second: f64) -> String {
    format!("{}/s", digits(per_second))
}

/// `1,250/s` or `0.5/s`, for a rate that is asked for.
pub fn exact_rate(per_second: f64) -> String {
    match per_second < 100.0 {
        true => format!("{}/s", (per_second * 1e3).round() / 1e3),
        false => format!("{}/s", count(per_second.round() as u64)),
    }
}

/// `1.5 MB`
pub fn bytes(number: u64) -> String {
    scaled(number as f64, &[" B", " kB", " MB", " GB", " TB"])
}

/// `250µs`, `1.5ms`, `2s`
pub fn latency(milliseconds: Option<f64>) -> String {
    milliseconds.map_or(NONE.to_owned(), |ms| scaled(ms * 1e3, &["µs", "ms", "s"]))
}

/// A figure in its unit. The metrics of a script may be negative, or very small.
pub fn figure(value: f64, unit: Unit) -> String {
    match unit {
        _ if value < 0.0 => format!("-{}", figure(-value, unit)),
        Unit::Ms => latency(Some(value)),
        Unit::Percent => percent(value),
        Unit::PerSecond => rate(value),
        Unit::Count => count(value as u64),
        Unit::Bytes => bytes(value as u64),
        Unit::Number if value != 0.0 && !(1e-4..1e15).contains(&value) => format!("{value:.3e}"),
        Unit::Number if value < 0.1 => ((value * 1e6).round() / 1e6).to_string(),
        Unit::Number if value < 1000.0 => ((value * 1e4).round() / 1e4).to_string(),
        Unit::Number => digits(value),
    }
}

/// `0.25%`. Something is never rounded to nothing, nor nearly all to all.
pub fn percent(percent: f64) -> String {
    if percent > 0.0 && percent < 0.01 {
        "<0.01%".to_owned()
    } else if percent > 99.9 && percent < 100.0 {
        ">99.9%".to_owned()
    } else {
        format!("{}%", digits(percent))
    }
}

/// `part` as a percentage of `whole`.
pub fn share(part: u64, whole: u64) -> String {
    percent(100.0 * part as f64 / whole.max(1) as f64)
}

/// `350ms`, `2.5s`, `45s`, `1m 30s`, `2h 5m`
pub fn duration(duration: Duration) -> String {
    let two = |large: u64, large_unit, small: u64, small_unit| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    };
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{}ms", duration.as_millis()),
        0..10 => format!("{}s", digits((duration.as_millis() / 100) as f64 / 10.0)),
        s @ 10..60 => format!("{s}s"),
        s @ 60..3600 => two(s / 60, "m", s % 60, "s"),
        s @ 3600..86400 => two(s / 3600, "h", s % 3600 / 60, "m"),
        s => two(s / 86400, "d", s % 86400 / 3600, "h"),
    }
}

/// [`duration`], from a number of seconds.
pub fn seconds(seconds: f64) -> String {
    duration(Duration::from_millis((seconds * 1e3).round() as u64))
}

/// `a, b and 3 more`
pub fn list(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Text that cannot move a terminal's cursor or change its state.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// A program's output without its colour codes and other escape sequences.
pub fn without_colour(text: &str) -> String {
    // An escape sequence that is never ended must not swallow the lines after it.
    let lines = text.split_inclusive('\n');
    lines.flat_map(anstream::adapter::strip_str).collect()
}

/// Splits a text into lines that are [`printable`].
pub fn printable_lines(text: &str) -> Vec<String> {
    let text = without_colour(text).replace('\t', "    ");
    text.trim_end()
        .lines()
        .map(|line| printable(&line.replace('\r', " ")))
        .collect()
}

/// The names of gRPC's statuses, by their numbers.
#[rustfmt::skip]
pub const GRPC_STATUSES: [&str; 17] = [
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
    "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
    "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
];

/// A status of HTTP as its number, and one of gRPC by its name.
pub fn status(status: u16) -> String {
    let name = GRPC_STATUSES.get(usize::from(status));
    name.map_or_else(|| status.to_string(), |&name| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_change_unit_without_a_fourth_digit() {
        assert_eq!(count(1_002_003), "1,002,003");
        assert_eq!(
            [0.0, 999.4, 999.6, 12_345.0].map(short),
            ["0", "999", "1k", "12.3k"]
        );
        let latencies = [None, Some(0.25), Some(1.504), Some(100.0), Some(30_000.0)];
        assert_eq!(
            latencies.map(latency),
            ["-", "250µs", "1.5ms", "100ms", "30s"]
        );
        assert_eq!(bytes(1_500_000), "1.5 MB");
    }

    #[test]
    fn a_rare_failure_is_not_printed_as_none() {
        let percents = [0.0, 0.0001, 10.0, 99.999, 100.0];
        assert_eq!(
            percents.map(percent),
            ["0%", "<0.01%", "10%", ">99.9%", "100%"]
        );
    }

    #[test]
    fn durations_keep_two_units_at_most() {
        let times = [0.0, 0.35, 2.55, 45.9, 90.0, 120.0, 7505.0];
        let expected = ["0s", "350ms", "2.5s", "45s", "1m 30s", "2m", "2h 5m"];
        assert_eq!(times.map(seconds), expected);
    }
}
