//! Files that travel by content hash.
//!
//! A sender [`scan`]s a folder into a [`Manifest`] and a [`Parcel`]. The pieces that the receiver
//! lacks travel in [`pack`]s to its [`Cache`], and it unpacks the manifest from there, except what [`Stamps`]
//! prove an earlier folder to have. [`text`] reads the files that users write, and [`names`] knows which names each platform can hold.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod cache;
mod content;
mod hashes;
mod incoming;
mod manifest;
pub mod names;
pub mod pack;
mod parcel;
mod reuse;
pub mod scan;
pub mod text;

use std::io;
use std::path::Path;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

pub use cache::Cache;
pub use content::{Content, Hash, Piece};
pub use incoming::UploadId;
pub use manifest::{Entry, Manifest};
pub use parcel::Parcel;
pub use reuse::Stamps;

/// The fewest items for which a thread is worth starting.
const ITEMS_PER_THREAD: usize = 4;

/// Whether so many files are worth stamps. Fewer are read or written in a moment.
fn is_large(entries: usize, bytes: u64) -> bool {
    entries >= 500 || bytes >= 50_000_000
}

/// Makes an error say which path it is about.
pub fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Does `work` for each item on up to eight cores, and keeps their order. The threads end with it.
pub fn in_parallel<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> io::Result<U> + Send + Sync,
) -> io::Result<Vec<U>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(items.len() / ITEMS_PER_THREAD).min(8);
    if threads < 2 {
        return items.into_iter().map(work).collect();
    }
    match ThreadPoolBuilder::new().num_threads(threads).build() {
        Ok(pool) => pool.install(|| items.into_par_iter().map(work).collect()),
        Err(_) => items.into_iter().map(work).collect(),
    }
}

fn invalid(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
