//! From one folder to another, by way of packs and a cache.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testrig_files::scan::Selection;
use testrig_files::{Cache, Content, Entry, Manifest, Parcel, pack};

fn scan(root: &Path) -> (Manifest, Parcel, Vec<String>) {
    let (mut selection, mut parcel) = (Selection::new(root, &[]), Parcel::default());
    selection.add_unignored().unwrap();
    let (manifest, left_out) = selection.gather(&mut parcel).unwrap();
    (manifest, parcel, left_out)
}

#[test]
fn a_folder_arrives_with_its_modes_and_links_and_without_what_git_ignores() {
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

fn path() -> impl Strategy<Value = PathBuf> {
    let step = prop::sample::select(&["a", "b", "a", "b", "..", "."][..]);
    prop::collection::vec(step, 1..4).prop_map(PathBuf::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_manifest_writes_or_leads_outside(entries in prop::collection::vec((path(), prop::option::of(path())), 1..4)) {
        let top = tempfile::tempdir().unwrap();
        let around = top.path().canonicalize().unwrap().join("1/2/3");
        let root = around.join("root");
        let file = Entry::File { mode: 0o644, content: Content::default() };
        let entries = entries.into_iter().map(|(path, link)| (path, link.map_or(file.clone(), Entry::Link)));
        let manifest = Manifest(entries.collect());
        let unpacked = manifest.unpack(&Cache::new(PathBuf::new(), false), &root);

        for folder in around.ancestors().take(4) {
            prop_assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
        }
        for path in manifest.0.keys().filter(|_| unpacked.is_ok()) {
            prop_assert!(root.join(path).canonicalize().ok().is_none_or(|real| real.starts_with(&root)));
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
