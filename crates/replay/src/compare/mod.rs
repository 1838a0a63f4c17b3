//! What differs between a known-good response and a new one, and how to make the first agree.

mod json;
mod sides;
mod text;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use testrig_files::Hash;
use testrig_protocol::replay::Reason;
use testrig_protocol::units;

pub(crate) use self::json::align;
pub(crate) use self::sides::side_by_side;
pub(crate) use self::text::{hunks, in_order_of};
use crate::rules::{Demand, Part, Rule, masked};
use crate::script::Body;
use crate::{Response, blanks, wire};

const LONGEST_QUOTE: usize = 60;

#[derive(Debug)]
pub(crate) struct Difference {
    /// The same for all cases that differ in this way.
    pub cause: String,
    pub detail: String,
    mend: Mend,
}

/// What to take from the new response.
#[derive(Debug)]
enum Mend {
    All,
    Header(String),
    Body,
    /// This text, for that part of the old body.
    Splice(Range<usize>, String),
    /// For the end of an object: what leads up to any new members, and one of them.
    Member(Range<usize>, String, String),
}

impl Difference {
    /// One that cannot be accepted by itself.
    pub fn plain(cause: String) -> Self {
        Self {
            detail: cause.clone(),
            cause,
            mend: Mend::Body,
        }
    }

    pub fn reason(&self) -> Reason {
        match self.mend {
            Mend::All => Reason::Result,
            _ => Reason::Content,
        }
    }
}

/// How to compare.
#[derive(Clone, Copy)]
pub(crate) struct Lens<'a> {
    pub rules: &'a [&'a Rule],
    pub ignore_content: bool,
    /// A link that starts with it is the same as one that does not.
    pub origin: &'a str,
    /// Takes the secrets out of a text that is to be shown.
    pub show: &'a dyn Fn(&str) -> String,
    /// It stops looking after so many differences.
    pub most: usize,
}

impl Lens<'_> {
    fn quote(&self, text: &str) -> String {
        // Secrets go first, or the start of one would be left.
        let mut shown = (self.show)(&text[..text.floor_char_boundary(16 << 10)]);
        shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        if shown.len() > LONGEST_QUOTE {
            shown.replace_range(shown.floor_char_boundary(LONGEST_QUOTE).., "…");
        }
        shown
    }

    pub fn differences(&self, old: &Response, new: &Response) -> Vec<Difference> {
        if old.status != new.status {
            let cause = format!("the status went from {} to {}", old.status, new.status);
            return vec![Difference {
                mend: Mend::All,
                ..Difference::plain(cause)
            }];
        }
        let mut found = Vec::new();
        if !self.ignore_content {
            found.extend(
                old.headers
                    .iter()
                    .filter_map(|(name, _)| self.header(name, old, new)),
            );
            if old.body != new.body {
                self.body(old, new, &mut found);
            }
        }
        found
    }

    fn header(&self, name: &str, old: &Response, new: &Response) -> Option<Difference> {
        let (before, after) = (old.header(name)?, new.header(name));
        let rules = || {
            self.rules.iter().copied().filter(
                |rule| matches!(&rule.part, Part::Header(own) if own.eq_ignore_ascii_case(name)),
            )
        };
        if Some(before) == after || !wire::is_meaningful(name) && rules().next().is_none() {
            return None;
        }
        let name = name.to_ascii_lowercase();
        let plain = |value| normal(&name, masked(value, rules()), self.origin);
        let what = match (judge(rules(), after), after) {
            (Some(Ok(())), _) => return None,
            (_, None) => "is gone".to_owned(),
            (Some(Err(demand)), _) => format!("is no longer {demand}"),
            (_, Some(after)) if plain(before) == plain(after) => return None,
            _ => "changed".to_owned(),
        };
        Some(Difference {
            cause: format!("the header {name} {what}"),
            detail: format!(
                "{name}: {} → {}",
                self.quote(before),
                after.map_or("nothing".to_owned(), |text| self.quote(text))
            ),
            mend: Mend::Header(name),
        })
    }

    fn body(&self, old: &Response, new: &Response, found: &mut Vec<Difference>) {
        let rules = self
            .rules
            .iter()
            .copied()
            .filter(|rule| rule.part == Part::Body);
        let whole = |cause: &str| Difference::plain(cause.to_owned());
        match (&old.body, judge(rules, new.text().map(str::trim))) {
            (Body::Unknown, _) | (_, Some(Ok(()))) => return,
            _ if new.body == Body::Unknown => return,
            (_, Some(Err(demand))) => {
                return found.push(whole(&format!("the body is no longer {demand}")));
            }
            (Body::Hash(hash), _) if *hash == Hash::of(new.bytes()).to_string() => return,
            _ => {}
        }
        let (Some(before), Some(after)) = (old.text(), new.text()) else {
            let [before, after] = [old, new].map(summary);
            let detail = format!("the body: {before} → {after}");
            return found.push(Difference {
                detail,
                ..whole("the bytes of the body changed")
            });
        };
        match (as_json(old, before), crate::json::root(after)) {
            (Some(old), Some(new)) => json::compare(self, before, old, new, found),
            (Some(_), None) => found.push(Difference {
                detail: format!("the body is no longer JSON: {}", self.quote(after)),
                ..whole("the body is no longer JSON")
            }),
            (None, _) => text::compare(self, before, after, found),
        }
    }

    /// `old`, with what `new` has for each cause that is `wanted`. `None` if it has no such cause.
    pub fn mended(
        &self,
        old: &Response,
        new: &Response,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Response> {
        let mut mended = None;
        // Edits that touch each other take a round each.
        for _ in 0..100 {
            let mut found = self.differences(mended.as_ref().unwrap_or(old), new);
            found.retain(|one| wanted(&one.cause));
            if found.is_empty() {
                break;
            }
            let (response, mut splices) = (mended.get_or_insert_with(|| old.clone()), Vec::new());
            let mut members = BTreeMap::new();
            for difference in found {
                match difference.mend {
                    Mend::All => return Some(new.clone()),
                    Mend::Header(name) => {
                        response
                            .headers
                            .retain(|(own, _)| !own.eq_ignore_ascii_case(&name));
                        response
                            .headers
                            .extend(new.header(&name).map(|value| (name, value.to_owned())));
                    }
                    Mend::Body => response.body = new.body.clone(),
                    Mend::Splice(span, text) => splices.push((span, text)),
                    Mend::Member(span, lead, member) => members
                        .entry((span.start, span.end, lead))
                        .or_insert_with(Vec::new)
                        .push(member),
                }
            }
            splices.extend(
                members
                    .into_iter()
                    .map(|((start, end, lead), all)| (start..end, lead + &all.join(","))),
            );
            if let Body::Bytes(bytes) | Body::Start(bytes) = &mut response.body {
                splices.sort_by_key(|(span, _)| (span.start, span.end));
                splices.dedup_by(|next, kept| next.0.start < kept.0.end || next.0 == kept.0);
                *bytes = blanks::splice(bytes, splices);
            }
        }
        mended
    }
}

