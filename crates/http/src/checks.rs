//! Checks on a response, and the values that are taken from it.

use std::borrow::Cow;
use std::time::Duration;

use rand::RngExt;
use testrig_plan::{Check, Comparison, Extract, Pick, Subject, Test};
use testrig_protocol::units;

use crate::reply::Reply;
use crate::{Scope, Value};

/// A whole response, decompressed.
pub(crate) struct Answer<'a> {
    pub reply: &'a Reply,
    pub body: Cow<'a, str>,
    /// With its redirects.
    pub time: Duration,
    /// The user's, after this response.
    pub cookies: &'a dyn Fn(&str) -> Option<String>,
}

impl Answer<'_> {
    fn find(&self, subject: &Subject) -> Result<Vec<Value<'_>>, String> {
        let headers = |name| self.reply.headers(name).map(String::from_utf8_lossy);
        Ok(match subject {
            Subject::Header(name) => headers(name).map(Value::text).collect(),
            Subject::Body => vec![Value::text(&*self.body)],
            Subject::Json(path) => {
                crate::json::select(path, &self.body).ok_or("the body is not JSON")?
            }
            Subject::Cookie(name) => {
                let set = headers("set-cookie").filter_map(|line| {
                    let (own, value) = line.split(';').next()?.split_once('=')?;
                    (own.trim() == name).then(|| value.trim().to_owned())
                });
                Vec::from_iter(set.last().or_else(|| (self.cookies)(name)).map(Value::text))
            }
        })
    }

    /// If it does not hold, says what was found. Of several matches, one is enough to be equal, to
    /// contain or to match; all other tests must hold for each.
    pub fn check(&self, check: &Check, scope: &Scope) -> Result<(), String> {
        let (subject, test) = match check {
            Check::Of(subject, test) => (subject, test),
            Check::Time(limit) if self.time < limit.get() => return Ok(()),
            Check::Time(_) => {
                return Err(format!(
                    "it took {}",
                    units::latency(Some(self.time.as_secs_f64() * 1e3))
                ));
            }
        };
        let found = self.find(subject)?;
        let holds = match test {
            Test::Exists(wanted) => found.is_empty() != *wanted,
            Test::Matches(pattern) => found
                .iter()
                .any(|value| pattern.0.is_match(value.text.as_bytes())),
            Test::Count(wanted) => match &found[..] {
                [only] => only.items().map_or(1, |items| items.len()) == *wanted,
                _ => found.len() == *wanted,
            },
            Test::Compare(how, wanted) => {
                let wanted = scope.scalar(wanted)?;
                let mut each = found.iter().map(|value| value.is(*how, &wanted));
                match how {
                    Comparison::Equal | Comparison::Contains => each.any(|holds| holds),
                    Comparison::Unequal | Comparison::Lacks => each.all(|holds| holds),
                    _ => !found.is_empty() && each.all(|holds| holds),
                }
            }
        };
        match subject {
            _ if holds => Ok(()),
            Subject::Body => Err(String::new()),
            _ if found.is_empty() => Err("found nothing".to_owned()),
            _ => Err(format!(
                "found {}",
                units::list(found.iter().map(Value::to_json), 3)
            )),
        }
    }

    /// Says why, if it finds nothing and there is no default.
    pub fn extract(&self, how: &Extract, scope: &Scope) -> Result<Value<'static>, String> {
        let found = self.find(&how.subject);
        let mut values = found
            .as_deref()
            .unwrap_or_default()
            .iter()
            .map(Value::borrowed)
            .collect::<Vec<_>>();
        if let (Some(pattern), Ok(texts)) = (&how.pattern, &found) {
            let matches = texts
                .iter()
                .flat_map(|value| pattern.0.captures_iter(value.text.as_bytes()));
            let groups = matches.filter_map(|groups| groups.get(1).or(groups.get(0)));
            let texts = groups.map(|group| Value::text(String::from_utf8_lossy(group.as_bytes())));
            values = texts
                .take(if how.pick == Pick::First {
                    1
                } else {
                    usize::MAX
                })
                .collect();
        }
        let index = match (how.pick, values.len()) {
            (_, 0) => {
                let default = how
                    .default
                    .as_ref()
                    .ok_or_else(|| found.clone().err().unwrap_or_default())?;
                return scope.scalar(default).map(Value::into_owned);
            }
            (Pick::All, _) => {
                let items: Vec<_> = values.iter().map(Value::to_json).collect();
                return Ok(Value::json(format!("[{}]", items.join(","))));
            }
            (Pick::First, _) => 0,
            (Pick::Last, count) => count - 1,
            (Pick::Random, count) => scope.draw(|random| random.random_range(0..count)),
        };
        Ok(values.swap_remove(index).into_owned())
    }
}
