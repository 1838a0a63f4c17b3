//! Reads a response's bytes as text, by the web's rules.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use regex::bytes::Regex;
use testrig_plan::Decoding;

/// Browsers look for a page's charset in its first 1,024 bytes, and start anew if they meet one later.
const SEARCHED: usize = 16 << 10;

/// A header's value is UTF-8 if it can be, and otherwise Latin-1.
pub fn of_header(value: &[u8]) -> Cow<'_, str> {
    str::from_utf8(value).map_or_else(|_| encoding_rs::mem::decode_latin1(value), Cow::Borrowed)
}

/// The text without the escapes of a URL or of a page.
pub(crate) fn decoded(text: &str, how: Decoding) -> String {
    match how {
        Decoding::Url => percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned(),
        Decoding::Html => htmlize::unescape_attribute(text).into_owned(),
    }
}

/// Most bodies are ASCII, which reads alike in all charsets but those with NULs or escapes.
#[inline]
pub(crate) fn is_plain(body: &[u8]) -> bool {
    // With no early end within a chunk, the compiler tests its bytes at once.
    let is_plain = |chunk: &[u8; 16]| {
        (chunk.iter()).fold(true, |all, &byte| all & (byte as i8 > 0) & (byte != 0x1b))
    };
    match body.last_chunk() {
        Some(last) => is_plain(last) && body.as_chunks().0.iter().all(is_plain),
        None => body.iter().all(|&byte| is_plain(&[byte; 16])),
    }
}

fn has(content_type: &str, word: &str) -> bool {
    (content_type.as_bytes().windows(word.len()))
        .any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

pub fn is_textual(content_type: &str) -> bool {
    let words = ["text/", "json", "/xml", "+xml", "script", "charset"];
    content_type.starts_with("application/json") || words.iter().any(|word| has(content_type, word))
}

/// Whether a body is HTML or XML.
pub(crate) fn is_markup(content_type: &str, body: &str) -> bool {
    has(content_type, "html")
        || has(content_type, "xml")
        || content_type.is_empty() && body.trim_start().starts_with('<')
}

fn is_utf8(body: &[u8]) -> bool {
    // The body may have been cut in the middle of a character.
    str::from_utf8(body)
        .err()
        .is_none_or(|error| error.error_len().is_none())
}

/// The charset that the start of a page or of XML names.
fn charset_in_document(content_type: &str, body: &[u8]) -> Option<&'static Encoding> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?is-u)<!--.*?-->|<script\b.*?</script|(?:<meta\b[^>]*?charset|\A\s*<\?xml\b[^>]*?encoding)\s*=\s*["']?\s*[\w:.-]+"#).expect("the pattern is valid")
    });
    let start = &body[..body.len().min(SEARCHED)];
    let start = match has(content_type, "xml") {
        // XML has only its declaration. A `<meta>` in a feed is that of a page which it quotes.
        true => &start[..memchr::memchr(b'>', start)?],
        false if has(content_type, "html") => start,
        false if content_type.is_empty() && start.trim_ascii_start().starts_with(b"<") => start,
        false => return None,
    };
    // These tests take less time than a check for UTF-8, and spare most bodies the search.
    let may_name = || {
        let words = ["harset", "HARSET", "ncoding", "NCODING"];
        (words.iter()).any(|word| memchr::memmem::find(start, word.as_bytes()).is_some())
    };
    if body.is_ascii() || !may_name() {
        return None;
    }
    let is_end = |byte: &u8| b"=\"'".contains(byte) || byte.is_ascii_whitespace();
    let found = LABEL.find_iter(start).map(|found| found.as_bytes());
    found
        .filter_map(|tag| tag.rsplit(is_end).next())
        .find_map(Encoding::for_label_no_replacement)
        // What could be read this far is not UTF-16.
        .map(Encoding::output_encoding)
}

/// The charset that a byte order mark, the Content-Type, or the start of a document names, in that order.
fn declared_charset(content_type: &str, body: &[u8]) -> Option<&'static Encoding> {
    if !content_type.is_empty() && !is_textual(content_type) {
        return None;
    }
    let in_header = || {
        let mut parameters = content_type
            .split(';')
            .filter_map(|one| one.split_once('='));
        let (_, label) =
            parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
        Encoding::for_label_no_replacement(label.trim().trim_matches(['"', '\'']).as_bytes())
    };
    Encoding::for_bom(body)
        .map(|(charset, _)| charset)
        .or_else(in_header)
        .or_else(|| charset_in_document(content_type, body))
}

