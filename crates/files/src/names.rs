//! Which names a platform can hold. A path that travels has `/` between its names.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::io;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::Hash;

/// Linux counts the bytes of a name, and the others its letters.
const LONGEST_NAME: usize = 255;
const MOST_SHOWN: usize = 20;
const DEVICES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];

/// The rules of a platform's usual file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Linux,
    Macos,
    Windows,
}

/// The files and folders that a platform cannot hold, each with why.
#[derive(Debug)]
pub struct Unfit<'a>(pub(crate) BTreeMap<&'a str, String>);

/// A path of this machine as it travels.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// The place under `root` of a path that came from elsewhere. It is no drive, stream or device.
pub fn inside(root: &Path, path: &str) -> io::Result<PathBuf> {
    Naming::here().unfit([path]).refuse()?;
    match Path::new(path).components().all(is_name) {
        true => Ok(root.join(path).components().collect()),
        false => Err(leads_out(path)),
    }
}

pub(crate) fn is_name(step: Component) -> bool {
    matches!(step, Component::Normal(_))
}

pub(crate) fn leads_out(path: &str) -> io::Error {
    crate::invalid(format!("{path} leads out of its folder"))
}

impl Naming {
    pub const ALL: [Self; 3] = [Self::Windows, Self::Macos, Self::Linux];

    /// `os` is the attribute of an agent.
    pub fn of(os: &str) -> Self {
        let is_named = |one: &Self| one.to_string().eq_ignore_ascii_case(os);
        Self::ALL.into_iter().find(is_named).unwrap_or(Self::Linux)
    }

    pub fn here() -> Self {
        Self::of(std::env::consts::OS)
    }

    /// Why no file can have this name.
    pub fn fault(self, name: &str) -> Option<&'static str> {
        let length = match self {
            Self::Linux => name.len(),
            _ => name.encode_utf16().count(),
        };
        if length > LONGEST_NAME {
            Some("is too long")
        } else if self != Self::Windows || name == "." || name == ".." {
            None
        } else if name.contains(is_reserved) {
            Some(r#"has a control character or one of <>:"\|?*"#)
        } else if name.ends_with(['.', ' ']) {
            Some("ends with a dot or a space")
        } else {
            is_device(name).then_some("is the name of a device")
        }
    }

    /// Names that give the same text here name the same file.
    pub fn folded(self, name: &str) -> String {
        // NTFS pairs single letters, so neither `ß` nor the dotless `ı` has a capital there.
        let capital = |letter: char| {
            let mut capitals = letter.to_uppercase();
            let is_paired = |capital: &char| capital.to_lowercase().eq([letter]);
            capitals.find(is_paired).unwrap_or(letter)
        };
        match self {
            Self::Linux => name.to_owned(),
            _ if name.is_ascii() => name.to_ascii_uppercase(),
            Self::Macos => (name.to_lowercase().replace('ß', "ss").nfd().map(capital)).collect(),
            Self::Windows => name.chars().map(capital).collect(),
        }
    }

    /// Checks paths that are to be under one root, and the folders on their ways.
    pub fn unfit<'a>(self, paths: impl IntoIterator<Item = &'a str>) -> Unfit<'a> {
        let may_be_unfit = |path: &&str| self != Self::Linux || path.len() > LONGEST_NAME;
        let all = BTreeSet::from_iter(paths.into_iter().filter(may_be_unfit).flat_map(ways_to));
        let (mut unfit, mut taken) = (BTreeMap::new(), HashMap::new());
        let (mut short, mut starts) = (Vec::new(), HashSet::new());
        for path in all {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let folded = self.folded(name);
            if self == Self::Windows {
                // Whatever short name a file gets, it starts as the long one does.
                let letters = folded.chars().filter(|letter| !". ".contains(*letter));
                let start = (folder, String::from_iter(letters.take(2)));
                match is_short(name) {
                    true => short.push((path, start)),
                    false => _ = starts.insert(start),
                }
            }
            let first = *taken.entry((folder, folded)).or_insert(path);
            if let Some(fault) = self.fault(name) {
                unfit.insert(path, fault.to_owned());
            } else if first != path {
                let how = match first.nfd().eq(path.nfd()) {
                    true => "how its accents are encoded",
                    false => "case",
                };
                unfit.insert(path, format!("differs from `{first}` only in {how}"));
            }
        }
        for (path, _) in short.iter().filter(|(_, start)| starts.contains(start)) {
            unfit.insert(path, "may be the short name of another file".to_owned());
        }
        Unfit(unfit)
    }
}

impl fmt::Display for Naming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Linux => "Linux",
            Self::Macos => "macOS",
            Self::Windows => "Windows",
        })
    }
}

/// Each folder on the way to a path, and the path.
fn ways_to(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    folders.chain([path])
}

fn is_reserved(letter: char) -> bool {
    letter < ' ' || r#"<>:"\|?*"#.contains(letter)
}

