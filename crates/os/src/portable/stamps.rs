//! Without a list of all that processes hold, no stamp proves anything.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::Path;

use crate::stamps::Stamp;

pub fn stamp(_: &Metadata) -> Stamp {
    Stamp::default()
}

pub fn period(_: &Path) -> Option<String> {
    None
}

pub fn touch(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_in_use(_: &Path) -> bool {
    true
}

pub fn mapped_for_writing() -> Option<BTreeSet<u64>> {
    None
}
