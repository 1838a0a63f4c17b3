//! Checks on a response, and the values that are taken from it.

use std::borrow::Cow;
use std::cell::{LazyCell, OnceCell};
use std::sync::LazyLock;
use std::time::Duration;

use rand::RngExt;
use regex::{Captures, Regex};
use testrig_plan::{Check, Comparison, Decoding, Extract, Pick, Subject, Test};
use testrig_protocol::units;

use crate::reply::Reply;
use crate::{Jar, Scope, Value, html, text};

pub(crate) const NOT_JSON: &str = "the body is not JSON";

/// A whole response, decompressed.
pub(crate) struct Answer<'a> {
    pub reply: &'a Reply,
    pub body: Cow<'a, str>,
    /// The response time, with any redirects.
    pub time: Duration,
    /// The user's cookies after this response.
    jar: Option<&'a Jar>,
    /// The body without the escapes of its format.
    unescaped: OnceCell<Option<String>>,
}

impl<'a> Answer<'a> {
    pub fn new(reply: &'a Reply, time: Duration, jar: Option<&'a Jar>) -> Self {
        let plain = text::is_plain(&reply.body).then(|| str::from_utf8(&reply.body));
        let body = match plain {
            Some(Ok(body)) => body.into(),
            _ => text::of_body(&reply.content_type(), &reply.body),
        };
        Self {
            reply,
            body,
            time,
            jar,
            unescaped: OnceCell::new(),
        }
    }

    pub fn is_markup(&self) -> bool {
        text::is_markup(&self.reply.content_type(), &self.body)
    }

