//! A failed request in words, with its secrets masked.

use testrig_http::{LONGEST_SAMPLE, Outgoing};
use testrig_load::{Failure, StepId};
use testrig_secrets::Mask;

use super::address::Address;
use super::error::RequestError;
use super::request::{Exchange, Outcome, Request};
use crate::user::User;

pub(super) const LONGEST_DETAIL: usize = 300;

/// What is known of a stream, a socket or a call that has failed. Its secrets are not yet masked.
pub(super) struct StreamFailure {
    pub server: String,
    /// The cause and the server's own words, if it gave a status or a close code.
    pub refusal: (String, String),
    pub texts: [String; 2],
}

pub(super) fn fail(user: &User, step: StepId, outcome: &Outcome) {
    (user.recorder().meter).fail(step, &cause(outcome), || describe(user, outcome));
}

pub(super) fn cause(outcome: &Outcome) -> String {
    match &outcome.last.error {
        Some(error) => error.cause.to_owned(),
        None if let Some(stream) = &outcome.stream => stream.refusal.0.clone(),
        None => format!("status {}", outcome.last.status()),
    }
}

pub(super) fn detail(error: &RequestError) -> String {
    match &*error.detail {
        "" => error.advice.to_owned(),
        detail => format!("{detail}; {}", error.advice),
    }
}

/// The request and the response, and a mask that knows their secrets and those in the jar.
pub(super) fn texts(
    user: &User,
    request: Option<(&Request, &Address)>,
    exchange: &Exchange,
) -> ([String; 2], Mask) {
    let mut mask = user.script.settings.mask.clone();
    let mut sent = exchange.outgoing.as_ref().map(Outgoing::text);
    if let Some((request, address)) = request {
        for (name, value) in request.jar.borrow().sent_to(address) {
            mask.add_cookie(name, value);
        }
        sent.get_or_insert_with(|| format!("{} {}", request.method, address.clean()));
    }
    let texts = [sent.unwrap_or_default(), exchange.incoming.text()];
    texts.iter().for_each(|text| mask.learn(text));
    (texts, mask)
}

pub(super) fn describe(user: &User, outcome: &Outcome) -> Failure {
    let (exchange, address) = (&outcome.last, outcome.address());
    let (mut texts, mut mask) = texts(user, outcome.request.as_ref().zip(address), exchange);
    let mut server = address.map_or("", Address::authority);
    if let Some(stream) = &outcome.stream {
        (texts, server) = (stream.texts.clone(), &stream.server);
        texts.iter().for_each(|text| mask.learn(text));
    }
    let [request, response] = texts.map(|text| mask.excerpt(&text, LONGEST_SAMPLE));
    let cause = cause(outcome);
    let (summary, detail) = match &exchange.error {
        Some(error) if server.is_empty() => (format!("{cause}; {}", detail(error)), detail(error)),
        Some(error) => (
            format!("{cause} at {server}; {}", error.advice),
            detail(error),
        ),
        None if let Some(stream) = &outcome.stream => {
            let (words, advice) = (&stream.refusal.1, "if this is expected, check for its status or code in a function");
            let between = if words.is_empty() { "" } else { "; " };
            (format!("{cause} at {server}"), format!("{words}{between}{advice}"))
        }
        None => (
            format!("{server} answered with {cause}"),
            "if this status is expected, check for it in a function, as in r => r.status === 404, or list it in `http.expectedStatuses`"
                .to_owned(),
        ),
    };
    let [summary, detail] = [summary, detail].map(|text| mask.excerpt(&text, LONGEST_DETAIL));
    Failure {
        cause,
        summary,
        detail,
        request,
        response,
    }
}
