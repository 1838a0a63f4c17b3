//! Text in aligned columns.

use anstyle::Style;
use testrig_protocol::units::printable;
use unicode_width::UnicodeWidthStr;

pub(crate) const BOLD: Style = Style::new().bold();

#[derive(Clone, Copy)]
pub(crate) enum Column {
    Text(&'static str),
    /// Aligned to the right.
    Number(&'static str),
}

pub(crate) fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let titles = columns.map(|(Column::Text(title) | Column::Number(title))| title.to_owned());
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [titles].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|n| rows.iter().map(|row| row[n].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: [String; N] = std::array::from_fn(|n| {
            let padding = " ".repeat(widths[n] - row[n].width());
            match columns[n] {
                Column::Text(_) => format!("{}{padding}", row[n]),
                Column::Number(_) => format!("{padding}{}", row[n]),
            }
        });
        cells.join("  ").trim_end().to_owned()
    };
    let body: String = rows[1..].iter().map(|row| line(row) + "\n").collect();
    format!("{BOLD}{}{BOLD:#}\n{body}", line(&rows[0]))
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
