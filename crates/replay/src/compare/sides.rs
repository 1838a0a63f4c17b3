//! Two responses beside each other, for people.

use testrig_plan::Filter;
use testrig_secrets::HIDDEN;

use super::{CompareOptions, as_json, hunks, summary};
use crate::Response;
use crate::placeholders::{self, PlaceholderNumbers};
use crate::record::masked_field;
use crate::rules::Rule;

const CONTEXT: usize = 4;
const MOST_LINES: usize = 60;
const WIDEST: usize = 120;
/// Stands for a secret that is not the one which the script holds.
const ANOTHER_SECRET: &str = "*** (another value)";
/// Stands for lines that are left out.
const SKIP: &str = testrig_protocol::replay::Example::FOLD;

fn lines(response: &Response) -> Vec<String> {
    let mut lines = vec![format!("status {}", response.status)];
    let mut headers = Vec::from_iter(&response.headers);
    headers.sort_by_key(|(name, _)| name.to_ascii_lowercase());
    for (name, value) in headers {
        lines.push(format!("{}: {value}", name.to_ascii_lowercase()));
    }
    lines.push(String::new());
    let Some(text) = response.text() else {
        return [lines, vec![format!("({})", summary(response))]].concat();
    };
    let json = as_json(response, text).and_then(|json| json.parse::<serde_json::Value>().ok());
    let text = json.map_or(text.to_owned(), |json| format!("{json:#}"));
    lines.extend(text.lines().map(str::to_owned));
    lines
}

/// The lines around the differences. What the rules allow is shown as it was recorded. Both have
/// placeholders for their secrets, and `causes` were found while they still had the values.
pub(crate) fn side_by_side(
    old: &Response,
    new: &Response,
    rules: &[&Rule],
    causes: &[String],
) -> Vec<[Option<String>; 2]> {
    let numbers = PlaceholderNumbers::default();
    let [old, new] = [old, new].map(|one| numbers.put_in_response(one));
    let options = CompareOptions {
        fill: &|text| numbers.put_in_text(text),
        show: &|text| numbers.show(text),
        most: 1000,
        ..CompareOptions::plain(rules)
    };
    let left = lines(&old);
    // A hidden token has lost the shape that a rule may ask for, which is no difference.
    let hidden = Filter::None.placeholder(placeholders::HIDDEN);
    let mut apparent = options.differences(&old, &new);
    apparent.retain(|one| one.detail.contains(&hidden) && !causes.contains(&one.cause));
    let is_real = |cause: &str| apparent.iter().all(|one| one.cause != cause);
    let right = lines(&options.mended(&old, &new, is_real).unwrap_or(new));
    let (mut rows, mut done) = (Vec::new(), 0);
    let same = |line: &String| [Some(line.clone()), Some(line.clone())];
    let skip = || [Some(SKIP.to_owned()), Some(SKIP.to_owned())];
    for (gone, come) in hunks(&left, &right).into_iter().take(MOST_LINES) {
        match &left[done..gone.start] {
            between if between.len() > 2 * CONTEXT + 1 => {
                rows.extend(between[..CONTEXT].iter().map(same).chain([skip()]));
                rows.extend(between[between.len() - CONTEXT..].iter().map(same));
            }
            between => rows.extend(between.iter().map(same)),
        }
        done = gone.end;
        let (gone, come) = (&left[gone], &right[come]);
        let count = gone.len().max(come.len()).min(MOST_LINES);
        rows.extend((0..count).map(|at| [gone.get(at).cloned(), come.get(at).cloned()]));
    }
    rows.extend(left[done..].iter().take(CONTEXT).map(same));
    if rows.len() > MOST_LINES || left.len() > done + CONTEXT {
        rows.truncate(MOST_LINES);
        rows.push(skip());
    }
    let shown = |line: Option<String>| Some(masked_field("", &numbers.show(&line?)));
    let in_one_spelling = |row: [Option<String>; 2]| match row {
        [Some(old), Some(new)] if old.contains(HIDDEN) && !old.contains(&hidden) => {
            [Some(old), Some(new.replace(&hidden, ANOTHER_SECRET))]
        }
        row => row,
    };
    Vec::from_iter(
        rows.into_iter()
            .map(|row| shortened(in_one_spelling(row.map(shown)))),
    )
}

/// Cuts long lines down to the part where they begin to differ.
fn shortened(row: [Option<String>; 2]) -> [Option<String>; 2] {
    let start = match &row {
        [Some(old), Some(new)] if old != new && old.len().max(new.len()) > WIDEST => {
            let same = old.chars().zip(new.chars()).take_while(|(a, b)| a == b);
            same.count().saturating_sub(WIDEST / 6)
        }
        _ => 0,
    };
    row.map(|line| {
        let line = line?;
        let mut rest = line.chars().skip(start);
        let kept = String::from_iter(rest.by_ref().take(WIDEST));
        let before = if start > 0 { "…" } else { "" };
        Some([before, &kept, rest.next().map_or("", |_| "…")].concat())
    })
}
