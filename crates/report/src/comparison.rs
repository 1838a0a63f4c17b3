//! What has changed between two runs, as a table.

use std::collections::BTreeMap;

use testrig_protocol::comparison::{Change, Comparison, Drift};
use testrig_protocol::units::{self, printable};

use crate::table::Column::{Number, State, Text};
use crate::table::{Table, labelled, style_of, table};

/// The most rows that are printed. `--json` has all.
const MOST_ROWS: usize = 200;
const IN_A_SUMMARY: usize = 20;

/// Returns a table of the changes, and notes. A subject is cut to `width`, at its start.
pub(crate) fn changes(
    comparison: &Comparison,
    wanted: fn(&Change) -> bool,
    most: usize,
    width: usize,
) -> (Option<Table>, Vec<String>) {
    let [before, after] = [comparison.before, comparison.after].map(|run| format!("run {run}"));
    let columns = [
        Text("what"),
        Text("measure"),
        Number(&before),
        Number(&after),
        Number("change"),
        Number("limit"),
        State("finding"),
    ];
    let row = |change: &Change| {
        let [before, after] = change.sides();
        let subject = match change.subject.char_indices().rev().nth(width) {
            Some((at, letter)) => format!("…{}", &change.subject[at + letter.len_utf8()..]),
            None => change.subject.clone(),
        };
        let since = change.since.map(|run| format!(" since run {run}"));
        [
            subject + &String::from_iter(since),
            change.measure.to_string(),
            before,
            after,
            change.difference(),
            change.limit_in_words(),
            change.finding.to_string(),
        ]
    };
    let mut shown = Vec::from_iter(comparison.changes.iter().filter(|change| wanted(change)));
    let more = shown
        .len()
        .checked_sub(most)
        .filter(|&more| more > 0)
        .map(|more| {
            shown.sort_by_key(|change| std::cmp::Reverse(change.finding));
            format!(
                "{} are left out; `testrig runs compare {} {} --json` has all",
                units::count(more as u64),
                comparison.before,
                comparison.after
            )
        });
    let table = (!shown.is_empty())
        .then(|| table(columns, shown.into_iter().take(most).map(row)).without_blanks());
    let mut doubts: BTreeMap<&String, Vec<String>> = BTreeMap::new();
    for change in &comparison.changes {
        if let Some(reason) = &change.reason {
            let figure = format!("{:.40} {}", change.subject, change.measure);
            doubts.entry(reason).or_default().push(figure);
        }
    }
    let mut notes = comparison.notes.clone();
    for (reason, figures) in doubts {
        notes.push(format!("{reason} for {}", units::list(figures, 2)));
    }
    notes.extend(more);
    (table, notes)
}

fn in_text(comparison: &Comparison, wanted: fn(&Change) -> bool, most: usize) -> String {
    let (table, notes) = changes(comparison, wanted, most, 70);
    String::from_iter(table.map(|table| format!("{table}\n"))) + &labelled("note", notes)
}

pub fn comparison(comparison: &Comparison) -> String {
    let style = style_of(&comparison.conclusion.to_string()).bold();
    let headline = printable(&comparison.headline());
    format!(
        "{}{style}{headline}{style:#}",
        in_text(comparison, |_| true, MOST_ROWS)
    )
}

/// A note that is among the run's `warnings` is left to them.
pub(crate) fn in_a_summary(comparison: &Comparison, warnings: &[String]) -> String {
    let has_changed = |change: &Change| !matches!(change.finding, Drift::Same | Drift::Unclear);
    let mut comparison = comparison.clone();
    comparison.notes.retain(|note| !warnings.contains(note));
    let (before, conclusion) = (comparison.before, comparison.conclusion);
    let cause = if comparison.is_drift() {
        ", by drift"
    } else {
        ""
    };
    in_text(&comparison, has_changed, IN_A_SUMMARY)
        + &labelled("baseline", [format!("run {before}: {conclusion}{cause}")])
}
