//! The URLs that requests go to.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use testrig_secrets::HIDDEN;
use url::{Host, Position, Url};

use crate::{Invalid, Method, Part, Template, written_as_text};

/// What is spoken to a server. Each begins as HTTP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    #[default]
    Http,
    WebSocket,
    Grpc,
}

impl Protocol {
    /// The scheme without TLS. With TLS, it has an `s` at its end.
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::WebSocket => "ws",
            Self::Grpc => "grpc",
        }
    }

    /// What stands for the method in a step that is no plain request.
    pub fn method(self) -> Option<Method> {
        self.scheme().parse().ok().filter(|_| self != Self::Http)
    }
}

/// The URL of a server, in one of the protocols.
#[derive(Clone)]
pub struct Target {
    /// This has `http` or `https`, whatever the protocol.
    url: Url,
    protocol: Protocol,
    /// The URL with the protocol's scheme.
    shown: String,
    /// The `user:password` that the URL was typed with, which is neither shown, stored nor compared.
    credentials: Option<Box<str>>,
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.shown == other.shown
    }
}

impl Eq for Target {}

impl Target {
    fn new(url: Url, protocol: Protocol, credentials: Option<Box<str>>) -> Self {
        let shown = url.as_str().replacen("http", protocol.scheme(), 1);
        Self {
            url,
            protocol,
            shown,
            credentials,
        }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The same address in another protocol.
    pub fn speaking(&self, protocol: Protocol) -> Self {
        Self::new(self.url.clone(), protocol, self.credentials.clone())
    }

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
        let (scheme, rest) = self.shown.split_once("://").unwrap_or_default();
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
        self.shown[..self.shown.len() - self.url[Position::AfterPath..].len()].trim_end_matches('/')
    }

    /// The target's scheme, host and port alone.
    pub fn server(&self) -> Self {
        let mut url = self.url.clone();
        url.set_path("/");
        url.set_query(None);
        Self::new(url, self.protocol, self.credentials.clone())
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
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let mut protocols = [Protocol::Http, Protocol::WebSocket, Protocol::Grpc].into_iter();
        let found = protocols.find_map(|one| Some((one, scheme.strip_prefix(one.scheme())?)));
        let Some((protocol, secure @ ("" | "s"))) = found else {
            let advice = "use http://, ws:// or grpc://, with an s for TLS";
            return Err(bad("only HTTP, WebSocket and gRPC are spoken", advice));
        };
        let url = Url::parse(&format!("http{secure}://{rest}"));
        let mut url = url.map_err(|error| bad(&error.to_string(), example))?;
        let credentials = (!url.username().is_empty() || url.password().is_some())
            .then(|| format!("{}:{}", url.username(), url.password().unwrap_or_default()).into());
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        Ok(Self::new(url, protocol, credentials))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.shown)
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
    fn a_target_keeps_its_protocol_in_all_that_is_shown_or_stored() {
        let target: Target = "WSS://ann:x@h:443/a/?b".parse().unwrap();
        let shown = [target.base(), &target.as_typed(), target.url().as_str()].join(" ");
        assert_eq!(shown, "wss://h/a wss://ann:x@h/a/?b https://h/a/?b");
        assert_eq!(
            target.server().speaking(Protocol::Grpc).to_string(),
            "grpcs://h/"
        );
        assert!("wsx://h".parse::<Target>().is_err());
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
