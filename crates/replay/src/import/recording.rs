//! Makes a script of a visit, with a placeholder wherever the file had a secret, or a value from an answer.
//!
//! [`record_with_secrets`] finds most of those by their values. It rightly passes over a short one in an unlikely
//! place. A request in which it has left one is recorded with its stand-ins, which cannot be missed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use testrig_http::Escape;
use testrig_plan::Filter;

use super::session::{Step, Visit};
use super::template::encoded;
use super::variables::{Kind, Taken, Used, stand_ins_in};
use crate::placeholders::{self, places};
use crate::record::short::{SHORT, words};
use crate::rules::{Link, Part, Source};
use crate::script::{Body, escape_in};
use crate::{Case, Recording, Request, Script, record_with_secrets, shapes};

/// How often `request` has the value, other than within a placeholder or a stand-in.
fn count(request: &Request, value: &str) -> usize {
    let escaped = serde_json::Value::from(value).to_string();
    let spellings = [
        value.to_owned(),
        encoded(value),
        Escape::Component.spell(value, Filter::Raw),
        escaped[1..escaped.len() - 1].to_owned(),
    ];
    let spellings = HashSet::<String>::from(spellings);
    let in_text = |text: &[u8]| {
        let stand_ins = stand_ins_in(text).map(|(place, _)| place);
        let spans = placeholders::find(text).map(|found| found.span);
        let mut marks = Vec::from_iter(spans.chain(stand_ins));
        marks.sort_by_key(|mark| mark.start);
        let rest = placeholders::splice(text, marks.into_iter().map(|mark| (mark, " ")));
        let counts = spellings.iter().map(|one| places(&rest, one).count());
        counts.sum::<usize>()
    };
    request.texts().map(in_text).sum()
}

/// Whether the `recorded` request of a step still has a value that must be a placeholder.
fn needs_stand_ins(step: &Step, recorded: &Request) -> bool {
    step.stand_ins.as_ref().is_some_and(|(other, used)| {
        let values = HashSet::<&str>::from_iter(used.iter().filter_map(Used::value));
        let is_left = |value: &&str| count(recorded, value) > count(other, value);
        values.iter().any(is_left)
    })
}

/// The secrets: each value once, and each name where it is first used.
fn secrets(visit: &Visit, stand_ins: &[&Used]) -> Vec<(String, String)> {
    let all = || visit.used();
    let is_taken = |used: &&Used| matches!(used.kind, Kind::Taken(_));
    // An example may hold the very token that the environment was last given.
    let taken = all().filter(is_taken).filter_map(Used::value);
    let mut seen = HashSet::<&str>::from_iter(taken);
    let stand_ins = stand_ins
        .iter()
        .map(|used| (label(used), used.stand_in.as_str()));
    let used = all().filter_map(|used| Some((label(used), used.value()?)));
    let declared = (visit.secrets.iter()).map(|(name, value)| (name.as_str(), value.as_str()));
    let secrets = stand_ins.chain(used).chain(declared);
    let secrets = secrets.filter(|(_, value)| seen.insert(value));
    Vec::from_iter(secrets.map(|(name, value)| (name.to_owned(), value.to_owned())))
}

/// `token`, for `login.response.body.$.token`.
fn label(used: &Used) -> &str {
    match used.name.split_once(".response.") {
        Some((_, way)) => way.rsplit('.').next().unwrap_or_default(),
        None => &used.name,
    }
}

/// The values that the file calls secret, and their stand-ins.
fn declared_values(visit: &Visit) -> HashSet<String> {
    let used = visit.used().filter_map(|used| match &used.kind {
        Kind::Secret(value) => Some([value, &used.stand_in]),
        _ => None,
    });
    let named = visit.secrets.iter().map(|(_, value)| value);
    named.chain(used.flatten()).cloned().collect()
}

