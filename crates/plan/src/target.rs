//! The URLs that requests go to.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use testrig_secrets::HIDDEN;
use url::{Host, Position, Url};

use crate::{Invalid, Part, Template, written_as_text};

/// An `http` or `https` URL.
#[derive(Clone)]
pub struct Target {
    url: Url,
    /// The `user:password` that the URL was typed with, which is neither shown, stored nor compared.
    credentials: Option<Box<str>>,
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl Eq for Target {}

impl Target {
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Domain(name)) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => {
                address.to_canonical().is_loopback() || address.is_unspecified()
            }
            None => false,
        }
    }

    /// The URL's credentials as an Authorization header has them.
    pub fn basic_credentials(&self) -> Option<String> {
        let pair = percent_decode_str(self.credentials.as_ref()?);
        Some(BASE64_STANDARD.encode(Vec::from_iter(pair)))
    }

    /// The URL with its credentials.
    pub fn as_typed(&self) -> String {
        let (scheme, rest) = (self.url.scheme(), &self.url[Position::BeforeHost..]);
        let credentials = self.credentials.iter().map(|pair| format!("{pair}@"));
        format!("{scheme}://{}{rest}", String::from_iter(credentials))
    }

    /// The URL of a proxy, whose scheme may be left out.
    pub fn of_proxy(text: &str) -> Result<Self, Invalid> {
        // Such a letter ends the host early, and a part of the password would be shown as its name.
        let before_host = text.rsplit_once('@').unwrap_or_default().0;
        let login = before_host
            .split_once("://")
            .filter(|(scheme, _)| !scheme.contains(':'));
        let login = login.map_or(before_host, |(_, login)| login);
        if login.contains(['/', '?', '#', '\\']) {
            return Err(Invalid::new(
                "the proxy's user or password has a letter with a meaning in URLs",
                "write / as %2F, ? as %3F, # as %23 and \\ as %5C",
            ));
        }
        match text.trim().split_once("://") {
            None => format!("http://{}", text.trim()).parse(),
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("http") => text.parse(),
            Some((scheme, _)) => Err(Invalid::new(
                format!("a proxy cannot be spoken to in {scheme}"),
                "name one with http://, which carries HTTPS too",
            )),
        }
    }

    /// What a path is added to: all of it but its query and its last slash.
    pub fn base(&self) -> &str {
        self.url[..Position::AfterPath].trim_end_matches('/')
    }

    /// The target's scheme, host and port alone.
    pub fn server(&self) -> Self {
        let mut url = self.url.clone();
        url.set_path("/");
        url.set_query(None);
        Self {
            url,
            ..self.clone()
        }
    }

    /// `path` added to the target's. An empty one gives the target's with its query, and a link stays as it is.
    pub fn join(&self, path: &Template) -> Result<Template, Invalid> {
        match path.parts().first() {
            None => self.url[Position::BeforePath..]
                .replace("{{", "%7B%7B")
                .parse(),
            Some(Part::Text(_)) => {
                format!("{}{path}", self.url.path().trim_end_matches('/')).parse()
            }
            Some(Part::Placeholder(..)) => Ok(path.clone()),
        }
    }
}

impl FromStr for Target {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let bad = |why: &str, advice: &str| {
            // In what is no URL, a password may have any shape.
            let text = match (text.find("://").map_or(0, |at| at + 3), text.rfind('@')) {
                (start, Some(end)) if start < end => {
                    format!("{}{HIDDEN}{}", &text[..start], &text[end..])
                }
                _ => text.to_owned(),
            };
            Invalid::new(format!("`{text}` is not a usable URL: {why}"), advice)
        };
        if text.contains("{{") {
            let advice = "name it with --target, or in a run configuration";
            return Err(bad("a server cannot have a placeholder", advice));
        }
        if !text.contains("://") && text.ends_with(".toml") {
            return Err(bad("it looks like a plan", "run a plan with `testrig run`"));
        }
        if !text.contains("://") {
            return Err(bad("it has no scheme", "start it with http:// or https://"));
        }
        let example = "write it like http://127.0.0.1:8080/path";
        let mut url = Url::parse(text).map_err(|error| bad(&error.to_string(), example))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("only HTTP is spoken", "use http:// or https://"));
        }
        let credentials = (!url.username().is_empty() || url.password().is_some())
            .then(|| format!("{}:{}", url.username(), url.password().unwrap_or_default()).into());
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        Ok(Self { url, credentials })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.url.as_str())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

written_as_text!(Target, "a URL in quotes, such as \"http://127.0.0.1:8080\"");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_kept_out_of_all_that_is_shown_or_stored() {
        let target: Target = "http://ann:p%40ss@h/api".parse().unwrap();
        let shown = format!("{target} {target:?} {}", serde_json::json!(target));
        assert_eq!(shown, "http://h/api http://h/api \"http://h/api\"");
        assert_eq!(
            target.server().basic_credentials().unwrap(),
            BASE64_STANDARD.encode("ann:p@ss")
        );
    }

    #[test]
    fn a_path_is_added_to_the_targets_own() {
        let target: Target = "http://h/api/?key=1".parse().unwrap();
        let joined = |path: &str| target.join(&path.parse().unwrap()).unwrap().to_string();
        assert_eq!(
            ["/a?q=1", "", "{{ next }}"].map(joined),
            ["/api/a?q=1", "/api/?key=1", "{{ next }}"]
        );
    }
}
