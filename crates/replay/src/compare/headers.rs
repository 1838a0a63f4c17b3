//! Headers, by their meaning.

use std::collections::BTreeSet;

use super::{CompareOptions, Difference, Patch, judge};
use crate::Response;
use crate::headers::{self, Cookie, SET_COOKIE};
use crate::rules::{Constraint, Part, Rule, masked};

/// A server that works `Max-Age` out from a date is a second or two off at times.
const AGE_JITTER: u64 = 2;

impl CompareOptions<'_> {
    pub(super) fn headers(&self, old: &Response, new: &Response, found: &mut Vec<Difference>) {
        let names = old.headers.iter().map(|(name, _)| name);
        let differing = names.filter(|name| !old.lines(name).eq(new.lines(name)));
        for name in BTreeSet::from_iter(differing.map(|name| name.to_ascii_lowercase())) {
            let is_own = |rule: &&Rule| matches!(&rule.part, Part::Header(own) if own.eq_ignore_ascii_case(&name));
            let rules = Vec::from_iter(self.rules.iter().copied().filter(is_own));
            if rules.is_empty() && !headers::is_compared(&name) {
                continue;
            }
            let causes = match name == SET_COOKIE && rules.iter().all(|rule| rule.text.is_some()) {
                true => cookies(&rules, old, new)
                    .into_iter()
                    .map(|cause| (self.show)(&cause))
                    .collect(),
                false => Vec::from_iter(self.header(&name, &rules, old, new)),
            };
            let [before, after] = [old, new].map(|response| match response.joined(&name) {
                _ if causes.is_empty() => String::new(),
                Some(value) => self.quote_field(&name, &value),
                None => "nothing".to_owned(),
            });
            found.extend(causes.into_iter().map(|cause| Difference {
                detail: match name == SET_COOKIE {
                    true => cause.clone(),
                    false => format!("{name}: {before} → {after}"),
                },
                cause,
                patch: Patch::Header(name.clone()),
            }));
        }
    }

    fn header(
        &self,
        name: &str,
        rules: &[&Rule],
        old: &Response,
        new: &Response,
    ) -> Option<String> {
        let rules = || rules.iter().copied();
        // A rule for a whole value is for the first line, and the others are compared.
        let plain = |response: &Response, skipped: usize| {
            let lines = response.lines(name).skip(skipped);
            let lines = Vec::from_iter(lines.map(|line| masked(line, rules())));
            headers::meaning(name, &lines.join(", "), self.origin)
        };
        let is_same = |skipped| plain(old, skipped) == plain(new, skipped);
        let what = match (judge(rules(), new.header(name)), new.header(name)) {
            (_, None) if rules().any(|rule| rule.demand == Constraint::Absent) => return None,
            (Some(Ok(rule)), _)
                if rule.demand == Constraint::Any || name == SET_COOKIE || is_same(1) =>
            {
                return None;
            }
            (_, None) if name == "vary" && is_same(0) => return None,
            (_, None) => "is gone".to_owned(),
            (Some(Err(rule)), _) => format!("is no longer {}", rule.wants()),
            _ if name == "content-type" && is_same(0) && has_lost_charset(old, new) => {
                "has lost its charset".to_owned()
            }
            _ if is_same(0) => return None,
            _ => "changed".to_owned(),
        };
        Some(format!("the header {name} {what}"))
    }
}

/// Whether a browser would now take the page's UTF-8 for another charset.
fn has_lost_charset(old: &Response, new: &Response) -> bool {
    let kind = |response: &Response| response.content_type().to_ascii_lowercase();
    let text = new.text().unwrap_or_default();
    let start = || text[..text.floor_char_boundary(1024)].to_ascii_lowercase();
    let is_named_within = kind(new).contains("html") && start().contains("charset");
    kind(old).contains("charset")
        && ["text/html", "text/plain"].contains(&kind(new).trim())
        && !text.is_ascii()
        && !is_named_within
}

/// A cause for each way in which the cookies differ.
fn cookies(rules: &[&Rule], old: &Response, new: &Response) -> BTreeSet<String> {
    let [before, mut after] = [old, new].map(|response| {
        let lines = response
            .lines(SET_COOKIE)
            .map(|line| masked(line, rules.iter().copied()));
        Vec::from_iter(lines.filter_map(|line| Cookie::read(&line)))
    });
    let mut causes = BTreeSet::new();
    let mut note = |cookie: &Cookie, what: &str| {
        causes.insert(format!("the cookie {:.60} {what}", cookie.name))
    };
    for cookie in &before {
        let namesakes = (0..after.len()).filter(|&at| after[at].name == cookie.name);
        let likest = namesakes.min_by_key(|&at| after[at] != *cookie);
        let other = match (likest.map(|at| after.remove(at)), cookie.is_removal) {
            (Some(other), was_removal) if other.is_removal == was_removal => other,
            (other, was_removal) => {
                let what = match other {
                    _ if was_removal => "is no longer removed",
                    Some(_) => "is now removed",
                    None => "is no longer set",
                };
                note(cookie, what);
                continue;
            }
        };
        // As time goes on, a cookie that lasts as long ends later.
        if !cookie.is_removal && other.year.is_some() && other.year < cookie.year {
            note(cookie, "expires in an earlier year");
        }
        for name in cookie.attributes.keys().chain(other.attributes.keys()) {
            let is_near = |[was, is]: [&String; 2]| {
                let ages = was.parse::<u64>().ok().zip(is.parse().ok());
                name == "max-age"
                    && ages.is_some_and(|(was, is)| was >= 60 && was.abs_diff(is) <= AGE_JITTER)
            };
            let what = match (cookie.attributes.get(name), other.attributes.get(name)) {
                (Some(was), Some(is)) if was == is || is_near([was, is]) => continue,
                (Some(was), Some(is)) => format!("went from {name}={was:.60} to {is:.60}"),
                (_, None) => format!("has lost {name:.60}"),
                (None, _) => format!("has gained {name:.60}"),
            };
            note(cookie, &what.replace("\0\0", "…"));
        }
    }
    after.iter().for_each(|cookie| _ = note(cookie, "is new"));
    causes
}