/// Before Windows 11, an ending makes no difference.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    let stem = stem.trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_suffix(|digit| "123456789¹²³".contains(digit));
    DEVICES.contains(&&*stem) || matches!(port, Some("COM" | "LPT"))
}

/// Whether a name is like `PROGRA~1.TXT`.
fn is_short(name: &str) -> bool {
    let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
    let is_numbered = |(_, number): (&str, &str)| number.parse::<u32>().is_ok();
    stem.chars().count() <= 8
        && ending.chars().count() <= 3
        && stem.rsplit_once('~').is_some_and(is_numbered)
}

impl Unfit<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An error with the names, unless there are none.
    pub fn refuse(&self) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let why = format!("{} cannot hold some names: {self}", Naming::here());
        Err(io::Error::new(io::ErrorKind::InvalidFilename, why))
    }

    /// One of the paths that were checked, with a name of its own in place of each that is unfit.
    pub fn mended(&self, path: &str) -> String {
        let names = ways_to(path).zip(path.split('/'));
        let mend = |(way, name): (&str, &str)| match self.0.contains_key(way) {
            true => substitute(name),
            false => name.to_owned(),
        };
        Vec::from_iter(names.map(mend)).join("/")
    }
}

/// A name that every platform holds. It keeps the ending, and a hash tells it from all others.
fn substitute(name: &str) -> String {
    let plain = name.replace(is_reserved, "_");
    let plain = plain.trim_end_matches(['.', ' ']);
    let (stem, ending) = plain.split_at(plain.rfind('.').unwrap_or(plain.len()));
    let (stem, hash) = (stem.replace('.', "_"), Hash::of(name.as_bytes()));
    let [stem, ending] =
        [(&*stem, 200), (ending, 20)].map(|(text, most)| &text[..text.floor_char_boundary(most)]);
    format!(
        "{stem}-{hash:.8}{}",
        ending.trim_end_matches(' ').trim_end_matches('.')
    )
}

impl fmt::Display for Unfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.0.iter().take(MOST_SHOWN);
        let mut parts = Vec::from_iter(shown.map(|(path, why)| format!("`{path}` {why}")));
        parts.extend(
            (self.0.len() > MOST_SHOWN).then(|| format!("and {} more", self.0.len() - MOST_SHOWN)),
        );
        f.write_str(&parts.join("; ").replace(char::is_control, "\u{fffd}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The platforms that refuse some of these paths.
    fn refusing(paths: &str) -> String {
        let all = Naming::ALL.into_iter();
        let refusing = all.filter(|one| !one.unfit(paths.split(',')).is_empty());
        Vec::from_iter(refusing.map(|one| one.to_string())).join(" ")
    }

    #[test]
    fn each_platform_refuses_only_what_it_cannot_hold() {
        let only_windows = r#"a:b;C:x;\\server;..\a;a\b;x/a?;a";NUL;x/con.txt;aux/a;Com1;lpt².a.b;nul .txt;CONOUT$;a.;a /b;.. ;..."#;
        for paths in only_windows.split(';').chain([
            "a\nb",
            "PROGRA~1,program files",
            "a/LO3F2A~1.HTM,a/.long.html",
        ]) {
            assert_eq!(refusing(paths), "Windows", "{paths}");
        }
        for (paths, expected) in [
            ("console.txt,com10,com,a.con,.git, a,a~,a/x,b/X,sık,sik", ""),
            ("PROGRA~1,PROGRA~2,other,x/program files", ""),
            ("README,Readme", "Windows macOS"),
            ("Src/a,src/b", "Windows macOS"),
            ("Ärger,ärger", "Windows macOS"),
            ("\u{e9},e\u{301}", "macOS"),
            ("Maße,Masse", "macOS"),
            (&"語".repeat(100), "Linux"),
        ] {
            assert_eq!(refusing(paths), expected, "{paths}");
        }
    }

    #[test]
    fn a_folder_is_named_once_for_all_that_is_in_it() {
        let unfit = Naming::Windows.unfit(["Src/a", "src/b", "src/c", "x/aux/a", "x/aux/b"]);
        let expected = "`src` differs from `Src` only in case; `x/aux` is the name of a device";
        assert_eq!(unfit.to_string(), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn mended_paths_fit_and_stay_apart(paths in prop::collection::btree_set(r"((a|A|con|\.a|:|\\| |a\.|~1|é|e\u{301}){1,3}/){1,2}[aA]", 1..12)) {
            for naming in Naming::ALL {
                let unfit = naming.unfit(paths.iter().map(|path| &**path));
                let mended = BTreeSet::from_iter(paths.iter().map(|path| unfit.mended(path)));
                prop_assert_eq!(mended.len(), paths.len());
                let left = naming.unfit(mended.iter().map(|path| &**path));
                prop_assert!(left.is_empty(), "{}", left);
            }
        }
    }
}
