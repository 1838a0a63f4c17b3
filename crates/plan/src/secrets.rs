//! Values from the submitter's environment. They travel apart from the plan.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Invalid, Plan, Sources};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secrets(pub BTreeMap<String, String>);

impl Secrets {
    /// No variable has this name.
    pub const CLIENT_KEY: &str = "tls.key";
    const LARGEST: usize = 1 << 20;

    /// Reads all that a plan names.
    pub fn gather(plan: &Plan, sources: &Sources) -> Result<Self, Invalid> {
        let mut values = BTreeMap::new();
        for name in &plan.secrets {
            let given = sources.values.get(name).cloned();
            let value = given
                .map_or_else(|| std::env::var(name), Ok)
                .map_err(|why| {
                    Invalid::new(
                        format!("the plan uses {{{{ env.{name} }}}}: {why}"),
                        format!("set {name} where you start the run"),
                    )
                })?;
            values.insert(name.clone(), value);
        }
        if values.values().map(String::len).sum::<usize>() > Self::LARGEST {
            let problem = "the plan's values from the environment are too large";
            return Err(Invalid::new(problem, "keep them to 1 MiB in all"));
        }
        let key = sources.client_key.iter();
        values.extend(key.map(|key| (Self::CLIENT_KEY.to_owned(), key.clone())));
        Ok(Self(values))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Fills the secrets of a text in, and leaves all other braces alone.
    pub fn fill(&self, text: &str) -> String {
        let (mut filled, mut done) = (String::new(), 0);
        for (span, name) in placeholders(text) {
            filled += &text[done..span.start];
            filled += self.get(name).unwrap_or_default();
            done = span.end;
        }
        filled + &text[done..]
    }
}

/// Each `{{ env.NAME }}` in a text that is no template otherwise.
pub(crate) fn placeholders(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, &str)> {
    let mut from = 0;
    text.match_indices("}}").filter_map(move |(end, _)| {
        let since = std::mem::replace(&mut from, end + 2);
        let start = since + text[since..end].rfind("{{")?;
        Some((
            start..end + 2,
            text[start + 2..end].trim().strip_prefix("env.")?,
        ))
    })
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
