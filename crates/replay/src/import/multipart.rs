//! The body of a form with files.

use testrig_http::Escape;

use super::template::Piece;
use crate::script::{Headers, header, remove_header};

const BOUNDARY: &str = "testrig-form-boundary";

#[derive(Clone, Debug, Default)]
pub(super) struct Part<Content> {
    pub name: String,
    pub filename: Option<String>,
    pub content_type: Option<String>,
    pub content: Content,
}

impl Part<Piece> {
    pub fn field(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            filename: None,
            content_type: None,
            content: Piece::Text(text.to_owned()),
        }
    }
}

/// The type of a file, by its name.
pub(super) fn type_of(filename: &str) -> String {
    let guess = mime_guess::from_path(filename).first_raw();
    guess.unwrap_or("application/octet-stream").to_owned()
}

pub(super) fn file_name(path: &str) -> String {
    let name = path.rsplit(['/', '\\']).next();
    name.unwrap_or_default().to_owned()
}

pub(super) fn boundary(content_type: &str) -> Option<&str> {
    let mut parameters = content_type
        .split(';')
        .filter_map(|one| one.split_once('='));
    let (_, boundary) =
        parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"))?;
    Some(boundary.trim().trim_matches('"')).filter(|boundary| !boundary.is_empty())
}

/// Makes a multipart body. The boundary is taken from the `Content-Type` among `headers`, or put there.
pub(super) fn body(parts: &[Part<Vec<u8>>], headers: &mut Headers) -> Vec<u8> {
    let named = header(headers, "content-type").filter(|kind| kind.starts_with("multipart/"));
    let mut kind = named.unwrap_or("multipart/form-data").to_owned();
    if boundary(&kind).is_none() {
        let content = parts.iter().map(|part| &part.content[..]);
        let hash = testrig_files::Hash::of(&Vec::from_iter(content).concat());
        let is_taken = (parts.iter())
            .any(|part| memchr::memmem::find(&part.content, BOUNDARY.as_bytes()).is_some());
        kind = match is_taken {
            true => format!("{kind}; boundary={hash:.40}"),
            false => format!("{kind}; boundary={BOUNDARY}"),
        };
    }
    let (edge, mut body) = (boundary(&kind).unwrap_or_default(), Vec::new());
    for part in parts {
        body.extend(format!("--{edge}\r\nContent-Disposition: form-data").as_bytes());
        let (name, filename) = (Some(&part.name), part.filename.as_ref());
        for (key, value) in [("name", name), ("filename", filename)] {
            if let Some(value) = value {
                body.extend(format!("; {key}=\"").as_bytes());
                Escape::Disposition.write(value, &mut body);
                body.push(b'"');
            }
        }
        if let Some(kind) = &part.content_type {
            body.extend(b"\r\nContent-Type: ");
            Escape::Header.write(kind, &mut body);
        }
        body.extend([b"\r\n\r\n", &part.content[..], b"\r\n"].concat());
    }
    body.extend(format!("--{edge}--\r\n").as_bytes());
    remove_header(headers, "content-type");
    headers.push(("Content-Type".to_owned(), kind));
    body
}

/// Whether a body names a file and has nothing of it. Browsers leave files out of what they export.
pub(super) fn lacks_a_file(body: &[u8], headers: &Headers) -> bool {
    let Some(edge) = header(headers, "content-type").and_then(boundary) else {
        return false;
    };
    let text = String::from_utf8_lossy(body).replace('\r', "");
    text.split(&format!("--{edge}")).any(|part| {
        part.split_once("\n\n").is_some_and(|(head, content)| {
            let is_file = head.contains("filename=\"") && !head.contains("filename=\"\"");
            is_file && matches!(content, "" | "\n")
        })
    })
}
