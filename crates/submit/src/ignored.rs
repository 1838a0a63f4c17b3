//! Code that git ignores, among the files that are deployed. Tests may need it, as they do a generated `_version.py`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use testrig_files::Manifest;
use testrig_files::names::with_slashes;
use testrig_protocol::units;

const ENDINGS: &[&str] = &[
    "py", "so", "pyd", "js", "cjs", "mjs", "ts", "node", "go", "rs", "java", "c", "cc", "h", "env",
];

/// Names such files. Folders that git ignores as a whole are not searched, as they hold what is installed or built.
pub(crate) fn note(
    (root, project): (&Path, &Path),
    deployed: &Manifest,
    secret_files: &BTreeSet<PathBuf>,
) -> Option<String> {
    let paths = deployed.0.keys();
    let folders = paths.map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder));
    let folders = BTreeSet::from_iter(folders).into_iter();
    let folders = folders.map(|folder| root.join(folder));
    let folders = folders.filter(|folder| folder.starts_with(project));
    let entries = folders.flat_map(|folder| folder.read_dir()).flatten();
    let ignored = entries.flatten().filter_map(|entry| {
        let name = entry.file_name();
        let (_, ending) = name.to_str()?.rsplit_once('.')?;
        let path = ENDINGS.contains(&ending).then(|| entry.path())?;
        let inside = with_slashes(path.strip_prefix(root).ok()?);
        let is_wanted = !deployed.0.contains_key(&inside)
            && entry.file_type().ok()?.is_file()
            && !secret_files.contains(&testrig_os::files::canonical(&path).ok()?);
        is_wanted.then_some(inside)
    });
    let names = units::list(BTreeSet::from_iter(ignored), 3);
    (!names.is_empty()).then(|| {
        format!("git ignores {names}, so agents get no copy; if the tests need one, make it in deploy.setup, or name all that they need in deploy.files")
    })
}
