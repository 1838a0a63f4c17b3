//! A recording as the plan of a load.

use std::collections::BTreeSet;

use itertools::Itertools;
use testrig_plan::Invalid;
use toml::{Table, Value};

use super::{MOST_STEPS, Plan, checked};
use crate::import::Import;
use crate::import::dynamic::Generated;
use crate::import::entry::writes;
use crate::placeholders::{self, HOST, ORIGIN};
use crate::rules::{Link, Part, Source};
use crate::{Case, Recording, wire};

struct Journey<'a> {
    variables: &'a [String],
    /// The names that the requests use.
    used: BTreeSet<&'a str>,
    drawn: &'a [Generated],
}

/// Variables are taken from the environment, under their names in capitals.
pub(in crate::import) fn of_journey(
    recording: &Recording,
    origin: &str,
    drawn: &[Generated],
    import: &Import,
) -> Result<Plan, Invalid> {
    let journey = Journey {
        variables: &recording.variables,
        used: recording.script.used(),
        drawn,
    };
    let (mut text, cases) = (String::new(), &recording.script.cases);
    if cases.iter().all(|case| case.response.status > 0) {
        text += "\n[http]\n# Each redirect was recorded as a step of its own.\nredirects = 0\n";
    }
    text += "\n[load]\nusers = 1\nduration = \"10s\"\n\n[[load.scenario]]\nname = \"recorded\"\nthink = \"100ms..300ms\"\n";
    // One more than a plan may have is enough to have it refused.
    for case in cases.iter().take(MOST_STEPS + 1) {
        text += "\n[[load.scenario.step]]\n";
        for (key, value) in journey.step(case)? {
            text += &format!("{key} = {value}\n");
        }
    }
    // A journey compares no bodies, so it needs none that only answers show.
    let is_used = |name: &&String| journey.used.contains(name.as_str());
    let secrets = recording.variables.iter().filter(is_used);
    let secrets = secrets.map(|name| name.to_uppercase());
    Ok(Plan {
        writes: cases.iter().filter(|case| writes(&case.request)).count(),
        ..checked(&import.name, origin, &text, secrets.collect())?
    })
}

impl Journey<'_> {
    fn is_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|own| own == name)
    }

    /// A script's text with the placeholders of a plan.
    fn template(&self, text: &str) -> String {
        let (mut written, mut done) = (String::new(), 0);
        let plain = |text: &str| {
            let text = text.replace("{{", "{{ '{{' }}");
            (self.drawn.iter()).fold(text, |text, (value, placeholder)| {
                text.replace(value, placeholder)
            })
        };
        for found in placeholders::find(text.as_bytes()) {
            written += &plain(&text[done..found.span.start]);
            let filter = found.filter;
            written += &match found.name {
                Some(ORIGIN) => filter.placeholder("target.url"),
                Some(HOST) => filter.placeholder("target.host"),
                Some(name) if self.is_variable(name) => {
                    filter.placeholder(&format!("env.{}", name.to_uppercase()))
                }
                Some(name) => filter.placeholder(name),
                None => plain("{{"),
            };
            done = found.span.end;
        }
        written + &plain(&text[done..])
    }

    fn headers(&self, case: &Case) -> Table {
        let mut headers = Table::new();
        for (name, value) in &case.request.headers {
            // A user's jar has the cookies that the server sets.
            let is_supplied = |(_, value): &(&str, &str)| {
                placeholders::names(value.as_bytes()).all(|name| self.is_variable(name))
            };
            let value = match name.eq_ignore_ascii_case("cookie") {
                true => {
                    let cookies = wire::cookies(value).filter(is_supplied);
                    cookies
                        .map(|(name, value)| [name, value].join("="))
                        .join("; ")
                }
                false => value.clone(),
            };
            let mut all = headers.iter_mut();
            match all.find(|(own, _)| own.eq_ignore_ascii_case(name)) {
                Some((_, Value::String(earlier))) => {
                    *earlier += &format!(", {}", self.template(&value))
                }
                _ if value.is_empty() => {}
                _ => _ = headers.insert(name.clone(), self.template(&value).into()),
            }
        }
        headers
    }

    fn step(&self, case: &Case) -> Result<Vec<(&'static str, Value)>, Invalid> {
        let request = &case.request;
        let Ok(body) = str::from_utf8(&request.body) else {
            let kind = &case.kind;
            return Err(Invalid::new(
                format!("the body of {kind} is not text, which a plan cannot hold"),
                "import it as a script, or record without it",
            ));
        };
        let is_used = |link: &&Link| self.used.contains(&*link.name);
        let links = case.links.iter().filter(is_used);
        let status = Some(i64::from(case.response.status)).filter(|&status| status > 0);
        let expect = Table::from_iter(status.map(|status| ("status".to_owned(), status.into())));
        let line = format!("{} {}", request.method, self.template(&request.path));
        let mut keys: Vec<(_, Value)> = vec![
            ("name", case.kind.replace(['{', '}'], "").into()),
            ("request", line.into()),
            ("headers", self.headers(case).into()),
            ("body", self.template(body).into()),
            ("expect", expect.into()),
            ("extract", Table::from_iter(links.map(extraction)).into()),
        ];
        keys.retain(|(_, value)| {
            value.as_str() != Some("") && !value.as_table().is_some_and(Table::is_empty)
        });
        Ok(keys)
    }
}

fn extraction(link: &Link) -> (String, Value) {
    let mut keys = link.attributes();
    if matches!(link.source, Source::Part(Part::Body, None, _)) {
        keys.insert(0, ("regex", "(?s).+".to_owned()));
    }
    let keys = keys
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.into()));
    (link.name.clone(), Table::from_iter(keys).into())
}
