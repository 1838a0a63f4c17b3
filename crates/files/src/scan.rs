//! Finding the files to send.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};
use testrig_os::files::{self, HAS_EXECUTABLE_BIT};

use crate::hashes::Hashes;
use crate::manifest::stays_inside;
use crate::names::with_slashes;
use crate::{Content, Entry, Manifest, Parcel, about, in_parallel, is_large};

/// How scripts start, and programs for Linux and macOS.
const PROGRAM_STARTS: [&[u8]; 4] = [
    b"#!",
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe\0\0\0\x02",
];
const LONGEST_LINK: u64 = 1024;

/// What git's index says of a file, where the disk cannot show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracked {
    Executable,
    /// Git has checked it out as a file that holds the link's target.
    Link,
}

/// Paths under one root. Nothing is read until they are [`gather`](Self::gather)ed, so that a
/// selection which is too large is refused quickly.
#[derive(Debug)]
pub struct Selection {
    root: PathBuf,
    excluded: Vec<PathBuf>,
    found: BTreeMap<PathBuf, Metadata>,
    /// By their whole paths.
    pub tracked: BTreeMap<PathBuf, Tracked>,
    /// A folder in which to remember hashes, so that the unchanged files of a large selection are not read again.
    pub hashes: Option<PathBuf>,
}

impl Selection {
    /// A walk does not enter the `excluded` folders.
    pub fn new(root: &Path, excluded: &[PathBuf]) -> Self {
        Self {
            root: root.to_owned(),
            excluded: excluded.to_vec(),
            found: BTreeMap::new(),
            tracked: BTreeMap::new(),
            hashes: None,
        }
    }

    /// Makes one of the root's ancestors the root.
    pub fn widen(&mut self, root: &Path) {
        if let Ok(way) = self.root.strip_prefix(root)
            && root != self.root
        {
            let found = std::mem::take(&mut self.found).into_iter();
            self.found = found.map(|(path, found)| (way.join(path), found)).collect();
            self.root = root.to_owned();
        }
    }

    /// Adds a path under the root, with all that is below it.
    pub fn add(&mut self, path: &Path) -> io::Result<()> {
        self.walk(path, false, false)
    }

    /// Adds all of the root that git's rules do not ignore.
    pub fn add_unignored(&mut self, in_any_case: bool) -> io::Result<()> {
        self.walk(&self.root.clone(), true, in_any_case)
    }

    fn walk(&mut self, top: &Path, ignoring: bool, in_any_case: bool) -> io::Result<()> {
        let found = top.symlink_metadata().map_err(about(top))?;
        if !found.is_dir() {
            self.found.extend(self.relative(top).zip(Some(found)));
            return Ok(());
        }
        let excluded = self.excluded.clone();
        let walk = WalkBuilder::new(top)
            .standard_filters(ignoring)
            .ignore_case_insensitive(in_any_case)
            .hidden(false)
            .ignore(false)
            .parents(false)
            .require_git(false)
            .filter_entry(move |e| {
                e.file_name() != ".git" && !excluded.iter().any(|x| x == e.path())
            })
            .build();
        let entries = walk.collect::<Result<_, _>>().map_err(io::Error::other)?;
        let found = in_parallel(entries, |entry: DirEntry| {
            let facts = entry.metadata().map_err(io::Error::other)?;
            Ok(self.relative(entry.path()).map(|path| (path, facts)))
        })?;
        self.found.extend(found.into_iter().flatten());
        Ok(())
    }

    fn relative(&self, path: &Path) -> Option<PathBuf> {
        let relative = path.strip_prefix(&self.root).ok()?;
        relative.file_name().map(|_| relative.to_owned())
    }

    /// Takes out the files, given by their whole paths and sizes, that are `unfit`. Returns them.
    pub fn take_out(&mut self, unfit: impl Fn(&Path, u64) -> bool) -> Vec<PathBuf> {
        let taken = self.found.extract_if(.., |path, found| {
            found.is_file() && unfit(&self.root.join(path), found.len())
        });
        taken.map(|(path, _)| path).collect()
    }

