//! Rows of data, from CSV or JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};
use serde::Serialize;
use serde_json::value::RawValue;
use testrig_files::text::{self, ReadError};
use testrig_plan::{Invalid, Table, variable_name};
use testrig_secrets::Secrecy;

use crate::attachment::{self, Attachments};

/// How far down a header is looked for.
const MOST_TITLE_ROWS: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Default)]
struct Rows {
    header: Vec<String>,
    columns: Vec<String>,
    count: u64,
    lines: Vec<u8>,
}

impl Rows {
    fn push(&mut self, cells: &impl Serialize) {
        serde_json::to_writer(&mut self.lines, cells).expect("cells are plain data");
        self.lines.push(b'\n');
        self.count += 1;
    }
}

/// Keeps the `wanted` columns, and returns the names of all beside the table.
pub(crate) fn read(
    (folder, path): (&Path, &Path),
    wanted: &BTreeSet<String>,
    files: &mut Attachments,
) -> Result<(Table, Vec<String>), Invalid> {
    let name = path.display().to_string();
    let advice = "save it as UTF-8; in a spreadsheet, that is \"CSV UTF-8\"";
    let text =
        text::read(&folder.join(path), attachment::LARGEST).map_err(|error| match error {
            ReadError::Malformed { .. } => Invalid::new(error.to_string(), advice),
            _ => error.into(),
        })?;
    let ending = path.extension().unwrap_or_default().to_string_lossy();
    let is_json = ending.to_lowercase().contains("json");
    let rows = match text.find('\0') {
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            let problem = format!("line {line} is not UTF-8 text");
            Err(Invalid::new(problem, advice))
        }
        None if is_json || text.trim_start().starts_with('{') => json(&text, wanted),
        None => csv(&text, wanted),
    };
    let rows = rows.map_err(|why| Invalid::new(format!("{name}: {}", why.problem), why.advice))?;
    if rows.count == 0 {
        let advice = "give it a header that names the columns, and rows below that";
        return Err(Invalid::new(format!("{name} has no rows"), advice));
    }
    let table = Table {
        name,
        columns: rows.columns,
        rows: rows.count,
        attachment: files.add(rows.lines),
    };
    files.origins.push((folder.join(path), table.attachment));
    let is_secret = |name: &String| Secrecy::of(name) >= Secrecy::Likely;
    if rows.header.iter().any(is_secret) {
        files.with_secret_columns.push(folder.join(path));
    }
    Ok((table, rows.header))
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator);
    let reader = builder.has_headers(false).flexible(true);
    // Text in memory with rows of any length has no errors.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    records.filter(|record| record.iter().any(|cell| !cell.trim().is_empty()))
}

/// The header is the row, under the separator, that names the most of the wanted columns.
fn csv(text: &str, wanted: &BTreeSet<String>) -> Result<Rows, Invalid> {
    let candidates = SEPARATORS.into_iter().flat_map(|separator| {
        let rows = records(text, separator).take(MOST_TITLE_ROWS).enumerate();
        rows.map(move |(index, record)| (separator, index, record))
    });
    let best = candidates.min_by_key(|(_, index, record)| {
        let names: BTreeSet<_> = record.iter().map(variable_name).collect();
        let found = names.intersection(wanted).count();
        (std::cmp::Reverse((found, names.len() > 1)), *index)
    });
    let Some((separator, index, header)) = best else {
        return Ok(Rows::default());
    };
    let mut rows = Rows {
        header: header.iter().map(variable_name).collect(),
        ..Rows::default()
    };
    let used: Vec<usize> = (0..header.len())
        .filter(|&n| wanted.contains(&rows.header[n]))
        .collect();
    for name in used.iter().map(|&n| &rows.header[n]) {
        if rows.columns.contains(name) {
            let problem = format!("two columns are named {name}");
            return Err(Invalid::new(problem, "rename one"));
        }
        rows.columns.push(name.clone());
    }
    // A space can be part of a password, so it is dropped only where the header is padded too.
    let padded = header.iter().any(|cell| cell != cell.trim());
    let below = records(text, separator).skip(index + 1);
    for record in below.filter(|record| *record != header) {
        let line = record.position().map_or(0, csv::Position::line);
        let (values, columns) = (record.len(), header.len());
        let mut beyond = record.iter().skip(columns);
        if beyond.any(|cell| !cell.trim().is_empty()) || used.last() >= Some(&values) {
            let separator = char::from(separator);
            return Err(Invalid::new(
                format!("line {line} has {values} values, and the header has {columns}"),
                format!(
                    "give each row a value for each column, with quotes around any that holds {separator:?}"
                ),
            ));
        }
        let start = record.position().map_or(0, csv::Position::byte) as usize;
        if record.as_slice().contains('\n') && text[start..].matches('"').nth(1).is_none() {
            let problem = format!("a quote on line {line} is never closed");
            return Err(Invalid::new(problem, "close it"));
        }
        let cells = used.iter().map(|&n| &record[n]);
        let cells = cells.map(|cell| if padded { unpad(cell) } else { cell });
        rows.push(&cells.collect::<Vec<_>>());
    }
    Ok(rows)
}