/// The value that a response's `text` is, if it is meant as JSON.
pub(crate) fn as_json<'t>(response: &Response, text: &'t str) -> Option<&'t str> {
    let is_said = || {
        response
            .header("content-type")
            .is_some_and(|kind| kind.contains("json"))
    };
    crate::json::root(text).filter(|root| root.starts_with(['{', '[']) || is_said())
}

/// What the last rule for a whole value says of it, unless that leaves it to be compared.
fn judge<'r>(
    rules: impl Iterator<Item = &'r Rule>,
    value: Option<&str>,
) -> Option<Result<(), &'r Demand>> {
    let rule = rules
        .filter(|rule| rule.text.is_none())
        .last()
        .filter(|rule| !matches!(rule.demand, Demand::Same | Demand::Unordered))?;
    let holds = rule.demand == Demand::Any || value.is_some_and(|value| rule.fits(value));
    Some(if holds { Ok(()) } else { Err(&rule.demand) })
}

/// A header's value without what does not change its meaning.
fn normal(name: &str, value: Cow<'_, str>, origin: &str) -> String {
    match name {
        "content-type" => {
            let value = value.to_ascii_lowercase().replace([' ', '"'], "");
            let kept = value.split(';').filter(|one| {
                !one.is_empty() && *one != "charset=utf-8" && !one.starts_with("boundary=")
            });
            kept.collect::<Vec<_>>().join(";")
        }
        "location" => value.strip_prefix(origin).unwrap_or(&value).to_owned(),
        "allow" => {
            let mut methods = Vec::from_iter(value.split(',').map(str::trim));
            methods.sort();
            methods.join(",")
        }
        _ => value.into_owned(),
    }
}

/// Of a body that cannot be shown.
fn summary(response: &Response) -> String {
    match &response.body {
        Body::Unknown => "not recorded".to_owned(),
        Body::Hash(hash) => format!("hash {hash:.12}"),
        Body::Bytes(bytes) | Body::Start(bytes) => format!(
            "{}, hash {:.12}",
            units::counted(bytes.len() as u64, "byte"),
            Hash::of(bytes)
        ),
    }
}
