//! A request as a person wrote it, with variables.

use base64::prelude::{BASE64_STANDARD, Engine};
use testrig_http::Escape;
use testrig_plan::Filter;

use super::entry::{NO_METHOD, Server, set_default, split_url};
use super::multipart::{self, Part};
use super::variables::{Filler, Kind, Used};
use crate::script::{Headers, escape_in};
use crate::{Request, placeholders, wire};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

/// A request whose texts may have `{{variables}}`.
#[derive(Clone, Debug, Default)]
pub(super) struct Template {
    pub method: String,
    pub url: String,
    /// Pieces that are added to the URL's query.
    pub query: Vec<Piece>,
    pub headers: Headers,
    /// A user, a colon and a password.
    pub basic_auth: Option<String>,
    pub body: Payload,
    /// Headers that the client adds if the request has none of their names.
    pub defaults: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug)]
pub(super) enum Piece {
    Text(String),
    /// The text is percent-encoded once it is filled in.
    Encoded(String),
    /// The text is percent-encoded once it is filled in, but for what has a meaning in a URL.
    Url(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub(super) enum Payload {
    #[default]
    None,
    Pieces(Vec<Piece>),
    Multipart(Vec<Part<Piece>>),
    GraphQl {
        query: String,
        /// JSON, or nothing.
        variables: String,
    },
}

pub(super) fn encoded(text: &str) -> String {
    Escape::Component.spell(text, Filter::None)
}

impl Piece {
    fn fill(&self, filler: &mut Filler<'_>) -> Result<Vec<u8>, String> {
        Ok(match self {
            Self::Text(text) => filler.fill(text)?.into(),
            Self::Encoded(text) => encoded(&filler.fill(text)?).into(),
            Self::Url(text) => {
                let mut bytes = Vec::new();
                Escape::Url.write(&filler.fill_encoded(text, true)?, &mut bytes);
                bytes
            }
            Self::Bytes(bytes) => bytes.clone(),
        })
    }
}

fn joined(pieces: &[Piece], is_form: bool, filler: &mut Filler<'_>) -> Result<Vec<u8>, String> {
    let filled = pieces.iter().map(|piece| match piece {
        Piece::Text(text) if is_form => filler.fill_encoded(text, true).map(Vec::from),
        _ => piece.fill(filler),
    });
    Ok(Result::<Vec<_>, _>::from_iter(filled)?.concat())
}

/// The part of a URL that names the server, and the rest. A variable at its start is taken to name the server.
fn split_server(url: &str) -> (&str, &str) {
    let scheme = url
        .find("://")
        .filter(|&at| !url[..at].contains(['/', '?']));
    let (mut at, mut rest) = (scheme.map_or(0, |at| at + 3), "");
    while at < url.len() {
        rest = &url[at..];
        // A variable that has another within its name ends at the last of its braces.
        let end = rest.starts_with("{{").then(|| rest.find("}}")).flatten();
        match end.map(|end| rest.len() - rest[end..].trim_start_matches('}').len() - 2) {
            Some(end) if at == 0 && !rest[end + 2..].starts_with([':', '.', '-', '@']) => {
                return url.split_at(end + 2);
            }
            Some(end) => at += end + 2,
            None if rest.starts_with(['/', '?', '#']) => break,
            None => at += rest.ceil_char_boundary(1),
        }
        rest = "";
    }
    (&url[..url.len() - rest.len()], rest)
}

impl Template {
    /// The request's server, its path, and the user and password that the URL has.
    pub fn address(&self, filler: &mut Filler<'_>) -> Result<(Server, String, String), String> {
        let (written, rest) = split_server(self.url.trim());
        // A script names no server, so no placeholder is needed for one.
        let (before, stands_in) = (filler.used.len(), std::mem::take(&mut filler.stands_in));
        let server = filler.fill_encoded(written, false)?;
        filler.stands_in = stands_in;
        let within = filler.used.split_off(before);
        let is_known = within.iter().all(|used| used.value().is_some());
        // A link that an answer did not give cannot be followed.
        let is_taken = |used: &Used| matches!(used.kind, Kind::Taken(_));
        let is_link = rest.is_empty() || within.iter().any(is_taken);
        if !is_known && is_link {
            return Err(format!("its URL is {written:.60}, which has no value"));
        }
        let is_secret = |used: &Used| matches!(used.kind, Kind::Secret(_));
        filler
            .in_server
            .extend(within.into_iter().filter(is_secret));
        let rest = filler.fill_encoded(rest, server.contains('?'))?;
        let is_named = is_known && !server.is_empty() && !server.starts_with('/');
        let url = match (is_named, server.contains("://")) {
            (true, true) => server + &rest,
            (true, false) => format!("http://{server}{rest}"),
            (false, _) if is_known => format!("http://unnamed{server}{rest}"),
            (false, _) => format!("http://unnamed/{}", rest.trim_start_matches('/')),
        };
        let (url, mut path) = split_url(&url)?;
        if !self.query.is_empty() {
            path += match path.contains('?') {
                false => "?",
                true if path.ends_with(['?', '&']) => "",
                true => "&",
            };
            path += &placeholders::string(joined(&self.query, true, filler)?);
        }
        let host = written.rsplit(['/', '@']).next().unwrap_or_default();
        let server = match (is_named, is_known) {
            (true, _) => Server::of(&url),
            (false, true) => Server::default(),
            (false, false) => Server {
                host: host.to_owned(),
                origin: String::new(),
            },
        };
        let user = match (url.username(), url.password()) {
            ("", None) => String::new(),
            (user, password) => format!("{user}:{}", password.unwrap_or_default()),
        };
        Ok((server, path, placeholders::decoded(&user).into_owned()))
    }

    /// Fills the request in, or returns why it is dropped.
    pub fn fill(&self, filler: &mut Filler<'_>) -> Result<(Server, Request), String> {
        let (server, path, user) = self.address(filler)?;
        let mut headers = Vec::new();
        for (name, value) in &self.headers {
            let (name, value) = (filler.fill(name)?, filler.fill(value)?);
            let (name, value) = (name.trim().to_owned(), value.trim().to_owned());
            wire::check_header(&name, &value).map_err(|_| "one of its headers is malformed")?;
            headers.extend((!wire::is_of_caches(&name)).then_some((name, value)));
        }
        let pair = self.basic_auth.as_ref();
        let user = pair.map_or(Ok(user), |pair| filler.fill(pair))?;
        if let Some((_, password)) = user.split_once(':') {
            let credentials = format!("Basic {}", BASE64_STANDARD.encode(&user));
            set_default(&mut headers, "Authorization", &credentials);
            filler.passwords.push(password.to_owned());
        }
        let body = self.body(filler, &mut headers)?;
        for (name, value) in &self.defaults {
            set_default(&mut headers, name, value);
        }
        let method = filler.fill(&self.method)?;
        let request = Request {
            method: method.trim().parse().map_err(|_| NO_METHOD)?,
            path,
            headers,
            body,
        };
        Ok((server, request))
    }

    fn is_form(&self, pieces: &[Piece], headers: &Headers) -> bool {
        let mut headers = headers.clone();
        (self.defaults.iter()).for_each(|(name, value)| set_default(&mut headers, name, value));
        let start = match pieces.first() {
            Some(Piece::Text(text)) => text.as_bytes(),
            _ => &[],
        };
        escape_in(&headers, start) == Escape::Component
    }

    fn body(&self, filler: &mut Filler<'_>, headers: &mut Headers) -> Result<Vec<u8>, String> {
        Ok(match &self.body {
            Payload::None => Vec::new(),
            Payload::Pieces(pieces) => joined(pieces, self.is_form(pieces, headers), filler)?,
            Payload::Multipart(parts) => {
                let parts = parts.iter().map(|part| {
                    let filename = part.filename.as_ref();
                    Ok::<_, String>(Part {
                        name: filler.fill(&part.name)?,
                        filename: filename.map(|name| filler.fill(name)).transpose()?,
                        content_type: part.content_type.clone(),
                        content: part.content.fill(filler)?,
                    })
                });
                multipart::body(&Result::<Vec<_>, _>::from_iter(parts)?, headers)
            }
            Payload::GraphQl { query, variables } => {
                set_default(headers, "Content-Type", "application/json");
                let query = serde_json::Value::from(filler.fill(query)?);
                match filler.fill(variables)?.trim() {
                    "" => format!(r#"{{"query":{query}}}"#).into(),
                    variables => format!(r#"{{"query":{query},"variables":{variables}}}"#).into(),
                }
            }
        })
    }
}

/// What every client sends, unless it is told otherwise. Some servers refuse a request without them.
pub(super) fn usual_headers() -> Vec<(&'static str, String)> {
    let usual = [("User-Agent", "testrig"), ("Accept", "*/*")];
    usual.map(|(name, value)| (name, value.to_owned())).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_ends_where_the_path_starts_with_or_without_variables() {
        for (server, rest) in [
            ("https://a.test:8", "/b?c=http://d"),
            ("a.test", "?to=http://b"),
            ("{{base}}", "{{path}}/a"),
            ("{{base}}", "users"),
            ("{{scheme}}://{{a/b}}.test:{{port}}", "/c"),
            ("{{host}}:{{port}}", "/c"),
            ("é.test", ""),
            ("", "/a"),
        ] {
            assert_eq!(split_server(&format!("{server}{rest}")), (server, rest));
        }
    }
}
