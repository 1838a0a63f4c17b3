//! Reads the files that a plan names, and that reach its agents without being listed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use testrig_files::text::read_bytes;
use testrig_plan::{Attachment, Invalid};

/// The most bytes of attachments, as every agent keeps them all in memory.
pub(crate) const LARGEST: u64 = 256 << 20;

#[derive(Debug, Default)]
pub(crate) struct Attachments {
    pub all: Vec<Attachment>,
    bodies: BTreeMap<PathBuf, usize>,
    /// The file that each attachment was made from.
    pub origins: Vec<(PathBuf, usize)>,
    /// Data files with such a column, whether or not the plan uses it.
    pub with_secret_columns: Vec<PathBuf>,
}

impl Attachments {
    pub fn add(&mut self, bytes: Vec<u8>) -> usize {
        self.all.push(Attachment::Held(bytes.into()));
        self.all.len() - 1
    }

    pub fn add_body(&mut self, path: &Path) -> Result<usize, Invalid> {
        if let Some(&known) = self.bodies.get(path) {
            return Ok(known);
        }
        let number = self.add(read_bytes(path, LARGEST)?);
        self.bodies.insert(path.to_owned(), number);
        self.origins.push((path.to_owned(), number));
        Ok(number)
    }
}
