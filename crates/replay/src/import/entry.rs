//! One request of a file, in the terms that all formats share.

use std::cmp::Reverse;
use std::collections::HashMap;

use testrig_plan::Method;
use url::{Position, Url, form_urlencoded};

use super::Import;
use super::captures::Capture;
use super::template::Template;
use crate::script::{Body, Headers, header};
use crate::{Request, Response};

pub(super) const NOT_HTTP: &str = "not HTTP, such as a data: or WebSocket URL";
pub(super) const NO_METHOD: &str = "not a request that can be replayed, such as a tunnel";
pub(super) const FROM_CACHE: &str = "answered from the client's cache (304), and expected as 200";

pub(super) struct Entry {
    /// The entry's name in the report. It holds no secret.
    pub name: String,
    pub request: Written,
    pub answer: Option<Response>,
    pub elapsed_ms: Option<f64>,
    /// Remarks for the report, if its answer is kept.
    pub remarks: Vec<String>,
    /// Variables that get a value just before it.
    pub sets: Vec<(String, String)>,
    /// Variables that get a value from its answer.
    pub captures: Vec<Capture>,
    pub cookies: Cookies,
    pub follows_redirects: bool,
}

pub(super) enum Written {
    Sent(Server, Request),
    Template(Box<Template>),
}

/// Which of the cookies that the target sets are sent back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cookies {
    None,
    /// The cookies that the request names, as the browser that it comes from would have renewed them.
    Named,
    All,
}

impl Cookies {
    pub fn all_unless(is_off: bool) -> Self {
        if is_off { Self::None } else { Self::All }
    }
}

impl Entry {
    pub fn new(name: String, request: Written, cookies: Cookies) -> Self {
        Self {
            name,
            request,
            answer: None,
            elapsed_ms: None,
            remarks: Vec::new(),
            sets: Vec::new(),
            captures: Vec::new(),
            cookies,
            follows_redirects: false,
        }
    }
}

/// A response of which nothing else is known.
pub(super) fn status_only(status: u16) -> Response {
    Response {
        status,
        headers: Vec::new(),
        body: Body::Unknown,
    }
}

/// Whether a request may change data. Many frameworks let a parameter or a header replace its method.
pub(super) fn is_write(
    method: &Method,
    path: &str,
    headers: &[(String, String)],
    body: &[u8],
) -> bool {
    const OVERRIDES: [&str; 4] = [
        "_method",
        "x-http-method-override",
        "x-http-method",
        "x-method-override",
    ];
    let overrides = |name: &str, value: &str| {
        OVERRIDES.iter().any(|one| one.eq_ignore_ascii_case(name))
            && !value.trim().is_empty()
            && !(value.trim().to_uppercase().parse::<Method>()).is_ok_and(|other| other.is_safe())
    };
    let query = path.split_once('?').map_or("", |(_, query)| query);
    let mut fields = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(body));
    !method.is_safe()
        || fields.any(|(name, value)| overrides(&name, &value))
        || headers.iter().any(|(name, value)| overrides(name, value))
}

pub(super) fn writes(request: &Request) -> bool {
    let Request { method, path, .. } = request;
    is_write(method, path, &request.headers, &request.body)
}

/// Adds a header, unless there is one of that name.
pub(super) fn set_default(headers: &mut Headers, name: &str, value: &str) {
    if header(headers, name).is_none() && !value.is_empty() {
        headers.push((name.to_owned(), value.replace(['\r', '\n'], "")));
    }
}

/// Where a file sends a request. Nothing is ever sent there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Server {
    /// The host with its port. It may be a variable with no value, or empty if the file names none.
    pub host: String,
    /// The server's origin, which is empty if it is not known.
    pub origin: String,
}

impl Server {
    pub fn of(url: &Url) -> Self {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        Self {
            host: host.to_owned(),
            origin: format!("{}://{host}", url.scheme()),
        }
    }
}

/// A URL, and its path with the query as that is written.
pub(super) fn split_url(text: &str) -> Result<(Url, String), &'static str> {
    let url = Url::parse(text).map_err(|_| "its URL cannot be read")?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(NOT_HTTP);
    }
    let text = text.trim().split('#').next().unwrap_or_default();
    let query = text.find('?').map_or("", |at| &text[at..]);
    let query = percent_encoding::utf8_percent_encode(query, percent_encoding::CONTROLS);
    let path = format!("{}{query}", url.path());
    Ok((url, path))
}

/// The hosts whose requests are kept.
pub(super) struct Hosts {
    pub names: Vec<String>,
    /// Whether the hosts were typed. A name without a port is then for any port.
    are_typed: bool,
}

impl Hosts {
    /// The hosts that were typed, or else the target's if the file has it, or else the one with the most requests.
    pub fn choose<'a>(import: &Import, counts: impl IntoIterator<Item = (&'a str, usize)>) -> Self {
        let mut totals: HashMap<&str, (usize, Reverse<usize>)> = HashMap::new();
        for (place, (host, count)) in counts.into_iter().enumerate() {
            totals.entry(host).or_insert((0, Reverse(place))).0 += count;
        }
        let (typed, target) = (&import.hosts[..], import.target.as_ref());
        let own = target.map(|line| line.primary().url().authority());
        let busiest = totals
            .into_iter()
            .max_by_key(|&(host, total)| (Some(host) == own, total));
        let bare = |host: &String| {
            let host = host.split_once("//").map_or(&**host, |(_, rest)| rest);
            host.split('/').next().unwrap_or_default().to_owned()
        };
        Self {
            names: match typed {
                [] => Vec::from_iter(busiest.map(|(host, _)| host.to_owned())),
                _ => typed.iter().map(bare).collect(),
            },
            are_typed: !typed.is_empty(),
        }
    }

    pub fn keeps(&self, host: &str) -> bool {
        let without_port = host.rsplit_once(':').filter(|_| self.are_typed);
        self.names.iter().any(|name| {
            name.eq_ignore_ascii_case(host)
                || without_port.is_some_and(|(bare, _)| name.eq_ignore_ascii_case(bare))
        })
    }
}
