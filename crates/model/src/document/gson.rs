//! JSON as Gson takes it, with which GraphWalker reads its files.
//!
//! It may have comments, texts in single quotes or in none, `=` or `=>` after a key, and `;` for a comma.
//! No Rust library reads this dialect. Numbers and truth values are kept as they are written, since one may be an id.

use serde_json::{Map, Value};
use testrig_plan::Invalid;

use super::{DEEPEST, ParseError};

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

pub(super) fn read(text: &str) -> Result<Value, ParseError> {
    let mut reader = Reader { text, rest: text };
    reader.take(")]}'");
    let value = reader.value(0)?;
    reader.skip();
    match reader.rest.is_empty() {
        true => Ok(value),
        false => Err(reader.expected("the end of the file")),
    }
}

impl Reader<'_> {
    fn fault(&self, problem: String, advice: &str) -> ParseError {
        let at = self.text.len() - self.rest.len();
        (at, Invalid::new(problem, advice))
    }

    fn expected(&self, what: &str) -> ParseError {
        let advice = "a model is GraphWalker's JSON, or GraphML from yEd";
        self.fault(format!("this is not JSON: {what} is expected here"), advice)
    }

    /// Passes over space and comments.
    fn skip(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let (opening, closing) = match self.rest.as_bytes() {
                [b'/', b'*', ..] => (2, "*/"),
                [b'/', b'/', ..] | [b'#', ..] => (1, "\n"),
                _ => return,
            };
            self.rest = (self.rest[opening..].split_once(closing)).map_or("", |(_, rest)| rest);
        }
    }

    fn take(&mut self, sign: &str) -> bool {
        self.skip();
        let rest = self.rest.strip_prefix(sign);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_comma(&mut self) -> bool {
        self.take(",") || self.take(";")
    }

    fn value(&mut self, depth: usize) -> Result<Value, ParseError> {
        if depth > DEEPEST {
            let problem = format!("this is nested more than {DEEPEST} deep");
            return Err(self.fault(problem, "flatten it"));
        }
        if self.take("{") {
            return self.object(depth + 1);
        }
        if self.take("[") {
            return self.list(depth + 1);
        }
        let is_bare = !self.rest.starts_with(['"', '\'']);
        Ok(match self.text("a value")? {
            text if is_bare && text.eq_ignore_ascii_case("null") => Value::Null,
            text => text.into(),
        })
    }

    fn object(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut all = Map::new();
        while !self.take("}") {
            let key = self.text("a key")?;
            if ![":", "=>", "="].iter().any(|sign| self.take(sign)) {
                return Err(self.expected("`:`"));
            }
            all.insert(key, self.value(depth)?);
            if !self.take_comma() && !self.rest.starts_with('}') {
                return Err(self.expected("`,` or `}`"));
            }
        }
        Ok(all.into())
    }

    fn list(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut all = Vec::new();
        while !self.take("]") {
            if self.take_comma() {
                continue;
            }
            all.push(self.value(depth)?);
            if !self.take_comma() && !self.rest.starts_with(']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        Ok(all.into())
    }

    fn text(&mut self, what: &str) -> Result<String, ParseError> {
        if let Some(quote @ ('"' | '\'')) = self.rest.chars().next() {
            return self.quoted(quote);
        }
        let is_end = |sign: char| sign.is_ascii_whitespace() || "/\\;#={}[]:,".contains(sign);
        let end = self.rest.find(is_end).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.rest = rest;
        Ok(word.to_owned())
    }

    fn quoted(&mut self, quote: char) -> Result<String, ParseError> {
        let (mut rest, mut units) = (self.rest[1..].chars(), Vec::new());
        loop {
            let letter = match rest.next() {
                None => return Err(self.expected("a text with a closing quote")),
                Some(sign) if sign == quote => break,
                // GraphWalker joins a file's lines before it reads them.
                Some('\n' | '\r') => continue,
                Some('\\') => match rest.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some('r') => '\r',
                    Some('b') => '\u{8}',
                    Some('f') => '\u{c}',
                    Some(sign @ ('"' | '\'' | '\\' | '/')) => sign,
                    sign => {
                        let digits = String::from_iter(rest.by_ref().take(4));
                        let (Some('u'), Ok(unit)) = (sign, u16::from_str_radix(&digits, 16)) else {
                            return Err(self.expected("a text with each backslash doubled"));
                        };
                        units.push(unit);
                        continue;
                    }
                },
                Some(letter) => letter,
            };
            units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
        }
        self.rest = rest.as_str();
        Ok(String::from_utf16_lossy(&units))
    }
}
