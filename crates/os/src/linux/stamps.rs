//! Stamps of files, and what processes hold.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, statfs, utimensat};

use crate::stamps::Stamp;

/// ext4, XFS, Btrfs and F2FS. A write through a mapping leaves no trace on tmpfs, which may also be
/// under an overlay, and a network's disk answers from a cache.
const TRUSTED_DISKS: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];

pub fn stamp(facts: &Metadata) -> Stamp {
    let nanoseconds = |seconds: i64, part| seconds.wrapping_mul(1_000_000_000).wrapping_add(part);
    Stamp {
        changed: nanoseconds(facts.ctime(), facts.ctime_nsec()),
        disk: facts.dev(),
        id: facts.ino(),
        facts: [
            facts.size(),
            facts.mode().into(),
            facts.nlink(),
            nanoseconds(facts.mtime(), facts.mtime_nsec()) as u64,
        ],
    }
}

pub fn period(folder: &Path) -> Option<String> {
    let kind = statfs(folder).ok()?.f_type as u32;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    boot.filter(|_| TRUSTED_DISKS.contains(&kind))
}

pub fn touch(path: &Path) -> io::Result<()> {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Each process's folder in `/proc`.
fn processes() -> Option<impl Iterator<Item = PathBuf>> {
    let is_process = |one: &fs::DirEntry| one.file_name().as_encoded_bytes()[0].is_ascii_digit();
    let all = fs::read_dir("/proc").ok()?.flatten();
    Some(all.filter(is_process).map(|one| one.path()))
}

fn list(process: &Path, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(process.join(name)).unwrap_or_default()).into_owned()
}

pub fn mapped_for_writing() -> Option<BTreeSet<u64>> {
    let mut ids = BTreeSet::new();
    for process in processes()? {
        // A shared mapping that is read-only now may be made writable again.
        for line in list(&process, "maps").lines() {
            let mut words = line.split(' ');
            if words.nth(1).is_some_and(|rights| rights.ends_with('s')) {
                ids.extend(words.nth(2).and_then(|id| id.parse::<u64>().ok()));
            }
        }
    }
    Some(ids)
}

/// Only the end of the path is compared, because a container has the folder at another.
pub fn is_in_use(folder: &Path) -> bool {
    let names = [folder.parent().unwrap_or(folder), folder].map(Path::file_name);
    let [parent, name] = names.map(|name| name.unwrap_or_default().to_string_lossy());
    let end = format!("{parent}/{name}");
    let leads_in = |link: PathBuf| {
        (link.read_link()).is_ok_and(|target| target.to_string_lossy().contains(&end))
    };
    let Some(mut processes) = processes() else {
        return true;
    };
    let mut namespaces = BTreeSet::new();
    processes.any(|process| {
        let mut open = process
            .join("fd")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let namespace = process.join("ns/mnt").read_link();
        let has_own_mounts = namespace.map_or(true, |namespace| namespaces.insert(namespace));
        leads_in(process.join("cwd"))
            || open.any(|file| leads_in(file.path()))
            || list(&process, "maps").contains(&end)
            || has_own_mounts && list(&process, "mountinfo").contains(&*name)
    })
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_folder_is_in_use_while_a_process_has_a_file_open_or_works_in_it() {
        let top = tempfile::tempdir().unwrap();
        let [old, folder] = ["old", "renamed-meanwhile"].map(|name| top.path().join(name));
        fs::create_dir_all(old.join("inner")).unwrap();
        let mut cat = Command::new("cat");
        let cat = cat.current_dir(old.join("inner")).stdin(Stdio::piped());
        let mut cat = cat.spawn().unwrap();
        fs::rename(old, &folder).unwrap();
        assert!(is_in_use(&folder));
        cat.wait().unwrap();
        assert!(!is_in_use(&folder));
        let _file = fs::File::create(folder.join("inner/file")).unwrap();
        assert!(is_in_use(&folder));
    }
}
