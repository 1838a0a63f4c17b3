//! Decides which values of a recording are supplied, and which come from its own responses.

use std::collections::{HashMap, HashSet};

use testrig_plan::PlainPath;
use testrig_secrets::Secrecy;

use super::fields::{self, Field, Place};
use super::known::{Index, Known, LONG_ID};
use super::names::{self, NameMeaning};
use super::{Exchange, new_ids, secrets, token_keys};
use crate::placeholders::{self, HOST, ORIGIN};
use crate::rules::{Link, Part, Pattern, Pick, Source};
use crate::{Request, Response, headers, shapes};

const MOST_LINKS_OF_A_CASE: usize = 1000;

/// A value in a response, which a later request may use.
#[derive(Clone)]
struct LinkCandidate {
    case: usize,
    label: String,
    value: String,
    cookie: Option<String>,
    part: Part,
    pattern: Option<(String, Option<crate::rules::Coding>)>,
    /// How the value is found among the ids of other records.
    among_others: Option<Link>,
}

#[derive(Default)]
pub(super) struct Linker {
    /// The names and values that a replay must be given.
    pub supplied: Vec<(String, String)>,
    /// The number of `supplied` values, from the first on, that were said to be secret.
    pub declared: usize,
    /// The links of each case, with their values.
    pub links: HashMap<usize, Vec<(Link, String)>>,
    known: Known,
    /// The values that any request has.
    wanted: HashSet<String>,
    /// What the client came up with itself, so that a response only echoes it.
    sent: Index<()>,
    offers: Index<LinkCandidate>,
    /// The ids that requests want, and the first case whose response had each.
    shown: Index<usize>,
    /// The values in the last request that changed data.
    written: Option<Vec<String>>,
    /// How often each name has been given.
    names: HashMap<String, usize>,
    /// Compiling one is dear, and a recording repeats them.
    patterns: HashMap<String, Option<Pattern>>,
}

