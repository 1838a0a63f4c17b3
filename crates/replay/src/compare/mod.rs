//! What differs between a known-good response and a new one, and how to make the first agree.

mod headers;
mod json;
mod lines;
mod linked;
mod lists;
mod pairing;
mod sides;
mod text;

use std::collections::BTreeMap;
use std::ops::Range;

use testrig_files::Hash;
use testrig_protocol::replay::Reason;
use testrig_protocol::units;

pub(crate) use self::lines::{in_order_of, once};
pub(crate) use self::linked::places_with;
pub(crate) use self::lists::{align, alike};
pub(crate) use self::pairing::Pairing;
pub(crate) use self::sides::side_by_side;
pub(crate) use self::text::hunks;
use crate::dates::Calendar;
use crate::rules::{Constraint, Part, Rule};
use crate::script::{Body, remove_header};
use crate::{Response, placeholders};

const LONGEST_QUOTE: usize = 60;

#[derive(Debug)]
pub(crate) struct Difference {
    /// A cause that is the same for all cases that differ in this way.
    pub cause: String,
    pub detail: String,
    patch: Patch,
}

/// What to take from the new response.
#[derive(Debug)]
enum Patch {
    All,
    Header(String),
    Body,
    /// This text, for that part of the old body.
    Splice(Range<usize>, String),
    /// Adds to the end of an object: what leads up to any new members, and one of them.
    Member(Range<usize>, String, String),
}

impl Difference {
    /// A difference that cannot be accepted by itself.
    pub fn plain(cause: String) -> Self {
        Self {
            detail: cause.clone(),
            cause,
            patch: Patch::Body,
        }
    }

    pub fn reason(&self) -> Reason {
        match self.patch {
            Patch::All => Reason::Result,
            _ => Reason::Content,
        }
    }
}

/// How to compare.
#[derive(Clone, Copy)]
pub(crate) struct CompareOptions<'a> {
    pub rules: &'a [&'a Rule],
    pub ignore_content: bool,
    /// A link that starts with it is the same as one that does not.
    pub origin: &'a str,
    /// Puts names in place of the values of links and variables, in a text that is to be shown.
    pub show: &'a dyn Fn(&str) -> String,
    /// Gives the placeholders in a rule's JSON their values.
    pub fill: &'a dyn Fn(&str) -> String,
    /// The number of differences after which the comparison stops.
    pub most: usize,
}

impl<'a> CompareOptions<'a> {
    /// Options for texts with no placeholders.
    pub fn plain(rules: &'a [&'a Rule]) -> Self {
        Self {
            rules,
            ignore_content: false,
            origin: "",
            show: &str::to_owned,
            fill: &str::to_owned,
            most: usize::MAX,
        }
    }

    /// Options for differences that are only counted, up to `most`.
    fn silent(&self, most: usize) -> Self {
        Self {
            most,
            show: &|_| String::new(),
            ..*self
        }
    }

    fn quote(&self, text: &str) -> String {
        self.quote_field("", text)
    }

    /// `name` is that of the header or the member whose value it is.
    fn quote_field(&self, name: &str, text: &str) -> String {
        // Secrets go first, or the start of one would be left.
        let mut shown = (self.show)(&text[..text.floor_char_boundary(16 << 10)]);
        shown = crate::record::masked_field(name, &shown);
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
                patch: Patch::All,
                ..Difference::plain(cause)
            }];
        }
        let mut found = Vec::new();
        if !self.ignore_content {
            self.headers(old, new, &mut found);
            if old.body != new.body {
                let calendar = Calendar::of(self.rules.iter().copied());
                let unmoved = calendar.and_then(|calendar| calendar.put_back(old, new));
                self.body(old, unmoved.as_ref().unwrap_or(new), &mut found);
            }
            for rule in self.rules {
                found.extend(miscount(rule, old, new).or_else(|| self.unlinked(rule, new)));
            }
        }
        found
    }

    fn body_rules(&self) -> impl DoubleEndedIterator<Item = &'a Rule> + Clone {
        let rules = self.rules.iter().copied();
        rules.filter(|rule| rule.part == Part::Body)
    }

    fn body(&self, old: &Response, new: &Response, found: &mut Vec<Difference>) {
        let rules = self.body_rules();
        let whole = |cause: &str| Difference::plain(cause.to_owned());
        let after = new.text();
        let verdict = match rules.clone().rfind(|rule| rule.is_for_whole()) {
            Some(rule) if let Constraint::Starts(start) = &rule.demand => {
                let holds =
                    new.bytes().starts_with(start) && rule.bounds.hold(new.bytes().len() as f64);
                Some(if holds { Ok(rule) } else { Err(rule) })
            }
            _ => judge(rules, after.map(str::trim)),
        };
        match (&old.body, verdict) {
            (Body::Unknown, _) | (_, Some(Ok(_))) => return,
            _ if new.body == Body::Unknown => return,
            (_, Some(Err(rule))) => {
                return found.push(whole(&format!("the body is no longer {}", rule.wants())));
            }
            (Body::Hash(hash), _) if *hash == Hash::of(new.bytes()).to_string() => return,
            _ => {}
        }
        let (Some(before), Some(after)) = (old.text(), after) else {
            let [before, after] = [old, new].map(summary);
            let detail = format!("the body: {before} → {after}");
            return found.push(Difference {
                detail,
                ..whole("the bytes of the body changed")
            });
        };
        if json::agree_member_by_member(self, before, after) {
            return;
        }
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
                match difference.patch {
                    Patch::All => return Some(new.clone()),
                    Patch::Header(name) => {
                        remove_header(&mut response.headers, &name);
                        let is_it = |line: &&(String, String)| line.0.eq_ignore_ascii_case(&name);
                        let lines = new.headers.iter().filter(is_it);
                        response.headers.extend(lines.cloned());
                    }
                    Patch::Body => response.body = new.body.clone(),
                    Patch::Splice(span, text) => splices.push((span, text)),
                    Patch::Member(span, lead, member) => members
                        .entry((span.start, span.end, lead))
                        .or_insert_with(Vec::new)
                        .push(member),
                }
            }
            for ((start, end, lead), all) in members {
                splices.push((start..end, lead + &all.join(",")));
            }
            if let Body::Bytes(bytes) | Body::Start(bytes) = &mut response.body {
                splices.sort_by_key(|(span, _)| (span.start, span.end));
                splices.dedup_by(|next, kept| next.0.start < kept.0.end || next.0 == kept.0);
                *bytes = placeholders::splice(bytes, splices);
            }
        }
        mended
    }
}