fn unpad(cell: &str) -> &str {
    let cell = cell.trim();
    let within = cell
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    within.unwrap_or(cell)
}

/// Objects one after another, or in a list.
fn json(text: &str, wanted: &BTreeSet<String>) -> Result<Rows, Invalid> {
    type Object<'a> = BTreeMap<String, &'a RawValue>;
    let each = |take: &mut dyn FnMut(Object<'_>)| {
        if text.trim_start().starts_with('[') {
            let list: Vec<&RawValue> = serde_json::from_str(text)?;
            return list
                .iter()
                .try_for_each(|item| serde_json::from_str(item.get()).map(&mut *take));
        }
        let mut objects = serde_json::Deserializer::from_str(text).into_iter();
        objects.try_for_each(|object| object.map(&mut *take))
    };
    let advice = "write a list of objects, or one on each line, with no comments and no comma before a closing bracket";
    let invalid = |error: serde_json::Error| Invalid::new(error.to_string(), advice);
    let mut names = BTreeSet::new();
    each(&mut |object| names.extend(object.keys().map(|key| variable_name(key))))
        .map_err(invalid)?;
    let columns: Vec<_> = names.intersection(wanted).cloned().collect();
    let mut rows = Rows::default();
    let mut keep = |object: Object<'_>| {
        let named = object.iter().map(|(key, own)| (variable_name(key), own));
        let values = BTreeMap::from_iter(named);
        // JSON has line breaks only as padding.
        let one_line =
            |value: &&&RawValue| RawValue::from_string(value.get().replace('\n', " ")).ok();
        let cells = columns
            .iter()
            .map(|name| values.get(name).and_then(one_line));
        rows.push(&cells.collect::<Vec<_>>());
    };
    each(&mut keep).map_err(invalid)?;
    (rows.header, rows.columns) = (names.into_iter().collect(), columns);
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted() -> BTreeSet<String> {
        ["user", "pass_word"].map(String::from).into()
    }

    #[test]
    fn a_csv_reads_the_same_however_it_was_saved() {
        for text in [
            "user,note,pass_word\nann,x,\"a,b\"\nbo,y,007\n",
            "Accounts, for March\r\n\r\nUser;Note;Pass Word;;\r\nann;x;a,b;;\r\n;;;;\r\nbo;y;007;;",
            "sep=\t\nUSER\tPASS-WORD\nann\ta,b\nUSER\tPASS-WORD\nbo\t007\n\n",
            "user | pass_word\nann  | \"a,b\"\nbo   | 007\n",
        ] {
            let lines = String::from_utf8(csv(text, &wanted()).unwrap().lines).unwrap();
            assert_eq!(lines, "[\"ann\",\"a,b\"]\n[\"bo\",\"007\"]\n", "{text}");
        }
    }

    #[test]
    fn a_row_that_does_not_fit_its_header_is_named() {
        for (text, problem) in [
            ("user,pass_word\nann,a\nbo,b,c\n", "line 3 has 3 values"),
            ("user,pass_word\nann\n", "line 2 has 1 values"),
            ("user,pass_word\nann,\"a\nbo,b\n", "a quote on line 2"),
            ("user,User\na,b\n", "two columns"),
        ] {
            let found = csv(text, &wanted()).err().unwrap().problem;
            assert!(found.contains(problem), "{found}");
        }
    }

    #[test]
    fn json_keeps_its_types_in_lines_and_in_a_list() {
        for text in [
            "{\"user\": 12345678901234567890123}\n\n{\"User\": [1, 2], \"other\": 1}\n",
            "[{\"user\": 12345678901234567890123}, {\"user\": [1,\n2]}]",
        ] {
            let lines = String::from_utf8(json(text, &wanted()).unwrap().lines).unwrap();
            assert_eq!(lines, "[12345678901234567890123]\n[[1, 2]]\n");
        }
    }
}
