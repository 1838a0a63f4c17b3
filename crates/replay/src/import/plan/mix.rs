//! A log's mix of requests as a load: a scenario for each route, weighted by how often that was asked for.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use testrig_plan::Invalid;
use toml::Value;

use super::{MOST_STEPS, Plan, checked};
use crate::import::log::{Kind, Mix, Route};
use crate::import::{Import, Report};

/// The other steps of a load are for the rare routes together.
const MOST_ROUTES: usize = 150;
/// A route with less than one in so many requests is no step of its own. A load must reach each step.
const RAREST_ROUTE: usize = 1000;
/// The rare routes of a kind share a step if they have one request in this many. Otherwise they are dropped.
const RAREST_STEP: usize = 10_000;
/// The bytes for all paths together. A plan may have 1 MiB.
const ROOM: usize = 800 << 10;
const LEAST_RATE: u64 = 10;
const LEAST_SECONDS: u64 = 60;
/// These characters would end the quotes around a path, or start a placeholder.
const NOT_IN_PLAN: &AsciiSet = &CONTROLS.add(b' ').add(b'\'').add(b'"').add(b'{').add(b'}');

fn steps(routes: Vec<Route>, report: &mut Report) -> Vec<Route> {
    let all: usize = routes.iter().map(|route| route.requests.count).sum();
    let (mut steps, mut rare) = (Vec::new(), BTreeMap::<Kind, Route>::new());
    for route in routes {
        if steps.len() < MOST_ROUTES && route.requests.count * RAREST_ROUTE >= all {
            steps.push(route);
        } else if let Some(others) = rare.get_mut(&route.kind) {
            others.path = "(other paths)".to_owned();
            others.requests.merge(route.requests);
        } else {
            rare.insert(route.kind.clone(), route);
        }
    }
    let mut rare = Vec::from_iter(rare.into_values());
    rare.sort_by_key(|route| std::cmp::Reverse(route.requests.count));
    for route in rare {
        match steps.len() < MOST_STEPS && route.requests.count * RAREST_STEP >= all {
            true => steps.push(route),
            false => report.drop_many(route.requests.count, "too rare for a step of a load"),
        }
    }
    steps
}

fn variable(parameter: &str) -> String {
    let words = testrig_secrets::words(&crate::placeholders::decoded(parameter));
    match words.join("_").to_uppercase() {
        name if name.starts_with(char::is_alphabetic) && name != "PWD" => name,
        name => format!("SECRET_{name}"),
    }
}

/// A route's request, and the paths that it draws from if there are several.
fn request(route: &Route, room: usize) -> (String, Vec<String>) {
    let escaped = |text: &str| utf8_percent_encode(text, NOT_IN_PLAN).to_string();
    let secrets = route.kind.secrets.iter();
    let secrets = secrets.map(|name| format!("{}={{{{ env.{} }}}}", escaped(name), variable(name)));
    let secrets = Vec::from_iter(secrets).join("&");
    let (mut paths, mut used) = (Vec::new(), 0);
    for path in route.requests.sample() {
        let joint = match (secrets.is_empty(), path.contains('?')) {
            (true, _) => "",
            (false, true) => "&",
            (false, false) => "?",
        };
        let path = escaped(&path[1..]) + joint;
        used += path.len() + 8;
        if used <= room || paths.is_empty() {
            paths.push(path);
        }
    }
    let method = &route.kind.method;
    if paths.iter().all(|path| *path == paths[0]) {
        return (format!("{method} /{}{secrets}", paths[0]), Vec::new());
    }
    paths.sort();
    (format!("{method} /{{{{ path | raw }}}}{secrets}"), paths)
}

fn scenario(route: &Route, name: &str, room: usize) -> String {
    let (name, (request, paths)) = (Value::from(name), request(route, room));
    let statuses = route.requests.statuses.iter();
    let statuses = Vec::from_iter(statuses.map(|&status| i64::from(status)));
    let mut text = format!(
        "\n[[load.scenario]]\nname = {name}\nweight = {}\n\n[[load.scenario.step]]\nname = {name}\nrequest = {}\nexpect = {{ status = {} }}\n",
        route.requests.count.min(u32::MAX as usize),
        Value::from(request),
        Value::from(statuses),
    );
    if !paths.is_empty() {
        let choice = format!("{{{{ random.choice('{}') }}}}", paths.join("', '"));
        text += &format!("set.path = {}\n", Value::from(choice));
    }
    text
}

/// The names of the steps. No two are the same, even where they are cut.
fn names(steps: &[Route]) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    let names = steps.iter().map(|Route { path, kind, .. }| {
        let mut name = format!("{} {path:.60}", kind.method);
        let secret = kind.secrets.first();
        name.extend(secret.map(|secret| format!(" with {secret:.20}")));
        name.extend(kind.redirect.map(|status| format!(" ({status})")));
        let count = counts.entry(name.clone()).or_default();
        *count += 1;
        match *count {
            1 => name,
            count => format!("{name} #{count}"),
        }
    });
    names.collect()
}

pub(in crate::import) fn of_mix(
    mix: Mix,
    import: &Import,
    report: &mut Report,
) -> Result<Plan, Invalid> {
    let steps = steps(mix.routes, report);
    let counts = || steps.iter().map(|route| route.requests.count as u64);
    let all = counts().sum::<u64>();
    let rarest = counts().min().ok_or_else(|| import.nothing_kept(report))?;
    report.kept = all as usize;
    let mean = mix.seconds.map_or(0, |seconds| all.div_ceil(seconds));
    let rate = mean.max(LEAST_RATE);
    let seconds = (2 * all).div_ceil(rarest * rate);
    let seconds = seconds.next_multiple_of(LEAST_SECONDS);
    let mut text = format!(
        "\n[http]\n# The log has each redirect as a request of its own, and no cookies.\nredirects = 0\ncookies = false\n\n\
         [load]\n# The log's mean, or {LEAST_RATE} if that is more. The weights divide it.\nrate = {rate}\nduration = \"{}m\"\n",
        seconds / 60
    );
    for (route, name) in steps.iter().zip(names(&steps)) {
        text += &scenario(route, &name, ROOM / steps.len());
    }
    let secrets = steps.iter().flat_map(|route| &route.kind.secrets);
    let secrets = BTreeSet::from_iter(secrets.map(|name| variable(name)));
    // The log's own host is production, which gets no load unless it is named.
    let target = import.target.as_ref();
    let target = target.map_or("", |line| line.primary().base());
    checked(&import.name, target, &text, Vec::from_iter(secrets))
}
