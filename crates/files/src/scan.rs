//! Finding the files to send.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::manifest::stays_inside;
use crate::{Content, Entry, Manifest, Parcel, about, in_parallel};

/// Paths under one root. Nothing is read until they are [`gather`](Self::gather)ed, so that a
/// selection which is too large is refused quickly.
#[derive(Debug)]
pub struct Selection {
    root: PathBuf,
    excluded: Vec<PathBuf>,
    found: BTreeMap<PathBuf, Metadata>,
}

impl Selection {
    /// A walk does not enter the `excluded` folders.
    pub fn new(root: &Path, excluded: &[PathBuf]) -> Self {
        Self {
            root: root.to_owned(),
            excluded: excluded.to_vec(),
            found: BTreeMap::new(),
        }
    }

    /// Makes one of the root's ancestors the root.
    pub fn widen(&mut self, root: &Path) {
        if let Ok(way) = self.root.strip_prefix(root) {
            let found = std::mem::take(&mut self.found).into_iter();
            self.found = found.map(|(path, found)| (way.join(path), found)).collect();
            self.root = root.to_owned();
        }
    }

    /// Adds a path under the root, with all that is below it.
    pub fn add(&mut self, path: &Path) -> io::Result<()> {
        self.walk(path, false)
    }

    /// Adds all of the root that git's rules do not ignore.
    pub fn add_unignored(&mut self) -> io::Result<()> {
        self.walk(&self.root.clone(), true)
    }

    fn walk(&mut self, top: &Path, ignoring: bool) -> io::Result<()> {
        let found = top.symlink_metadata().map_err(about(top))?;
        if !found.is_dir() {
            self.note(top, found);
            return Ok(());
        }
        let excluded = self.excluded.clone();
        let walk = WalkBuilder::new(top)
            .standard_filters(ignoring)
            .hidden(false)
            .ignore(false)
            .parents(false)
            .require_git(false)
            .filter_entry(move |e| {
                e.file_name() != ".git" && !excluded.iter().any(|x| x == e.path())
            })
            .build();
        for entry in walk {
            let entry = entry.map_err(io::Error::other)?;
            self.note(entry.path(), entry.metadata().map_err(io::Error::other)?);
        }
        Ok(())
    }

    fn note(&mut self, path: &Path, found: Metadata) {
        let relative = path.strip_prefix(&self.root).ok();
        if let Some(relative) = relative.filter(|path| path.file_name().is_some()) {
            self.found.insert(relative.to_owned(), found);
        }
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
        let entries = in_parallel(Vec::from_iter(self.found), |(path, found)| {
            Ok((entry(&self.root, &path, &found)?, path))
        })?;
        let (mut kept, mut left_out) = (Vec::new(), Vec::new());
        for (entry, path) in entries {
            if let Ok(Entry::File { content, .. }) = &entry {
                parcel.add_known_file(&self.root.join(&path), content);
            }
            match entry {
                Ok(entry) => kept.push((path, entry)),
                Err(why) => left_out.push(format!("{} ({why})", path.display())),
            }
        }
        Ok((Manifest(BTreeMap::from_iter(kept)), left_out))
    }
}

/// A file's entry in the manifest, or why it is left out.
fn entry(root: &Path, path: &Path, found: &Metadata) -> io::Result<Result<Entry, &'static str>> {
    let whole = root.join(path);
    Ok(if path.to_str().is_none() {
        Err("its name is not UTF-8")
    } else if found.is_dir() {
        Ok(Entry::Folder)
    } else if found.is_file() {
        let (mode, content) = (testrig_os::files::mode_of(found), Content::of_file(&whole)?);
        Ok(Entry::File { mode, content })
    } else if found.is_symlink() {
        let target = whole.read_link().map_err(about(&whole))?;
        match stays_inside(path, &target) && target.to_str().is_some() {
            true => Ok(Entry::Link(target)),
            false => Err("it is a link that is absolute or leads out of the folder"),
        }
    } else {
        Err("it is neither a file nor a folder")
    })
}
