//! Telling a machine that lacks a compiler from code that does not compile.

use super::Built;
use crate::Fault;

/// What stands before the name of a missing program, and what follows it in that line.
const SIGNS: [(&str, &str); 5] = [
    ("error: linker `", "` not found"),
    ("cgo: C compiler \"", "\" not found"),
    ("failed to find tool \"", "\": No such file"),
    ("Failed to find tool. Is `", "` installed?"),
    ("exec: \"", "\": executable file not found"),
];

impl Built {
    /// An error of the build would be a failed test, so one for a missing tool must be the machine's fault.
    pub(crate) fn check_toolchain(&self) -> Result<(), Fault> {
        for (_, case) in &self.errors {
            if let Some(name) = case.output.lines().find_map(missing_in) {
                return Err(Fault {
                    why: format!("it lacks `{name}`, which the build needs"),
                    output: case.output.clone(),
                });
            }
        }
        Ok(())
    }
}

fn missing_in(line: &str) -> Option<&str> {
    // A compiler quotes the lines of a source after their numbers and a bar.
    let line = Some(line).filter(|line| !line.contains(" | "))?;
    let name =
        |(before, after): (&str, &str)| Some(line.split_once(before)?.1.split_once(after)?.0);
    SIGNS.into_iter().find_map(name)
}
