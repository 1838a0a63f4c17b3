//! Reads the text that a user has saved: in UTF-8, or in the encoding that a byte order mark names.
//!
//! The mark is dropped, and line ends stay as they are.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    /// The file has more than this many bytes.
    #[error("{} is too large", .0.display())]
    TooLarge(PathBuf, u64),
    #[error("{}:{line}: this is not {}", .path.display(), .encoding.name())]
    Malformed {
        path: PathBuf,
        line: usize,
        encoding: &'static Encoding,
    },
}

/// Reads a file of at most `largest` bytes as text.
pub fn read(path: &Path, largest: u64) -> Result<String, ReadError> {
    Ok(decode(path, &read_bytes(path, largest)?, UTF_8)?.into_owned())
}

/// Reads a file of at most `largest` bytes. It may be a pipe.
pub fn read_bytes(path: &Path, largest: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| match file.metadata()?.len() {
        size if size > largest => Ok(size),
        _ => Ok(file.take(largest + 1).read_to_end(&mut bytes)? as u64),
    });
    match size {
        Err(error) => Err(ReadError::Unreadable(path.to_owned(), error)),
        Ok(size) if size > largest => Err(ReadError::TooLarge(path.to_owned(), largest)),
        Ok(_) => Ok(bytes),
    }
}

/// The text of the file at `path`. With no byte order mark, its `bytes` are in the `usual` encoding.
pub fn decode<'a>(
    path: &Path,
    bytes: &'a [u8],
    usual: &'static Encoding,
) -> Result<Cow<'a, str>, ReadError> {
    match usual.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            let valid = text.split(char::REPLACEMENT_CHARACTER).next();
            Err(ReadError::Malformed {
                path: path.to_owned(),
                line: valid.unwrap_or_default().matches('\n').count() + 1,
                encoding,
            })
        }
    }
}

/// The text that a program has printed. Bytes that make no letter become U+FFFD.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Decodes a file that is too long to hold. Bytes that no mark describes pass unchanged.
pub fn decoding_reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Drops the mark from text that is already decoded, such as a line that a program printed.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(bytes: &[u8], largest: u64) -> Result<String, ReadError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), largest)
    }

    #[test]
    fn a_text_reads_the_same_in_each_encoding_that_a_mark_names() {
        let (text, marked) = ("é = 1\r\n", "\u{feff}é = 1\r\n");
        for bytes in [
            Vec::from(text),
            Vec::from(marked),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(saved(&bytes, 100).unwrap(), text);
            assert_eq!(io::read_to_string(decoding_reader(&*bytes)).unwrap(), text);
        }
    }

    #[test]
    fn the_line_of_a_malformed_byte_is_named() {
        let message = saved(b"a\nb\xe9\nc", 100).unwrap_err().to_string();
        assert!(message.ends_with(":2: this is not UTF-8"), "{message}");
    }

    #[test]
    fn a_file_may_be_as_large_as_its_limit_and_no_larger() {
        assert_eq!(saved(b"abc", 3).unwrap(), "abc");
        assert!(matches!(saved(b"abcd", 3), Err(ReadError::TooLarge(_, 3))));
    }
}
