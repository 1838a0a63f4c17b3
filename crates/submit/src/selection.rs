//! Which files are deployed, and which folder is their root.

use std::path::{Path, PathBuf};
use std::process::Command;

use testrig_files::scan::Selection;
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

/// Makes `scripts` relative to the root, which it returns.
pub(crate) fn select(
    sources: &Sources,
    suite: bool,
    scripts: Vec<&mut PathBuf>,
    left_out: &mut Vec<String>,
) -> Result<(PathBuf, Selection), Error> {
    // The hub's tokens and the workers' secrets may be in the project's folder.
    let private: Vec<_> = testrig_os::folders::private()
        .iter()
        .flat_map(|path| path.canonicalize())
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
    let named: Vec<&Path> = sources
        .files
        .iter()
        .flatten()
        .chain(scripts.iter().map(|s| &**s))
        .map(|p| &**p)
        .collect();
    let mut roots = project.unwrap_or(folder).ancestors();
    // A file beside the plan's folder keeps its place, and a script from elsewhere gets one.
    let root = roots
        .find(|root| named.iter().all(|path| path.starts_with(root)))
        .unwrap_or(folder)
        .to_owned();
    selection.widen(&root);
    for path in named {
        selection.add(path)?;
    }
    for script in scripts {
        let real = script.canonicalize()?;
        // A script that is a link is run from where the link leads, if that is shipped too.
        if real != *script && real.starts_with(&root) {
            selection.add(&real)?;
            *script = real;
        }
        *script = script.strip_prefix(&root).unwrap_or(script).to_owned();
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
    Path::new(&"../".repeat(climbs)).join(rest)
}

/// A token, or what is beside the lock of a hub's or a worker's data folder.
fn is_secret(path: &Path, size: u64) -> bool {
    const LONGEST: u64 = 512;
    let is_token =
        || std::fs::read_to_string(path).is_ok_and(|text| text.trim().parse::<Token>().is_ok());
    let is_beside = |lock| path.with_file_name(lock).exists();
    size <= LONGEST && (is_token() || is_beside("hub.lock") || is_beside("worker.lock"))
}

fn add_project(selection: &mut Selection, root: &Path) -> Result<(), Error> {
    selection.add_unignored()?;
    // Git ignores no file that it tracks, whatever its rules say. Without git there are none.
    let mut git = Command::new("git");
    let tracked = git
        .args(["ls-files", "-z", "-ci", "--exclude-standard"])
        .current_dir(root)
        .output();
    let tracked = tracked.map(|output| output.stdout).unwrap_or_default();
    for name in tracked
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
    {
        let path = root.join(testrig_os::files::path_from_bytes(name));
        if path.symlink_metadata().is_ok() {
            selection.add(&path)?;
        }
    }
    Ok(())
}
