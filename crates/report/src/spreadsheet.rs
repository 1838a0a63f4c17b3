//! A run as CSV that a spreadsheet cannot take for formulas.

use std::io;

use csv::Writer;
use testrig_protocol::units::printable;

/// An apostrophe makes a spreadsheet show the rest as it is. One that splits at semicolons
/// ignores the quotes, so what follows a semicolon may start a cell too.
pub(crate) fn cell(text: impl ToString) -> String {
    let text = printable(&text.to_string().replace(['\n', '\t'], " "));
    let guard = |part: &str| match part
        .trim_start_matches([' ', '"'])
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    Vec::from_iter(text.split(';').map(guard)).join(";")
}

pub(crate) fn optional(value: Option<impl ToString>) -> String {
    value.map(cell).unwrap_or_default()
}

pub(crate) fn sheet<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<Vec<u8>> {
    let mut csv = Writer::from_writer(Vec::new());
    csv.write_record(titles)?;
    for row in rows {
        csv.write_record(row)?;
    }
    csv.into_inner().map_err(|error| error.into_error())
}