    pub fn contains(&self, path: &Path) -> bool {
        path == self.root
            || path
                .strip_prefix(&self.root)
                .is_ok_and(|path| self.found.contains_key(path))
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn size(&self) -> u64 {
        self.files().map(|(_, size)| size).sum()
    }

    fn files(&self) -> impl Iterator<Item = (&Path, u64)> {
        let files = self.found.iter().filter(|(_, found)| found.is_file());
        files.map(|(path, found)| (&**path, found.len()))
    }

    /// What is directly in the root, the largest first. A folder that is mostly one file goes by
    /// the name of that file.
    pub fn largest(&self) -> Vec<(&Path, u64)> {
        let mut tops: BTreeMap<&Path, (u64, (u64, &Path))> = BTreeMap::new();
        for (path, size) in self.files() {
            let top = path.iter().next().map_or(path, Path::new);
            let (sum, largest) = tops.entry(top).or_insert((0, (size, path)));
            (*sum, *largest) = (*sum + size, (size, path).max(*largest));
        }
        let named = tops
            .into_iter()
            .map(|(top, (sum, (size, file)))| match size > sum / 2 {
                true => (file, size),
                false => (top, sum),
            });
        let mut named: Vec<_> = named.collect();
        named.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
        named
    }

    /// Hashes all the files. Also returns what was left out, each with why.
    pub fn gather(self, parcel: &mut Parcel) -> io::Result<(Manifest, Vec<String>)> {
        let folder = self.hashes.as_ref();
        let folder = folder.filter(|_| is_large(self.found.len(), self.size()));
        let hashes = folder.and_then(|folder| Hashes::load(folder, &self.root));
        let entries = in_parallel(Vec::from_iter(self.found), |(path, found)| {
            let whole = self.root.join(&path);
            let tracked = self.tracked.get(&whole).copied();
            let key = hashes.as_ref().and_then(|hashes| hashes.key(&found));
            let known = key.and_then(|key| hashes.as_ref()?.get(key));
            let entry = entry((&whole, &path), &found, tracked, known)?;
            Ok((entry, path, whole, key))
        })?;
        if let Some(hashes) = hashes {
            let contents = entries.iter().filter_map(|(entry, .., key)| match entry {
                Ok(Entry::File { content, .. }) => Some(((*key)?, content)),
                _ => None,
            });
            let _ = hashes.store(contents.collect());
        }
        let (mut kept, mut left_out) = (Vec::new(), Vec::new());
        for (entry, path, whole, _) in entries {
            if let Ok(Entry::File { content, .. }) = &entry {
                parcel.add_known_file(&whole, content);
            }
            let path = with_slashes(&path);
            match entry {
                Ok(entry) => kept.push((path, entry)),
                Err(why) => left_out.push(format!("{path} ({why})")),
            }
        }
        Ok((Manifest(BTreeMap::from_iter(kept)), left_out))
    }
}

/// A file's entry in the manifest, or why it is left out.
fn entry(
    (whole, path): (&Path, &Path),
    found: &Metadata,
    tracked: Option<Tracked>,
    known: Option<&Content>,
) -> io::Result<Result<Entry, &'static str>> {
    let link = |target: &Path| match stays_inside(path, target) && target.to_str().is_some() {
        true => Ok(Entry::Link(with_slashes(target).into())),
        false => Err("it is a link that is absolute or leads out of the folder"),
    };
    Ok(if path.to_str().is_none() {
        Err("its name is not UTF-8")
    } else if found.is_dir() {
        Ok(Entry::Folder)
    } else if found.is_symlink() {
        link(&whole.read_link().map_err(about(whole))?)
    } else if !found.is_file() {
        Err("it is neither a file nor a folder")
    } else if tracked == Some(Tracked::Link)
        && let Ok(target) = String::from_utf8(start_of(whole, LONGEST_LINK)?)
        && (1..LONGEST_LINK).contains(&(target.len() as u64))
        && !target.contains(char::is_control)
    {
        link(target.as_ref())
    } else {
        let is_program = |start: Vec<u8>| PROGRAM_STARTS.iter().any(|one| start.starts_with(one));
        let runs = tracked == Some(Tracked::Executable)
            || !HAS_EXECUTABLE_BIT && is_program(start_of(whole, 8)?);
        Ok(Entry::File {
            mode: files::mode_of(found) | if runs { 0o111 } else { 0 },
            content: known.map_or_else(|| Content::of_file(whole), |known| Ok(known.clone()))?,
        })
    })
}

/// The first bytes of a file.
pub fn start_of(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(most as usize);
    let read = files::open(path).and_then(|file| file.take(most).read_to_end(&mut start));
    read.map(|_| start).map_err(about(path))
}
