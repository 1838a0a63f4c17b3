//! What one pass through a script has gathered: the values of its links, and its cookies.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::collections::{HashMap, HashSet};

use regex::bytes::regex;
use testrig_http::{Escape, Incoming, Jar, text};
use testrig_plan::Target;
use testrig_protocol::replay::Reason;
use url::Url;

use super::Replayer;
use crate::headers::{Cookie, SET_COOKIE};
use crate::placeholders::{self, HOST, ORIGIN};
use crate::record::{Known, fingerprint, host_of};
use crate::rules::Source;
use crate::script::{escape_in, header};
use crate::{Case, Request, Response, Script, shapes, wire};

#[derive(Default)]
pub(super) struct Pass {
    values: HashMap<String, String>,
    /// The names of the values that `known` has yet to hear of. It is needed only to show or keep a response.
    unheard: RefCell<Vec<String>>,
    known: RefCell<Option<Known>>,
    jar: Option<Box<Jar>>,
    /// The latest value of each cookie, whatever its path, and the link that follows it.
    cookies: HashMap<String, (Option<String>, Option<String>)>,
    /// Cookies that a failed case did not set.
    owed: HashSet<String>,
    /// The links of cookies that a failed case was to renew. They have the value from before.
    stale: HashSet<String>,
}

/// A pass, with all else that gives a placeholder its value.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub pass: &'a Pass,
    pub replayer: &'a Replayer,
    pub target: &'a Target,
}

fn url_of(target: &Target, path: &str) -> Url {
    [target.base(), path]
        .concat()
        .parse()
        .unwrap_or_else(|_| target.url().clone())
}

impl Pass {
    fn set(&mut self, name: &str, value: Option<String>) {
        match value {
            Some(value) => _ = self.values.insert(name.to_owned(), value),
            None => _ = self.values.remove(name),
        }
        self.stale.remove(name);
        self.unheard.get_mut().push(name.to_owned());
    }

    /// Keeps the cookies of an answer to `case`. The link of one that is renewed follows it.
    pub fn take_cookies(
        &mut self,
        incoming: &Incoming,
        case: &Case,
        (target, uses_jar): (&Target, bool),
    ) {
        for (_, line) in incoming
            .headers()
            .filter(|(name, _)| name.eq_ignore_ascii_case(b"set-cookie"))
        {
            if uses_jar {
                self.jar
                    .get_or_insert_default()
                    .take(line, &url_of(target, &case.request.path));
            }
            let line = text::of_header(line);
            let Some((name, value)) = wire::cookies(&line)
                .next()
                .filter(|(_, value)| !value.is_empty())
            else {
                continue;
            };
            self.owed.remove(name);
            let (latest, link) = self.cookies.entry(name.to_owned()).or_default();
            *latest = Some(value.to_owned());
            let is_relinked = case
                .links
                .iter()
                .any(|link| matches!(&link.source, Source::Cookie(own) if own == name));
            if let Some(link) = link.clone().filter(|_| !is_relinked) {
                self.set(&link, Some(value.to_owned()));
            }
        }
    }