    /// Whether the body has a text as it is, or as a person reads it.
    pub fn body_has(&self, wanted: &str) -> bool {
        static STRING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("the pattern is valid"));
        // The crate's search is quicker over a long text, but takes a while to set up.
        let has = |text: &str| match text.len() < 1024 {
            true => text.contains(wanted),
            false => memchr::memmem::find(text.as_bytes(), wanted.as_bytes()).is_some(),
        };
        let unescape = || match self.is_markup() {
            true => self
                .body
                .contains('&')
                .then(|| htmlize::unescape(&*self.body).into_owned()),
            false => (self.body.contains('\\')
                && self.body.trim_start().starts_with(['{', '[', '"']))
            .then(|| {
                let read = |string: &Captures<'_>| format!("\"{}\"", Value::read(&string[0]).text);
                STRING.replace_all(&self.body, read).into_owned()
            }),
        };
        // A check for a tag is about the markup itself, as one that input is escaped is.
        let is_plain = || {
            wanted
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b" _-.,:".contains(&byte))
        };
        has(&self.body)
            || !(is_plain() || wanted.contains(['<', '>']) && self.is_markup())
                && self
                    .unescaped
                    .get_or_init(unescape)
                    .as_deref()
                    .is_some_and(has)
    }

    fn find(&self, subject: &Subject) -> Result<Vec<Value<'_>>, String> {
        let headers = |name| self.reply.headers(name).map(text::of_header);
        Ok(match subject {
            Subject::Header(name) => headers(name).map(Value::text).collect(),
            Subject::Body => vec![Value::text(&*self.body)],
            Subject::Json(path) => crate::json::select(path, &self.body).ok_or(NOT_JSON)?,
            Subject::Cookie(name) => {
                let set = headers("set-cookie").filter_map(|line| {
                    let (own, value) = line.split(';').next()?.split_once('=')?;
                    (own.trim() == name).then(|| value.trim().to_owned())
                });
                let kept = || {
                    self.jar?
                        .all()
                        .find(|[own, _]| own == name)
                        .map(|[_, value]| value)
                };
                Vec::from_iter(set.last().or_else(kept).map(Value::text))
            }
        })
    }

    /// A test of several values must hold for each. The lines of a header are one list, which
    /// contains what any of them does.
    fn holds(
        &self,
        (subject, test): (&Subject, &Test),
        found: &[Value<'_>],
        scope: &Scope,
    ) -> Result<bool, String> {
        let seek = |is_it: &dyn Fn(&Value<'_>) -> bool| match subject {
            Subject::Header(_) => found.iter().any(is_it),
            _ => !found.is_empty() && found.iter().all(is_it),
        };
        let items = || match found {
            [only] => only.items(),
            _ => None,
        };
        Ok(match test {
            Test::Exists(wanted) => found.is_empty() != *wanted,
            Test::Matches(pattern) => seek(&|value| pattern.0.is_match(value.text.as_bytes())),
            Test::Count(wanted) => items().map_or(found.len(), |items| items.len()) == *wanted,
            Test::Any(tests) => {
                let items = items();
                for value in items.as_deref().unwrap_or(found).chunks(1) {
                    if tests.iter().try_fold(true, |all, test| {
                        Ok::<_, String>(all && self.holds((subject, test), value, scope)?)
                    })? {
                        return Ok(true);
                    }
                }
                false
            }
            Test::Compare(how, wanted) => {
                let wanted = scope.scalar(wanted)?;
                let is_so = |value: &Value<'_>| value.is(*how, &wanted);
                match (how, subject) {
                    (Comparison::Contains, Subject::Body) => self.body_has(&wanted.text),
                    (Comparison::Lacks, Subject::Body) => !self.body_has(&wanted.text),
                    (Comparison::Contains, _) => seek(&is_so),
                    (Comparison::Unequal | Comparison::Lacks, _) => found.iter().all(is_so),
                    _ => !found.is_empty() && found.iter().all(is_so),
                }
            }
        })
    }

    /// Runs a check. If it does not hold, the error says what was found.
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
        if self.holds((subject, test), &found, scope)? {
            return Ok(());
        }
        let is_to_blame = |value: &&Value<'_>| {
            !matches!(test, Test::Compare(..) | Test::Matches(_))
                || self.holds((subject, test), std::slice::from_ref(value), scope) != Ok(true)
        };
        let shown = units::list(found.iter().filter(is_to_blame).map(Value::to_json), 3);
        Err(match (subject, found.len()) {
            (Subject::Body, _) => String::new(),
            (_, 0) => "found nothing".to_owned(),
            (_, all) if found.iter().all(|value| is_to_blame(&value)) || all == 1 => {
                format!("found {shown}")
            }
            (_, all) => {
                format!("found {shown} among {all} values; if one is enough, write {{ any = … }}")
            }
        })
    }

    /// Extracts a value. The error says why, if there is nothing but null and no default.
    pub fn extract(&self, how: &Extract, scope: &Scope) -> Result<Value<'static>, String> {
        match (
            self.with_matches(how, |all| pick(all, how, scope)),
            &how.default,
        ) {
            (Ok(Some(value)), _) => Ok(value),
            (_, Some(default)) => scope.scalar(default).map(Value::into_owned),
            (found, None) => Err(found.err().unwrap_or_default()),
        }
    }

    /// Gives `take` all that an extraction could pick.
    #[inline]
    pub fn with_matches<T>(
        &self,
        how: &Extract,
        take: impl FnOnce(Vec<Value<'_>>) -> T,
    ) -> Result<T, String> {
        let found = self.find(&how.subject)?;
        let mut values: Vec<_>;
        if let Some(pattern) = &how.pattern {
            let has_entities = LazyCell::new(|| {
                how.subject == Subject::Body
                    && how.decode != Some(Decoding::Html)
                    && self.is_markup()
            });
            let verbatim = LazyCell::new(|| html::verbatim_parts(&self.body));
            let is_verbatim = |at: usize| {
                verbatim
                    .get(verbatim.partition_point(|part| part.end <= at))
                    .is_some_and(|part| part.contains(&at))
            };
            let matches = found
                .iter()
                .filter(|value| !value.is_null())
                .flat_map(|value| pattern.0.captures_iter(value.text.as_bytes()));
            let groups = matches.filter_map(|groups| groups.get(1).or(groups.get(0)));
            let texts = groups.map(|group| match String::from_utf8_lossy(group.as_bytes()) {
                text if text.contains('&') && *has_entities && !is_verbatim(group.start()) => {
                    Value::text(htmlize::unescape_attribute(text))
                }
                text => Value::text(text),
            });
            values = texts
                .take(if how.pick == Pick::First {
                    1
                } else {
                    usize::MAX
                })
                .collect();
        } else {
            values = found;
        }
        if let Some(decoding) = how.decode {
            for value in values.iter_mut().filter(|value| !value.is_json) {
                *value = Value::text(crate::text::decoded(&value.text, decoding));
            }
        }
        Ok(take(values))
    }
}

pub(crate) fn pick(
    mut values: Vec<Value<'_>>,
    how: &Extract,
    scope: &Scope,
) -> Option<Value<'static>> {
    let picked = match (how.pick, values.len()) {
        _ if values.iter().all(Value::is_null) => None,
        (Pick::All, _) => {
            let items: Vec<_> = values.iter().map(Value::to_json).collect();
            Some(Value::json(format!("[{}]", items.join(","))))
        }
        (Pick::First, _) => Some(values.swap_remove(0)),
        (Pick::Last, _) => values.pop(),
        (Pick::Largest, _) => {
            let numbers = values
                .into_iter()
                .filter_map(|value| Some((value.text.parse::<u128>().ok()?, value)));
            numbers
                .max_by_key(|(number, _)| *number)
                .map(|(_, value)| value)
        }
        (Pick::Random, count) => {
            Some(values.swap_remove(scope.draw(|random| random.random_range(0..count))))
        }
    };
    picked
        .filter(|value| !value.is_null())
        .map(Value::into_owned)
}
