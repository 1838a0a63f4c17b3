//! A table of data, as a worker keeps it.

use bytes::Bytes;
use serde_json::value::RawValue;
use testrig_http::{Scope, Value};

/// A row stays JSON until it is taken, so a table needs little more memory than its file.
pub(crate) struct Rows {
    columns: Vec<String>,
    lines: Bytes,
    /// The offset of each line, and of the one that would follow the last.
    starts: Vec<u32>,
}

impl Rows {
    pub fn new(columns: Vec<String>, lines: Bytes) -> Self {
        let ends = (1..).zip(&*lines).filter(|(_, byte)| **byte == b'\n');
        let starts = [0].into_iter().chain(ends.map(|(next, _)| next)).collect();
        Self {
            columns,
            lines,
            starts,
        }
    }

    pub fn count(&self) -> u64 {
        self.starts.len() as u64 - 1
    }

    /// After the last row, the numbers start over.
    pub fn put(&self, number: u64, scope: &mut Scope) {
        let row = (number % self.count()) as usize;
        let line = &self.lines[self.starts[row] as usize..self.starts[row + 1] as usize];
        let cells: Vec<Option<&RawValue>> = serde_json::from_slice(line).unwrap_or_default();
        for (name, cell) in self.columns.iter().zip(cells) {
            scope.set(name, cell.map(|json| Value::read(json.get()).into_owned()));
        }
    }
}
