//! HAR files, as browsers and proxies really write them.

mod body;
mod fields;
mod request;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use self::fields::{File, Item, Pair, Received};
use super::entry::{Cookies, Entry, FROM_CACHE, Server, Written, set_default, split_url};
use super::files::{Folder, Input};
use super::{Import, Report, json};
use crate::script::{Body, Headers, header};
use crate::{Response, shapes, wire};

const NO_RESPONSE: &str = "no response was recorded (status 0)";
const CACHED: &str = "the browser took it from its cache, and sent nothing";

/// What the reading of an entry depends on.
struct Har<'a> {
    folder: &'a Folder,
    /// The program that wrote the file, in small letters.
    creator: String,
    /// With a target, an entry with no response is of use.
    has_target: bool,
}

pub(super) fn entries(
    mut input: Input,
    import: &Import,
    report: &mut Report,
) -> Result<Vec<Entry>, testrig_plan::Invalid> {
    let File { log } = json::parse(&input.text()?, &input.name, "a HAR file")?;
    let har = Har {
        folder: &input.folder,
        creator: json::text(&log.creator["name"]).to_lowercase(),
        has_target: import.target.is_some(),
    };
    let mut items = Vec::from_iter(log.entries.into_iter().flatten());
    let start = |item: &Item| item.started_date_time.parse::<jiff::Timestamp>().ok();
    // With a time missing, the order of the file is the better guess.
    if items.iter().all(|item| start(item).is_some()) {
        items.sort_by_cached_key(start);
    }
    let (mut entries, mut fetched) = (Vec::new(), HashSet::new());
    for item in items {
        let is_new = fetched.insert(item.request.as_ref().map(|sent| sent.url.to_string()));
        let is_cached = har.is_cached(&item);
        match har.entry(item) {
            // A script gains from what the cache held. A load must not ask for more than the browser did.
            Ok(entry) if is_cached && (import.as_plan || !is_new) => {
                report.drop(&entry.name, CACHED)
            }
            Ok(mut entry) => {
                let remark = "taken from the browser's cache, and so perhaps out of date";
                entry.remarks.extend(is_cached.then(|| remark.to_owned()));
                entries.push(entry);
            }
            Err((name, why)) => report.drop(&name, &why),
        }
    }
    Ok(entries)
}

fn headers(pairs: &[Pair]) -> Headers {
    let lines = pairs.iter().flat_map(|pair| {
        let lines = match pair.name.eq_ignore_ascii_case("set-cookie") {
            true => separate_cookies(&pair.value),
            false => pair.value.split('\n').collect(),
        };
        (lines.into_iter()).map(|value| (pair.name.trim().to_owned(), value.trim().to_owned()))
    });
    // The pseudo-headers of HTTP/2 are no valid names.
    Vec::from_iter(lines.filter(|(name, value)| wire::check_header(name, value).is_ok()))
}

/// Firefox joins the lines of `Set-Cookie` with line breaks, and Safari with commas, which dates have too.
fn separate_cookies(joined: &str) -> Vec<&str> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| shapes::regex(r"\n|(, )[\w!#$%&'*+.^`|~-]+="));
    let (mut lines, mut start) = (Vec::new(), 0);
    for found in JOINT.captures_iter(joined) {
        let joint = found.get(1).unwrap_or(found.get_match());
        lines.push(&joined[start..joint.start()]);
        start = joint.end();
    }
    lines.push(&joined[start..]);
    lines
}

fn is_set(flag: &serde_json::Value) -> bool {
    !matches!(json::text(flag).as_str(), "" | "false" | "0")
}

impl Har<'_> {
    fn is_cached(&self, item: &Item) -> bool {
        let response = item.response.as_ref();
        let Some(received) = response.filter(|one| one.status.0 != Some(304.0)) else {
            return false;
        };
        // Firefox has no mark for an answer from its cache.
        let took_no_time = self.creator == "firefox"
            && item.time.0 == Some(0.0)
            && item.server_address.is_empty()
            && received.headers_size.0.is_none_or(|size| size <= 0.0);
        is_set(&item.from_cache)
            || is_set(&received.from_disk_cache)
            || item.fetch_type.ends_with("Cache")
            || took_no_time
    }

    /// Reads an entry. An error has its name, if it has one, and why it is of no use.
    fn entry(&self, item: Item) -> Result<Entry, (String, String)> {
        let unnamed = |why: &str| (String::new(), why.to_owned());
        let sent = item.request.ok_or(unnamed("it has no request"))?;
        let (url, path) = split_url(&sent.url).map_err(unnamed)?;
        let received = item.response.unwrap_or_default();
        let own = headers(&received.headers);
        let status = match received.status.0.map(|status| status as i64) {
            _ if header(&own, "non-authoritative-reason").is_some() => {
                return Err(unnamed("a redirect that the browser made itself"));
            }
            _ if is_set(&item.was_fulfilled) => {
                return Err(unnamed("a test's mock answered it, and not the server"));
            }
            Some(101) => return Err(unnamed("a switch to another protocol")),
            Some(status @ 200..1000) => Some(status as u16),
            _ if self.has_target => None,
            _ => return Err(unnamed(NO_RESPONSE)),
        };
        let name = name_of(&sent.method, &path);
        let mut remarks = Vec::new();
        let request = request::read(sent, path, self, &mut remarks);
        let request = request.map_err(|why| (name.clone(), why))?;
        let has_body = request.method.as_str() != "HEAD" && !matches!(status, Some(204 | 205));
        let answer = status.map(|status| {
            let mut response = response(status, own, &received);
            if has_body {
                let content = received.content.unwrap_or_default();
                remarks.extend(body::of_response(content, &mut response, self));
            }
            if status == 304 {
                response.status = 200;
                remarks.push(FROM_CACHE.to_owned());
            }
            response
        });
        let request = Written::Sent(Server::of(&url), request);
        Ok(Entry {
            answer,
            elapsed_ms: item.time.0.filter(|time| (0.0..1e12).contains(time)),
            remarks,
            ..Entry::new(name, request, Cookies::Named)
        })
    }
}

/// A request's name, without its query and its ids, which may be secrets.
fn name_of(method: &str, path: &str) -> String {
    let segments = path.split(['?', ';']).next().unwrap_or_default().split('/');
    let folded = segments.map(|one| match one.len() > 40 || shapes::is_id(one) {
        true => "{id}",
        false => one,
    });
    format!("{method} {}", Vec::from_iter(folded).join("/"))
}

/// A response with no body yet. Some tools have a header only in a field of its own.
fn response(status: u16, mut headers: Headers, received: &Received) -> Response {
    if header(&headers, "set-cookie").is_none() {
        let lines = received.cookies.iter().filter(|one| !one.name.is_empty());
        headers.extend(lines.map(|cookie| ("Set-Cookie".to_owned(), cookie.as_set_cookie())));
    }
    if status / 100 == 3 {
        set_default(&mut headers, "Location", &received.redirect);
    }
    Response {
        status,
        headers,
        body: Body::Unknown,
    }
}
