//! The rules that one case's answers call for.

use std::collections::BTreeSet;

use testrig_plan::{PlainPath, Segment};

use super::json::varies;
use super::values::{Proposal, Values, names_count};
use super::{gaps, json, text};
use crate::compare::{as_json, count_at, size_at};
use crate::headers::{self, Cookie, SET_COOKIE};
use crate::rules::{Bounds, Constraint, Part};
use crate::times::Clock;
use crate::{Response, dates};

/// The number of bytes at the start of a file that tell its format.
const MAGIC: usize = 4;

/// `new` have the status of `old`.
pub(super) fn proposals(old: &Response, new: &[&Response], clock: &Clock) -> Vec<Proposal> {
    let names = old.headers.iter().map(|one| one.0.to_ascii_lowercase());
    let mut names = BTreeSet::from_iter(names);
    names.retain(|name| headers::is_compared(name) && name != "content-type");
    let mut proposals = Vec::from_iter(names.iter().flat_map(|name| header(name, old, new, clock)));
    proposals.extend(body(old, new, clock));
    tie_counts(&mut proposals, &[&[old], new].concat());
    proposals
}

fn header(name: &str, old: &Response, new: &[&Response], clock: &Clock) -> Vec<Proposal> {
    let mut names = old.headers.iter().map(|(own, _)| own.as_str());
    let written = names.find(|own| own.eq_ignore_ascii_case(name));
    let part = Part::Header(written.unwrap_or(name).to_owned());
    let present = Vec::from_iter(new.iter().copied().filter(|one| one.header(name).is_some()));
    let is_passing = (1..new.len()).contains(&present.len());
    let absent =
        Proposal::plain(&part, Constraint::Absent).filter(|_| is_passing && name != SET_COOKIE);
    let meaning =
        |one: &Response| headers::meaning(name, &one.joined(name).unwrap_or_default(), "");
    let lines = |one: &Response| Vec::from_iter(one.lines(name)).join("\n");
    let found = match name {
        SET_COOKIE => ages(old, &present),
        _ if present.iter().all(|one| meaning(one) == meaning(old))
            && !clock.shows_in(&lines(old)) =>
        {
            Vec::new()
        }
        _ => {
            let others = Vec::from_iter(present.iter().map(|one| lines(one)));
            let others = Vec::from_iter(others.iter().map(String::as_str));
            gaps::in_value(&lines(old), &others, clock)
        }
    };
    let found = found
        .into_iter()
        .filter_map(|(text, values)| values.propose(&part, text, names_count(name)));
    found.chain(absent).collect()
}

/// Finds each cookie's `Max-Age` that counts down to a fixed date. Nothing else of a cookie varies.
fn ages(old: &Response, new: &[&Response]) -> Vec<(Option<String>, Values)> {
    let age = |line: &str| {
        let mut cookie = Cookie::read(line).filter(|cookie| !cookie.is_removal)?;
        Some((cookie.attributes.remove("max-age")?, cookie.name))
    };
    let gap = |line: &str| {
        let (own, name) = age(line)?;
        let lines = new.iter().flat_map(|one| one.lines(SET_COOKIE));
        let others = Vec::from_iter(lines.filter_map(age).filter(|other| other.1 == name));
        let others = Vec::from_iter(others.iter().map(|other| other.0.as_str()));
        let is_far = |other: &&str| {
            let ages = other.parse::<i64>().ok().zip(own.parse().ok());
            ages.is_some_and(|(a, b)| a.abs_diff(b) > 1)
        };
        let values = Values::of(&own, &others, false).filter(|_| others.iter().any(is_far))?;
        let start = line.to_ascii_lowercase().find("max-age=")?;
        let (key, rest) = line[start..].split_at("max-age=".len());
        let after = rest.strip_prefix(&own)?.get(..1).unwrap_or_default();
        Some((Some(format!("{key}{{}}{after}")), values))
    };
    old.lines(SET_COOKIE).filter_map(gap).collect()
}

fn body(old: &Response, new: &[&Response], clock: &Clock) -> Vec<Proposal> {
    let texts = new.iter().map(|new| new.text()).collect::<Option<Vec<_>>>();
    let (Some(before), Some(after)) = (old.text(), texts) else {
        return Vec::from_iter(file(new).filter(|_| old.text().is_none()));
    };
    // A library's code has dates and words such as "a day ago" that stay as they are.
    let kind = old.content_type();
    let stopped = Clock::at(Vec::new());
    let clock = if kind.contains("script") || kind.contains("css") {
        &stopped
    } else {
        clock
    };
    // The first passes may lack the items that writes add.
    let latest = &after[after.len().saturating_sub(2)..];
    let is_near = |&today: &_| dates::are_near(latest, today, clock);
    let today = clock.day().filter(is_near);
    let since = today.and_then(|day| Proposal::plain(&Part::Body, Constraint::Since(day)));
    let proposals = match as_json(old, before) {
        _ if after.iter().all(|one| *one == before) && !clock.shows_in(before) => Vec::new(),
        Some(root) => {
            let roots = Vec::from_iter(after.into_iter().filter_map(crate::json::root));
            json::proposals(root, &roots, clock)
        }
        None => text::proposals(before, &after, clock),
    };
    proposals.into_iter().chain(since).collect()
}

/// A file that is made anew each time keeps its format, and about its size.
fn file(new: &[&Response]) -> Option<Proposal> {
    let first = new.first()?.bytes();
    let sizes = new.iter().map(|one| one.bytes().len());
    let shared = (0..MAGIC.min(first.len()))
        .take_while(|&at| new.iter().all(|one| one.bytes().get(at) == first.get(at)));
    let bounds = Bounds {
        least: Some(sizes.clone().min()?.div_ceil(2) as f64),
        most: Some((sizes.max()? * 2) as f64),
    };
    let demand = Constraint::Starts(first[..shared.count()].to_vec());
    Proposal::of(&Part::Body, None, demand, bounds)
        .filter(|_| varies(new.iter().map(|one| one.bytes())))
}

/// A number that was the length of a list in every response is held to that.
fn tie_counts(proposals: &mut [Proposal], all: &[&Response]) {
    let lists = proposals.iter().filter_map(|Proposal { rule, .. }| {
        let (Part::Json(path), Constraint::Or(_) | Constraint::Size) = (&rule.part, &rule.demand)
        else {
            return None;
        };
        let is_further = matches!(path.0.last(), Some(Segment::Further(_)));
        let list = PlainPath(path.0[..path.0.len() - usize::from(is_further)].to_vec());
        let lengths = Option::<Vec<_>>::from_iter(all.iter().map(|one| size_at(&list, one)))?;
        varies(lengths.iter()).then_some((lengths, list))
    });
    let lists = Vec::from_iter(lists);
    for Proposal { rule, .. } in proposals.iter_mut().filter(|one| one.rule.text.is_none()) {
        // The id of the newest item can be the length of its list by chance.
        let is_id = rule.part.attribute().is_some_and(|(_, name)| {
            name.contains('[') || testrig_secrets::words(&name).pop().as_deref() == Some("id")
        });
        if matches!(rule.demand, Constraint::Shape(_)) && !lists.is_empty() && !is_id {
            let counts =
                Option::<Vec<_>>::from_iter(all.iter().map(|one| count_at(&rule.part, one)));
            if let Some((lengths, list)) = lists.iter().find(|one| Some(&one.0) == counts.as_ref())
            {
                rule.demand = Constraint::Counts(list.clone(), lengths.iter().max().copied());
                rule.bounds = Bounds::default();
            }
        }
    }
}
