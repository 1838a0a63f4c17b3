//! From one folder to another, by way of packs and a cache.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testrig_files::names::{Naming, inside};
use testrig_files::scan::{Selection, Tracked};
use testrig_files::{Cache, Content, Entry, Manifest, Parcel, pack};
use testrig_os::files::canonical;

fn scan(root: &Path) -> (Manifest, Parcel, Vec<String>) {
    let (mut selection, mut parcel) = (Selection::new(root, &[]), Parcel::default());
    selection.add_unignored(false).unwrap();
    let (manifest, left_out) = selection.gather(&mut parcel).unwrap();
    (manifest, parcel, left_out)
}

#[test]
#[cfg(unix)]
fn a_folder_arrives_with_its_modes_and_links_and_without_what_git_ignores() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let top = tempfile::tempdir().unwrap();
    let [from, to, cache] = ["from", "to", "cache"].map(|name| top.path().join(name));
    fs::create_dir_all(from.join("bin/empty")).unwrap();
    let large: Vec<u8> = (0..1_300_000u32).flat_map(u32::to_le_bytes).collect();
    fs::write(from.join("bin/tool"), &large).unwrap();
    fs::set_permissions(from.join("bin/tool"), fs::Permissions::from_mode(0o4750)).unwrap();
    fs::write(from.join(".gitignore"), "*.log\n").unwrap();
    fs::write(from.join("noise.log"), "").unwrap();
    symlink("../bin/tool", from.join("bin/alias")).unwrap();
    symlink("../elsewhere", from.join("escape")).unwrap();

    let (manifest, parcel, left_out) = scan(&from);
    let cache = Cache::new(cache, false);
    for portion in pack::portions(&manifest.pieces()) {
        let packed = pack::make(portion, |piece| parcel.read(piece)).unwrap();
        pack::open_into(&packed, &cache).unwrap();
    }
    manifest.unpack(&cache, &to).unwrap();

    assert_eq!(scan(&to).0, manifest);
    assert!(fs::read(to.join("bin/alias")).unwrap() == large);
    let mode = to.join("bin/tool").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o7777, 0o750);
    assert!(to.join("bin/empty").is_dir() && !to.join("noise.log").exists());
    assert!(matches!(&left_out[..], [one] if one.starts_with("escape")));
}

#[test]
fn a_file_that_changes_on_its_way_is_noticed() {
    let top = tempfile::tempdir().unwrap();
    fs::write(top.path().join("a"), "one").unwrap();
    let (manifest, parcel, _) = scan(top.path());
    fs::write(top.path().join("a"), "two").unwrap();
    let error = parcel.read(manifest.pieces()[0]).unwrap_err();
    assert!(error.to_string().contains("changed"), "{error}");
}

fn empty_file() -> Entry {
    let (mode, content) = (0o644, Content::default());
    Entry::File { mode, content }
}

