//! Which files are deployed, and which folder is their root.

use std::path::{Path, PathBuf};
use std::process::Command;

use testrig_files::names::{Naming, with_slashes};
use testrig_files::scan::{Selection, Tracked};
use testrig_os::files::{HAS_EXECUTABLE_BIT, canonical, path_from_bytes};
use testrig_planfile::Sources;
use testrig_protocol::token::Token;
use testrig_protocol::units;

use crate::Error;

/// The git root, or else the folder itself.
pub(crate) fn project_root(folder: &Path) -> &Path {
    folder
        .ancestors()
        .find(|one| one.join(".git").exists())
        .unwrap_or(folder)
}

/// Makes `scripts` relative to the root, which it returns, and gives them `/`.
pub(crate) fn select(
    sources: &Sources,
    suite: bool,
    scripts: Vec<&mut PathBuf>,
    left_out: &mut Vec<String>,
) -> Result<(PathBuf, Selection), Error> {
    // The hub's tokens and the workers' secrets may be in the project's folder.
    let private: Vec<_> = testrig_os::folders::private()
        .iter()
        .flat_map(canonical)
        .collect();
    let (folder, whole) = (sources.folder.as_path(), suite && sources.files.is_none());
    let mut project = whole.then(|| project_root(folder));
    let mut selection = Selection::new(project.unwrap_or(folder), &private);
    if let Some(root) = project {
        add_project(&mut selection, root)?;
        // What git ignores is no part of its project.
        if !selection.contains(folder) {
            (project, selection) = (Some(folder), Selection::new(folder, &private));
            add_project(&mut selection, folder)?;
        }
    }
    let secrets = selection.take_out(is_secret).into_iter();
    left_out
        .extend(secrets.map(|path| format!("{} (it holds a secret of testrig's)", path.display())));
    let named: Vec<_> = sources
        .files
        .iter()
        .flatten()
        .chain(scripts.iter().map(|s| &**s))
        .map(|path| as_on_disk(path))
        .collect();
    let mut roots = project.unwrap_or(folder).ancestors();
    // A file beside the plan's folder keeps its place, and a script from elsewhere gets one.
    let root = roots
        .find(|root| named.iter().all(|path| path.starts_with(root)))
        .unwrap_or(folder)
        .to_owned();
    selection.widen(&root);
    for path in named {
        if !path.starts_with(&root) {
            return Err(Error::OtherDrive(path));
        }
        selection.add(&path)?;
    }
    if !HAS_EXECUTABLE_BIT {
        let top = project_root(folder);
        let index = list_files(top, &["--stage", "--recurse-submodules"]);
        let tracked = index.iter().filter_map(|line| tracked_in(line));
        (selection.tracked).extend(tracked.map(|(path, kind)| (top.join(path), kind)));
    }
    for script in scripts {
        let real = canonical(&script)?;
        // A script that is a link is run from where the link leads, if that is shipped too.
        if real != *script && real.starts_with(&root) {
            selection.add(&real)?;
            *script = real;
        }
        *script = with_slashes(script.strip_prefix(&root).unwrap_or(script)).into();
    }
    if selection.size() > sources.max_size.0 {
        let largest = selection.largest().into_iter().take(5);
        let largest =
            largest.map(|(path, size)| format!("{} ({})", path.display(), units::bytes(size)));
        return Err(Error::TooLarge {
            size: units::bytes(selection.size()),
            limit: units::bytes(sources.max_size.0),
            largest: units::list(largest, 5),
        });
    }
    Ok((root, selection))
}

/// The way from `folder` to `path`, which are both from the root.
pub(crate) fn seen_from(folder: &Path, path: &Path) -> PathBuf {
    let mut ways = (folder.ancestors().enumerate())
        .filter_map(|(climbs, above)| Some((climbs, path.strip_prefix(above).ok()?)));
    let (climbs, rest) = ways.next().unwrap_or((0, path));
    ("../".repeat(climbs) + &with_slashes(rest)).into()
}

/// Where case makes no difference, a path may be typed in another. The same file must not be sent under both.
fn as_on_disk(path: &Path) -> PathBuf {
    let folded = |path: &Path| Naming::here().folded(&path.to_string_lossy());
    let real = canonical(path)
        .ok()
        .filter(|real| folded(real) == folded(path));
    real.unwrap_or_else(|| path.to_owned())
}

/// A token, or what is beside the lock of a hub's or a worker's data folder.
fn is_secret(path: &Path, size: u64) -> bool {
    const LONGEST: u64 = 512;
    let is_token = || {
        testrig_files::text::read(path, LONGEST)
            .is_ok_and(|text| text.trim().parse::<Token>().is_ok())
    };
    let is_beside = |lock| path.with_file_name(lock).exists();
    size <= LONGEST && (is_token() || is_beside("hub.lock") || is_beside("worker.lock"))
}

fn add_project(selection: &mut Selection, root: &Path) -> Result<(), Error> {
    selection.add_unignored(ignores_case(root))?;
    // Git ignores no file that it tracks, whatever its rules say.
    for name in list_files(root, &["-ci", "--exclude-standard"]) {
        let path = root.join(path_from_bytes(&name));
        if path.symlink_metadata().is_ok() {
            selection.add(&as_on_disk(&path.components().collect::<PathBuf>()))?;
        }
    }
    Ok(())
}

/// Whether git's rules hold for names in any case. Git sets this where the disk knows no case.
fn ignores_case(root: &Path) -> bool {
    match git(root, &["config", "--bool", "core.ignorecase"]).trim_ascii() {
        b"" => Naming::here() != Naming::Linux,
        setting => setting == b"true",
    }
}

/// What git prints. Without git, that is nothing.
fn git(folder: &Path, words: &[&str]) -> Vec<u8> {
    let output = Command::new("git").args(words).current_dir(folder).output();
    output.map(|output| output.stdout).unwrap_or_default()
}

fn list_files(folder: &Path, flags: &[&str]) -> Vec<Vec<u8>> {
    let printed = git(folder, &[&["ls-files", "-z"], flags].concat());
    let lines = printed.split(|&byte| byte == 0);
    lines
        .filter(|line| !line.is_empty())
        .map(Vec::from)
        .collect()
}

/// Reads a line of `git ls-files --stage`.
fn tracked_in(line: &[u8]) -> Option<(&str, Tracked)> {
    let (facts, path) = str::from_utf8(line).ok()?.split_once('\t')?;
    match facts.split(' ').next()? {
        "100755" => Some((path, Tracked::Executable)),
        "120000" => Some((path, Tracked::Link)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_tells_which_files_run_and_which_are_links() {
        let read = |line: &'static str| tracked_in(line.as_bytes());
        let program = Some(("bin/a\tb", Tracked::Executable));
        assert_eq!(read("100755 e69de29 0\tbin/a\tb"), program);
        assert_eq!(read("120000 e69de29 0\tä"), Some(("ä", Tracked::Link)));
        assert_eq!(read("100644 e69de29 0\ta"), None);
    }
}
