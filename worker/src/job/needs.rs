//! The programs that an agent must have, so that no test is blamed for the lack of one.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use testrig_os::files::mode_of;
use testrig_os::guard::{Fault, Program};
use testrig_plan::{Plan, is_shell};

/// These start the program that a later word names.
const WRAPPERS: [&str; 5] = ["env", "nice", "time", "timeout", "xvfb-run"];
/// The first word of a shell's text may be anything, such as a keyword. These are known to be programs.
const INTERPRETERS: &str =
    "bash bundle cargo dotnet go java make mvn node npm npx perl php pytest python python3 ruby uv";
const LONGEST_FIRST_LINE: u64 = 256;

/// The file that `base` would start by this name.
pub(super) fn find(base: &Program, name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        (path.metadata()).is_ok_and(|facts| facts.is_file() && mode_of(&facts) & 0o111 != 0)
    };
    if name.contains('/') {
        return Some(base.folder.join(name)).filter(is_program);
    }
    let folders = base.get("PATH").cloned().unwrap_or("/bin:/usr/bin".into());
    let mut places = std::env::split_paths(&folders).map(|one| base.folder.join(one).join(name));
    places.find(is_program)
}

/// Checks `deploy.needs`.
pub(super) fn check_named(plan: &Plan, base: &Program) -> Result<(), Fault> {
    let names = plan.deploy.needs.iter();
    let lacking = names.filter(|name| find(base, name).is_none());
    match Vec::from_iter(lacking.map(|name| format!("`{name}`"))).join(" and ") {
        lacking if lacking.is_empty() => Ok(()),
        lacking => Err(Fault::new(format!(
            "it lacks {lacking}, which deploy.needs names"
        ))),
    }
}

/// Checks what a suite's commands start. Test binaries may come from another machine, and need no toolchain then.
pub(super) fn check_commands(plan: &Plan, base: &Program) -> Result<(), Fault> {
    let tests = plan.work.tests();
    let Some(tests) = tests.filter(|tests| !testrig_suite::needs_binaries(tests)) else {
        return Ok(());
    };
    let commands = tests.framework.list.iter();
    let mut commands = commands.chain([&tests.framework.command]);
    match commands.find_map(|words| lack(base, words)) {
        Some(lack) => Err(Fault::new(format!(
            "it lacks {lack}; install that there, or in deploy.setup"
        ))),
        None => Ok(()),
    }
}

/// The first missing program of a command, with what wants it.
fn lack(base: &Program, words: &[String]) -> Option<String> {
    programs_of(words).into_iter().find_map(|name| {
        let Some(path) = find(base, name) else {
            // A file of the project is no part of the machine, and listing may yet make it.
            let is_the_projects = name.contains('/') && Path::new(name).is_relative();
            return (!is_the_projects)
                .then(|| format!("`{name}`, which the tests' command starts"));
        };
        let line = interpreter_line(&path)?;
        let mut interpreters = programs_of(&line).into_iter();
        let missing = interpreters.find(|one| find(base, one).is_none())?;
        Some(format!("`{missing}`, which runs `{name}`"))
    })
}

fn interpreter_line(script: &Path) -> Option<Vec<String>> {
    let (file, mut start) = (File::open(script).ok()?, Vec::new());
    file.take(LONGEST_FIRST_LINE).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let (line, _) = text.split_once('\n')?;
    Some(line.split_whitespace().map(Into::into).collect())
}

/// The programs that a command is certain to start.
fn programs_of(words: &[String]) -> Vec<&str> {
    let [program, rest @ ..] = words else {
        return Vec::new();
    };
    if program.contains('{') {
        return Vec::new();
    }
    let name = program.rsplit('/').next().unwrap_or(program);
    let inner = match rest {
        [flag, text, ..] if is_shell(name) && flag == "-c" => {
            let first = text.split_whitespace().find(|word| *word != "exec");
            let is_known = |word: &&str| INTERPRETERS.split(' ').any(|one| one == *word);
            Vec::from_iter(first.filter(|word| is_known(word) && !text.contains("||")))
        }
        _ if WRAPPERS.contains(&name) => {
            let is_setting = |word: &&String| {
                let is_variable = word.contains('=') && !word.starts_with('-');
                is_variable && !word.starts_with("PATH=") || word.starts_with(char::is_numeric)
            };
            let rest = &rest[rest.iter().take_while(is_setting).count()..];
            // After a flag or another PATH, only the wrapper knows what it starts.
            match rest.first() {
                Some(word) if word.starts_with('-') || word.contains('=') => Vec::new(),
                _ => programs_of(rest),
            }
        }
        _ => Vec::new(),
    };
    [vec![program.as_str()], inner].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_programs_that_are_certain_to_start_are_asked_for() {
        for (command, expected) in [
            ("python3,-m,pytest", "python3"),
            ("env,A=b,timeout,5s,node,x.js", "env timeout node"),
            ("env,PATH=/opt,node", "env"),
            ("env,-u,HOME,node", "env"),
            ("sh,-c,exec ruby {id}", "sh ruby"),
            ("sh,-c,cd x && ruby y", "sh"),
            ("sh,-c,python x || python3 x", "sh"),
            ("{id},--quick", ""),
        ] {
            let words = Vec::from_iter(command.split(',').map(str::to_owned));
            assert_eq!(programs_of(&words).join(" "), expected, "{command}");
        }
    }
}
