//! The files that a command asks for, on their way from an agent to where the command named them.
//!
//! An agent returns what its tests have written to a file or a new folder that the command names. The one that
//! concludes also returns all that the framework writes at its end. They travel as one folder, with
//! those of the project under `inside`, and each named path beyond it under `outside`. An empty
//! file under `removed` stands for each obsolete snapshot that the framework has removed.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use testrig_files::{Hash, about, in_parallel};
use testrig_plan::Tests;
use testrig_secrets::Mask;

use crate::Place;
use crate::platform::IS_WINDOWS;

/// A named folder beyond the project that has more than these is somebody else's.
const MOST_OUTSIDE: usize = 10_000;
const LEFT_ALONE: [&str; 5] = [
    ".git",
    "__pycache__",
    ".pytest_cache",
    "node_modules",
    ".hypothesis",
];

type Stamps = HashMap<PathBuf, (u64, Option<SystemTime>)>;

/// The parts of a word that may be a path, as in `--cov-report=xml:out/coverage.xml`.
pub(crate) fn paths_in(word: &str) -> impl Iterator<Item = &str> {
    let is_of_drive = move |at: usize| {
        let before = word[..at].rsplit(['=', ':']).next().unwrap_or_default();
        let is_letter = matches!(before.as_bytes(), [letter] if letter.is_ascii_alphabetic());
        is_letter && (word[at..].starts_with(r":\") || IS_WINDOWS && word[at..].starts_with(":/"))
    };
    let ends = word
        .match_indices(['=', ':'])
        .filter(move |&(at, _)| !is_of_drive(at))
        .map(|(at, _)| &word[at + 1..]);
    [word]
        .into_iter()
        .chain(ends)
        .filter(|path| !path.is_empty() && !path.starts_with('-'))
}

/// What `words` may name, each as it is typed and as a whole path.
fn named<'a>(words: &'a [String], folder: &'a Path) -> impl Iterator<Item = (&'a str, PathBuf)> {
    // Temporary files are no report.
    let pairs = words
        .windows(2)
        .filter(|pair| pair[0] != "--basetemp" && !pair[1].starts_with("--basetemp="));
    pairs.flat_map(|pair| paths_in(&pair[1])).map(move |text| {
        let mut whole = PathBuf::new();
        for step in folder.join(text).components() {
            match step {
                Component::ParentDir => _ = whole.pop(),
                step => whole.push(step),
            }
        }
        (text, whole)
    })
}

fn place_outside(text: &str) -> PathBuf {
    Path::new("outside").join(format!("{:.16}", Hash::of(text.as_bytes())))
}

/// The files at or under `top`. Links are not followed. `None` if there are more than `most`.
fn stamps(top: &Path, most: usize) -> Option<Stamps> {
    let kind = top.symlink_metadata().map(|facts| facts.file_type());
    let (mut files, mut paths) = (Vec::new(), vec![(top.to_owned(), kind)]);
    while let Some((path, kind)) = paths.pop() {
        let name = path.file_name().unwrap_or_default();
        match kind {
            _ if LEFT_ALONE.iter().any(|one| name == *one) => {}
            Ok(kind) if kind.is_dir() => {
                let entries = path.read_dir().into_iter().flatten().flatten();
                paths.extend(entries.map(|one| (one.path(), one.file_type())));
            }
            Ok(kind) if kind.is_file() => files.push(path),
            _ => {}
        }
        if files.len() + paths.len() > most {
            return None;
        }
    }
    let found = in_parallel(files, |path| {
        let facts = path.symlink_metadata().ok();
        Ok(facts.map(|facts| (path, (facts.len(), facts.modified().ok()))))
    });
    let found = found.ok()?;
    let mut stamps = Stamps::with_capacity(found.len());
    stamps.extend(found.into_iter().flatten());
    Some(stamps)
}

pub(crate) fn files_under(top: &Path) -> Vec<PathBuf> {
    stamps(top, usize::MAX)
        .unwrap_or_default()
        .into_keys()
        .collect()
}

/// An agent's folder before its framework has started.
pub(crate) struct Outputs {
    root: PathBuf,
    folder: PathBuf,
    words: Vec<String>,
    at_first: Stamps,
    /// The named paths beyond the project that were not there.
    absent: Vec<PathBuf>,
}

/// The state of the outputs after the tests, and before the framework's end.
pub(crate) struct OutputSnapshot {
    /// The outputs, each with its place among what is returned, and with its files.
    tops: Vec<(PathBuf, PathBuf, Stamps)>,
    /// The named paths that are the work of this run.
    new: Vec<PathBuf>,
    /// The `.snap` files that the project had at first, each with its place if it has been removed.
    snaps: Vec<(PathBuf, PathBuf)>,
}

impl Outputs {
    /// `None` for a run that works in place.
    pub fn watch(tests: &Tests, place: &Place) -> Option<Self> {
        tests.common.is_none().then(|| {
            let (words, folder) = (place.command(tests).to_vec(), place.base.folder.clone());
            let absent = named(&words, &folder).map(|(_, path)| path);
            Self {
                absent: absent.filter(|path| !path.exists()).collect(),
                at_first: stamps(&place.root, usize::MAX).unwrap_or_default(),
                root: place.root.clone(),
                folder,
                words,
            }
        })
    }

    /// `further` words count as the command's, within the project.
    pub fn snapshot(&self, further: &[String]) -> OutputSnapshot {
        let inside = stamps(&self.root, usize::MAX).unwrap_or_default();
        let mut tops = vec![(self.root.clone(), "inside".into(), inside)];
        for (text, path) in named(&self.words, &self.folder) {
            if !path.starts_with(&self.root) && !self.root.starts_with(&path) {
                tops.extend(
                    stamps(&path, MOST_OUTSIDE).map(|found| (path, place_outside(text), found)),
                );
            }
        }
        let words = [&self.words, further].concat();
        let mut new = Vec::from_iter(named(&words, &self.folder).map(|(_, path)| path));
        new.retain(|path| match path.starts_with(&self.root) {
            true => match self.at_first.get(path) {
                Some(stamp) => tops[0].2.get(path) != Some(stamp),
                None => !self.at_first.keys().any(|file| file.starts_with(path)),
            },
            false => self.absent.contains(path),
        });
        let snaps = self.at_first.keys().filter(|path| is_snap(path));
        let snaps = snaps.filter_map(|path| {
            let place = Path::new("removed").join(path.strip_prefix(&self.root).ok()?);
            Some((path.clone(), place))
        });
        OutputSnapshot {
            tops,
            new,
            snaps: snaps.collect(),
        }
    }
}

impl OutputSnapshot {
    /// Copies what is to go back into `reports`. What has changed since only counts if it `is_whole`.
    pub fn copy(self, is_whole: bool, reports: &Path, mask: &Mask) -> io::Result<()> {
        for (top, place, before) in &self.tops {
            for (path, stamp) in stamps(top, usize::MAX).unwrap_or_default() {
                let is_wanted = match before.get(&path) == Some(&stamp) {
                    true => self.new.iter().any(|named| path.starts_with(named)),
                    false => is_whole,
                };
                if is_wanted {
                    copy_within(&path, top, &reports.join(place))?;
                }
            }
        }
        for (_, place) in self.snaps.iter().filter(|(path, _)| !path.exists()) {
            let marker = reports.join(place);
            marker.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(marker, "")?;
        }
        mask_files(reports, mask)
    }
}

fn is_snap(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "snap")
}