/// The names that a replay must be given even if only answers have them, and must hide whatever their values look like.
fn secret_variables(recording: &Recording, declared: &HashSet<String>) -> Vec<String> {
    let script = &recording.script;
    let sent = script.used();
    let linked = HashSet::<_>::from_iter(script.links().map(|link| &link.name));
    let answers = script.cases.iter().flat_map(|case| case.response.texts());
    let shown = HashSet::<&str>::from_iter(answers.flat_map(placeholders::names));
    let secrets = (recording.supplied.iter()).filter(|one| match sent.contains(&*one.0) {
        true => declared.contains(&one.1),
        false => shown.contains(&*one.0),
    });
    let names = secrets.map(|one| one.0.clone());
    names.filter(|name| !linked.contains(name)).collect()
}

pub(super) fn of(visit: Visit, name: &str, purpose: &str) -> Recording {
    let declared = declared_values(&visit);
    let mut recording = with_placeholders(visit, name, purpose);
    recording.script.control.secrets = secret_variables(&recording, &declared);
    recording.variables = recording.script.variables();
    recording.links = recording.script.links().count();
    recording
}

fn with_placeholders(mut visit: Visit, name: &str, purpose: &str) -> Recording {
    if visit.steps.iter().all(|step| step.stand_ins.is_none()) {
        let secrets = secrets(&visit, &[]);
        let exchanges = visit.steps.into_iter().map(|step| step.exchange);
        let mut recording = record_with_secrets(exchanges.collect(), secrets, name, purpose);
        blank_short_secrets(&mut recording, &visit.secrets, &HashMap::new());
        return recording;
    }
    let record = |visit: &Visit, stand_ins: &[&Used]| {
        let exchanges = visit.steps.iter().map(|step| step.exchange.clone());
        let secrets = secrets(visit, stand_ins);
        record_with_secrets(exchanges.collect(), secrets, name, purpose)
    };
    let (trial, mut written) = (record(&visit, &[]), BTreeMap::new());
    for (step, case) in visit.steps.iter_mut().zip(&trial.script.cases) {
        let stands_in = needs_stand_ins(step, &case.request);
        if let Some((request, used)) = &step.stand_ins {
            let used = used
                .iter()
                .filter(|used| stands_in || used.value().is_none());
            written.extend(used.map(|used| (used.stand_in.clone(), used.clone())));
            if stands_in {
                step.exchange.request = request.clone();
            }
        }
    }
    let written = Vec::from_iter(written.values());
    let mut recording = record(&visit, &written);
    let names = recording
        .supplied
        .iter()
        .map(|one| (one.1.clone(), one.0.clone()));
    let names = HashMap::<String, String>::from_iter(names);
    let (script, mut renamed) = (&mut recording.script, HashMap::new());
    put_placeholders(script, &names);
    for (step, case) in visit.steps.iter().zip(&mut script.cases) {
        if let Some((request, used)) = &step.stand_ins
            && *request == step.exchange.request
        {
            let raw = used.iter().filter(|used| used.is_raw);
            for name in raw.filter_map(|used| names.get(&used.stand_in)) {
                mark_raw(&mut case.request, name);
            }
        }
    }
    for used in written {
        match (&used.kind, names.get(&used.stand_in)) {
            (Kind::Taken(taken), Some(name)) => link(script, name, taken),
            (Kind::Secret(value), Some(name)) => {
                renamed.extend(names.get(value).map(|twin| (twin.as_str(), name.as_str())))
            }
            _ => {}
        }
    }
    rename(script, &renamed);
    for (number, taken) in (1..).zip(&visit.taken) {
        let mut texts = script.cases[taken.step].response.texts();
        let value = taken.value.as_deref().unwrap_or_default();
        let is_left = !value.is_empty() && texts.any(|text| !words(text, value).is_empty());
        drop(texts);
        if is_left {
            link(script, &format!("taken_secret_{number}"), taken);
        }
    }
    blank_short_secrets(&mut recording, &visit.secrets, &renamed);
    recording
}