/// The value that a response's `text` is, if it is meant as JSON.
pub(crate) fn as_json<'t>(response: &Response, text: &'t str) -> Option<&'t str> {
    let is_said = || response.content_type().contains("json");
    crate::json::root(text).filter(|root| root.starts_with(['{', '[']) || is_said())
}

/// The last rule for a whole value, and whether that holds, unless it leaves the value to be compared.
fn judge<'r>(
    rules: impl Iterator<Item = &'r Rule>,
    value: Option<&str>,
) -> Option<Result<&'r Rule, &'r Rule>> {
    let rule = rules.filter(|rule| rule.is_for_whole()).last();
    let rule =
        rule.filter(|rule| !matches!(rule.demand, Constraint::Same | Constraint::Unordered))?;
    let holds = rule.demand == Constraint::Any || value.is_some_and(|value| rule.fits(value));
    Some(if holds { Ok(rule) } else { Err(rule) })
}

/// The whole number that a header or a value in JSON is.
pub(crate) fn count_at(part: &Part, response: &Response) -> Option<u64> {
    match part {
        Part::Header(name) => response.header(name)?.parse().ok(),
        Part::Json(path) => crate::json::text(crate::json::find(path, response.text()?)?)
            .parse()
            .ok(),
        Part::Body => None,
    }
}

/// The number of items or members of a value in JSON.
pub(crate) fn size_at(path: &testrig_plan::PlainPath, response: &Response) -> Option<u64> {
    Some(crate::json::size(crate::json::find(path, response.text()?)?) as u64)
}

/// The difference, if a count and the list that a rule ties it to have come apart.
fn miscount(rule: &Rule, old: &Response, new: &Response) -> Option<Difference> {
    let Constraint::Counts(list, page) = &rule.demand else {
        return None;
    };
    let both = |one: &Response| Some((count_at(&rule.part, one)?, size_at(list, one)?));
    let (count, length) = both(new).filter(|pair| both(old) != Some(*pair))?;
    let is_right = count == length || count > length && page.is_some_and(|page| length >= page);
    let (name, patch) = match &rule.part {
        Part::Header(name) => (
            format!("the header {}", name.to_ascii_lowercase()),
            Patch::Header(name.clone()),
        ),
        part => (format!("`{}`", part.attribute()?.1), Patch::Body),
    };
    let items = || units::counted(length, "item");
    (!is_right).then(|| Difference {
        cause: format!("{name} is no longer {}", rule.wants()),
        detail: format!("{name} is {count}, and `{list}` has {}", items()),
        patch,
    })
}

/// A summary of a body that cannot be shown.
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
