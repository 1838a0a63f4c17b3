//! What a folder holds, and making such a folder. A manifest may come from anyone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use testrig_os::files::{set_mode, symlink};

use crate::{Cache, Content, Piece, about, in_parallel, invalid};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest(pub BTreeMap<PathBuf, Entry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Folder,
    File { mode: u32, content: Content },
    Link(PathBuf),
}

/// Whether a link at `path` leads to somewhere in its folder. It may only climb first: a `..`
/// after a name would climb from wherever that name leads.
pub(crate) fn stays_inside(path: &Path, target: &Path) -> bool {
    let mut steps = target
        .components()
        .filter(|step| *step != Component::CurDir);
    let climbs = steps.clone().take_while(|s| *s == Component::ParentDir);
    let climbs = climbs.count();
    climbs < path.components().count() && steps.by_ref().skip(climbs).all(is_name)
}

fn is_name(step: Component) -> bool {
    matches!(step, Component::Normal(_))
}

impl Manifest {
    pub fn pieces(&self) -> Vec<Piece> {
        let pieces = self.0.values().flat_map(|entry| match entry {
            Entry::File { content, .. } => &content.0[..],
            _ => &[],
        });
        Vec::from_iter(pieces.copied().collect::<BTreeSet<_>>())
    }

    /// Makes the manifest's entries under `root`, in place of any that are there. Nothing is written through
    /// a link, so nothing is written outside.
    pub fn unpack(&self, cache: &Cache, root: &Path) -> io::Result<()> {
        fs::create_dir_all(root).map_err(about(root))?;
        let (mut files, mut checked) = (Vec::new(), Path::new(""));
        for (path, entry) in &self.0 {
            let inside = match entry {
                Entry::Link(target) => stays_inside(path, target),
                _ => true,
            };
            if !inside || path.file_name().is_none() || !path.components().all(is_name) {
                let path = path.display();
                return Err(invalid(format!("{path} leads out of its folder")));
            }
            let parent = path.parent().unwrap_or(Path::new(""));
            if std::mem::replace(&mut checked, parent) != parent {
                real_folders(root, parent).map_err(about(path))?;
            }
            let place = root.join(path);
            match entry {
                Entry::Folder => real_folder(&place).map_err(about(path))?,
                Entry::Link(target) => {
                    replacing(&place, |place| symlink(target, place)).map_err(about(path))?
                }
                Entry::File { mode, content } => files.push((path, *mode, content)),
            }
        }
        // Nothing takes the place of a folder, so those that were checked stay real.
        in_parallel(files, |(path, mode, content)| {
            write(&root.join(path), mode, content, cache).map_err(about(path))
        })
        .map(drop)
    }
}

fn write(place: &Path, mode: u32, content: &Content, cache: &Cache) -> io::Result<()> {
    let mut file = replacing(place, |place| File::create_new(place))?;
    for &piece in &content.0 {
        file.write_all(&cache.read(piece)?)?;
    }
    set_mode(&file, mode)
}

/// Makes something in place of a file or a link that may be there.
fn replacing<T>(place: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match make(place) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            fs::remove_file(place).and_then(|()| make(place))
        }
        made => made,
    }
}

fn real_folders(root: &Path, way: &Path) -> io::Result<()> {
    let mut place = root.to_owned();
    way.iter().try_for_each(|name| {
        place.push(name);
        real_folder(&place)
    })
}

fn real_folder(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) => Err(ErrorKind::NotADirectory.into()),
        Err(_) => fs::create_dir(path),
    }
}
