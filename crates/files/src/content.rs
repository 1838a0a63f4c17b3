//! Names for bytes. A file is cut into pieces, so that no message or buffer grows with it.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::about;

pub(crate) const PIECE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash(pub(crate) [u8; 32]);

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        blake3::Hash::from(hash.0).to_hex().as_str().to_owned()
    }
}

impl TryFrom<String> for Hash {
    type Error = &'static str;

    /// A manifest has many, and a branch on each digit would be guessed wrong half of the time.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hex = (text.bytes()).fold(true, |all, digit| all & digit.is_ascii_hexdigit());
        if text.len() != 64 || !is_hex {
            return Err("a hash is not 64 hexadecimal digits");
        }
        let value = |at: usize| (text.as_bytes()[at] & 15) + 9 * (text.as_bytes()[at] >> 6);
        Ok(Self(std::array::from_fn(|at| {
            value(2 * at) << 4 | value(2 * at + 1)
        })))
    }
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Piece {
    pub hash: Hash,
    pub size: u32,
}

impl Piece {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self {
            hash: Hash::of(bytes),
            size: bytes.len() as u32,
        }
    }
}

/// The pieces of one file, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Content(pub Vec<Piece>);

impl Content {
    pub(crate) fn of_file(path: &Path) -> io::Result<Self> {
        let file = testrig_os::files::open(path).map_err(about(path))?;
        let (mut pieces, mut bytes) = (Vec::new(), Vec::with_capacity(64 << 10));
        loop {
            bytes.clear();
            let length = (&file)
                .take(PIECE)
                .read_to_end(&mut bytes)
                .map_err(about(path))?;
            pieces.extend((length > 0).then(|| Piece::of(&bytes)));
            if (length as u64) < PIECE {
                return Ok(Self(pieces));
            }
        }
    }

    pub fn size(&self) -> u64 {
        Self::size_of(&self.0)
    }

    pub fn size_of(pieces: &[Piece]) -> u64 {
        pieces.iter().map(|piece| u64::from(piece.size)).sum()
    }
}
