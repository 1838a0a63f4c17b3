//! The secrets that a logged URL has.

use std::collections::HashMap;
use std::ops::Range;

use testrig_secrets::{Secrecy, find, find_in_field, words};

use crate::import::variables::Variables;
use crate::{json, placeholders, shapes};

/// A token that follows such a word in a path opens an account.
#[rustfmt::skip]
const BEFORE_A_TOKEN: [&str; 14] = [
    "reset", "confirm", "confirmation", "verify", "verification", "activate", "activation", "invite", "invitation",
    "invitations", "unsubscribe", "magic", "webhook", "hooks",
];
/// A replay must be given each variable, and a log may have a token for each of its users.
const MOST_OF_A_NAME: usize = 5;
const SHORTEST_TOKEN: usize = 16;

fn in_path(path: &str) -> impl Iterator<Item = &str> {
    let mut is_expected = false;
    path.split('/').filter(move |segment| {
        if segment.len() >= SHORTEST_TOKEN
            && shapes::is_generated(segment)
            && (is_expected || !find(segment).is_empty())
        {
            return true;
        }
        let is_lead = |word: &String| BEFORE_A_TOKEN.contains(&&**word);
        is_expected = is_expected
            || path.len() > SHORTEST_TOKEN + segment.len()
                && (Secrecy::of(segment) >= Secrecy::Likely || words(segment).iter().any(is_lead));
        false
    })
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = placeholders::decoded(name);
    !value.is_empty()
        && (Secrecy::of(&name) >= Secrecy::Likely
            || !find_in_field(&name, &placeholders::decoded(value)).is_empty())
}

/// The path, its parameters as in `;jsessionid=…`, and its query.
fn parts(url: &str) -> [&str; 3] {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let (path, parameters) = path.split_once(';').unwrap_or((path, ""));
    [path, parameters, query]
}

/// A name for each secret in a URL, and its place.
fn in_url(url: &str) -> Vec<(String, Range<usize>)> {
    let [path, parameters, query] = parts(url);
    let pairs = parameters.split(';').chain(query.split('&'));
    let pairs = pairs.filter_map(|pair| pair.split_once('='));
    let named = pairs.filter(|(name, value)| is_secret(name, value));
    let bare = query
        .split('&')
        .filter(|one| !one.contains('=') && !one.is_empty() && is_secret("", one));
    let all = named.chain(in_path(path).chain(bare).map(|token| ("link_token", token)));
    let name = |written| placeholders::decoded(written).into_owned();
    Vec::from_iter(all.map(|(written, value)| (name(written), json::span(url, value))))
}

/// The secrets of a log so far, by their names.
#[derive(Default)]
pub(super) struct Found(HashMap<String, Vec<String>>);

impl Found {
    /// Has the secrets of `url` become variables. Returns whether one was too many, and was replaced by the first of its name.
    pub fn declare(&mut self, url: &mut String, variables: &mut Variables) -> bool {
        let mut edits = Vec::new();
        for (name, place) in in_url(url) {
            let (value, earlier) = (&url[place.clone()], self.0.entry(name.clone()).or_default());
            if earlier.iter().any(|one| one == value) {
                continue;
            }
            if earlier.len() == MOST_OF_A_NAME {
                edits.push((place, earlier[0].clone()));
            } else {
                earlier.push(value.to_owned());
                // In a query, a plus is a space.
                let is_in_query = url[..place.start].contains('?');
                let value = value.replace('+', if is_in_query { " " } else { "+" });
                variables.declare(&name, &placeholders::decoded(&value));
            }
        }
        edits.sort_by_key(|(place, _)| place.start);
        let is_shared = !edits.is_empty();
        *url = placeholders::splice_text(url, edits);
        is_shared
    }
}

/// The URL without the secrets of its query, and their names. There is no URL if its path has one.
pub(super) fn taken_out(url: &str) -> (Option<String>, Vec<String>) {
    let [path, parameters, query] = parts(url);
    if in_path(path).next().is_some() {
        return (None, Vec::new());
    }
    let (mut kept, mut names) = (path.to_owned(), Vec::new());
    let split = |pair| str::split_once(pair, '=').unwrap_or(("", pair));
    // A session of another day is of no use.
    for pair in parameters.split(';').filter(|pair| !pair.is_empty()) {
        let (name, value) = split(pair);
        if !is_secret(name, value) {
            kept.extend([";", pair]);
        }
    }
    let mut joint = "?";
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match split(pair) {
            (name, value) if is_secret(name, value) => {
                names.extend((!name.is_empty()).then(|| name.to_owned()))
            }
            _ => kept.extend([std::mem::replace(&mut joint, "&"), pair]),
        }
    }
    names.sort();
    names.dedup();
    (Some(kept), names)
}