    /// Gives the links of a case their values, or with no `response` takes them away. Returns the
    /// first that has none, of those that are `used`.
    pub fn take_links<'c>(
        &mut self,
        case: &'c Case,
        response: Option<&Response>,
        used: &HashSet<String>,
    ) -> Option<&'c str> {
        let mut missing = None;
        for link in &case.links {
            let value = match &link.source {
                Source::Cookie(name) => {
                    let (latest, follower) = self.cookies.entry(name.clone()).or_default();
                    *follower = Some(link.name.clone());
                    latest.clone()
                }
                _ => response.and_then(|response| link.find(response)),
            };
            let value = value.filter(|value| !value.is_empty());
            missing = missing
                .or((value.is_none() && used.contains(&link.name)).then_some(link.name.as_str()));
            self.set(&link.name, value);
            self.stale
                .extend(response.is_none().then(|| link.name.clone()));
        }
        missing
    }

    /// The links of a case whose values are too plain to be known wherever they stand.
    pub fn short_ids(&self, case: &Case) -> Vec<(String, String)> {
        let short = case.links.iter().filter_map(|link| {
            let value = self.values.get(&link.name)?;
            (!shapes::is_generated(value)).then(|| (link.name.clone(), value.clone()))
        });
        short.collect()
    }

    /// Notes the cookies that a failed case was to set, and did not. A script that lists its cookies says
    /// itself which cases need them.
    pub fn fail(&mut self, case: &Case, script: &Script) {
        if script.control.lists_cookies {
            return;
        }
        let is_set = |line: &&str| Cookie::read(line).is_some_and(|cookie| !cookie.is_removal);
        let recorded = case.response.lines(SET_COOKIE).filter(is_set);
        let recorded = recorded.filter_map(|line| Some(wire::cookies(line).next()?.0));
        let is_unset = |name: &&str| self.cookies.get(*name).is_none_or(|one| one.0.is_none());
        let owed = Vec::from_iter(recorded.filter(is_unset).map(str::to_owned));
        self.owed.extend(owed);
    }
}

