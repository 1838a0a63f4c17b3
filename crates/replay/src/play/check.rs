//! Compares an answer with what its case expects, allowing for another server and for secrets.

use testrig_http::Escape;

use super::pass::Scope;
use crate::compare::{CompareOptions, Difference};
use crate::headers::HSTS;
use crate::script::Body;
use crate::{Response, placeholders};

const MOST_DIFFERENCES: usize = 200;

pub(super) struct Check<'a> {
    pub scope: Scope<'a>,
    /// The number of the case.
    pub number: usize,
    pub expected: &'a Response,
}

impl Check<'_> {
    fn compare(&self, actual: &Response) -> Vec<Difference> {
        let Self { scope, .. } = *self;
        let options = CompareOptions {
            rules: &scope.replayer.rules_of(self.number),
            ignore_content: scope.replayer.ignore_content,
            origin: scope.target.base(),
            show: &|text| scope.known().show(text),
            fill: &|text| placeholders::string(scope.fill(text.as_bytes(), Escape::Json)),
            most: MOST_DIFFERENCES,
        };
        options.differences(self.expected, actual)
    }

    fn hidden(&self, actual: &Response) -> Response {
        self.scope.known().hide(actual, Some(self.expected))
    }

    /// `actual` becomes what the recorded server would have made of it.
    #[inline]
    pub fn differences(&self, actual: &mut Response) -> Vec<Difference> {
        let (replayer, target, expected) = (self.scope.replayer, self.scope.target, self.expected);
        let prepared = &replayer.prepared_cases[self.number];
        if replayer.script.control.is_over_tls && !target.base().starts_with("https:") {
            // A server without TLS has no cause to send it.
            let is_hsts = |line: &&(String, String)| line.0.eq_ignore_ascii_case(HSTS);
            actual.headers.retain(|line| !is_hsts(&line));
            let recorded = expected.headers.iter().filter(is_hsts);
            actual.headers.extend(recorded.cloned());
        }
        if let Body::Start(start) = &expected.body {
            actual.cut_like(start);
        }
        if prepared.hides && self.compare(&self.hidden(actual)).is_empty() {
            return Vec::new();
        }
        let found = self.compare(actual);
        if !found.is_empty()
            && prepared.expects_values
            && let Some(rehomed) = self.scope.rehomed(actual)
        {
            *actual = rehomed;
            return self.compare(actual);
        }
        found
    }

    /// Hides the secrets of an answer that is to be shown or kept, and of the differences that were `found` in it.
    pub fn without_secrets(
        &self,
        actual: &mut Response,
        found: Vec<Difference>,
    ) -> Vec<Difference> {
        let hidden = self.hidden(actual);
        if std::mem::replace(actual, hidden) == *actual || found.is_empty() {
            return found;
        }
        // A token that is hidden has lost the shape that a rule may have asked for, which is no difference.
        let is_known = |one: &Difference| found.iter().any(|own| own.cause == one.cause);
        let (known, others): (Vec<_>, Vec<_>) =
            self.compare(actual).into_iter().partition(is_known);
        if known.is_empty() { others } else { known }
    }
}
