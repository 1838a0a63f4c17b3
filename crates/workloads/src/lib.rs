//! The kinds of script that a load can run, such as those of k6.
//!
//! A kind is one module that implements [`ScriptKind`], and one line in [`KINDS`]. The ending of a
//! file chooses it. The submitter has it read the file, and gets the [`Outline`]
//! of a load. A worker has it prepare what was shipped, and gets a workload for each scenario.
//! [`ScriptLoad`] does what is the same for all kinds: setups, teardowns and dry runs.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod k6;
mod kind;
mod script_load;

use std::path::Path;

use testrig_plan::{Invalid, Outline, ScriptRequest};

pub use kind::{Inputs, Prepared, ScriptKind};
pub use script_load::{DryRunEvent, ScriptLoad};

pub const KINDS: &[&dyn ScriptKind] = &[&k6::K6];

/// The kind of script that a file is, by its ending.
pub fn kind_of(path: &Path) -> Option<&'static dyn ScriptKind> {
    let ending = path.extension()?;
    let fits = |kind: &&dyn ScriptKind| {
        kind.endings()
            .iter()
            .any(|own| ending.eq_ignore_ascii_case(own))
    };
    KINDS.iter().copied().find(fits)
}

/// Reads a script on the submitter's machine. `tell` gets the lines for the person who waits.
pub fn read(request: &ScriptRequest, tell: &(dyn Fn(String) + Sync)) -> Result<Outline, Invalid> {
    let kind = kind_of(&request.path).ok_or_else(|| {
        let endings = Vec::from_iter(KINDS.iter().flat_map(|kind| kind.endings()).copied());
        let problem = format!(
            "{} is no script that a load can run",
            request.path.display()
        );
        Invalid::new(
            problem,
            format!("its name must end in one of: {}", endings.join(", ")),
        )
    })?;
    let outline = on_own_thread(async || kind.read(request, tell).await);
    let mut outline = outline.map_err(|why| Invalid::new(why.to_string(), "try again"))??;
    let file = request.path.file_name().unwrap_or_default();
    (outline.script.kind, outline.script.file) =
        (kind.name().to_owned(), file.display().to_string());
    Ok(outline)
}

/// Runs work that cannot leave its thread, from a thread that may have a runtime already.
fn on_own_thread<T: Send>(work: impl AsyncFnOnce() -> T + Send) -> std::io::Result<T> {
    let run = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        Ok(builder
            .enable_all()
            .build_local(Default::default())?
            .block_on(work()))
    };
    let ended = std::thread::scope(|scope| scope.spawn(run).join());
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