/// Copies a file that is at or under `from` to the same place at or under `to`.
fn copy_within(file: &Path, from: &Path, to: &Path) -> io::Result<PathBuf> {
    let inside = file.strip_prefix(from).map_err(io::Error::other)?;
    let copy: PathBuf = to.join(inside).components().collect();
    copy.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .map_err(about(&copy))?;
    fs::copy(file, &copy).map_err(about(&copy))?;
    Ok(copy)
}

/// Masks the run's own secrets in the text files of a folder that is to go to the hub.
fn mask_files(folder: &Path, mask: &Mask) -> io::Result<()> {
    let mask = mask.for_ids();
    for path in files_under(folder) {
        let text = String::from_utf8(fs::read(&path)?).ok();
        if let Some(text) = text.filter(|text| !text.contains('\0'))
            && let masked = mask.applied(&text)
            && masked != text
        {
            fs::write(path, masked)?;
        }
    }
    Ok(())
}

/// Changes the bytes of each file in a folder.
pub fn rewrite_files(
    folder: &Path,
    change: impl Fn(Vec<u8>) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    files_under(folder).iter().try_for_each(|path| {
        let bytes = change(fs::read(path).map_err(about(path))?)?;
        fs::write(path, bytes).map_err(about(path))
    })
}

/// Removes the snapshots that agents have removed from their copies. Returns their paths.
pub fn remove_obsolete(returned: &Path, tests: &Tests) -> io::Result<Vec<PathBuf>> {
    let (top, mut removed) = (returned.join("removed"), Vec::new());
    for marker in files_under(&top) {
        let inside = marker.strip_prefix(&top).map_err(io::Error::other)?;
        let path = tests.root.join(inside);
        if is_snap(&path) && path.is_file() {
            fs::remove_file(&path).map_err(about(&path))?;
            removed.push(path);
        }
    }
    removed.sort();
    Ok(removed)
}

/// Puts the files that were `returned` where the submitter's own command names them, from `folder`.
/// Returns their paths.
pub fn deliver(returned: &Path, tests: &Tests, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let outside =
        named(&tests.framework.command, folder).map(|(text, path)| (place_outside(text), path));
    let mut written = Vec::new();
    for (place, home) in [("inside".into(), tests.root.clone())]
        .into_iter()
        .chain(outside)
    {
        let top = returned.join(place);
        for file in files_under(&top) {
            written.push(copy_within(&file, &top, &home)?);
        }
    }
    written.sort();
    written.dedup();
    Ok(written)
}
