//! Groups the paths of a log into routes, such as `/products/{id}`, and keeps a fair sample of each.
//!
//! Paths form a tree. A segment that looks like an id becomes `{id}` at once. A name, as in `/users/ann`, shows
//! only by having many siblings, and then the rare ones are merged into `{name}`. That also bounds the memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use crate::shapes;

const ID: &str = "{id}";
const NAME: &str = "{name}";
/// The most paths of a route that are kept.
const SAMPLE: usize = 200;
const DEEPEST: usize = 12;
/// More segments than this in one place are taken for names. Those of letters alone may well be routes.
const MOST_SLUGS: usize = 12;
const MOST_WORDS: usize = 60;
/// While a log is read, they are merged whenever there are so many.
const MOST_CHILDREN: usize = 500;

/// Requests to one path that differ in this are different steps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::import) struct Kind {
    pub method: String,
    /// A redirect's status. A step that took both a page and a redirect to the login would hide a broken session.
    pub redirect: Option<u16>,
    /// The names of the parameters that were taken out of its query.
    pub secrets: Vec<String>,
}

#[derive(Debug, Default)]
pub(in crate::import) struct Requests {
    pub count: usize,
    pub statuses: BTreeSet<u16>,
    /// Each path has a random rank, and the lowest stay. So two samples merge into a fair one.
    sample: BinaryHeap<(u64, String)>,
}

impl Requests {
    fn keep(&mut self, ranked: (u64, String)) {
        if self.sample.len() < SAMPLE {
            self.sample.push(ranked);
        } else if let Some(mut highest) = self.sample.peek_mut()
            && ranked.0 < highest.0
        {
            *highest = ranked;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.statuses.extend(other.statuses);
        for ranked in other.sample {
            self.keep(ranked);
        }
    }

    /// The sample in a random order, so that any start of it is a fair sample too.
    pub fn sample(&self) -> Vec<&str> {
        let mut sample = Vec::from_iter(&self.sample);
        sample.sort();
        Vec::from_iter(sample.into_iter().map(|(_, path)| path.as_str()))
    }
}

#[derive(Debug)]
pub(in crate::import) struct Route {
    /// The route's path, such as `/products/{id}`.
    pub path: String,
    pub kind: Kind,
    pub requests: Requests,
}

#[derive(Default)]
pub(super) struct Routes {
    /// The number of hits at this place and below it.
    count: usize,
    here: BTreeMap<Kind, Requests>,
    below: BTreeMap<String, Routes>,
}

/// SplitMix64, so that one log always gives one plan.
fn rank(line: u64) -> u64 {
    let mixed = line.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

/// `{id}` for an id, and `{id}.json` for one with an ending.
fn folded(segment: &str) -> String {
    let is_id = |text: &str| {
        let is_numeric = |byte: u8| byte.is_ascii_digit() || b"-_,".contains(&byte);
        let is_date_or_number =
            text.starts_with(|first: char| first.is_ascii_digit()) && text.bytes().all(is_numeric);
        is_date_or_number || shapes::is_id(text) || text.contains('@') || text.contains("%40")
    };
    match segment.rsplit_once('.') {
        _ if is_id(segment) => ID.to_owned(),
        Some((stem, ending)) if is_id(stem) && ending.starts_with(char::is_alphabetic) => {
            format!("{ID}.{ending}")
        }
        _ => segment.to_owned(),
    }
}

impl Routes {
    pub fn add(&mut self, kind: Kind, path: String, status: u16, line: u64) {
        let segments = path.split(['?', ';']).next().unwrap_or_default().split('/');
        let mut place = self;
        for segment in segments.skip(1).take(DEEPEST) {
            place.count += 1;
            if place.below.len() >= MOST_CHILDREN {
                place.merge_names(MOST_CHILDREN / 2);
            }
            place = place.below.entry(folded(segment)).or_default();
        }
        place.count += 1;
        let requests = place.here.entry(kind).or_default();
        requests.count += 1;
        requests.statuses.insert(status);
        requests.keep((rank(line), path));
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        for (kind, requests) in other.here {
            self.here.entry(kind).or_default().merge(requests);
        }
        for (segment, routes) in other.below {
            self.below.entry(segment).or_default().merge(routes);
        }
    }

    /// Merges the segments below this place, but for those that have at least one in `rarest` of its requests.
    fn merge_names(&mut self, rarest: usize) {
        let all = self.count;
        self.merge_where(|_, routes| routes.count * rarest < all);
    }

    fn merge_where(&mut self, is_name: impl Fn(&str, &Self) -> bool) {
        let is_plain =
            |segment: &str| !segment.is_empty() && segment != NAME && !segment.starts_with(ID);
        let names = self.below.extract_if(.., |segment, routes| {
            is_plain(segment) && is_name(segment, routes)
        });
        for (_, routes) in Vec::from_iter(names) {
            self.below.entry(NAME.to_owned()).or_default().merge(routes);
        }
    }

    fn collect(mut self, path: &str, all: &mut Vec<Route>) {
        let is_slug =
            |segment: &str| segment.contains(|c: char| !c.is_ascii_alphabetic() && c != '_');
        let slugs = self.below.keys().filter(|segment| is_slug(segment)).count();
        // The first segments are the parts of a site, and a scanner's guesses beside them.
        let (total, rarest) = (self.count, if path.is_empty() { 200 } else { 8 });
        if self.below.len() > MOST_WORDS
            || self.below.contains_key(NAME)
            || slugs > MOST_SLUGS && slugs * 2 > self.below.len()
        {
            self.merge_where(|_, routes| routes.count * rarest < total);
        }
        // Slugs with digits have been taken for ids, and their siblings are the same thing.
        if !path.is_empty()
            && self.below.contains_key(ID)
            && let Some(names) = self.below.remove(NAME)
        {
            self.below.entry(ID.to_owned()).or_default().merge(names);
        }
        for (kind, requests) in self.here {
            let path = path.to_owned();
            all.push(Route {
                path,
                kind,
                requests,
            });
        }
        for (segment, routes) in self.below {
            routes.collect(&format!("{path}/{segment}"), all);
        }
    }

    /// The routes, the most frequent first.
    pub fn finish(self) -> Vec<Route> {
        let mut all = Vec::new();
        self.collect("", &mut all);
        all.sort_by_key(|route| Reverse(route.requests.count));
        all
    }
}
