//! A part of a request, with all but its placeholders rendered to bytes ahead of time.

use bytes::Bytes;
use testrig_plan::{Filter, Json, Part, Template, Term};

use crate::escape::Escape;
use crate::message::Content;
use crate::values::{FillError, Scope};

/// Bytes of this size or more are shared between requests, not copied into each.
pub(crate) const LARGE: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct ByteTemplate(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Bytes(Vec<u8>),
    Shared(Bytes),
    Placeholder(Term, Filter, Escape),
    /// A whole JSON value, of the type that it has.
    Json(Term, Filter),
}

impl ByteTemplate {
    pub fn is_constant(&self) -> bool {
        self.0
            .iter()
            .all(|piece| matches!(piece, Piece::Bytes(_) | Piece::Shared(_)))
    }

    /// The template's start, with `{{}}` for each placeholder.
    pub fn outline(&self) -> Vec<u8> {
        let pieces = self.0.iter().flat_map(|piece| match piece {
            Piece::Bytes(bytes) => &bytes[..],
            Piece::Shared(bytes) => bytes,
            Piece::Placeholder(..) | Piece::Json(..) => b"{{}}",
        });
        pieces.take(4 * LARGE).copied().collect()
    }

    pub fn text(&mut self, text: &str) {
        self.escaped(text, Escape::None);
    }

    pub fn escaped(&mut self, text: &str, escape: Escape) {
        if !matches!(self.0.last(), Some(Piece::Bytes(_))) {
            self.0.push(Piece::Bytes(Vec::new()));
        }
        if let Some(Piece::Bytes(bytes)) = self.0.last_mut() {
            escape.write(text, bytes);
        }
    }

    pub fn file(&mut self, bytes: Bytes) {
        self.0.push(Piece::Shared(bytes));
    }

    /// Appends a template, whose own text is escaped in one way, and its values in another.
    pub fn template(&mut self, parts: &[Part], own: Escape, values: Escape) {
        for part in parts {
            match part {
                Part::Text(text) => self.escaped(text, own),
                Part::Placeholder(term, filter) => {
                    self.0.push(Piece::Placeholder(
                        term.clone(),
                        *filter,
                        values.after(*filter),
                    ));
                }
            }
        }
    }

    fn string(&mut self, template: &Template) {
        self.text("\"");
        self.template(template.parts(), Escape::Json, Escape::Json);
        self.text("\"");
    }

    pub fn json(&mut self, json: &Json) {
        match json {
            Json::Scalar(scalar) => match scalar.template.parts() {
                _ if scalar.is_json => self.text(scalar.template.as_str()),
                [Part::Placeholder(term, filter)] => {
                    self.0.push(Piece::Json(term.clone(), *filter))
                }
                _ => self.string(&scalar.template),
            },
            Json::List(items) => {
                self.text("[");
                for (index, item) in items.iter().enumerate() {
                    self.text(if index > 0 { "," } else { "" });
                    self.json(item);
                }
                self.text("]");
            }
            Json::Object(members) => {
                self.text("{");
                for (index, (key, value)) in members.iter().enumerate() {
                    self.text(if index > 0 { "," } else { "" });
                    self.string(key);
                    self.text(":");
                    self.json(value);
                }
                self.text("}");
            }
        }
    }

    /// Fills it in over `buffer`. The template must hold no file.
    #[inline]
    pub fn fill(&self, scope: &Scope, mut buffer: Vec<u8>) -> Result<Vec<u8>, FillError> {
        self.fill_around(scope, &mut Vec::new(), &mut buffer)?;
        Ok(buffer)
    }

    #[inline]
    pub fn fill_body(&self, scope: &Scope, mut buffer: Vec<u8>) -> Result<Content, FillError> {
        let mut parts = Vec::new();
        self.fill_around(scope, &mut parts, &mut buffer)?;
        Ok(Content::new(parts, buffer))
    }

    /// Leaves what follows the last large file in `out`. All before that goes to `parts`.
    fn fill_around(
        &self,
        scope: &Scope,
        parts: &mut Vec<Bytes>,
        out: &mut Vec<u8>,
    ) -> Result<(), FillError> {
        out.clear();
        for piece in &self.0 {
            match piece {
                Piece::Bytes(bytes) => out.extend(bytes),
                Piece::Shared(bytes) if bytes.len() < LARGE => out.extend(&**bytes),
                Piece::Shared(bytes) => parts.extend([std::mem::take(out).into(), bytes.clone()]),
                Piece::Placeholder(term, filter, escape) => {
                    escape.write(&scope.filtered(term, *filter)?.text, out)
                }
                Piece::Json(term, filter) => match scope.filtered(term, *filter)? {
                    value if value.is_json || *filter == Filter::Raw => {
                        out.extend(value.text.as_bytes())
                    }
                    value => serde_json::to_writer(&mut *out, &value.text)
                        .expect("memory can be written to"),
                },
            }
        }
        Ok(())
    }
}
