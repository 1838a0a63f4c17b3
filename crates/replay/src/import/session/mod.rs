//! Goes through the entries in order, and finds the answer to each: in the file, or from the target.

mod client;
mod refusal;

use std::collections::{BTreeSet, HashSet};

use testrig_plan::Invalid;
use testrig_protocol::Cause;

use self::client::Client;
use super::dynamic::Generated;
use super::entry::{Entry, Hosts, Server, Written, status_only, writes};
use super::variables::{Filler, Kind, Taken, Used, Variables, names_in};
use super::{Error, Import, Report};
use crate::{Exchange, Request, placeholders, shapes};

pub(super) const NO_ANSWER: &str = "the file holds no answer to it; record that with --target";
pub(super) const WRITE: &str = "it may change data; pass --allow-writes to keep it";
/// A script may have twice as much, and XML takes some of that.
const MOST_RECORDED: usize = 256 << 20;

pub(super) struct Step {
    /// The status is 0 if there is no answer, as in a plan from requests alone.
    pub exchange: Exchange,
    /// The step's request with stand-ins, and what they are for.
    pub stand_ins: Option<(Request, Vec<Used>)>,
}

#[derive(Default)]
pub(super) struct Visit {
    pub steps: Vec<Step>,
    /// The server, for a plan. Empty if it is not known, or secret.
    pub origin: String,
    /// The names and values of the secrets.
    pub secrets: Vec<(String, String)>,
    /// Secret values that answers gave.
    pub taken: Vec<Taken>,
    pub drawn: Vec<Generated>,
}

impl Visit {
    /// The values for which the steps have stand-ins.
    pub fn used(&self) -> impl Iterator<Item = &Used> {
        let stand_ins = self.steps.iter().flat_map(|step| &step.stand_ins);
        stand_ins.flat_map(|(_, used)| used)
    }
}

/// A request that is filled in.
struct Filled {
    server: Server,
    request: Request,
    stand_ins: Option<(Request, Vec<Used>)>,
}

/// Why an entry is dropped, or why the import ends.
enum Stop {
    Dropped(String),
    Elsewhere(String),
    Unreached(Cause),
}

impl<T: Into<String>> From<T> for Stop {
    fn from(why: T) -> Self {
        Self::Dropped(why.into())
    }
}

pub(super) struct Session<'a> {
    import: &'a Import,
    report: &'a mut Report,
    variables: Variables,
    hosts: Hosts,
    client: Option<Client<'a>>,
    visit: Visit,
    has_skipped_a_write: bool,
    has_secret_server: bool,
    recorded: usize,
    /// Variables of which the report has said that they are made up only once.
    made_up: BTreeSet<String>,
}

fn moment() -> (u64, jiff::Timestamp) {
    (rand::random(), jiff::Timestamp::now())
}

/// The server and the path of each entry, as far as they are known before any answer.
fn addresses(entries: &[Entry], variables: &Variables) -> Vec<(String, String)> {
    let captures = entries.iter().flat_map(|entry| &entry.captures);
    let captured = HashSet::<&str>::from_iter(captures.map(|capture| &*capture.name));
    let address = |entry: &Entry| match &entry.request {
        Written::Sent(server, request) => Some((server.host.clone(), request.path.clone())),
        Written::Template(template) => {
            let address = template.address(&mut Filler::new(variables, moment()));
            let (server, path, _) = address.ok()?;
            let is_link = names_in(&server.host).any(|name| captured.contains(name));
            (!is_link).then_some((server.host, path))
        }
    };
    entries.iter().filter_map(address).collect()
}

impl<'a> Session<'a> {
    pub fn new(
        import: &'a Import,
        entries: &[Entry],
        mut variables: Variables,
        report: &'a mut Report,
    ) -> Self {
        // A variable that is used above its definition has its first value there.
        for (name, text) in entries.iter().flat_map(|entry| &entry.sets) {
            if !variables.is_defined(name) {
                variables.define(name, text, false);
            }
        }
        let addresses = addresses(entries, &variables);
        let target = import.target.as_ref();
        let counts = addresses.iter().map(|(host, _)| (host.as_str(), 1));
        let hosts = Hosts::choose(import, counts);
        let kept = addresses.iter().filter(|(host, _)| hosts.keeps(host));
        let client = target.map(|line| Client::new(line, kept.map(|(_, path)| path.as_str())));
        Self {
            import,
            report,
            visit: Visit {
                secrets: variables.secrets(),
                ..Visit::default()
            },
            variables,
            hosts,
            client,
            has_skipped_a_write: false,
            has_secret_server: false,
            recorded: 0,
            made_up: BTreeSet::new(),
        }
    }

