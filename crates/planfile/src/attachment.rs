//! Reads the files that a plan names, and that reach its agents without being listed.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use testrig_plan::{Attachment, Invalid};

use crate::source::unreadable;

/// Every agent keeps them all in memory.
const LARGEST: u64 = 256 << 20;

#[derive(Debug, Default)]
pub(crate) struct Attachments {
    pub all: Vec<Attachment>,
    bodies: BTreeMap<PathBuf, usize>,
    /// The file that each was made from.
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
        let number = self.add(read(path)?);
        self.bodies.insert(path.to_owned(), number);
        self.origins.push((path.to_owned(), number));
        Ok(number)
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Invalid> {
    let mut bytes = Vec::new();
    let size = std::fs::File::open(path).and_then(|file| match file.metadata()?.len() {
        size if size > LARGEST => Ok(size),
        _ => Ok(file.take(LARGEST + 1).read_to_end(&mut bytes)? as u64),
    });
    if size.map_err(|error| unreadable(path, &error))? > LARGEST {
        let problem = format!("{} is too large", path.display());
        return Err(Invalid::new(problem, "keep it to 256 MiB or less"));
    }
    Ok(bytes)
}
