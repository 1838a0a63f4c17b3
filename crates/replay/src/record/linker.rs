//! Decides which values of a recording are supplied, and which come from its own responses.

use std::collections::{HashMap, HashSet};

use super::Exchange;
use super::fields::{self, Field, Place};
use super::known::{Index, Known, LONG_ID};
use super::names::{self, Sense};
use crate::blanks::{self, HOST, ORIGIN};
use crate::json::Path;
use crate::rules::{Link, Part, Pattern, Source};
use crate::script::escape_in;
use crate::{Request, Response, shapes};

const MOST_LINKS_OF_A_CASE: usize = 1000;

/// A value in a response, which a later request may use.
#[derive(Clone)]
struct Offer {
    case: usize,
    label: String,
    value: String,
    cookie: Option<String>,
    part: Part,
    pattern: Option<(String, Option<crate::rules::Coding>)>,
}

#[derive(Default)]
pub(super) struct Linker {
    /// Names and values.
    pub supplied: Vec<(String, String)>,
    /// So many of those, from the first on, were said to be secret.
    pub declared: usize,
    /// By their cases, with their values.
    pub links: HashMap<usize, Vec<(Link, String)>>,
    known: Known,
    /// What any request has.
    wanted: HashSet<String>,
    /// What the client came up with itself, so that a response only echoes it.
    sent: Index<()>,
    offers: Index<Offer>,
    /// How often each name has been given.
    names: HashMap<String, usize>,
    /// Compiling one is dear, and a recording repeats them.
    patterns: HashMap<String, Option<Pattern>>,
}

