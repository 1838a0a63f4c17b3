//! The URL of a request, as it is typed.

use std::str::FromStr;

use testrig_plan::{Invalid, Target, Template};

/// A URL whose path and query may have placeholders.
#[derive(Clone, Debug, Default)]
pub struct Link {
    pub(crate) server: Option<Target>,
    pub(crate) path: Template,
}

impl Link {
    pub(crate) fn add_query(&mut self, fields: Vec<(String, Template)>) -> Result<(), Invalid> {
        let encode =
            |text: &str| String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
        let mut path = self.path.to_string();
        for (name, value) in fields {
            path.push(if path.contains('?') { '&' } else { '?' });
            path += &format!("{}=", encode(&name));
            path += &value.with_text(encode);
        }
        self.path = path.parse()?;
        Ok(())
    }
}

impl FromStr for Link {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let host = text.find("://").map_or(text.len(), |at| at + 3);
        let end = text[host..].find(['/', '?', '#']);
        let end = end.map_or(text.len(), |at| host + at);
        let (server, path) = text.split_at(end);
        Ok(Self {
            // The whole is no URL either, and its message hides all of a password that has a slash.
            server: Some(server.parse().map_err(|why| match path.contains('@') {
                true => text.parse::<Target>().err().unwrap_or(why),
                false => why,
            })?),
            path: format!("{}{path}", if path.starts_with('/') { "" } else { "/" }).parse()?,
        })
    }
}
