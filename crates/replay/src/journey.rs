//! A recording as the plan of a load.

use std::collections::BTreeSet;

use testrig_plan::Invalid;
use toml::{Table, Value};

use crate::blanks::{self, Filter, HOST, ORIGIN};
use crate::record::host_of;
use crate::rules::{Link, Source};
use crate::{Case, Recording, wire};

/// Returns its text. Variables are taken from the environment, under their names in capitals.
pub fn as_plan(recording: &Recording, name: &str, origin: &str) -> Result<String, Invalid> {
    let cases = &recording.script.cases;
    let used = recording.script.used();
    let mut plan = format!(
        "name = {}\ntarget = {}\n\n[variables]\n{ORIGIN} = {1}\n{HOST} = {}\n\n[http]\n# Each redirect was recorded as a step of its own.\nredirects = 0\n\n\
         [load]\nusers = 1\nduration = \"10s\"\n\n[[load.scenario]]\nname = \"recorded\"\nthink = \"100ms..300ms\"\n",
        Value::from(name),
        Value::from(origin),
        Value::from(host_of(origin).unwrap_or_default()),
    );
    for case in cases {
        plan += "\n[[load.scenario.step]]\n";
        for (key, value) in step(case, &recording.variables, &used)? {
            plan += &format!("{key} = {value}\n");
        }
    }
    Ok(plan)
}

/// In the placeholders of a plan.
fn template(text: &str, variables: &[String]) -> String {
    let (mut written, mut done) = (String::new(), 0);
    let plain = |text: &str| text.replace("{{", "{{ '{{' }}");
    for blank in blanks::find(text.as_bytes()) {
        written += &plain(&text[done..blank.span.start]);
        written += &match blank.name {
            Some(name) if variables.iter().any(|own| own == name) => {
                format!("{{{{ env.{} }}}}", name.to_uppercase())
            }
            Some(name) if blank.filter == Filter::Raw => Filter::Raw.placeholder(name),
            Some(name) => Filter::None.placeholder(name),
            None => plain("{{"),
        };
        done = blank.span.end;
    }
    written + &plain(&text[done..])
}

fn step(
    case: &Case,
    variables: &[String],
    used: &BTreeSet<&str>,
) -> Result<Vec<(&'static str, Value)>, Invalid> {
    let (request, mut headers) = (&case.request, Table::new());
    for (name, value) in &request.headers {
        // A user's jar has those that the server sets.
        let is_supplied = |(_, value): &(&str, &str)| {
            blanks::names(value.as_bytes()).all(|name| variables.iter().any(|own| own == name))
        };
        let value = match name.eq_ignore_ascii_case("cookie") {
            true => Vec::from_iter(
                wire::cookies(value)
                    .filter(is_supplied)
                    .map(|(name, value)| format!("{name}={value}")),
            )
            .join("; "),
            false => value.clone(),
        };
        headers.extend(
            (!value.is_empty()).then(|| (name.clone(), template(&value, variables).into())),
        );
    }
    let body = str::from_utf8(&request.body).map_err(|_| {
        Invalid::new(
            format!(
                "the body of {} is not text, which a plan cannot hold",
                request.line()
            ),
            "import it as a script, or record without it",
        )
    })?;
    let extract = Table::from_iter(
        case.links
            .iter()
            .filter(|link| used.contains(&*link.name))
            .map(extraction),
    );
    let keys = [
        ("name", case.kind.replace(['{', '}'], "").into()),
        (
            "request",
            format!("{} {}", request.method, template(&request.path, variables)).into(),
        ),
        ("headers", headers.into()),
        ("body", template(body, variables).into()),
        (
            "expect",
            Table::from_iter([("status".to_owned(), i64::from(case.response.status).into())])
                .into(),
        ),
        ("extract", extract.into()),
    ];
    let is_empty =
        |value: &Value| value.as_str() == Some("") || value.as_table().is_some_and(Table::is_empty);
    Ok(keys
        .into_iter()
        .filter(|(_, value)| !is_empty(value))
        .collect())
}

fn extraction(link: &Link) -> (String, Value) {
    let keys = match &link.source {
        Source::Cookie(name) => vec![Some(("cookie", name.clone()))],
        Source::Part(part, pattern, _) => vec![
            part.attribute(),
            pattern
                .as_ref()
                .map(|pattern| ("regex", pattern.written.clone())),
        ],
    };
    (
        link.name.clone(),
        Table::from_iter(
            keys.into_iter()
                .flatten()
                .map(|(key, value)| (key.to_owned(), value.into())),
        )
        .into(),
    )
}
