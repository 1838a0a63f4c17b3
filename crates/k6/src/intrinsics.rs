//! `ArrayBuffer` and its views. They are a tenth of a bare user's memory, and most scripts need none.
//!
//! A user gets them when it loads a module that could name one, or when a native function makes a buffer.

use std::sync::LazyLock;

use regex::Regex;
use rquickjs::{ArrayBuffer, Ctx, Result};

use crate::quickjs::{add_typed_arrays, js_lifetime};
use crate::user::{existing_held, held};

/// The classes, and each way to reach a global whose name is not written out.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"ArrayBuffer|DataView|[0-9](Clamped)?Array|(?-u:\b)(eval|Function|global|globalThis)(?-u:\b)";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
struct Added;

js_lifetime!(Added);

pub fn are_reachable_from(code: &str) -> bool {
    MENTION.is_match(code)
}

/// Adds the classes, unless the user has them.
pub fn provide(ctx: &Ctx) -> Result<()> {
    if existing_held::<Added>(ctx).is_some() {
        return Ok(());
    }
    held::<Added>(ctx);
    add_typed_arrays(ctx)?;
    // k6 has no memory that threads share.
    (["Atomics", "SharedArrayBuffer"].iter()).try_for_each(|&name| ctx.globals().remove(name))
}

/// Copies bytes into a new buffer. One that is made in any other way may lack its prototype.
#[expect(clippy::disallowed_methods)]
pub fn new_buffer<'js>(ctx: &Ctx<'js>, bytes: impl AsRef<[u8]>) -> Result<ArrayBuffer<'js>> {
    provide(ctx)?;
    ArrayBuffer::new_copy(ctx.clone(), bytes)
}
