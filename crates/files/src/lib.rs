//! Files that travel by content hash.
//!
//! A sender [`scan`]s a folder into a [`Manifest`] and a [`Parcel`]. The pieces that the receiver
//! lacks travel in [`pack`]s to its [`Cache`], and it unpacks the manifest from there.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod cache;
mod content;
mod manifest;
pub mod pack;
mod parcel;
pub mod scan;

use std::io;
use std::path::Path;

pub use cache::Cache;
pub use content::{Content, Hash, Piece};
pub use manifest::{Entry, Manifest};
pub use parcel::Parcel;

/// Makes an error say which path it is about.
pub fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn invalid(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
