//! The line in every binary that says which platform, version and protocol it is.
//!
//! A binary for another platform cannot be run and asked, so the line is found in its file.

use std::env::consts::{ARCH, OS};
use std::fmt;

use serde::{Deserialize, Serialize};

const MARK: &str = "\0testrig-label";
const FIELDS: [&str; 4] = [OS, ARCH, env!("CARGO_PKG_VERSION"), NUMBER];
/// Changes whenever one build could misread another's messages.
const NUMBER: &str = "10";
const LONGEST: usize = 128;

/// The mark, `OS-ARCH`, the version and the protocol, with spaces between them, and then zeros.
static LINE: [u8; LONGEST] = {
    let [os, arch, version, protocol] = FIELDS;
    let parts = [MARK, " ", os, "-", arch, " ", version, " ", protocol];
    let (mut line, mut part, mut at) = ([0; LONGEST], 0, 0);
    while part < parts.len() {
        let room = line.split_at_mut(at).1.split_at_mut(parts[part].len()).0;
        room.copy_from_slice(parts[part].as_bytes());
        at += parts[part].len();
        part += 1;
    }
    line
};

/// The platform, the version and the protocol are parts of the line, so a binary cannot say one thing and be another.
pub static PLATFORM: &str = word(1);
pub static VERSION: &str = word(2);
pub static PROTOCOL: &str = word(3);

const fn word(number: usize) -> &'static str {
    let (mut start, mut end, mut spaces) = (0, 1, 0);
    while LINE[end] != 0 && (LINE[end] != b' ' || spaces < number) {
        if LINE[end] == b' ' {
            (start, spaces) = (end + 1, spaces + 1);
        }
        end += 1;
    }
    match str::from_utf8(LINE.split_at(end).0.split_at(start).1) {
        Ok(word) => word,
        Err(_) => panic!("the line is made of text"),
    }
}

/// A version of testrig with its protocol. If either differs, it is another version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub version: String,
    pub protocol: String,
}

impl Version {
    pub fn own() -> Self {
        Self {
            version: VERSION.to_owned(),
            protocol: PROTOCOL.to_owned(),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} (protocol {})", self.version, self.protocol))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Label {
    /// The platform, such as `linux-x86_64`.
    pub platform: String,
    #[serde(flatten)]
    pub version: Version,
}

impl Label {
    /// Makes a label, but only from words that are safe in the name of a file.
    pub fn of<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let words = Vec::from_iter(words);
        let is_plain = |word: &&str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
            !word.is_empty() && word.chars().all(is_allowed)
        };
        match words[..] {
            [platform, version, protocol] if words.iter().all(is_plain) => Some(Self {
                platform: platform.to_owned(),
                version: Version {
                    version: version.to_owned(),
                    protocol: protocol.to_owned(),
                },
            }),
            _ => None,
        }
    }

    pub fn find(binary: &[u8]) -> Option<Self> {
        // Looking through the line keeps all of it in this binary, however that is optimised.
        let mark = &std::hint::black_box(&LINE)[..=MARK.len()];
        memchr::memmem::find_iter(binary, mark).find_map(|at| {
            let rest = &binary[at + mark.len()..];
            let end = rest.iter().take(LONGEST).position(|&byte| byte == 0)?;
            Self::of(str::from_utf8(&rest[..end]).ok()?.split(' '))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_holds_its_own_label() {
        let binary = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let platform = format!("{OS}-{ARCH}");
        let expected = Label::of([&platform, env!("CARGO_PKG_VERSION"), NUMBER]).unwrap();
        assert_eq!(Label::find(&binary).unwrap(), expected);
        assert_eq!((PLATFORM, Version::own()), (&*platform, expected.version));
    }

    #[test]
    fn a_label_that_is_cut_or_holds_a_path_is_passed_over() {
        let find = |rest: &str| Label::find(format!("{MARK} {rest}").as_bytes());
        for bad in ["", "a 1 2", "a 1\0", "../a 1 2\0", "a  2\0", "a 1 2 3\0"] {
            assert_eq!(find(bad), None, "{bad:?}");
        }
        let second = find(&format!("a/b 1 2\0{MARK} c 3 4\0"));
        assert_eq!(second, Label::of(["c", "3", "4"]));
    }
}
