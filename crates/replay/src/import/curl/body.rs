//! The options of curl that make a body.

use super::text;
use crate::import::files::Folder;
use crate::import::multipart::{self, Part};
use crate::import::template::{Payload, Piece, Template};
use crate::import::variables::{BRACES, literal};
use crate::placeholders::{places, splice};
use crate::script::header;

#[derive(Default)]
pub(super) struct Data {
    pieces: Vec<Piece>,
    parts: Vec<Part<Piece>>,
    is_json: bool,
    pub is_query: bool,
}

/// Adds a field to a form or a query.
pub(super) fn add(fields: &mut Vec<Piece>, field: Vec<Piece>) {
    fields.extend((!fields.is_empty()).then(|| Piece::Text("&".into())));
    fields.extend(field);
}

fn read(path: &str, folder: &Folder) -> Result<Vec<u8>, String> {
    match path {
        "-" => Err("it reads from its standard input".into()),
        _ => folder.body(path),
    }
}

/// `content`, `=content`, `name=content`, `@file` or `name@file`.
pub(super) fn to_encode(written: &str, folder: &Folder) -> Result<Vec<Piece>, String> {
    let (name, content) = match (written.split_once('='), written.split_once('@')) {
        (Some((name, content)), _) => (name, content.to_owned()),
        (_, Some((name, path))) => (name, literal(&text(&read(path, folder)?))),
        _ => ("", written.to_owned()),
    };
    let name = (!name.is_empty()).then(|| Piece::Text(format!("{name}=")));
    Ok(name.into_iter().chain([Piece::Encoded(content)]).collect())
}

fn piece(word: &[u8]) -> Piece {
    match str::from_utf8(word) {
        Ok(text) => Piece::Text(text.to_owned()),
        Err(_) => {
            let braces = places(word, BRACES).map(|place| (place, "{{"));
            Piece::Bytes(splice(word, braces))
        }
    }
}

/// `name=text`, `name=@file` or `name=<file`, each perhaps with `;type=…` and `;filename=…`.
fn part(written: &str, folder: &Folder) -> Result<Part<Piece>, String> {
    let (name, value) = written
        .split_once('=')
        .ok_or("one of its --form fields has no name")?;
    let (sign, value) = value.split_at(usize::from(value.starts_with(['@', '<'])));
    let (content, settings) = value.strip_prefix('"').and_then(quoted).unwrap_or_else(|| {
        let (content, settings) = value.split_once(';').unwrap_or((value, ""));
        (content.to_owned(), settings)
    });
    let setting = |key: &str| {
        let mut all = settings.split(';');
        let value = all.find_map(|one| one.trim().strip_prefix(key));
        value.map(|value| value.trim_matches('"').to_owned())
    };
    let is_upload = sign == "@";
    Ok(Part {
        name: name.to_owned(),
        filename: setting("filename=").or(is_upload.then(|| multipart::file_name(&content))),
        content_type: setting("type=").or(is_upload.then(|| multipart::type_of(&content))),
        content: match sign {
            "" => Piece::Text(content),
            _ => Piece::Bytes(read(&content, folder)?),
        },
    })
}

/// What is before the closing quote, and what is after it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut content, mut letters) = (String::new(), text.chars());
    loop {
        match letters.next()? {
            '"' => return Some((content, letters.as_str())),
            '\\' if letters.as_str().starts_with(['"', '\\']) => content.extend(letters.next()),
            letter => content.push(letter),
        }
    }
}

impl Data {
    /// Any other option has no bearing on the request.
    pub fn take(&mut self, option: &str, value: &[u8], folder: &Folder) -> Result<(), String> {
        let file = value
            .strip_prefix(b"@")
            .map(|path| move || read(&text(path), folder));
        let field = match (option, file) {
            ("data" | "data-ascii", Some(read)) => {
                let bytes = read()?.into_iter().filter(|byte| !b"\r\n\0".contains(byte));
                vec![Piece::Bytes(bytes.collect())]
            }
            ("data-binary" | "json", Some(read)) => vec![Piece::Bytes(read()?)],
            ("data" | "data-ascii" | "data-binary" | "data-raw" | "json", _) => vec![piece(value)],
            ("data-urlencode", _) => to_encode(&text(value), folder)?,
            ("form", _) => return part(&text(value), folder).map(|part| self.parts.push(part)),
            ("form-string", _) => {
                let value = text(value);
                let (name, content) = value.split_once('=').unwrap_or((&value, ""));
                self.parts.push(Part::field(name, content));
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.is_json |= option == "json";
        match option {
            "json" => self.pieces.extend(field),
            _ => add(&mut self.pieces, field),
        }
        Ok(())
    }

    /// Returns whether the request gets a body.
    pub fn add_to(&self, template: &mut Template) -> Result<bool, String> {
        if self.is_json {
            let json = ["Content-Type", "Accept"].map(|name| (name, "application/json".to_owned()));
            template.defaults.splice(..0, json);
        }
        template.body = match (&self.pieces[..], &self.parts[..]) {
            ([], []) => return Ok(false),
            (_, []) if self.is_query => {
                add(&mut template.query, self.pieces.clone());
                return Ok(false);
            }
            ([Piece::Text(text)], [])
                if header(&template.headers, "content-type")
                    .and_then(multipart::boundary)
                    .is_some() =>
            {
                if multipart::lacks_a_file(text.as_bytes(), &template.headers) {
                    return Err("the browser has left out the file that it uploads".into());
                }
                // cmd cannot hold a carriage return.
                let line_end = if text.contains('\r') { "\n" } else { "\r\n" };
                Payload::Pieces(vec![Piece::Text(text.replace('\n', line_end))])
            }
            (pieces, []) => Payload::Pieces(pieces.to_vec()),
            ([], parts) => Payload::Multipart(parts.to_vec()),
            _ => return Err("it has both --data and --form".into()),
        };
        Ok(true)
    }
}
