//! A folder that is made from an earlier one equals one that is unpacked anew, and remembered hashes equal new ones.
#![cfg(test)]
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustix::fs::{XattrFlags, llistxattr, lsetxattr};
use testrig_files::scan::Selection;
use testrig_files::{Cache, Content, Entry, Manifest, Parcel, Stamps};
use testrig_os::stamps::period;
use testrig_os::temporary::remove_folder;

const FOLDERS: [&str; 5] = ["a", "b", "a/a", "a/b", "b/a"];
const FILES: [&str; 9] = [
    "x", "a/x", "a/y", "b/x", "b/y", "a/a/x", "a/a/y", "a/b/x", "b/a/x",
];

struct Disk {
    top: tempfile::TempDir,
    cache: Cache,
}

impl Disk {
    /// `None` where stamps prove nothing.
    fn new() -> Option<Self> {
        let top = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        period(top.path())?;
        let cache = Cache::new(top.path().join("cache"), false);
        Some(Self { top, cache })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.top.path().join(name)
    }

    /// There is a choice for each of the files and folders, of which 0 is the usual one.
    fn manifest(&self, choices: &[u8]) -> Manifest {
        let file = |mode, text: &str| {
            let content = Content(vec![self.cache.write(text.as_bytes()).unwrap()]);
            Some(Entry::File { mode, content })
        };
        let paths = FILES.iter().chain(&FOLDERS).zip(choices);
        let entries = paths.filter_map(|(&path, choice)| {
            let entry = match (FOLDERS.contains(&path), choice) {
                (true, 0) | (false, 1) => Some(Entry::Folder),
                (false, 0) => file(0o644, "one"),
                (false, 2) => file(0o644, "two"),
                (false, 3) => file(0o755, "one"),
                (false, 4) => Some(Entry::Link("y".into())),
                (false, 5) => Some(Entry::Link("z".into())),
                _ => None,
            };
            Some((path.to_owned(), entry?))
        });
        Manifest(entries.collect())
    }

    /// Makes the folder `new`. Returns its stamps, and what had to be unpacked.
    fn deploy(&self, manifest: &Manifest, stamps: Option<&Stamps>) -> (Stamps, Manifest) {
        let (old, new) = (self.path("old"), self.path("new"));
        remove_folder(&old).unwrap();
        let _ = fs::rename(&new, &old);
        fs::create_dir(&new).unwrap();
        let rest = stamps.map(|stamps| manifest.take_unchanged((&old, stamps), &new).unwrap());
        let rest = rest.unwrap_or_else(|| manifest.clone());
        rest.unpack(&self.cache, &new).unwrap();
        let stamps = manifest.stamp(&new).unwrap();
        (Stamps::from_bytes(stamps.as_bytes()), rest)
    }
}

/// What a test might do to `path`, and then hide. `outside` is a free name.
fn tamper(how: u8, [path, other, outside]: [&Path; 3]) -> io::Result<()> {
    let (facts, parent) = (path.symlink_metadata()?, path.parent().unwrap());
    let listed = parent.metadata()?.modified()?;
    match how {
        0 => {
            fs::write(path, "bad")?;
            File::open(path)?.set_modified(facts.modified()?)?;
        }
        1 => fs::set_permissions(path, Permissions::from_mode(0o700))?,
        2 => lsetxattr(path, "user.left", b"1", XattrFlags::empty())?,
        3 => fs::hard_link(path, outside)?,
        4 => fs::rename(path, outside)?,
        5 => fs::rename(path, outside).and_then(|()| symlink(outside, path))?,
        6 => fs::rename(path, outside).and_then(|()| fs::create_dir(path))?,
        7 => fs::write(path.with_file_name("litter"), "")?,
        8 => fs::create_dir(path.join("litter"))?,
        _ => {
            fs::rename(path, outside)?;
            fs::rename(other, path)?;
            fs::rename(outside, other)?;
        }
    }
    File::open(parent)?.set_modified(listed)
}