impl<'a> Scope<'a> {
    fn value(self, name: &str) -> Option<&'a str> {
        match name {
            ORIGIN => Some(self.target.base()),
            HOST => host_of(self.target.base()),
            _ => self
                .pass
                .values
                .get(name)
                .or(self.replayer.variables.get(name))
                .map(String::as_str),
        }
    }

    fn is_missing(self, name: &str) -> bool {
        self.value(name).is_none() && self.replayer.linked.contains(name)
    }

    /// A value that a case's request cannot do without. It can do without a cookie.
    pub fn lack(self, case: &'a Case) -> Option<&'a str> {
        let headers = case
            .request
            .headers
            .iter()
            .filter(|(name, _)| !name.eq_ignore_ascii_case("cookie"));
        let texts = [case.request.path.as_bytes(), &case.request.body]
            .into_iter()
            .chain(headers.map(|(_, value)| value.as_bytes()));
        texts
            .flat_map(placeholders::names)
            .find(|name| self.is_missing(name))
    }

    /// A cookie, or a value of another case, for want of which its answer may differ.
    pub fn excuse(self, case: &'a Case, reason: Reason) -> Option<&'a str> {
        let cookies = header(&case.request.headers, "cookie").map(str::as_bytes);
        let compared = (case.response.headers.iter())
            .filter(|(name, _)| !name.eq_ignore_ascii_case(SET_COOKIE));
        let mut names = cookies
            .into_iter()
            .chain(compared.map(|(_, value)| value.as_bytes()))
            .chain([case.response.bytes()])
            .flat_map(placeholders::names);
        let is_own = |name: &str| case.links.iter().any(|link| link.name == name);
        names
            .find(|name| {
                (self.is_missing(name)
                    || reason == Reason::Result && self.pass.stale.contains(*name))
                    && !is_own(name)
            })
            .or(self.pass.owed.iter().min().map(String::as_str))
    }

    pub fn has_jar(self) -> bool {
        self.pass.jar.is_some()
    }

    pub fn request(self, request: &Request) -> Request {
        let fill = |text: &[u8], place| placeholders::fill(text, place, |name| self.value(name));
        let path = placeholders::string(fill(request.path.as_bytes(), Escape::Component));
        let (mut headers, mut cookies) = (Vec::new(), Vec::new());
        let stored = self
            .pass
            .jar
            .iter()
            .flat_map(|jar| jar.sent_to(&url_of(self.target, &path)));
        let stored =
            Vec::from_iter(stored.map(|pair| pair.map(|part| text::of_header(&part).into_owned())));
        for (name, value) in &request.headers {
            if !name.eq_ignore_ascii_case("cookie") {
                headers.push((
                    name.clone(),
                    placeholders::string(fill(value.as_bytes(), Escape::Header)),
                ));
                continue;
            }
            let pairs = value
                .split(';')
                .map(str::trim)
                .filter(|pair| !pair.is_empty());
            let is_stale = |pair: &str| {
                stored
                    .iter()
                    .any(|[name, _]| pair.split('=').next() == Some(name))
            };
            let pairs = pairs.filter(|pair| {
                !is_stale(pair)
                    && !placeholders::names(pair.as_bytes()).any(|name| self.is_missing(name))
            });
            cookies.extend(
                pairs.map(|pair| placeholders::string(fill(pair.as_bytes(), Escape::Header))),
            );
        }
        cookies.extend(stored.iter().map(|[name, value]| format!("{name}={value}")));
        headers.extend((!cookies.is_empty()).then(|| ("Cookie".to_owned(), cookies.join("; "))));
        Request {
            method: request.method.clone(),
            path,
            headers,
            body: fill(&request.body, escape_in(&request.headers, &request.body)),
        }
    }

    /// What is expected.
    pub fn response(self, response: &Response) -> Response {
        let body = escape_in(&response.headers, response.bytes());
        response.map(|header, text| self.fill(text, header.map_or(body, |_| Escape::Header)))
    }

    /// A text that is expected, with a mark for each value that is hidden or missing.
    pub fn fill(self, text: &[u8], place: Escape) -> Vec<u8> {
        let mark = |name: &str| {
            let missing = self.is_missing(name).then_some(placeholders::MISSING_MARK);
            missing.or((name == placeholders::HIDDEN).then_some(placeholders::HIDDEN_MARK))
        };
        placeholders::fill(text, place, |name| self.value(name).or(mark(name)))
    }

    /// An answer that names the recorded server, as a fixed link does, is taken to name this one.
    pub fn rehomed(self, response: &Response) -> Option<Response> {
        let recorded = self.replayer.script.control.recorded_on.as_ref()?;
        let base = self.target.base();
        let host = host_of(base).filter(|_| fingerprint(base) != *recorded)?;
        let link = regex!(
            r#"(https?:)?(//|\\/\\/|")([A-Za-z0-9.-]+\.[A-Za-z0-9-]+(?::[0-9]+)?|localhost(?::[0-9]+)?)"#
        );
        let rehomed = response.map(|_, text| {
            let links = link.captures_iter(text).filter(|link| {
                fingerprint(&format!("//{}", String::from_utf8_lossy(&link[3]))) == *recorded
            });
            let edits = links.filter_map(|link| match link.get(1).filter(|_| &link[2] == b"//") {
                Some(_) => Some((link.get_match().range(), base)),
                None => Some((link.get(3)?.range(), host)),
            });
            placeholders::splice(text, edits)
        });
        (rehomed != *response).then_some(rehomed)
    }

    /// All the values, to take them out of texts.
    pub fn known(self) -> Ref<'a, Known> {
        let mut slot = self.pass.known.borrow_mut();
        let known = slot.get_or_insert_with(|| {
            let mut known = Known::default();
            self.replayer.variables.iter().for_each(|(name, value)| {
                match self.replayer.script.control.secrets.contains(name) && !value.is_empty() {
                    true => {
                        known.add_declared(name, value);
                        known.short.add(name, value);
                    }
                    false => known.add(name, value, true),
                }
            });
            known
        });
        known.set_origin(self.target.base());
        for name in self.pass.unheard.take() {
            if let Some(value) = self.pass.values.get(&name) {
                known.add(&name, value, false);
            }
        }
        drop(slot);
        Ref::map(self.pass.known.borrow(), |known| {
            known.as_ref().expect("it was just made")
        })
    }

    /// The expected response, which is only borrowed if it has no placeholders.
    pub fn expected(self, case: usize) -> Cow<'a, Response> {
        let recorded = &self.replayer.script.cases[case].response;
        match self.replayer.prepared_cases[case].expects_values {
            true => Cow::Owned(self.response(recorded)),
            false => Cow::Borrowed(recorded),
        }
    }
}
