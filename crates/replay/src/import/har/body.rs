//! The bytes of a body, from what a tool has made of them.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use testrig_files::text::without_bom;
use testrig_http::text;

use super::Har;
use super::fields::Content;
use crate::Response;
use crate::import::files::{Folder, LARGEST_BODY};
use crate::script::{Body, Headers, header};

/// Firefox keeps so much of a body, and may give that as its size.
const FIREFOX_LIMIT: usize = 1 << 20;
const BYTE_ORDER_MARK: usize = 3;
const ONLY_THE_HEAD: &str = "so only the status and headers are compared";

pub(super) enum Stored {
    Nothing,
    /// The bytes as they came.
    Bytes(Vec<u8>),
    /// The tool has decoded the body.
    Text(String),
    /// Why the body is missing, in words that read on from "a body".
    Lost(String),
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    let config = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let letters = text.bytes().filter(|byte| !b"\r\n".contains(byte));
    let mut letters = Vec::from_iter(letters.map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    }));
    // The text was cut there.
    if letters.len() % 4 == 1 && letters.len() > 1000 {
        letters.pop();
    }
    GeneralPurpose::new(&STANDARD, config).decode(letters).ok()
}

/// A text in which each character is one byte of the body.
fn from_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|one| u8::try_from(one).ok()).collect()
}

fn is_binary(kind: &str) -> bool {
    let families = ["image/", "audio/", "video/", "font/", "application/"];
    let words = ["urlencoded", "graphql", "yaml", "jwt"];
    families.iter().any(|family| kind.starts_with(family))
        && !text::is_textual(kind)
        && !words.iter().any(|word| kind.contains(word))
}

/// The length that the headers give to the body, if they are about its plain bytes.
pub(super) fn announced(headers: &Headers) -> Option<usize> {
    let length = header(headers, "content-length")?.trim().parse().ok();
    length.filter(|_| header(headers, "content-encoding").is_none_or(|one| one == "identity"))
}

impl Content {
    fn kind<'a>(&'a self, headers: &'a Headers) -> &'a str {
        header(headers, "content-type").unwrap_or(&self.mime_type)
    }
    /// `size` is that of the body, by which a wrong label shows.
    pub fn take(&mut self, headers: &Headers, size: Option<usize>, folder: &Folder) -> Stored {
        let text = self.text.take().map(|text| text.0);
        let file = [&*self.file, &*self.sha1]
            .into_iter()
            .find(|name| !name.is_empty());
        let text = match (text, file) {
            (Some(text), _) if !text.is_empty() || file.is_none() => text,
            (_, Some(name)) => {
                let in_resources = |why| folder.read(&format!("resources/{name}")).map_err(|_| why);
                let lost = |why| Stored::Lost(format!("in a file that {why}"));
                let read = folder.read(name).or_else(in_resources);
                return read.map_or_else(lost, Stored::Bytes);
            }
            _ => return Stored::Nothing,
        };
        let kind = self.kind(headers).to_lowercase();
        let label = format!("{}{}", self.encoding.trim(), self.own_encoding.trim()).to_lowercase();
        let has_its_size = size == Some(text.len());
        let is_size_of = |bytes: &Vec<u8>| size == Some(bytes.len()) && !has_its_size;
        let is_text = |bytes: &Vec<u8>| str::from_utf8(bytes).is_ok();
        if label.contains("base64") {
            let is_packed = header(headers, "content-encoding").is_some();
            return match from_base64(&text) {
                // A word may be valid base64 by chance.
                Some(bytes)
                    if has_its_size && !is_binary(&kind) && !is_packed && !is_text(&bytes) =>
                {
                    Stored::Text(text)
                }
                Some(bytes) => Stored::Bytes(bytes),
                None if is_binary(&kind) && !has_its_size => {
                    Stored::Lost("that is not the base64 that it is said to be".into())
                }
                None => Stored::Text(text),
            };
        }
        let is_media = is_binary(&kind) && size.is_none() && !kind.contains("octet-stream");
        if (is_media || size.is_some_and(|size| size < text.len()))
            && let Some(bytes) =
                from_base64(&text).filter(|bytes| is_size_of(bytes) || is_media && !is_text(bytes))
        {
            return Stored::Bytes(bytes);
        }
        let is_undecoded = |bytes: &Vec<u8>| {
            is_size_of(bytes)
                && (is_binary(&kind) || is_text(bytes) || bytes.starts_with(b"\x1f\x8b"))
        };
        let bytes = (!text.is_ascii()).then(|| from_latin1(&text));
        match bytes.flatten().filter(is_undecoded) {
            Some(bytes) => Stored::Bytes(bytes),
            None if text.contains('\u{fffd}') && is_binary(&kind) && !has_its_size => {
                Stored::Lost("that is binary, and was damaged by being saved as text".into())
            }
            None => Stored::Text(text),
        }
    }

    /// Whether `stored` is only the start of a body of that `size`.
    pub fn is_cut(&self, stored: &[u8], size: Option<usize>) -> bool {
        let text = str::from_utf8(stored).ok();
        // A tool that takes secrets out of JSON leaves its size as it was.
        let is_whole_json = text
            .and_then(crate::json::root)
            .is_some_and(|root| root.starts_with(['{', '[']));
        let at_the_limit = stored.len() == FIREFOX_LIMIT
            || stored.len() > FIREFOX_LIMIT
                && text.is_some_and(|text| text.encode_utf16().count() == FIREFOX_LIMIT);
        let comment = self.comment.to_lowercase();
        let is_longer = |size: usize| size > stored.len() && size != stored.len() + BYTE_ORDER_MARK;
        !is_whole_json
            && (at_the_limit || comment.contains("truncat") || size.is_some_and(is_longer))
    }
}

