//! GraphQL, which reports its errors with status 200.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;
use testrig_plan::{Comparison, Step, Subject, Test};

/// How sure it is that a request is GraphQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GraphQl {
    Sure,
    /// The request's `query` is a placeholder, so the answer must tell.
    Maybe,
}

impl GraphQl {
    /// Whether a step's answer is searched for GraphQL errors: not if it looks at them itself. `body` is its body's outline.
    pub fn of(step: &Step, body: &[u8]) -> Option<Self> {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                r"(?i-u)^[^?]*\b(graphql|gql)\b|persistedQuery|[?&]query=(\{[^{]|%7B|(query|mutation)\b[^&]*(\{|%7B))",
                r#"(?-u)"persistedQuery"|"query"\s*:\s*"(\s|\\[nrt])*(#[^"]*|(query|mutation|subscription|fragment)\b[^"]*)?\{[^{]|^query=(%7B|query|mutation)"#,
                r#"(?-u)"query"\s*:\s*"?\{\{\}\}"#,
            ]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
        });
        let [in_path, in_body, as_placeholder] = &*PATTERNS;
        let checked = step
            .until
            .iter()
            .chain([&step.expect])
            .flat_map(|expect| expect.tests());
        // What errors must lack does not ask for any.
        let is_negative = |test: &Test| {
            matches!(
                test,
                Test::Compare(Comparison::Lacks | Comparison::Unequal, _)
            )
        };
        let mut subjects = checked
            .filter(|(_, test)| !is_negative(test))
            .map(|(subject, _)| subject);
        let is_declared = |header: &testrig_plan::Header| {
            header.is("Content-Type") && header.value().as_str().contains("graphql")
        };
        let is_of_errors = |subject: &Subject| matches!(subject, Subject::Json(path) if is_into_errors(&path.to_string()));
        let mut taken = step.extract.iter().filter(|(_, how)| how.default.is_none());
        if subjects.any(is_of_errors) || taken.any(|(_, how)| is_of_errors(&how.subject)) {
            None
        } else if in_path.is_match(step.path.as_str().as_bytes())
            || in_body.is_match(body)
            || step.headers.iter().any(is_declared)
        {
            Some(Self::Sure)
        } else {
            as_placeholder.is_match(body).then_some(Self::Maybe)
        }
    }

    /// The errors of an answer, or of the first in a batch that has some.
    pub fn errors(self, body: &str) -> Option<Value> {
        memchr::memmem::find(body.as_bytes(), b"\"errors\"")?;
        let answers = match body.parse().ok()? {
            Value::Array(batch) => batch,
            one => vec![one],
        };
        answers.into_iter().find_map(|mut answer| {
            let members = answer.as_object_mut()?;
            let errors = members
                .remove("errors")
                .filter(|errors| errors.get(0).is_some())?;
            let is_plain = members
                .keys()
                .all(|key| key == "data" || key == "extensions");
            (self == Self::Sure || is_plain && errors[0]["message"].is_string()).then_some(errors)
        })
    }
}

/// Whether a path leads to an answer's own errors, and not to a field of its data with that name.
fn is_into_errors(path: &str) -> bool {
    path.split(|one: char| !one.is_alphabetic())
        .find(|name| !name.is_empty())
        == Some("errors")
}