#[test]
fn what_the_disk_cannot_show_is_taken_from_the_index_and_the_content() {
    let top = tempfile::tempdir().unwrap();
    let mut selection = Selection::new(top.path(), &[]);
    fs::create_dir(top.path().join("bin")).unwrap();
    for (name, text, tracked) in [
        ("bin/tool", "exit 0", Some(Tracked::Executable)),
        ("bin/script", "#!/bin/sh", None),
        ("bin/alias", "../bin/tool", Some(Tracked::Link)),
        ("bin/replaced", "text\n", Some(Tracked::Link)),
        ("escape", "../elsewhere", Some(Tracked::Link)),
    ] {
        fs::write(top.path().join(name), text).unwrap();
        (selection.tracked).extend(tracked.map(|kind| (top.path().join(name), kind)));
    }
    selection.add_unignored(false).unwrap();
    let (manifest, left_out) = selection.gather(&mut Parcel::default()).unwrap();
    let runs = |name| match manifest.0[name] {
        Entry::File { mode, .. } => mode & 0o100 != 0,
        _ => panic!("{name} is no file"),
    };
    let names = ["bin/tool", "bin/script", "bin/replaced"];
    assert_eq!(names.map(runs), [true, cfg!(windows), false]);
    let link = serde_json::to_string(&manifest.0["bin/alias"]).unwrap();
    assert_eq!(link, r#"{"link":"../bin/tool"}"#);
    assert!(matches!(&left_out[..], [one] if one.starts_with("escape")));
}

#[test]
fn a_link_works_although_it_comes_before_its_target() {
    let top = tempfile::tempdir().unwrap();
    let entries = [
        ("a", Entry::Link("b".into())),
        ("b", Entry::Link("c/d".into())),
        ("c/d", empty_file()),
    ];
    let manifest = Manifest(entries.map(|(path, entry)| (path.to_owned(), entry)).into());
    for _ in 0..2 {
        (manifest.unpack(&Cache::new(PathBuf::new(), false), top.path())).unwrap();
        assert!(top.path().join("a").is_file());
    }
}

#[test]
fn names_that_windows_cannot_hold_are_refused_there_and_can_be_mended() {
    let top = tempfile::tempdir().unwrap();
    let (root, cache) = (top.path().join("root"), Cache::new(PathBuf::new(), false));
    let names = [r"..\out", r"a\b", "log:stream", "C:x", "NUL", "dot."];
    for name in names {
        assert_eq!(inside(&root, name).is_err(), cfg!(windows), "{name}");
        let unpacked = Manifest([(name.to_owned(), empty_file())].into()).unpack(&cache, &root);
        assert_eq!(
            unpacked.is_err_and(|why| why.to_string().contains(name)),
            cfg!(windows)
        );
    }
    assert!(inside(&root, "../out").is_err() && inside(&root, "/out").is_err());

    let files = names.into_iter().chain(["log", "LOG", "a/b"]);
    let mut manifest = Manifest(files.map(|name| (name.to_owned(), empty_file())).collect());
    for (path, target) in [("to-twin", "log"), ("to-drive", "C:/x"), ("fine", "a/b")] {
        manifest
            .0
            .insert(path.to_owned(), Entry::Link(target.into()));
    }
    let (mended, changes) = manifest.mended(Naming::Windows);
    assert_eq!(changes.len(), 9, "{changes:#?}");
    mended.unpack(&cache, &top.path().join("mended")).unwrap();
    assert_eq!(top.path().join("mended").read_dir().unwrap().count(), 10);
}

fn path() -> impl Strategy<Value = String> {
    let step = prop::sample::select(&["a", "b", "a", "b", "a", "b", "..", "..", ".", r"..\a"][..]);
    prop::collection::vec(step, 1..4).prop_map(|steps| steps.join("/"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: if cfg!(windows) { 50 } else { 500 }, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_manifest_writes_or_leads_outside(entries in prop::collection::vec((path(), prop::option::of(path())), 1..4)) {
        let top = tempfile::tempdir().unwrap();
        let around = canonical(top.path()).unwrap().join("1/2/3");
        let root = around.join("root");
        let entries = entries.into_iter().map(|(path, link)| (path, link.map_or(empty_file(), |target| Entry::Link(target.into()))));
        let manifest = Manifest(entries.collect());
        fs::create_dir_all(&root).unwrap();
        let unpacked = manifest.unpack(&Cache::new(PathBuf::new(), false), &root);

        for folder in around.ancestors().take(4) {
            prop_assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
        }
        for path in manifest.0.keys().filter(|_| unpacked.is_ok()) {
            prop_assert!(canonical(root.join(path)).ok().is_none_or(|real| real.starts_with(&root)));
        }
    }
}

#[test]
fn a_pack_that_swells_beyond_its_limit_is_refused() {
    let top = tempfile::tempdir().unwrap();
    let cache = Cache::new(top.path().into(), false);
    for (size, fits) in [((2 << 20) - 4, true), (2 << 20, false)] {
        let plain = [&u32::to_le_bytes(size)[..], &vec![0; size as usize]].concat();
        assert_eq!(
            pack::open_into(&zstd::bulk::compress(&plain, 1).unwrap(), &cache).is_ok(),
            fits
        );
    }
}