/// A body that is text, in UTF-8. `None` if it is that already, or is no text.
pub fn to_utf8(content_type: &str, body: &[u8]) -> Option<String> {
    if is_plain(body) {
        return None;
    }
    // A server may call any file text. With bytes that stand for no letter, it is compared as it is.
    let is_text = || {
        declared_charset(content_type, body).is_some()
            || is_textual(content_type) && !body.contains(&0)
    };
    let text = is_text().then(|| of_body(content_type, body))?;
    let is_lossy = str::from_utf8(body).is_err()
        && text.contains('\u{fffd}')
        && declared_charset(content_type, body).is_none_or(|own| own == UTF_8);
    (text.as_bytes() != body && !is_lossy).then(|| text.into_owned())
}

pub(crate) fn of_body<'a>(content_type: &str, body: &'a [u8]) -> Cow<'a, str> {
    let is_json = has(content_type, "json");
    let charset = match declared_charset(content_type, body) {
        // JSON is UTF-8, whatever charset a server adds to all of its types.
        Some(charset) if !(is_json && charset.is_ascii_compatible() && is_utf8(body)) => charset,
        _ if is_json || is_utf8(body) => UTF_8,
        _ => WINDOWS_1252,
    };
    charset.decode_with_bom_removal(body).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_read_in_the_charset_that_a_browser_would_take() {
        let cases: [(&str, &[u8], &str); 9] = [
            ("text/html; Charset=\"ISO-8859-1\"", b"refus\xe9", "refusé"),
            ("text/html", b"refus\xe9.", "refusé."),
            ("text/html", "refusé".as_bytes(), "refusé"),
            ("text/plain; charset=latin1", b"\xef\xbb\xbf\xc3\xa9", "é"),
            ("application/json", b"\xff\xfe1\0", "1"),
            (
                "application/json; charset=latin1",
                "\"é\"".as_bytes(),
                "\"é\"",
            ),
            (
                "text/html",
                b"<!-- <meta charset=koi8-r> --><META charset='cp1251'>\xc4\xe0",
                "Да",
            ),
            (
                "text/html",
                b"<meta content=\"text/html; charset=sjis\">\x82\xa0",
                "あ",
            ),
            (
                "application/xml",
                b"<?xml version='1.0' encoding='cp1251'?>\xc4\xe0",
                "Да",
            ),
        ];
        for (content_type, body, end) in cases {
            let text = of_body(content_type, body);
            assert_eq!(text.rsplit('>').next(), Some(end), "{content_type}");
        }
    }

    #[test]
    fn a_documents_own_label_counts_even_if_its_bytes_could_be_utf8() {
        let (xml, meta) = (
            "<?xml version='1.0' encoding='ISO-8859-1'?>",
            "<meta charset=latin1>",
        );
        for (content_type, start, end) in [
            ("application/xml", xml, "cafÃ©"),
            ("text/html", meta, "cafÃ©"),
            ("", meta, "cafÃ©"),
            ("text/html; charset=utf-8", meta, "café"),
            ("text/plain", meta, "café"),
            (
                "application/rss+xml",
                &*format!("<rss><![CDATA[{meta}]]>"),
                "café",
            ),
            ("text/html", &*format!("<p>{xml}"), "café"),
            (
                "text/html",
                &*format!("<script>write('{meta}')</script>"),
                "café",
            ),
        ] {
            let body = format!("{start}café");
            assert_eq!(
                of_body(content_type, body.as_bytes()),
                format!("{start}{end}")
            );
            let is_misread = to_utf8(content_type, body.as_bytes()).is_some();
            assert_eq!(is_misread, end != "café", "{body}");
        }
    }

    #[test]
    fn a_binary_body_has_no_charset_whatever_it_starts_with() {
        assert_eq!(declared_charset("audio/mpeg", b"\xff\xfe\x90\x00"), None);
    }
}