/// All that a program can tell of each path, and whether its times are from `since` on.
fn describe(root: &Path, since: (i64, i64)) -> BTreeMap<PathBuf, String> {
    let (mut all, mut paths) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = paths.pop() {
        let facts = path.symlink_metadata().unwrap();
        if facts.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
        let seen = (
            (facts.mode(), facts.nlink(), path.read_link().ok()),
            facts.is_file().then(|| fs::read(&path).unwrap()),
            llistxattr(&path, &mut [0u8; 256][..]).ok(),
            (facts.mtime(), facts.mtime_nsec()) >= since,
        );
        let name = path.strip_prefix(root).unwrap().to_owned();
        all.insert(name, format!("{seen:?}"));
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 80, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_reused_folder_equals_a_fresh_one_whatever_was_done_to_it(
        runs in prop::collection::vec((
            prop::collection::vec(prop_oneof![10 => Just(0u8), 1 => 1..8u8], 14),
            prop::collection::vec((0..10u8, 0..14usize, 0..14usize), 0..4),
        ), 4),
    ) {
        let Some(disk) = Disk::new() else { return Ok(()) };
        let (mut stamps, mut lent) = (None, Vec::new());
        for (run, (choices, deeds)) in runs.iter().enumerate() {
            let (manifest, fresh) = (disk.manifest(choices), disk.path(&format!("fresh-{run}")));
            manifest.unpack(&disk.cache, &fresh).unwrap();
            let made = File::create(disk.path(&format!("began-{run}"))).unwrap().metadata().unwrap();
            let outside = |lent: &[PathBuf]| Vec::from_iter(lent.iter().map(|path| path.read_dir().map(Iterator::count).ok()));
            let before = outside(&lent);
            stamps = Some(disk.deploy(&manifest, stamps.as_ref()).0);
            prop_assert_eq!(outside(&lent), before);
            let since = (made.mtime(), made.mtime_nsec());
            prop_assert_eq!(describe(&disk.path("new"), since), describe(&fresh, (0, 0)));
            for (number, &(how, one, other)) in deeds.iter().enumerate() {
                let names = Vec::from_iter(FILES.iter().chain(&FOLDERS));
                let [path, other] = [one, other].map(|index| disk.path("new").join(names[index]));
                let outside = disk.path(&format!("outside-{run}-{number}"));
                let _ = tamper(how, [&path, &other, &outside]);
                lent.push(outside);
            }
        }
    }
}

#[test]
fn only_what_has_changed_is_unpacked_and_only_that_stays_behind() {
    let Some(disk) = Disk::new() else { return };
    let manifest = disk.manifest(&[0; 14]);
    let (stamps, _) = disk.deploy(&manifest, None);
    fs::write(disk.path("new/a/b/x"), "bad").unwrap();
    fs::write(disk.path("new/b/litter"), "").unwrap();
    let (_, rest) = disk.deploy(&manifest, Some(&stamps));
    assert_eq!(Vec::from_iter(rest.0.keys()), ["a/b/x"]);
    let left = Vec::from_iter(describe(&disk.path("old"), (0, 0)).into_keys());
    assert_eq!(
        left,
        ["", "a", "a/b", "a/b/x", "b", "b/litter"].map(Path::new)
    );
}

#[test]
fn a_path_that_leads_out_moves_nothing() {
    let Some(disk) = Disk::new() else { return };
    let (stamps, _) = disk.deploy(&disk.manifest(&[0; 14]), None);
    let manifest = Manifest([("../out".to_owned(), Entry::Folder)].into());
    let taken = manifest.take_unchanged((&disk.path("new"), &stamps), &disk.path("cache"));
    assert!(taken.is_err() && !disk.path("out").exists());
}

#[test]
fn remembered_hashes_give_the_manifest_that_reading_all_files_does() {
    let Some(disk) = Disk::new() else { return };
    let (root, folder) = (disk.path("new"), disk.path("hashes"));
    disk.deploy(&disk.manifest(&[0; 14]), None);
    (0..500).for_each(|number| fs::create_dir(root.join(number.to_string())).unwrap());
    fs::write(root.join("large"), vec![7; 1_500_000]).unwrap();
    fs::hard_link(root.join("large"), root.join("linked")).unwrap();
    let scan = |hashes: Option<&PathBuf>| {
        let mut selection = Selection::new(&root, &[]);
        selection.add(&root).unwrap();
        selection.hashes = hashes.cloned();
        selection.gather(&mut Parcel::default()).unwrap().0
    };
    // No file is remembered while it is new. The large one has two pieces.
    let remembered = || testrig_os::files::size_of(&folder) / 68;
    let began = Instant::now();
    while remembered() < FILES.len() as u64 + 2 {
        assert!(began.elapsed().as_secs() < 60, "too little is remembered");
        scan(Some(&folder));
    }
    assert_eq!(scan(Some(&folder)), scan(None));
    for (how, name) in [0, 0, 1, 9, 5].into_iter().zip(FILES) {
        let paths = [
            root.join(name),
            root.join("x"),
            disk.path(&format!("{how}")),
        ];
        tamper(how, paths.each_ref().map(PathBuf::as_path)).unwrap();
        assert_eq!(scan(Some(&folder)), scan(None), "{name}");
    }
}