fn of_request(request: &Request, visit: &mut dyn FnMut(Field<'_>)) {
    let (subject, body) = (fields::subject(&request.path), Place::request_body(request));
    let mut texts = vec![(&*request.path, Place::Path)];
    texts.extend(request.body.utf8_chunks().map(|one| (one.valid(), body)));
    for (name, value) in &request.headers {
        texts.push((value, Place::Header(name)));
    }
    for (text, place) in texts {
        let mut within = secrets::in_request(text, place);
        fields::visit(text, place, &subject, &mut |mut field| {
            // A field that is a secret as a whole has a better name, and knows its own escapes.
            let is_named = field.cookie.is_some() || NameMeaning::of(&field.label).is_secret;
            within.retain(|one| {
                let is_part = field.span.start <= one.span.start && one.span.end <= field.span.end;
                field.is_secret |= one.span == field.span;
                !(one.span == field.span || is_named && is_part)
            });
            visit(field);
        });
        within.into_iter().for_each(&mut *visit);
    }
}

fn values_in_body(request: &Request) -> Vec<String> {
    let (mut values, place) = (Vec::new(), Place::request_body(request));
    for chunk in request.body.utf8_chunks() {
        fields::visit(chunk.valid(), place, "", &mut |field| {
            values.push(field.value.into_owned())
        });
    }
    values
}

impl Linker {
    pub fn over(exchanges: &[Exchange], secrets: &[(String, String)]) -> Self {
        let mut linker = Self {
            names: [ORIGIN, HOST, placeholders::HIDDEN]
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
        for (case, exchange) in exchanges.iter().enumerate() {
            let (request, response) = (&exchange.request, &exchange.response);
            of_request(request, &mut |field| linker.take(&field, exchanges));
            let (subject, writes) = (fields::subject(&request.path), !request.method.is_safe());
            if writes {
                linker.written = Some(values_in_body(request)).filter(|_| response.status < 400);
            }
            // The later of two sources of a value counts, and a body is the surer source.
            for (name, value) in &response.headers {
                fields::visit(value, Place::Header(name), &subject, &mut |field| {
                    linker.offer(&field, Some(name), (case, response), writes)
                });
            }
            let text = response.text().unwrap_or_default();
            fields::visit(text, Place::body_of(response), &subject, &mut |field| {
                linker.offer(&field, None, (case, response), writes)
            });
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
        let is_segment = field
            .delimiters
            .is_some_and(|own| own.before.ends_with('/'));
        let is_id = is_segment && !shapes::is_generated(&field.value);
        if field.cookie.is_some()
            || field.is_secret
            || NameMeaning::of(&field.label).is_secret && !is_id
        {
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
        let (value, decoded) = (&*field.value, placeholders::decoded(&field.value));
        let is_wanted = self.wanted.contains(value) || self.wanted.contains(&*decoded);
        let is_kept = header.is_none_or(headers::is_compared) && field.cookie.is_none();
        // Most fields are neither, and this spares them the rest.
        if !is_wanted && (!is_kept || field.is_number || value.len() < 4) {
            return;
        }
        let meaning = NameMeaning::of(&field.label);
        let is_json = field.trail.is_some() && field.delimiters.is_none();
        let is_secret = is_kept
            && meaning.is_secret
            && !field.is_number
            && !secrets::is_prose(&field.label, value, response.status)
            && (is_json && meaning.is_surely_secret || shapes::is_generated(value));
        // What a list holds may come in another order, and is data that was there before.
        let is_stock = !writes && field.trail.is_some_and(|(_, is_listed)| is_listed);
        let is_fresh =
            shapes::is_generated(value) || meaning.is_id && (writes || value.len() >= LONG_ID);
        let is_tag = header.is_some_and(|name| name.eq_ignore_ascii_case("etag"));
        let among_others = (is_wanted && meaning.is_id && header.is_none())
            .then(|| self.new_id(field, (case, response)))
            .flatten();
        // A request would take it for a secret, which it is not if a response gives it.
        let is_key = Secrecy::of(&field.label) > Secrecy::None && shapes::is_generated(value);
        let is_useful = is_wanted
            && (field.cookie.is_some()
                || is_tag
                || meaning.is_secret
                || is_key
                || is_fresh && !is_stock
                || among_others.is_some());
        let is_echo = || self.sent.find(value, &field.label).is_some();
        if !(is_secret || is_useful)
            || self.known.placeholder(field).is_some()
            || field.cookie.is_none() && is_echo()
        {
            return;
        }
        let offer = LinkCandidate {
            case,
            among_others,
            label: field.label.to_string(),
            value: value.to_owned(),
            cookie: field.cookie.map(str::to_owned),
            part: match (header, field.trail) {
                (Some(name), _) => Part::Header(name.to_owned()),
                (_, Some((trail, _))) => Part::Json(PlainPath::of(trail)),
                _ => Part::Body,
            },
            // No later case would show that an unused token has become an empty text, or an error.
            pattern: field
                .delimiters
                .map(|delimiters| (delimiters.pattern(), delimiters.coding))
                .or((!is_wanted && shapes::is_generated(value))
                    .then(|| (r"^\S{8,}$".to_owned(), None))),
        };
        if is_secret {
            // A secret is linked even if nothing uses it, so that it is not in the script.
            self.link(&offer, response);
            return;
        }
        // The first place that announces a new id is the surest, and an answer that names it again only echoes it.
        let known = self.offers.find(value, &field.label);
        if known.is_some_and(|known| known.among_others.is_some()) {
            return;
        }
        self.offers.insert(&decoded, &field.label, offer.clone());
        self.offers.insert(value, &field.label, offer);
    }

    /// A link for an id that first shows after a write, if it is that of the record which was written.
    fn new_id(&mut self, field: &Field<'_>, (case, response): (usize, &Response)) -> Option<Link> {
        let first = self.shown.find(&field.value, &field.label);
        if first.is_some_and(|&first| first < case) {
            return None;
        }
        self.shown.insert(&field.value, &field.label, case);
        let is_offered = self.offers.find(&field.value, &field.label).is_some();
        let sent = self.written.as_ref().filter(|_| !is_offered)?;
        new_ids::link(field, response, sent)
    }

    /// A link's path may not quote a token. `None` if only the token leads to its `value`.
    fn without_tokens(&self, link: Link, value: &str, response: &Response) -> Option<Link> {
        let Source::Part(Part::Json(path), pattern, coding) = &link.source else {
            return Some(link);
        };
        let Some(path) = token_keys::folded(path, |key| self.known.is_secret(key)) else {
            return Some(link);
        };
        let picks = link.pick.into_iter().chain([Pick::Last, Pick::First]);
        let source = Source::Part(Part::Json(path), pattern.clone(), *coding);
        let mut links = picks.map(|pick| Link::unnamed(source.clone(), Some(pick)));
        links.find(|link| link.find(response).as_deref() == Some(value))
    }

    /// Returns whether the value can be found again.
    fn link(&mut self, offer: &LinkCandidate, response: &Response) -> bool {
        let link = |source| Link::unnamed(source, None);
        if self.links.get(&offer.case).map_or(0, Vec::len) >= MOST_LINKS_OF_A_CASE {
            return false;
        }
        let link = match (&offer.cookie, &offer.pattern) {
            _ if let Some(link) = &offer.among_others => link.clone(),
            (Some(cookie), _) => link(Source::Cookie(cookie.clone())),
            (_, None) => link(Source::Part(offer.part.clone(), None, None)),
            (_, Some((written, coding))) => {
                let known = self.patterns.entry(written.clone());
                let pattern = known.or_insert_with(|| Pattern::new(written, ["", ""]).ok());
                let link = link(Source::Part(offer.part.clone(), pattern.clone(), *coding));
                if link.find(response).as_ref() != Some(&offer.value) {
                    return false;
                }
                link
            }
        };
        let Some(link) = self.without_tokens(link, &offer.value, response) else {
            return false;
        };
        let name = self.name(&offer.label);
        self.known.add(&name, &offer.value, false);
        let links = self.links.entry(offer.case).or_default();
        links.push((Link { name, ..link }, offer.value.clone()));
        true
    }
}
