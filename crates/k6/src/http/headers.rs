//! The headers of a request, and k6's spelling of a header's name.

use super::error::RequestError;

/// Names in k6's spelling with their values, in the order of the names. That is the order on the wire.
#[derive(Clone, Debug, Default)]
pub(super) struct Headers(Vec<(String, String)>);

pub(super) fn is_token(text: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_!#$%&'*+.^`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(fits)
}

/// `content-TYPE` becomes `Content-Type`.
pub(super) fn canonical(name: String) -> String {
    if !is_token(&name) {
        return name;
    }
    let (mut letters, mut starts_word) = (name.into_bytes(), true);
    for letter in &mut letters {
        match starts_word {
            true => letter.make_ascii_uppercase(),
            false => letter.make_ascii_lowercase(),
        }
        starts_word = *letter == b'-';
    }
    String::from_utf8(letters).expect("a token is ASCII")
}

impl Headers {
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(name))
    }

    /// `name` must be in k6's spelling, here and below.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.position(name).ok().map(|at| &*self.0[at].1)
    }

    pub fn set(&mut self, name: impl Into<String>, value: String) {
        let name = name.into();
        match self.position(&name) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (name, value)),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.position(name).ok().map(|at| self.0.remove(at).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

/// Adds a line to a head. Nothing that a script passes can start another line.
pub(super) fn write_line(head: &mut Vec<u8>, name: &str, value: &str) -> Result<(), RequestError> {
    let invalid = |what| {
        Err(RequestError::invalid(
            1000,
            format!("net/http: invalid header field {what} {name:?}"),
        ))
    };
    if !is_token(name) {
        return invalid("name");
    }
    if value
        .bytes()
        .any(|byte| byte.is_ascii_control() && byte != b'\t')
    {
        return invalid("value for");
    }
    for part in [name, ": ", value.trim_ascii(), "\r\n"] {
        head.extend_from_slice(part.as_bytes());
    }
    Ok(())
}
