//! Making a folder from the files of an earlier one, as far as their stamps prove them unchanged.
//!
//! Nothing is ever repaired. What is proven moves over, as a whole folder where it can. All else
//! stays behind, and is unpacked anew.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io, thread};

use testrig_os::stamps::{Stamp, touch};

use crate::{Entry, Manifest, about, in_parallel, invalid};

/// How many milliseconds to wait for a disk's clock to tick.
const LONGEST_TICK: u32 = 20;

type Digest = [u8; 16];

/// What a folder was like when it was new: a sorted digest for each path, of its entry and its stamp.
#[derive(Debug)]
pub struct Stamps(Vec<Digest>);

impl Stamps {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.to_vec())
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }
}

/// An entry, or a folder that is only on the way to one. It comes after its parent.
struct Node<'a> {
    path: &'a str,
    entry: &'a Entry,
    parent: Option<usize>,
    children: u64,
}

impl Node<'_> {
    fn digest(&self, stamp: Stamp) -> Digest {
        let mut bytes = stamp.to_bytes();
        bytes.extend(self.children.to_le_bytes());
        bytes.extend(self.path.len().to_le_bytes());
        bytes.extend(self.path.as_bytes());
        match self.entry {
            Entry::Folder => {}
            Entry::Link(target) => {
                bytes.push(b'l');
                bytes.extend(target.as_os_str().as_encoded_bytes());
            }
            Entry::File { mode, content } => {
                bytes.push(b'f');
                bytes.extend(mode.to_le_bytes());
                content.0.iter().for_each(|one| bytes.extend(one.hash.0));
            }
        }
        blake3::hash(&bytes).as_bytes().as_chunks().0[0]
    }
}

#[derive(Default)]
struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    folders: HashMap<&'a str, usize>,
}

impl<'a> Tree<'a> {
    /// `None` unless each path is plain names, so that no two paths are one file.
    fn of(manifest: &'a Manifest) -> Option<Vec<Node<'a>>> {
        let mut tree = Self::default();
        for (path, entry) in &manifest.0 {
            if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
                return None;
            }
            let mut parent = None;
            if let Some((folder, _)) = path.rsplit_once('/') {
                parent = tree.folders.get(folder).copied();
                parent = parent.or_else(|| tree.add_way_to(path));
            }
            tree.add(path, entry, parent);
        }
        Some(tree.nodes)
    }

    fn add_way_to(&mut self, path: &'a str) -> Option<usize> {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        folders.fold(None, |parent, folder| {
            let known = self.folders.get(folder).copied();
            Some(known.unwrap_or_else(|| self.add(folder, &Entry::Folder, parent)))
        })
    }

    fn add(&mut self, path: &'a str, entry: &'a Entry, parent: Option<usize>) -> usize {
        if let Some(parent) = parent {
            self.nodes[parent].children += 1;
        }
        if *entry == Entry::Folder {
            self.folders.insert(path, self.nodes.len());
        }
        self.nodes.push(Node {
            path,
            entry,
            parent,
            children: 0,
        });
        self.nodes.len() - 1
    }
}

impl Manifest {
    pub fn is_worth_stamps(&self) -> bool {
        let sizes = self.0.values().map(|entry| match entry {
            Entry::File { content, .. } => content.size(),
            _ => 0,
        });
        crate::is_large(self.0.len(), sizes.sum())
    }

    /// Moves all that is as this manifest has it from `old` into the empty folder `root`. Returns what is left to unpack.
    ///
    /// No process may be using `old`. What has moved has its old times until it is [stamped](Self::stamp).
    pub fn take_unchanged(&self, (old, stamps): (&Path, &Stamps), root: &Path) -> io::Result<Self> {
        let nodes = Tree::of(self).ok_or_else(|| invalid("a path is not plain".to_owned()))?;
        let looks = in_parallel(Vec::from_iter(&nodes), |node| {
            let Ok(facts) = old.join(node.path).symlink_metadata() else {
                return Ok((false, false));
            };
            let digest = node.digest(Stamp::of(&facts));
            Ok((stamps.0.binary_search(&digest).is_ok(), facts.is_dir()))
        })?;
        let (mut is_whole, mut is_folder): (Vec<_>, Vec<_>) = looks.into_iter().unzip();
        for (index, node) in nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                is_whole[parent] &= is_whole[index];
            }
        }
        let has_root = old.symlink_metadata()?.is_dir();
        let (mut has_moved, mut rest) = (Vec::with_capacity(nodes.len()), Self::default());
        for (index, node) in nodes.iter().enumerate() {
            // Nothing is taken through a link that stands for a folder.
            let is_inside = node.parent.map_or(has_root, |parent| is_folder[parent]);
            is_folder[index] &= is_inside;
            let take = || fs::rename(old.join(node.path), root.join(node.path)).is_ok();
            let is_there = node.parent.is_some_and(|parent| has_moved[parent])
                || is_inside && is_whole[index] && take();
            has_moved.push(is_there);
            match node.entry {
                _ if is_there => {}
                Entry::Folder => fs::create_dir(root.join(node.path))?,
                entry => _ = rest.0.insert(node.path.to_owned(), entry.clone()),
            }
        }
        Ok(rest)
    }

    /// Gives all of a folder that has just been made the times of new files, which builds go by, and notes their stamps.
    pub fn stamp(&self, root: &Path) -> io::Result<Stamps> {
        let renew = |path: &Path| {
            let facts = touch(path).and_then(|()| path.symlink_metadata());
            Ok::<_, io::Error>(Stamp::of(&facts.map_err(about(path))?))
        };
        let nodes = Tree::of(self).unwrap_or_default();
        let mut all = in_parallel(Vec::from_iter(&nodes), |node| {
            let stamp = renew(&root.join(node.path))?;
            Ok((node.digest(stamp), stamp.changed))
        })?;
        // A change in the same tick would leave a stamp as it is.
        let (newest, mut now) = (all.iter().map(|one| one.1).max(), renew(root)?.changed);
        for _ in 0..LONGEST_TICK {
            if Some(now) <= newest {
                thread::sleep(Duration::from_millis(1));
                now = renew(root)?.changed;
            }
        }
        all.retain(|(_, changed)| *changed < now);
        let mut digests = Vec::from_iter(all.into_iter().map(|(digest, _)| digest));
        digests.sort_unstable();
        Ok(Stamps(digests))
    }
}
