//! One client's cookies, by RFC 6265.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::time::SystemTime;

use cookie_store::CookieStore;
use url::Url;

use crate::text;

/// The store takes text, and a cookie may have any byte. One above ASCII is kept as the character so far above it.
const SHIFT: u32 = 0x100;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// A name and a value.
pub(crate) type Pair<'a> = [Cow<'a, [u8]>; 2];

#[derive(Debug, Default)]
pub struct Jar(CookieStore);

fn stored(bytes: &[u8]) -> String {
    let shifted =
        |&byte: &u8| char::from_u32(u32::from(byte) + SHIFT * u32::from(!byte.is_ascii()));
    bytes.iter().filter_map(shifted).collect()
}

fn sent(text: &str) -> Cow<'_, [u8]> {
    match text.is_ascii() {
        true => text.as_bytes().into(),
        false => text
            .chars()
            .map(|one| (u32::from(one) % SHIFT) as u8)
            .collect(),
    }
}

impl Jar {
    /// Takes the value of a Set-Cookie header from `url`. As a browser does, it ignores one that it cannot take.
    pub fn take(&mut self, line: &[u8], url: &Url) {
        if line
            .iter()
            .any(|&byte| byte.is_ascii_control() && byte != b'\t')
        {
            return;
        }
        let line = stored(line);
        let mut parts = line.split(';');
        let (mut cookie, mut rest) = (parts.next().unwrap_or_default().to_owned(), String::new());
        for part in parts {
            match part.split_once('=') {
                // The store knows few spellings of a date. A Max-Age of the server's comes later, and wins.
                Some((name, date)) if name.trim().eq_ignore_ascii_case("expires") => {
                    cookie
                        .extend(seconds_until(date).map(|seconds| format!("; Max-Age={seconds}")));
                }
                _ => rest.extend([";", part]),
            }
        }
        let _ = self.0.parse(&(cookie + &rest), url);
    }

    /// The cookies that go to `url`, the one with the longest path first.
    pub fn sent_to(&self, url: &Url) -> Vec<Pair<'_>> {
        let mut cookies = self.0.matches(url);
        cookies.sort_by_key(|cookie| Reverse(cookie.path.len()));
        cookies
            .into_iter()
            .map(|cookie| [cookie.name(), cookie.value()].map(sent))
            .collect()
    }

    /// The names and values of all, as people read them.
    pub(crate) fn all(&self) -> impl Iterator<Item = [String; 2]> {
        let read = |part| text::of_header(&sent(part)).into_owned();
        self.0
            .iter_unexpired()
            .map(move |cookie| [cookie.name(), cookie.value()].map(read))
    }
}

/// The date is read as section 5.1.1 says. One in the past gives 0.
fn seconds_until(date: &str) -> Option<u64> {
    let number = |token: &str, digits: std::ops::RangeInclusive<usize>| {
        let length = token.bytes().take_while(u8::is_ascii_digit).count();
        token[..length]
            .parse::<u32>()
            .ok()
            .filter(|_| digits.contains(&length))
    };
    let clock = |token: &str| {
        let mut fields = token.split(':').map(|field| number(field, 1..=2));
        Some([fields.next()??, fields.next()??, fields.next()??])
    };
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    for token in
        date.split(|one: char| one.is_ascii() && !one.is_ascii_alphanumeric() && one != ':')
    {
        let named = MONTHS.iter().position(|name| {
            token
                .get(..3)
                .is_some_and(|start| start.eq_ignore_ascii_case(name))
        });
        match (clock(token), number(token, 1..=2)) {
            (found @ Some(_), _) if time.is_none() => time = found,
            (_, found @ Some(_)) if day.is_none() => day = found,
            _ if month.is_none() && named.is_some() => month = named,
            _ => year = year.or(number(token, 2..=4)),
        }
    }
    let ([hour, minute, second], day, month) = (time?, day?, month? + 1);
    let year = match year? {
        year @ ..70 => year + 2000,
        year @ 70..100 => year + 1900,
        100..1970 => return Some(0),
        year => year,
    };
    let moment = humantime::parse_rfc3339(&format!(
        "{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z"
    ))
    .ok()?;
    Some(
        moment
            .duration_since(SystemTime::now())
            .map_or(0, |left| left.as_secs() + 1),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(lines: &[&[u8]]) -> Vec<Vec<u8>> {
        let (mut jar, url) = (Jar::default(), "http://shop.test/a/b".parse().unwrap());
        lines.iter().for_each(|line| jar.take(line, &url));
        jar.sent_to(&url)
            .into_iter()
            .map(|pair| pair.join(&b'='))
            .collect()
    }

    #[test]
    fn a_date_is_understood_in_every_spelling() {
        for date in [
            "Thu, 01 Jan YEAR 00:00:01 UTC",
            "Thu, 1-Jan-YEAR 0:0:1 -0000",
            "Thursday, 01 JANUARY YEAR 00:00:01 GMT+0100 (CET)",
            "Thu Jan  1 00:00:01 YEAR",
        ] {
            for (year, kept) in [("1970", 0), ("1969", 0), ("99", 0), ("69", 1), ("9999", 1)] {
                let line = format!("a=2; expires={}", date.replace("YEAR", year));
                assert_eq!(after(&[b"a=1", line.as_bytes()]).len(), kept, "{line}");
            }
        }
    }

    #[test]
    fn max_age_beats_a_date_and_a_date_that_is_none_is_ignored() {
        assert_eq!(
            after(&[
                b"a=1; Max-Age=60; Expires=1 Jan 1970 00:00:00",
                b"b=2; Expires=soon"
            ]),
            [b"a=1", b"b=2"]
        );
    }

    #[test]
    fn the_longest_path_goes_first_and_bytes_go_back_as_they_came() {
        assert_eq!(
            after(&[b"a=\xe9\xa0; Path=/", b"a=\xc3\xa9; Path=/a", b"c=\x01"]),
            [b"a=\xc3\xa9", b"a=\xe9\xa0"]
        );
    }
}
