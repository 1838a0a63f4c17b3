//! The one place that knows what a credential looks like. Every kind of run uses it, where a text
//! is first seen and before that is printed, sent or stored.
//!
//! A secret is known in three ways. A caller tells a [`Mask`] of a value whose *origin* makes it
//! secret, such as the environment or a cookie. [`find()`] knows a value by the *name* beside it, and by
//! its *shape*. Both look through the escapes that programs put around a value, so a server's echo
//! is masked too. Files that hold secrets travel under a [`FileKey`].
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod columns;
mod escapes;
mod file_key;
mod find;
mod known;
mod mask;
mod names;
mod pairs;
mod shapes;

pub use file_key::FileKey;
pub use find::{Found, credentials_in, find, find_in_field};
pub use mask::{HIDDEN, Mask, blot, is_distinct};
pub use names::{Secrecy, words};
