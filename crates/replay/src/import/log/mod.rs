//! Access logs. They are read line by line, so that one of any length gives a mix.

mod line;
mod routes;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use testrig_plan::{Invalid, Method};

use self::routes::Routes;
pub(super) use self::routes::{Kind, Route};
use super::entry::{
    Cookies, Entry, FROM_CACHE, Hosts, NO_METHOD, Server, Written, is_write, set_default,
    split_url, status_only,
};
use super::files::Input;
use super::session::WRITE;
use super::variables::Variables;
use super::{Import, MOST_ENTRIES, Report};
use crate::Request;

const LONGEST_LINE: u64 = 1 << 20;
const LONGEST_PATH: usize = 8 << 10;
const MOST_HOSTS: usize = 10_000;
const SHARED: &str = "sent with the first of the log's many tokens, in place of their own";
const NO_BODY: &str = "sent without their body, which a log does not have";

/// A request of a log that can be sent again.
struct Hit {
    host: String,
    method: Method,
    path: String,
    /// The status that a client without a cache gets.
    status: u16,
    was_cached: bool,
    agent: String,
    time: Option<i64>,
}

pub(super) fn is_line(text: &[u8]) -> bool {
    line::read(text).is_some()
}

impl Hit {
    /// Reads a line of the log, or says why it is dropped.
    fn read(text: &[u8], import: &Import) -> Result<Self, &'static str> {
        let logged = line::read(text).ok_or("not a line of an access log")?;
        let is_word = logged.method.len() <= 20
            && logged.method.bytes().all(|byte| byte.is_ascii_uppercase());
        let method = logged.method.parse::<Method>().ok();
        let method = method.filter(|_| is_word).ok_or(NO_METHOD)?;
        let (host, path) = match logged.target.starts_with('/') {
            true => (logged.host.to_lowercase(), logged.target),
            false => split_url(&logged.target)
                .map(|(url, path)| (Server::of(&url).host, path))
                .map_err(|_| NO_METHOD)?,
        };
        let status = match logged.status {
            _ if path.len() > LONGEST_PATH => return Err("its URL has over 8 KiB"),
            101 => return Err("a switch to another protocol"),
            ..200 | 408 | 444 | 499 | 600.. => return Err("it got no answer"),
            429 | 500.. => {
                return Err(
                    "the server was overloaded or failed (429 or 5xx), which is no known good",
                );
            }
            _ if !import.allow_writes && is_write(&method, &path, &[], &[]) => return Err(WRITE),
            // The log has neither the cache's headers nor the range.
            206 | 304 => 200,
            status => status,
        };
        Ok(Self {
            host,
            method,
            path: path.split('#').next().unwrap_or_default().to_owned(),
            status,
            was_cached: logged.status == 304,
            agent: logged.agent,
            time: logged.time,
        })
    }

    fn lacks_its_body(&self) -> bool {
        matches!(self.method.as_str(), "POST" | "PUT" | "PATCH")
    }
}

fn each_hit(
    mut input: Input,
    import: &Import,
    report: &mut Report,
    mut take: impl FnMut(Hit, usize, &mut Report) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    input.each_line(LONGEST_LINE, |number, text| match Hit::read(text, import) {
        Ok(hit) => take(hit, number, report),
        Err(why) => {
            report.drop(&format!("line {number}"), why);
            Ok(())
        }
    })
}

/// An entry for each line, with its status as all that is known of the answer.
pub(super) fn entries(
    input: Input,
    import: &Import,
    variables: &mut Variables,
    report: &mut Report,
) -> Result<Vec<Entry>, Invalid> {
    let (mut entries, mut found) = (Vec::new(), secrets::Found::default());
    each_hit(input, import, report, |mut hit, number, _| {
        if entries.len() == MOST_ENTRIES {
            return Err(import.too_many());
        }
        let shares_a_secret = found.declare(&mut hit.path, variables);
        let remarks = [
            (hit.was_cached, FROM_CACHE),
            (hit.lacks_its_body(), NO_BODY),
            (shares_a_secret, SHARED),
        ];
        let remarks = remarks.into_iter().filter(|(holds, _)| *holds);
        let mut headers = Vec::new();
        set_default(&mut headers, "User-Agent", hit.agent.trim_matches('-'));
        let request = Request {
            method: hit.method,
            path: hit.path,
            headers,
            body: Vec::new(),
        };
        let server = Server {
            host: hit.host,
            origin: String::new(),
        };
        let request = Written::Sent(server, request);
        entries.push(Entry {
            answer: Some(status_only(hit.status)),
            remarks: remarks.map(|(_, remark)| remark.to_owned()).collect(),
            ..Entry::new(format!("line {number}"), request, Cookies::None)
        });
        Ok(())
    })?;
    if !entries.is_empty() && import.target.is_none() {
        let what = "bodies and headers, which a log does not have; record them with --target";
        report.leave_behind("", what);
    }
    Ok(entries)
}

/// What a server was asked for, and how often.
#[derive(Default)]
pub(super) struct Mix {
    /// The routes, the most frequent first.
    pub routes: Vec<Route>,
    /// The seconds from the first request to the last, if the log has times.
    pub seconds: Option<u64>,
}

#[derive(Default)]
struct Site {
    routes: Routes,
    count: usize,
    without_body: usize,
    first_line: usize,
    times: Option<[i64; 2]>,
}

fn widened(times: Option<[i64; 2]>, [from, to]: [i64; 2]) -> Option<[i64; 2]> {
    Some(times.map_or([from, to], |[first, last]| [first.min(from), last.max(to)]))
}

pub(super) fn mix(input: Input, import: &Import, report: &mut Report) -> Result<Mix, Invalid> {
    let mut sites: HashMap<String, Site> = HashMap::new();
    each_hit(input, import, report, |hit, number, report| {
        let (path, secrets) = secrets::taken_out(&hit.path);
        let why = match path {
            // A step that took a refusal for success would hide a broken server.
            _ if hit.status >= 400 => "it was refused (4xx), and a load measures what succeeds",
            _ if sites.len() >= MOST_HOSTS && !sites.contains_key(&hit.host) => {
                "its host is not among the first 10,000"
            }
            None => "its path holds a secret, such as that of a link to reset a password",
            Some(path) => {
                let site = sites.entry(hit.host.clone()).or_insert_with(|| Site {
                    first_line: number,
                    ..Site::default()
                });
                site.count += 1;
                site.without_body += usize::from(hit.lacks_its_body());
                site.times = hit
                    .time
                    .map_or(site.times, |time| widened(site.times, [time; 2]));
                let kind = Kind {
                    method: hit.method.to_string(),
                    redirect: Some(hit.status).filter(|status| *status >= 300),
                    secrets,
                };
                site.routes.add(kind, path, hit.status, number as u64);
                return Ok(());
            }
        };
        report.drop(&format!("line {number}"), why);
        Ok(())
    })?;
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|(_, site)| site.first_line);
    let counts = sites.iter().map(|(host, site)| (host.as_str(), site.count));
    let hosts = Hosts::choose(import, counts);
    let (mut routes, mut times) = (Routes::default(), None);
    for (host, site) in sites {
        if !hosts.keeps(&host) {
            report.drop_host(site.count, &host);
            continue;
        }
        if site.without_body > 0 {
            report.remark_on_many(site.without_body, NO_BODY);
        }
        routes.merge(site.routes);
        times = site.times.map_or(times, |own| widened(times, own));
    }
    report.hosts = hosts.names;
    Ok(Mix {
        routes: routes.finish(),
        seconds: times.map(|[first, last]| last.abs_diff(first) + 1),
    })
}
