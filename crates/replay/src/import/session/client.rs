//! Sends requests to the target as the file's own client would: with its cookies, and following its redirects.

use testrig_http::{Caller, Jar, text};
use testrig_protocol::Cause;
use url::{Position, Url};

use super::{Filled, Step, Stop};
use crate::import::entry::{Cookies, Entry, Hosts, Server};
use crate::script::{header_lines, remove_header};
use crate::{Line, Request, Response, placeholders, wire};

const MOST_REDIRECTS: usize = 10;
/// A shorter value of a cookie may turn up elsewhere by chance.
const SHORTEST_TOKEN: usize = 8;

pub(super) struct Client<'a> {
    line: &'a Line,
    caller: Caller,
    jar: Jar,
    /// The target's path, if the file's paths have it already.
    prefix: &'a str,
    has_reached_it: bool,
}

pub(super) fn location(response: &Response) -> Option<&str> {
    let is_redirect = matches!(response.status, 301..=303 | 307 | 308);
    response.header("location").filter(|_| is_redirect)
}

/// `path` without the `prefix`, if it lies below that.
fn below(path: &str, prefix: &str) -> Option<String> {
    match path.strip_prefix(prefix)? {
        rest if rest.starts_with('/') => Some(rest.to_owned()),
        rest if rest.is_empty() || rest.starts_with('?') => Some(format!("/{rest}")),
        _ => None,
    }
}

