//! Reads the types that serde writes from their sources, as rustfmt lays them out.
//!
//! Deriving a schema would do the same, but would add every description to the binary.

use std::fs;
use std::path::{Path, PathBuf};

/// A struct or an enum that derives `Serialize`.
pub struct Declaration {
    pub name: String,
    pub file: PathBuf,
    pub doc: String,
    pub is_enum: bool,
    pub attributes: String,
    /// The type inside a newtype.
    pub inner: Option<String>,
    pub members: Vec<Member>,
}

/// A field or a variant.
pub struct Member {
    pub name: String,
    /// A field's type, or what follows a variant's name.
    pub rest: String,
    pub doc: String,
    pub attributes: String,
}

/// The comment and the attributes above the next item.
#[derive(Default)]
struct Preamble {
    doc: Vec<String>,
    attributes: String,
    is_in_attribute: bool,
}

impl Preamble {
    /// Returns whether the line belongs to the preamble.
    fn read(&mut self, line: &str) -> bool {
        let line = line.trim();
        if let Some(text) = line.strip_prefix("///") {
            self.doc.push(text.trim().to_owned());
        } else if self.is_in_attribute || line.starts_with("#[") {
            self.attributes += line;
            self.is_in_attribute = !line.ends_with(']');
        } else {
            return line.starts_with("//");
        }
        true
    }

    /// Returns the comment's first paragraph, and the attributes.
    fn take(&mut self) -> (String, String) {
        let Self {
            doc, attributes, ..
        } = std::mem::take(self);
        let first = doc.split(String::is_empty).next().unwrap_or_default();
        (first.join(" "), attributes)
    }
}

pub fn in_folder(folder: &Path) -> Vec<Declaration> {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    let read = |path: PathBuf| match path.extension() {
        None => in_folder(&path),
        Some(ending) if ending == "rs" => in_file(&path),
        Some(_) => Vec::new(),
    };
    Vec::from_iter(paths.into_iter().flat_map(read))
}

fn in_file(file: &Path) -> Vec<Declaration> {
    let text = fs::read_to_string(file).unwrap();
    let (mut lines, mut preamble, mut found) = (text.lines(), Preamble::default(), Vec::new());
    while let Some(line) = lines.next() {
        if preamble.read(line) {
            continue;
        }
        let (doc, attributes) = preamble.take();
        let (keyword, rest) = without_visibility(line).split_once(' ').unwrap_or_default();
        if !matches!(keyword, "struct" | "enum") || !attributes.contains("Serialize") {
            continue;
        }
        let (name, rest) = split_name(rest);
        let inner = rest
            .strip_prefix('(')
            .and_then(|one| one.strip_suffix(");"));
        let body = lines
            .by_ref()
            .take_while(|line| *line != "}")
            .take(if rest.ends_with('{') { usize::MAX } else { 0 });
        found.push(Declaration {
            name,
            file: file.to_owned(),
            doc,
            is_enum: keyword == "enum",
            attributes,
            inner: inner.map(|inner| without_visibility(inner).to_owned()),
            members: members(body),
        });
    }
    found
}

fn members<'a>(body: impl Iterator<Item = &'a str>) -> Vec<Member> {
    let (mut preamble, mut found) = (Preamble::default(), Vec::new());
    for line in body {
        if preamble.read(line) {
            continue;
        }
        let (doc, attributes) = preamble.take();
        // The fields of a variant are indented further, and so have no name here.
        let (name, rest) = split_name(without_visibility(line.get(4..).unwrap_or_default()));
        if !name.is_empty() {
            found.push(Member {
                name,
                rest: rest.trim_matches([':', ' ', ',']).to_owned(),
                doc,
                attributes,
            });
        }
    }
    found
}

fn without_visibility(text: &str) -> &str {
    match text.split_once(' ') {
        Some(("pub" | "pub(crate)" | "pub(super)", rest)) => rest,
        _ => text,
    }
}

pub fn split_name(text: &str) -> (String, &str) {
    let end = text.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    (name.to_owned(), rest)
}