fn of_request(request: &Request, visit: &mut dyn FnMut(Field<'_>)) {
    let (subject, body) = (
        fields::subject(&request.path),
        Place::Body(escape_in(&request.headers, &request.body)),
    );
    fields::visit(&request.path, Place::Path, &subject, visit);
    for chunk in request.body.utf8_chunks() {
        fields::visit(chunk.valid(), body, &subject, visit);
    }
    for (name, value) in &request.headers {
        fields::visit(value, Place::Header(name), &subject, visit);
    }
}

impl Linker {
    pub fn over(exchanges: &[Exchange], secrets: &[(String, String)]) -> Self {
        let mut linker = Self {
            names: [ORIGIN, HOST, blanks::HIDDEN]
                .map(|name| (name.to_owned(), 1))
                .into(),
            ..Self::default()
        };
        for (label, value) in secrets.iter().filter(|(_, value)| !value.is_empty()) {
            let name = linker.name(label);
            linker.known.add_declared(&name, value);
            linker.supplied.push((name, value.clone()));
            linker.declared += 1;
        }
        for exchange in exchanges {
            of_request(&exchange.request, &mut |field| {
                _ = linker.wanted.insert(field.value.into_owned())
            });
        }
        for (
            case,
            Exchange {
                request, response, ..
            },
        ) in exchanges.iter().enumerate()
        {
            of_request(request, &mut |field| linker.take(&field, exchanges));
            let (subject, writes) = (fields::subject(&request.path), !request.method.is_safe());
            // Of two offers of a value the later counts, and a body is the surer source.
            for (name, value) in &response.headers {
                fields::visit(value, Place::Header(name), &subject, &mut |field| {
                    linker.offer(&field, Some(name), (case, response), writes)
                });
            }
            let place = Place::Body(escape_in(&response.headers, response.bytes()));
            fields::visit(
                response.text().unwrap_or_default(),
                place,
                &subject,
                &mut |field| linker.offer(&field, None, (case, response), writes),
            );
        }
        linker
    }

    fn name(&mut self, label: &str) -> String {
        let stem = names::variable(label);
        loop {
            let count = self.names.entry(stem.clone()).or_default();
            *count += 1;
            if *count == 1 {
                return stem;
            }
            let name = format!("{stem}_{count}");
            if self.names.insert(name.clone(), 1).is_none() {
                return name;
            }
        }
    }

    /// Looks at a field of a request.
    fn take(&mut self, field: &Field<'_>, exchanges: &[Exchange]) {
        if self.known.placeholder(field).is_some() {
            return;
        }
        if let Some(offer) = self.offers.find(&field.value, &field.label).cloned()
            && self.link(&offer, &exchanges[offer.case].response)
        {
            return;
        }
        // Under `/session/`, a short segment is an id.
        let is_id = field.clue.is_some_and(|clue| clue.before.ends_with('/'))
            && !shapes::is_generated(&field.value);
        if field.cookie.is_some() || Sense::of(&field.label).is_secret && !is_id {
            let name = self.name(&field.label);
            self.known.add(&name, &field.value, true);
            self.supplied.push((name, field.value.to_string()));
        } else {
            self.sent.insert(&field.value, &field.label, ());
        }
    }

    /// Looks at a field of a response.
    fn offer(
        &mut self,
        field: &Field<'_>,
        header: Option<&str>,
        (case, response): (usize, &Response),
        writes: bool,
    ) {
        let (value, decoded) = (&*field.value, blanks::decoded(&field.value));
        let is_wanted = self.wanted.contains(value) || self.wanted.contains(&*decoded);
        let is_kept = header.is_none_or(crate::wire::is_meaningful);
        // Most fields are neither, and this spares them the rest.
        if !is_wanted && (!is_kept || field.is_number || value.len() < 4) {
            return;
        }
        let sense = Sense::of(&field.label);
        let is_json = field.trail.is_some() && field.clue.is_none();
        let is_secret = is_kept
            && sense.is_secret
            && !field.is_number
            && (is_json && sense.is_surely_secret || shapes::is_generated(value));
        // What a list holds may come in another order, and is data that was there before.
        let is_stock = !writes && field.trail.is_some_and(|(_, is_listed)| is_listed);
        let is_fresh =
            shapes::is_generated(value) || sense.is_id && (writes || value.len() >= LONG_ID);
        let is_tag = header.is_some_and(|name| name.eq_ignore_ascii_case("etag"));
        let is_useful = is_wanted
            && (field.cookie.is_some() || is_tag || sense.is_secret || is_fresh && !is_stock);
        let is_echo = || self.sent.find(value, &field.label).is_some();
        if !(is_secret || is_useful)
            || self.known.placeholder(field).is_some()
            || field.cookie.is_none() && is_echo()
        {
            return;
        }
        let offer = Offer {
            case,
            label: field.label.to_string(),
            value: value.to_owned(),
            cookie: field.cookie.map(str::to_owned),
            part: match (header, field.trail) {
                (Some(name), _) => Part::Header(name.to_owned()),
                (_, Some((trail, _))) => Part::Json(Path::of(trail)),
                _ => Part::Body,
            },
            // No later case would show that an unused token has become an empty text, or an error.
            pattern: field
                .clue
                .map(|clue| (clue.pattern(), clue.coding))
                .or((!is_wanted && shapes::is_generated(value))
                    .then(|| (r"^\S{8,}$".to_owned(), None))),
        };
        if is_secret {
            // It is linked even if nothing uses it, so that it is not in the script.
            self.link(&offer, response);
            return;
        }
        self.offers.insert(&decoded, &field.label, offer.clone());
        self.offers.insert(value, &field.label, offer);
    }

    /// Returns whether the value can be found again.
    fn link(&mut self, offer: &Offer, response: &Response) -> bool {
        let source = match (&offer.cookie, &offer.pattern) {
            _ if self
                .links
                .get(&offer.case)
                .is_some_and(|links| links.len() >= MOST_LINKS_OF_A_CASE) =>
            {
                return false;
            }
            (Some(cookie), _) => Source::Cookie(cookie.clone()),
            (_, None) => Source::Part(offer.part.clone(), None, None),
            (_, Some((written, coding))) => {
                let pattern = self
                    .patterns
                    .entry(written.clone())
                    .or_insert_with(|| Pattern::new(written, ["", ""]).ok());
                let source = Source::Part(offer.part.clone(), pattern.clone(), *coding);
                if source.find(response).as_ref() != Some(&offer.value) {
                    return false;
                }
                source
            }
        };
        let name = self.name(&offer.label);
        self.known.add(&name, &offer.value, false);
        self.links
            .entry(offer.case)
            .or_default()
            .push((Link { name, source }, offer.value.clone()));
        true
    }
}