impl<'a> Client<'a> {
    /// `paths` are those of the file.
    pub fn new<'p>(line: &'a Line, mut paths: impl Iterator<Item = &'p str>) -> Self {
        let prefix = line.primary().url().path().trim_end_matches('/');
        let is_in_paths = paths.all(|path| below(path, prefix).is_some());
        Self {
            line,
            caller: Caller::default(),
            jar: Jar::default(),
            prefix: if is_in_paths { prefix } else { "" },
            has_reached_it: false,
        }
    }

    pub fn is_at(&self, host: &str) -> bool {
        self.line.primary().url().authority() == host
    }

    fn url(&self, path: &str) -> Url {
        let target = self.line.primary();
        let url = [target.base(), path].concat().parse();
        url.unwrap_or_else(|_| target.url().clone())
    }

    /// Makes a request to the file's `server` one to the target.
    fn aim(&self, request: &mut Request, server: &Server, cookies: Cookies) {
        let own = self.line.primary().url();
        let prefix = match self.is_at(&server.host) {
            true => own.path().trim_end_matches('/'),
            false => self.prefix,
        };
        request.path = below(&request.path, prefix).unwrap_or(request.path.clone());
        for (name, value) in &mut request.headers {
            let names_a_page = ["origin", "referer"].contains(&&*name.to_lowercase());
            if let Some(rest) = value.strip_prefix(&server.origin)
                && names_a_page
                && !server.origin.is_empty()
                && (rest.is_empty() || rest.starts_with('/'))
            {
                *value = format!("{}{rest}", &own[..Position::BeforePath]);
            }
        }
        self.add_cookies(request, cookies);
    }

    fn add_cookies(&self, request: &mut Request, which: Cookies) {
        let stored = self.jar.sent_to(&self.url(&request.path));
        let stored = stored.into_iter().filter(|_| which != Cookies::None);
        let own = header_lines(&request.headers, "cookie").flat_map(wire::cookies);
        let written = Vec::from_iter(own.map(|(name, value)| [name, value].map(str::to_owned)));
        let mut cookies = written.clone();
        for pair in stored {
            let [name, fresh] = pair.map(|part| text::of_header(&part).into_owned());
            match cookies.iter_mut().find(|[own, _]| *own == name) {
                Some([_, value]) => {
                    renew(request, &std::mem::replace(value, fresh.clone()), &fresh)
                }
                None if which == Cookies::All => cookies.push([name, fresh]),
                None => {}
            }
        }
        if cookies != written {
            let line = Vec::from_iter(cookies.iter().map(|pair| pair.join("="))).join("; ");
            remove_header(&mut request.headers, "cookie");
            request.headers.push(("Cookie".to_owned(), line));
        }
    }

    /// Returns a step for the request, and one for each redirect that is followed.
    pub async fn send(
        &mut self,
        entry: &Entry,
        mut filled: Filled,
        hosts: &Hosts,
    ) -> Result<Vec<Step>, Stop> {
        let mut chain = Vec::new();
        loop {
            let (mut request, mut stand_ins) = (filled.request.clone(), filled.stand_ins.clone());
            self.aim(&mut request, &filled.server, entry.cookies);
            if let Some((request, _)) = &mut stand_ins {
                self.aim(request, &filled.server, entry.cookies);
            }
            let url = self.url(&request.path);
            let exchange = match self.line.send_on(&mut self.caller, request).await {
                Ok(answer) => answer.exchange,
                Err(cause) if self.is_fatal(cause) => return Err(Stop::Unreached(cause)),
                Err(cause) => {
                    return Err(format!("the target gave no answer: {}", cause.name()).into());
                }
            };
            self.has_reached_it = true;
            for line in exchange.response.lines("set-cookie") {
                if entry.cookies != Cookies::None {
                    self.jar.take(line.as_bytes(), &url);
                }
            }
            let follows = entry.follows_redirects && chain.len() < MOST_REDIRECTS;
            let next = location(&exchange.response).filter(|_| follows);
            let next = next.and_then(|location| self.path_of(&url.join(location).ok()?, hosts));
            let status = exchange.response.status;
            chain.push(Step {
                exchange,
                stand_ins,
            });
            let Some((server, path)) = next else {
                return Ok(chain);
            };
            let other = filled.stand_ins.iter_mut().map(|(request, _)| request);
            for request in other.chain([&mut filled.request]) {
                redirect(request, status, &path);
            }
            filled.server.host = server.host;
        }
    }

    /// Whether no other request would get an answer either.
    fn is_fatal(&self, cause: Cause) -> bool {
        let is_of_the_answer =
            matches!(cause, Cause::Timeout | Cause::TooLarge | Cause::Undecodable);
        matches!(
            cause,
            Cause::Refused | Cause::Unreachable | Cause::ConnectTimeout
        ) || !self.has_reached_it && !is_of_the_answer
    }

    /// Where a link leads, if the target answers for that. It does for the file's own host, too.
    fn path_of(&self, link: &Url, hosts: &Hosts) -> Option<(Server, String)> {
        let server = Server::of(link);
        let path = &link[Position::BeforePath..Position::AfterQuery];
        let own = self.line.primary().url();
        let is_served = match self.is_at(&server.host) {
            true => {
                own.scheme() == link.scheme()
                    && below(path, own.path().trim_end_matches('/')).is_some()
            }
            false => hosts.keeps(&server.host),
        };
        is_served.then(|| (server, path.to_owned()))
    }
}

fn redirect(request: &mut Request, status: u16, path: &str) {
    path.clone_into(&mut request.path);
    if status <= 303 && request.method.as_str() != "HEAD" {
        (request.method, request.body) = (testrig_plan::Method::GET, Vec::new());
        remove_header(&mut request.headers, "content-type");
    }
}

/// A page copies the value of a cookie into a header or a form, against forged requests. So that is renewed with it.
fn renew(request: &mut Request, stale: &str, fresh: &str) {
    if stale.len() < SHORTEST_TOKEN {
        return;
    }
    let decoded = [stale, fresh].map(placeholders::decoded);
    for (stale, fresh) in [(stale, fresh), (&decoded[0], &decoded[1])] {
        let headers = request.headers.iter_mut().map(|(_, value)| value);
        headers
            .filter(|value| *value == stale)
            .for_each(|value| fresh.clone_into(value));
        let edits = placeholders::places(&request.body, stale).map(|place| (place, fresh));
        request.body = placeholders::splice(&request.body, edits);
    }
}