    pub async fn go_through(
        mut self,
        entries: Vec<Entry>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Visit, Error> {
        let all = entries.len();
        for (done, mut entry) in entries.into_iter().enumerate() {
            progress(done, all);
            for (name, text) in &entry.sets {
                self.variables.define(name, text, false);
            }
            match self.take(&mut entry).await {
                Ok(()) => {
                    self.report.kept += 1;
                    self.capture(&entry);
                    continue;
                }
                Err(Stop::Dropped(why)) => self.report.drop(&entry.name, &why),
                Err(Stop::Elsewhere(host)) => self.report.drop_host(1, &host),
                Err(Stop::Unreached(cause)) => {
                    let problem = format!("the target cannot be reached: {}", cause.name());
                    return Err(Error::Target(Invalid::new(problem, cause.advice())));
                }
            }
            let own = entry.captures.iter().filter(|one| !one.is_shared);
            own.for_each(|capture| self.variables.forget(&capture.name));
        }
        self.visit.origin = match (&self.import.target, self.visit.steps.first()) {
            (Some(line), _) => line.primary().base().to_owned(),
            (None, Some(first)) if !self.has_secret_server => first.exchange.origin.clone(),
            _ => String::new(),
        };
        if !self.has_secret_server {
            self.report.hosts = self.hosts.names;
        }
        Ok(self.visit)
    }

    fn fill(&mut self, entry: &mut Entry) -> Result<Filled, Stop> {
        let template = match &mut entry.request {
            Written::Template(template) => template,
            Written::Sent(server, _) if !self.hosts.keeps(&server.host) => {
                return Err(Stop::Elsewhere(server.host.clone()));
            }
            Written::Sent(server, request) => {
                return Ok(Filled {
                    server: server.clone(),
                    request: request.clone(),
                    stand_ins: None,
                });
            }
        };
        let moment = moment();
        let mut filler = Filler::new(&self.variables, moment);
        let (server, request) = template.fill(&mut filler)?;
        // A link from an answer may be relative, or lead to the target.
        let is_there = |client: &Client<'_>| client.is_at(&server.host);
        let is_here = server.host.is_empty() && self.import.hosts.is_empty()
            || self.client.as_ref().is_some_and(is_there);
        if !is_here && !self.hosts.keeps(&server.host) {
            let secret = filler.in_server.first().map(|used| used.name.clone());
            return Err(Stop::Elsewhere(secret.unwrap_or(server.host)));
        }
        let mut stand_ins = None;
        if !filler.used.is_empty() {
            let mut other = Filler::new(&self.variables, moment);
            other.stands_in = true;
            stand_ins = Some((template.fill(&mut other)?.1, other.used));
        }
        for used in &filler.in_server {
            // The variable that names the server may go on to a path with a secret.
            let value = used.value().unwrap_or_default();
            if placeholders::decoded(&request.path).contains(&*placeholders::decoded(value)) {
                let secret = (used.name.clone(), value.to_owned());
                self.visit.secrets.push(secret);
            }
            // A secret may be a segment, as in the URL of a webhook.
            let segments = value.split(['/', '?', '=', '&']);
            let tokens = segments.filter(|one| request.path.contains(one) && one.len() >= 12);
            let tokens = tokens.filter(|one| shapes::is_generated(&one.replace(':', "")));
            let named = tokens.map(|token| (format!("{}_key", used.name), token.to_owned()));
            self.visit.secrets.extend(named);
            self.has_secret_server = true;
        }
        let passwords = filler.passwords.into_iter();
        let passwords = passwords.filter(|password| {
            // An answer may have a word such as `admin` for other reasons.
            let is_in = |text| memchr::memmem::find(text, password.as_bytes()).is_some();
            let is_sent = || is_in(request.path.as_bytes()) || is_in(&request.body);
            testrig_secrets::is_distinct(password) || password.len() >= 4 && is_sent()
        });
        (self.visit.secrets).extend(passwords.map(|one| ("basic_password".to_owned(), one)));
        if !self.import.as_plan {
            for name in filler.made_up {
                if self.made_up.insert(name.clone()) {
                    let what = "a new value for each replay; the script holds the one that was made up now";
                    self.report.leave_behind(&name, what);
                }
            }
        }
        self.visit.drawn.extend(filler.dynamic_values.drawn);
        Ok(Filled {
            server,
            request,
            stand_ins,
        })
    }

    async fn take(&mut self, entry: &mut Entry) -> Result<(), Stop> {
        let filled = self.fill(entry)?;
        if self.client.is_some() {
            return self.ask_the_target(entry, filled).await;
        }
        let response = match entry.answer.take() {
            Some(response) => response,
            None if self.import.as_plan => status_only(0),
            None => return Err(NO_ANSWER.into()),
        };
        for remark in &entry.remarks {
            self.report.remark(&entry.name, remark);
        }
        let exchange = Exchange {
            origin: filled.server.origin,
            request: filled.request,
            response,
            elapsed_ms: entry.elapsed_ms,
        };
        let stand_ins = filled.stand_ins;
        self.visit.steps.push(Step {
            exchange,
            stand_ins,
        });
        Ok(())
    }

    async fn ask_the_target(&mut self, entry: &Entry, filled: Filled) -> Result<(), Stop> {
        if writes(&filled.request) && !self.import.allow_writes {
            self.has_skipped_a_write = true;
            return Err(WRITE.into());
        }
        let mut used = filled.stand_ins.iter().flat_map(|(_, used)| used);
        if let Some(used) = used.find(|used| matches!(used.kind, Kind::Missing)) {
            let name = &used.name;
            let mut why = format!("it needs a value for {name:.60}; pass --var '{name:.60}=…'");
            if self.has_skipped_a_write {
                why += ", or --allow-writes if a dropped write gives it";
            }
            return Err(why.into());
        }
        if self.recorded > MOST_RECORDED {
            return Err("the recording had reached 256 MiB".into());
        }
        let client = self.client.as_mut().expect("there is a target");
        let chain = client.send(entry, filled, &self.hosts).await?;
        let exchanges = Vec::from_iter(chain.iter().map(|step| &step.exchange));
        self.vet(entry, &exchanges)?;
        for Step { exchange, .. } in &chain {
            self.recorded += exchange.request.body.len() + exchange.response.bytes().len() + 200;
        }
        self.visit.steps.extend(chain);
        Ok(())
    }

    /// A refusal that is only due to the way of recording may not pass for known good.
    fn vet(&mut self, entry: &Entry, chain: &[&Exchange]) -> Result<(), Stop> {
        if let Some(why) = refusal::of(chain, entry.answer.as_ref()) {
            return Err(why.into());
        }
        let response = &chain.last().expect("it sent a request").response;
        let (status, expected) = (response.status, entry.answer.as_ref().map(|one| one.status));
        let remark = match (status, expected) {
            (_, None) if refusal::leads_to_login(chain) => {
                if self.has_skipped_a_write {
                    let why = "the target redirected it to a login after a write was left out";
                    return Err(why.into());
                }
                "redirected to a login, which is now expected"
            }
            (401 | 403, None) if self.has_skipped_a_write => {
                let when = "after a write was left out, which may be the login";
                return Err(format!("the target answered {status} {when}").into());
            }
            (400.., _) if expected != Some(status) => {
                &format!("answered with {status}, which is now expected")
            }
            _ if entry.follows_redirects && client::location(response).is_some() => {
                "with a redirect that was not followed, as none to another host is"
            }
            _ => return Ok(()),
        };
        self.report.remark(&entry.name, remark);
        Ok(())
    }

    /// Gives the variables that the entry of the last step sets their values.
    fn capture(&mut self, entry: &Entry) {
        let step = self.visit.steps.len() - 1;
        let response = &self.visit.steps[step].exchange.response;
        // What the answer lacks has no value. But a folder's script is not meant for each of its requests.
        for capture in &entry.captures {
            let is_kept = capture.is_conditional || self.variables.is_taken(&capture.name);
            if !(capture.is_shared && is_kept) {
                self.variables.forget(&capture.name);
            }
        }
        for capture in &entry.captures {
            let value = capture.find(response);
            if value.is_some() || response.status == 0 && !capture.is_shared {
                let taken = Taken {
                    value,
                    step,
                    source: capture.source.clone(),
                    is_secret: self.variables.is_secret(&capture.name),
                };
                if taken.is_secret {
                    self.visit.taken.push(taken.clone());
                }
                self.variables.take(&capture.name, taken);
            }
        }
    }
}
