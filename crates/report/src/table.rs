//! Text in aligned columns.

use anstyle::Style;
use testrig_protocol::units::printable;
use unicode_width::UnicodeWidthStr;

pub(crate) const BOLD: Style = Style::new().bold();

#[derive(Clone, Copy)]
pub(crate) enum Column<'a> {
    Text(&'a str),
    /// Aligned to the right.
    Number(&'a str),
}

pub(crate) fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table_of(&columns, rows.into_iter().map(Vec::from))
}

/// Each row has a cell for each column.
pub(crate) fn table_of(columns: &[Column], rows: impl Iterator<Item = Vec<String>>) -> String {
    let titles = columns
        .iter()
        .map(|(Column::Text(title) | Column::Number(title))| (*title).to_owned());
    let rows = [titles.collect()].into_iter().chain(rows);
    let rows: Vec<Vec<_>> = rows
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let widest = |n: usize| rows.iter().map(|row| row[n].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(columns)
            .zip(&widths)
            .map(|((cell, column), width)| {
                let padding = " ".repeat(width - cell.width());
                match column {
                    Column::Text(_) => format!("{cell}{padding}"),
                    Column::Number(_) => format!("{padding}{cell}"),
                }
            });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let body: String = rows[1..].iter().map(|row| line(row) + "\n").collect();
    format!("{BOLD}{}{BOLD:#}\n{body}", line(&rows[0]))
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
pub(crate) fn labelled(mut label: &str, values: impl IntoIterator<Item = String>) -> String {
    let line = |value: String| {
        let label = std::mem::take(&mut label);
        format!("{BOLD}{label:<10}{BOLD:#}  {}\n", printable(&value))
    };
    values.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let rows = [["工作", "1"], ["a\x1b[2J", "1,000"]].map(|row| row.map(String::from));
        let text = table([Column::Text("name"), Column::Number("n")], rows);
        let lines: Vec<_> = text.lines().skip(1).collect();
        assert_eq!(lines, ["工作       1", "a\u{fffd}[2J  1,000"]);
    }
}
