//! The URLs in attributes, and the parts of a link. A `base` element has no effect, as in k6.

use percent_encoding::percent_decode_str;
use url::Url;

use super::document::Node;

impl Node<'_> {
    /// A whole URL stays as it is written, and so does any link on a page that has no URL.
    pub(super) fn resolved(self, link: &str) -> String {
        let page = Url::parse(&self.document.url).ok();
        let page = page.filter(|_| Url::parse(link).is_err());
        let whole = page.and_then(|page| page.join(link).ok());
        whole.map_or_else(|| link.to_owned(), String::from)
    }

    /// The part of the `href` that an anchor's method of this name gives.
    pub(super) fn link_part(self, name: &str) -> String {
        let link = self.attribute("href").map(|link| self.resolved(link));
        Parts::of(&link.unwrap_or_default()).get(name)
    }
}

/// The url crate would drop a usual port and escape a path, which k6 does not.
#[derive(Default)]
struct Parts<'a> {
    scheme: &'a str,
    login: &'a str,
    /// The host with its port.
    server: &'a str,
    path: &'a str,
    query: &'a str,
    fragment: &'a str,
}

impl<'a> Parts<'a> {
    fn of(link: &'a str) -> Self {
        let (link, fragment) = link.split_once('#').unwrap_or((link, ""));
        let (link, query) = link.split_once('?').unwrap_or((link, ""));
        let scheme = link.split_once(':').filter(|(one, _)| !one.contains('/'));
        let (scheme, link) = scheme.unwrap_or(("", link));
        let (authority, path) = match link.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None if scheme.is_empty() || link.starts_with('/') => ("", link),
            None => ("", ""),
        };
        let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        if server.contains('[') != server.contains(']') {
            return Self::default();
        }
        Self {
            scheme,
            login,
            server,
            path,
            query,
            fragment,
        }
    }

    fn get(&self, name: &str) -> String {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let marked = |mark, text: &str| match text {
            "" => String::new(),
            _ => format!("{mark}{text}"),
        };
        let scheme = self.scheme.to_ascii_lowercase();
        let with_port = self.server.rsplit_once(':');
        let with_port = with_port.filter(|(_, port)| !port.contains(']'));
        let (host, port) = with_port.unwrap_or((self.server, ""));
        let (username, password) = self.login.split_once(':').unwrap_or((self.login, ""));
        match name {
            "hash" => marked('#', &decoded(self.fragment)),
            "host" if matches!((&*scheme, port), ("http", "80") | ("https", "443")) => host.into(),
            "host" => self.server.into(),
            "hostname" => host.into(),
            "origin" if !scheme.is_empty() => format!("{scheme}://{}", self.server),
            "password" => decoded(password),
            "pathname" if !self.path.is_empty() => decoded(&from_root(self.path)),
            "port" => port.into(),
            "protocol" if scheme.is_empty() => ":".into(),
            "protocol" => scheme,
            "search" => marked('?', self.query),
            "username" => decoded(username),
            _ => String::new(),
        }
    }
}

fn from_root(path: &str) -> String {
    let whole = Url::parse("page:/").and_then(|root| root.join(path));
    whole.map_or_else(|_| path.to_owned(), |url| url.path().to_owned())
}

#[cfg(test)]
mod tests {
    use super::super::Document;

    #[test]
    fn a_link_starts_at_the_url_of_its_page() {
        let page = Document {
            entries: Vec::new(),
            url: "http://shop.test/d/p?q=1".to_owned(),
            _charges: Vec::new(),
        };
        for (link, whole) in [
            ("", "http://shop.test/d/p?q=1"),
            ("../a b?y", "http://shop.test/a%20b?y"),
            ("https://other.test:443", "https://other.test:443"),
        ] {
            assert_eq!(page.root().resolved(link), whole);
        }
    }
}