/// An answer may quote a secret that is too short to have been looked for in prose.
fn blank_short_secrets(
    recording: &mut Recording,
    declared: &[(String, String)],
    renamed: &HashMap<&str, &str>,
) {
    let script = &mut recording.script;
    let sent = BTreeSet::from_iter(script.variables());
    for one in (recording.supplied.iter()).filter(|one| SHORT.contains(&one.1.len())) {
        let name = renamed.get(&*one.0).copied().unwrap_or(&one.0);
        if sent.contains(name) || declared.iter().any(|(_, value)| *value == one.1) {
            blank_responses(&mut script.cases, &one.1, name);
        }
    }
}

/// A stand-in does not show that its secret was sent with its own slashes and escapes.
fn mark_raw(request: &mut Request, name: &str) {
    let marked = |text: &[u8]| {
        let own = placeholders::find(text)
            .filter(|one| one.name == Some(name) && one.filter == Filter::None);
        let edits = own.map(|one| (one.span, Filter::Raw.placeholder(name)));
        placeholders::splice(text, edits)
    };
    request.path = placeholders::string(marked(request.path.as_bytes()));
    if escape_in(&request.headers, &request.body) == Escape::Component {
        request.body = marked(&request.body);
    }
}

fn change_requests(script: &mut Script, change: &dyn Fn(&[u8]) -> Vec<u8>) {
    for case in &mut script.cases {
        let request = &mut case.request;
        let headers = request.headers.iter_mut().map(|(_, value)| value);
        for text in headers.chain([&mut request.path, &mut case.kind]) {
            *text = placeholders::string(change(text.as_bytes()));
        }
        request.body = change(&request.body);
    }
}

/// Replaces values also within a word, as in `/items/no{{id}}`. The keys of `names` are the values.
fn put_placeholders(script: &mut Script, names: &HashMap<String, String>) {
    let replaced = |text: &[u8], by: &dyn Fn(&str) -> String| {
        let found = stand_ins_in(text)
            .filter_map(|(place, stand_in)| Some((place, by(names.get(stand_in)?))));
        placeholders::splice(text, found)
    };
    for case in &mut script.cases {
        case.kind = placeholders::string(replaced(case.kind.as_bytes(), &|_| "{id}".to_owned()));
    }
    change_requests(script, &|text| {
        replaced(text, &|name| Filter::None.placeholder(name))
    });
}

fn rename(script: &mut Script, names: &HashMap<&str, &str>) {
    let renamed = |text: &[u8]| {
        let found = placeholders::find(text).filter_map(|found| {
            let name = names.get(found.name?)?;
            Some((found.span, found.filter.placeholder(name)))
        });
        placeholders::splice(text, found)
    };
    change_requests(script, &renamed);
    for case in &mut script.cases {
        case.response = case.response.map(|_, text| renamed(text));
    }
}

fn blank_responses(cases: &mut [Case], value: &str, name: &str) {
    let placeholder = Filter::None.placeholder(name);
    for case in cases.iter_mut() {
        case.response = case.response.map(|_, text| {
            let places = words(text, value).into_iter();
            placeholders::splice(text, places.map(|place| (place, &placeholder)))
        });
    }
}

/// Has the case that a value comes from take it under `name`, and expect it to be new.
fn link(script: &mut Script, name: &str, taken: &Taken) {
    let placeholder = Filter::None.placeholder(name);
    let case = &mut script.cases[taken.step];
    case.links.push(Link {
        name: name.to_owned(),
        source: taken.source.clone(),
        pick: None,
    });
    let Some(value) = taken.value.as_deref() else {
        return;
    };
    if taken.is_secret || shapes::is_generated(value) {
        blank_responses(&mut script.cases[taken.step..], value, name);
    } else if let Source::Part(Part::Json(path), ..) = &taken.source
        && let Some(text) = case.response.text()
        && let Some(found) = crate::json::find(path, text).map(|found| found.trim_matches('"'))
        && found == value
    {
        let edit = (crate::json::span(text, found), &placeholder);
        case.response.body = Body::Bytes(placeholders::splice(text.as_bytes(), [edit]));
    }
}
