//! The standard classes that many scripts do without. Together they are a fifth of a bare user's memory.
//!
//! A user gets a group of them when it loads a module that could name one. It also gets the typed
//! arrays when a native function makes a buffer.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::RegexSet;
use rquickjs::{ArrayBuffer, Ctx, Result};

use crate::quickjs::{add_intrinsics, js_lifetime};
use crate::user::held;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    TypedArrays,
    Date,
    MapsAndSets,
}

const GROUPS: [(Group, &str); 3] = [
    (
        Group::TypedArrays,
        "ArrayBuffer|DataView|[0-9](Clamped)?Array",
    ),
    (Group::Date, r"(?-u:\b)Date(?-u:\b)"),
    (Group::MapsAndSets, r"(?-u:\b)(Weak)?(Map|Set)(?-u:\b)"),
];

/// Each way to reach a global whose name is not written out.
const ANY_GLOBAL: &str = r"(?-u:\b)(eval|Function|global|globalThis)(?-u:\b)";

static MENTIONS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(GROUPS.map(|(_, names)| format!("{names}|{ANY_GLOBAL}")))
        .expect("the patterns are valid")
});

#[derive(Default)]
struct Added([Cell<bool>; GROUPS.len()]);

js_lifetime!(Added);

pub fn reachable_from(code: &str) -> Vec<Group> {
    let found = MENTIONS.matches(code).into_iter();
    found.map(|index| GROUPS[index].0).collect()
}

/// Adds the classes, unless the user has them.
pub fn provide(ctx: &Ctx, group: Group) -> Result<()> {
    if held::<Added>(ctx).0[group as usize].replace(true) {
        return Ok(());
    }
    add_intrinsics(ctx, group)?;
    if group == Group::TypedArrays {
        // k6 has no memory that threads share.
        ctx.globals().remove("Atomics")?;
        ctx.globals().remove("SharedArrayBuffer")?;
    }
    Ok(())
}

/// Copies bytes into a new buffer. One that is made in any other way may lack its prototype.
#[expect(clippy::disallowed_methods)]
pub fn new_buffer<'js>(ctx: &Ctx<'js>, bytes: impl AsRef<[u8]>) -> Result<ArrayBuffer<'js>> {
    provide(ctx, Group::TypedArrays)?;
    ArrayBuffer::new_copy(ctx.clone(), bytes)
}
