//! Tables and labelled facts, and how a terminal shows them.

use std::fmt;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use testrig_protocol::units::printable;
use unicode_width::UnicodeWidthStr;

pub(crate) const BOLD: Style = Style::new().bold();

#[derive(Clone, Copy)]
pub(crate) enum Column<'a> {
    Text(&'a str),
    /// A number is aligned to the right.
    Number(&'a str),
    /// A verdict, an outcome or a finding, which has a colour.
    State(&'a str),
}

/// A table, whose `Display` form is for a terminal.
#[derive(Clone, Serialize)]
pub(crate) struct Table {
    pub columns: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Heading {
    pub title: String,
    pub is_number: bool,
    pub is_state: bool,
}

pub(crate) fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Table {
    table_of(&columns, rows.into_iter().map(Vec::from))
}

/// Each row has a cell for each column.
pub(crate) fn table_of(columns: &[Column], rows: impl Iterator<Item = Vec<String>>) -> Table {
    let heading = |column: &Column| {
        let (Column::Text(title) | Column::Number(title) | Column::State(title)) = column;
        Heading {
            title: printable(title),
            is_number: matches!(column, Column::Number(_)),
            is_state: matches!(column, Column::State(_)),
        }
    };
    Table {
        columns: columns.iter().map(heading).collect(),
        rows: rows
            .map(|row| row.iter().map(|cell| printable(cell)).collect())
            .collect(),
    }
}

impl Table {
    /// Makes one row, with a column for each fact.
    pub fn of_facts(facts: &[Fact]) -> Self {
        let row = facts.iter().map(|fact| fact.values.concat()).collect();
        table_of(
            &Vec::from_iter(facts.iter().map(|fact| Column::Number(fact.label))),
            [row].into_iter(),
        )
    }

    /// Drops the columns in which no row has anything.
    pub fn without_blanks(mut self) -> Self {
        for at in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[at].is_empty()) {
                self.columns.remove(at);
                self.rows.iter_mut().for_each(|row| _ = row.remove(at));
            }
        }
        self
    }
}

/// The colour of a state, by a name that a page's style has too.
pub(crate) fn tone(state: &str) -> &'static str {
    match state {
        "passed" | "better" | "held" => "good",
        "failed" | "worse" | "crashed" | "timed out" | "incomplete" | "invalid"
        | "not executed" => "bad",
        "stopped" | "flaky" | "quarantined" | "cannot tell" => "notable",
        _ => "plain",
    }
}

pub(crate) fn style_of(state: &str) -> Style {
    match tone(state) {
        "good" => AnsiColor::Green.on_default(),
        "bad" => AnsiColor::Red.on_default(),
        "notable" => AnsiColor::Magenta.on_default(),
        _ => Style::new(),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = &self.columns;
        let titles = Vec::from_iter(self.columns.iter().map(|column| column.title.clone()));
        let rows = Vec::from_iter([&titles].into_iter().chain(&self.rows));
        let widest = |n: usize| rows.iter().map(|row| row[n].width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns.len()).map(widest).collect();
        let line = |row: &Vec<String>| {
            let cells = row
                .iter()
                .zip(columns)
                .zip(&widths)
                .map(|((cell, column), width)| {
                    let padding = " ".repeat(width - cell.width());
                    let style = style_of(if column.is_state { cell } else { "" });
                    if column.is_number {
                        format!("{padding}{cell}")
                    } else {
                        format!("{style}{cell}{style:#}{padding}")
                    }
                });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        let body: String = rows[1..].iter().map(|row| line(row) + "\n").collect();
        write!(f, "{BOLD}{}{BOLD:#}\n{body}", line(&titles))
    }
}

/// A program's output behind a margin. Of a long one, the head and the tail.
pub(crate) fn quoted(output: &str) -> String {
    const KEPT: (usize, usize) = (15, 45);
    const WIDEST: usize = 500;
    let mut lines = testrig_protocol::units::printable_lines(output.trim_start_matches('\n'));
    if let Some(over @ 2..) = lines.len().checked_sub(KEPT.0 + KEPT.1) {
        lines.splice(KEPT.0..KEPT.0 + over, [format!("[{over} more lines]")]);
    }
    lines
        .iter()
        .map(|line| format!("  | {line:.WIDEST$}").trim_end().to_owned() + "\n")
        .collect()
}

/// Values under each other, with a label before the first. With no values it is nothing.
#[derive(Clone, Serialize)]
pub(crate) struct Fact {
    pub label: &'static str,
    pub values: Vec<String>,
}

pub(crate) fn fact(label: &'static str, values: impl IntoIterator<Item = String>) -> Fact {
    Fact {
        label,
        values: values.into_iter().map(|value| printable(&value)).collect(),
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = [self.label].into_iter().chain(std::iter::repeat(""));
        labels
            .zip(&self.values)
            .try_for_each(|(label, value)| writeln!(f, "{BOLD}{label:<10}{BOLD:#}  {value}"))
    }
}

pub(crate) fn labelled(label: &'static str, values: impl IntoIterator<Item = String>) -> String {
    fact(label, values).to_string()
}

/// Any tables or facts, for a terminal.
pub(crate) fn text(parts: impl IntoIterator<Item = impl ToString>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let rows = [["工作", "1"], ["a\x1b[2J", "1,000"]].map(|row| row.map(String::from));
        let text = table([Column::Text("name"), Column::Number("n")], rows).to_string();
        let lines: Vec<_> = text.lines().skip(1).collect();
        assert_eq!(lines, ["工作       1", "a\u{fffd}[2J  1,000"]);
    }
}
