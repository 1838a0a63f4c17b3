//! Pieces on the wire: several in one compressed message, each behind its length.

use std::io;

use crate::{Cache, Piece, invalid};

/// The most bytes of a pack before compression, lengths included.
const LARGEST: usize = 2 << 20;
const LENGTH: usize = size_of::<u32>();
/// The quickest: a lab's network is fast.
const LEVEL: i32 = 1;

/// Cuts a list into runs that each fit one pack.
pub fn portions(pieces: &[Piece]) -> impl Iterator<Item = &[Piece]> {
    let mut rest = pieces;
    std::iter::from_fn(move || {
        let mut size = 0;
        let fitting = rest.iter().take_while(|piece| {
            size += LENGTH + piece.size as usize;
            size <= LARGEST
        });
        rest.split_off(..fitting.count().max(1))
    })
}

pub fn make(pieces: &[Piece], read: impl Fn(Piece) -> io::Result<Vec<u8>>) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    for &piece in pieces {
        plain.extend(piece.size.to_le_bytes());
        plain.append(&mut read(piece)?);
        if plain.len() > LARGEST {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "too much was asked for at once",
            ));
        }
    }
    zstd::bulk::compress(&plain, LEVEL)
}

/// Each piece is named by what it holds, whatever its sender believes.
pub fn open_into(pack: &[u8], cache: &Cache) -> io::Result<()> {
    open(pack, |piece| cache.write(piece).map(drop))
}

/// Gives the bytes of each piece to `take`.
pub fn open(pack: &[u8], take: impl Fn(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let plain = zstd::bulk::decompress(pack, LARGEST)?;
    let mut rest = &plain[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let piece = after.split_at_checked(u32::from_le_bytes(*length) as usize);
        let (piece, after) = piece.ok_or_else(|| invalid("a pack is cut short".to_owned()))?;
        take(piece)?;
        rest = after;
    }
    Ok(())
}
