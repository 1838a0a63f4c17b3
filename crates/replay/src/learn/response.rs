//! The rules that one case's answers call for.

use std::collections::BTreeSet;

use testrig_plan::{PlainPath, Segment};

use super::json::varies;
use super::values::{Proposal, Values, names_count};
use super::{gaps, json, text};
use crate::Response;
use crate::compare::{as_json, count_at};
use crate::dates;
use crate::headers::{self, Cookie, SET_COOKIE};
use crate::rules::{Bounds, Constraint, Part};
use crate::times::Clock;

/// The number of bytes at the start of a file that tell its format.
const MAGIC: usize = 4;

/// `new` have the status of `old`.
pub(super) fn proposals(old: &Response, new: &[&Response], clock: &Clock) -> Vec<Proposal> {
    let names = BTreeSet::from_iter(
        old.headers
            .iter()
            .map(|(name, _)| name.to_ascii_lowercase()),
    );
    let names = names
        .iter()
        .filter(|name| headers::is_compared(name) && *name != "content-type");
    let mut proposals = Vec::from_iter(names.flat_map(|name| header(name, old, new, clock)));
    proposals.extend(body(old, new, clock));
    tie_counts(&mut proposals, &[&[old], new].concat());
    proposals
}

fn header(name: &str, old: &Response, new: &[&Response], clock: &Clock) -> Vec<Proposal> {
    let written = old
        .headers
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name));
    let part = Part::Header(written.map_or(name, |(own, _)| own).to_owned());
    let present = Vec::from_iter(new.iter().copied().filter(|one| one.header(name).is_some()));
    let is_passing = (1..new.len()).contains(&present.len());
    let absent = Proposal::of(&part, None, Constraint::Absent, Bounds::default())
        .filter(|_| is_passing && name != SET_COOKIE);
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
            gaps::in_value(
                &lines(old),
                &Vec::from_iter(others.iter().map(String::as_str)),
                clock,
            )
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
        let others = new
            .iter()
            .flat_map(|one| one.lines(SET_COOKIE))
            .filter_map(age);
        let others = Vec::from_iter(others.filter(|other| other.1 == name).map(|other| other.0));
        let is_far = |other: &String| {
            other
                .parse::<i64>()
                .ok()
                .zip(own.parse().ok())
                .is_some_and(|(a, b)| a.abs_diff(b) > 1)
        };
        let values = Values::of(
            &own,
            &Vec::from_iter(others.iter().map(String::as_str)),
            false,
        )
        .filter(|_| others.iter().any(is_far))?;
        let (start, key) = (
            line.to_ascii_lowercase().find("max-age=")?,
            "max-age=".len(),
        );
        let after = line[start + key..]
            .strip_prefix(&own)?
            .get(..1)
            .unwrap_or_default();
        Some((
            Some(format!("{}{{}}{after}", &line[start..start + key])),
            values,
        ))
    };
    old.lines(SET_COOKIE).filter_map(gap).collect()
}

fn body(old: &Response, new: &[&Response], clock: &Clock) -> Vec<Proposal> {
    let texts = new.iter().map(|new| new.text()).collect::<Option<Vec<_>>>();
    let (Some(before), Some(after)) = (old.text(), texts) else {
        return file(new)
            .filter(|_| old.text().is_none())
            .into_iter()
            .collect();
    };
    // A library's code has dates and words such as "a day ago" that stay as they are.
    let (kind, stopped) = (
        old.header("content-type").unwrap_or_default(),
        Clock::at(Vec::new()),
    );
    let clock = if kind.contains("script") || kind.contains("css") {
        &stopped
    } else {
        clock
    };
    // The first passes may lack the items that writes add.
    let latest = &after[after.len().saturating_sub(2)..];
    let since = (clock
        .day()
        .filter(|&today| dates::are_near(latest, today, clock)))
    .and_then(|today| {
        Proposal::of(
            &Part::Body,
            None,
            Constraint::Since(today),
            Bounds::default(),
        )
    });
    let proposals = match as_json(old, before) {
        _ if after.iter().all(|one| *one == before) && !clock.shows_in(before) => Vec::new(),
        Some(root) => json::proposals(
            root,
            &Vec::from_iter(after.into_iter().filter_map(crate::json::root)),
            clock,
        ),
        None => text::proposals(before, &after, clock),
    };
    proposals.into_iter().chain(since).collect()
}

/// A file that is made anew each time keeps its format, and about its size.
fn file(new: &[&Response]) -> Option<Proposal> {
    let (first, sizes) = (
        new.first()?.bytes(),
        new.iter().map(|one| one.bytes().len()),
    );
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
    let lists = proposals
        .iter()
        .filter_map(|one| match (&one.rule.part, &one.rule.demand) {
            (Part::Json(path), Constraint::Or(_) | Constraint::Size) => {
                let is_further = matches!(path.0.last(), Some(Segment::Further(_)));
                let list = PlainPath(path.0[..path.0.len() - usize::from(is_further)].to_vec());
                let lengths = all.iter().map(|response| {
                    Some(crate::json::size(crate::json::find(&list, response.text()?)?) as u64)
                });
                Some((
                    lengths
                        .collect::<Option<Vec<_>>>()
                        .filter(|all| varies(all.iter()))?,
                    list,
                ))
            }
            _ => None,
        });
    let lists = Vec::from_iter(lists);
    for Proposal { rule, .. } in proposals.iter_mut().filter(|one| one.rule.text.is_none()) {
        // The id of the newest item can be the length of its list by chance.
        let is_id = rule.part.attribute().is_some_and(|(_, name)| {
            name.contains('[')
                || testrig_secrets::words(&name)
                    .pop()
                    .is_some_and(|last| last == "id")
        });
        if matches!(rule.demand, Constraint::Shape(_)) && !lists.is_empty() && !is_id {
            let counts = all
                .iter()
                .map(|response| count_at(&rule.part, response))
                .collect::<Option<Vec<_>>>();
            if let Some((lengths, list)) = lists
                .iter()
                .find(|(lengths, _)| Some(lengths) == counts.as_ref())
            {
                rule.demand = Constraint::Counts(list.clone(), lengths.iter().max().copied());
                rule.bounds = Bounds::default();
            }
        }
    }
}
