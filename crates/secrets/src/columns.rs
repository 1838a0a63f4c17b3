//! Values in a table of text whose first line names its columns, as in CSV.

use std::ops::Range;

use crate::{Found, Secrecy, pairs};

const LONGEST_HEADER: usize = 4096;

/// The cells of the line at `start`, without their quotes. A line break within quotes ends it too.
fn cells(line: &[u8], start: usize, separator: u8) -> Vec<Range<usize>> {
    let mut is_quoted = false;
    let is_end = |byte: &u8| {
        is_quoted ^= *byte == b'"';
        *byte == separator && !is_quoted
    };
    let mut at = start;
    let cell = |cell: &[u8]| {
        let quote = usize::from(cell.len() > 1 && cell.starts_with(b"\"") && cell.ends_with(b"\""));
        let range = at + quote..at + cell.len() - quote;
        at += cell.len() + 1;
        range
    };
    line.trim_ascii_end().split(is_end).map(cell).collect()
}

pub(crate) fn find(text: &[u8], found: &mut Vec<Found>) {
    let Some(end) = memchr::memchr(b'\n', &text[..text.len().min(LONGEST_HEADER)]) else {
        return;
    };
    let is_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b" _-.".contains(byte);
    for separator in *b",;\t" {
        let header = cells(&text[..end], 0, separator).into_iter();
        let names = Vec::from_iter(header.map(|cell| String::from_utf8_lossy(&text[cell])));
        let is_label =
            |name: &str| name.as_bytes().iter().all(is_name) && name.split(' ').count() < 4;
        let is_header = names.len() > 1 && names.iter().all(|name| is_label(name));
        if !is_header || names.iter().all(|name| Secrecy::of(name) < Secrecy::Likely) {
            continue;
        }
        let mut start = end + 1;
        for line in text[start..].split(|&byte| byte == b'\n') {
            let row = Some(cells(line, start, separator)).filter(|row| row.len() == names.len());
            for (name, cell) in names.iter().zip(row.into_iter().flatten()) {
                pairs::add_value(name, text, cell, found);
            }
            start += line.len() + 1;
        }
    }
}