/// Some proxies keep a body as it was sent, and others unpack it. Both leave its header.
fn unpacked(bytes: Vec<u8>, headers: &Headers) -> Result<Vec<u8>, ()> {
    let codings = header(headers, "content-encoding").filter(|_| str::from_utf8(&bytes).is_err());
    let Some(codings) = codings.map(str::to_lowercase) else {
        return Ok(bytes);
    };
    match testrig_http::decompress(&codings, &bytes, LARGEST_BODY + 1) {
        Some(plain) if !plain.is_empty() => Ok(plain),
        _ if codings.contains("gzip") && bytes.starts_with(b"\x1f\x8b") => Err(()),
        _ => Ok(bytes),
    }
}

/// Gives `response` its body. Returns a remark, unless that is whole.
pub(super) fn of_response(
    mut content: Content,
    response: &mut Response,
    har: &Har<'_>,
) -> Option<String> {
    let lost = |how: &str| Some(format!("with a body {how}, {ONLY_THE_HEAD}"));
    let headers = &response.headers;
    // The length in a 304 is not that of the body in the cache.
    let announced = announced(headers).filter(|_| response.status != 304);
    let size = content.size.size().filter(|&size| size > 0).or(announced);
    let longest = content.size.size().max(announced);
    let kind = content.kind(headers).to_owned();
    // Browsers leave the body of a redirect out, and write it as empty.
    let is_empty = |is_written| {
        announced == Some(0) || is_written && longest == Some(0) && response.status / 100 != 3
    };
    // Playwright keeps what the browser has decoded, in UTF-8, and gives the size of that.
    let is_recoded = har.creator.contains("playwright") && text::is_textual(&kind);
    let stored = match content.take(headers, size, har.folder) {
        Stored::Bytes(bytes) if is_recoded => String::from_utf8(bytes)
            .map_or_else(|error| Stored::Bytes(error.into_bytes()), Stored::Text),
        other => other,
    };
    let (bytes, is_cut) = match stored {
        Stored::Lost(how) => return lost(&how),
        Stored::Nothing if is_empty(false) => (Vec::new(), false),
        Stored::Text(text) if text.is_empty() && is_empty(true) => (Vec::new(), false),
        Stored::Bytes(bytes) if bytes.is_empty() && is_empty(true) => (Vec::new(), false),
        Stored::Bytes(bytes) if !bytes.is_empty() => {
            let stored = bytes.len();
            let Ok(bytes) = unpacked(bytes, headers) else {
                return lost("that cannot be decompressed");
            };
            let is_cut = content.is_cut(&bytes, longest.filter(|&size| size != stored));
            let bytes = text::to_utf8(&kind, &bytes).map_or(bytes, String::into_bytes);
            (bytes, is_cut)
        }
        Stored::Text(mut text) if !text.is_empty() => {
            // A body's size says nothing if it had two bytes for each letter.
            let is_wide = kind.to_lowercase().contains("utf-16");
            let mut is_cut = content.is_cut(text.as_bytes(), longest.filter(|_| !is_wide));
            if let Some(at) = text.find('\u{fffd}').filter(|_| size != Some(text.len()))
                && (size.is_some() || text[at..].chars().count() == 1)
            {
                text.truncate(at);
                is_cut = true;
            }
            let true_size = if is_recoded { announced } else { size };
            if true_size != Some(text.len()) && (is_recoded || true_size.is_some()) {
                text = read_again(text, &kind);
            }
            (without_bom(&text).into(), is_cut)
        }
        _ => return Some(format!("with no recorded body, {ONLY_THE_HEAD}")),
    };
    match (bytes.len(), is_cut) {
        (length, _) if length.max(longest.unwrap_or(0)) > LARGEST_BODY => {
            return lost("of over 16 MiB");
        }
        (0, true) => return lost("that is damaged"),
        (_, true) => response.body = Body::Start(whole_characters(bytes)),
        (_, false) => response.body = Body::Bytes(bytes),
    }
    is_cut.then(|| {
        "with a body that is cut short or damaged, so only its start is compared".to_owned()
    })
}

/// Chrome takes a text that names no charset for Windows-1252, even if it is UTF-8.
fn read_again(text: String, kind: &str) -> String {
    let kind = kind.to_lowercase();
    let (bytes, _, has_others) = encoding_rs::WINDOWS_1252.encode(&text);
    match str::from_utf8(&bytes) {
        Ok(meant) if !has_others && !kind.contains("charset") && !kind.contains("json") => {
            meant.to_owned()
        }
        _ => text,
    }
}

/// The bytes without half a character at the end of a text.
fn whole_characters(mut bytes: Vec<u8>) -> Vec<u8> {
    match str::from_utf8(&bytes) {
        Err(error) if error.error_len().is_none() => bytes.truncate(error.valid_up_to()),
        Ok(text) => bytes.truncate(text.trim_end_matches('\u{fffd}').len()),
        Err(_) => {}
    }
    bytes
}
