//! The reasons for which a step can fail with a status that it accepts.

use crate::{Step, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A check failed, which has this place among the step's checks.
    Check(usize),
    /// An extraction failed, which has this place among the step's extractions.
    Extract(usize),
    Until,
    LoginForm,
    /// A redirect that is not followed.
    LoginRedirect,
    SignInRefused,
    GraphQlErrors,
    /// The step has rules for a stream or has had one before, and its answer is none.
    NoStream,
    TooFewEvents,
    /// The stream was over before the event of `until`.
    NoLastEvent,
    /// A check of `each` failed, which has this place among those.
    Each(usize),
}

impl Step {
    fn faults(&self) -> impl Iterator<Item = Fault> {
        let checks = (0..self.expect.checks.len()).map(Fault::Check);
        let extracts = (0..self.extract.len()).map(Fault::Extract);
        checks
            .chain(extracts)
            .chain([
                Fault::Until,
                Fault::LoginForm,
                Fault::LoginRedirect,
                Fault::SignInRefused,
                Fault::GraphQlErrors,
                Fault::NoStream,
                Fault::TooFewEvents,
                Fault::NoLastEvent,
            ])
            .chain(
                (0..self.stream.as_ref().map_or(0, |own| own.each.checks.len())).map(Fault::Each),
            )
    }

    pub fn number_of(&self, fault: Fault) -> u16 {
        self.faults().take_while(|own| *own != fault).count() as u16
    }

    /// The fault with this number, in words.
    pub fn fault(&self, number: u16) -> Option<String> {
        Some(match self.faults().nth(number.into())? {
            Fault::Check(index) => format!("expected {}", self.expect.checks[index]),
            Fault::Extract(index) => {
                let (name, how) = &self.extract[index];
                match (&how.pattern, &how.subject) {
                    (Some(pattern), _) => format!("no {name}: nothing matches {pattern}"),
                    (_, Subject::Json(path)) => format!("no {name}: {path} is absent or null"),
                    (_, subject) => format!("no {name}: {subject} is absent"),
                }
            }
            Fault::Until => format!("`until` did not hold in {} tries", self.repeat),
            Fault::LoginForm => "redirected to a login form".to_owned(),
            Fault::LoginRedirect => "redirected to a login page".to_owned(),
            Fault::SignInRefused => "answered with the login form again".to_owned(),
            Fault::GraphQlErrors => "GraphQL errors".to_owned(),
            Fault::NoStream => "the answer is no stream".to_owned(),
            Fault::TooFewEvents => "too few events".to_owned(),
            Fault::NoLastEvent => "no event matched `until`".to_owned(),
            Fault::Each(index) => {
                format!(
                    "expected {} in each event",
                    self.stream.as_ref()?.each.checks[index]
                )
            }
        })
    }

    /// How to expect the fault with this number, if that can be done.
    pub fn how_to_expect(&self, number: u16) -> Option<&'static str> {
        Some(match self.faults().nth(number.into())? {
            Fault::Extract(index) if matches!(self.extract[index].1.subject, Subject::Json(_)) => {
                "if that may be, give it a `default`"
            }
            Fault::LoginForm | Fault::SignInRefused => {
                "if that is meant, check for the form, as in expect = { body = \"password\" }"
            }
            Fault::LoginRedirect => "if that is meant, expect its status, as with --status 302",
            Fault::GraphQlErrors => {
                "if they are meant, check for them, as in expect = { json = { \"$.errors\" = { exists = true } } }"
            }
            Fault::NoStream => "if that may be, write stream = { least = 0 }",
            Fault::TooFewEvents
                if self
                    .stream
                    .as_ref()
                    .is_none_or(|own| own.count.is_none() && own.least.is_none()) =>
            {
                "if a stream may have none, write stream = { least = 0 }"
            }
            _ => return None,
        })
    }
}
