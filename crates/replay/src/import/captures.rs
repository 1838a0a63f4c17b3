//! The part of a script in JavaScript that is carried over: giving a variable a value from the answer.
//!
//! Nothing is run. Only a plain way into the answer is understood, directly or through local variables.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::json::without_comments;
use super::variables::literal;
use crate::json::Path;
use crate::rules::{Link, Part, Source};
use crate::shapes::regex;
use crate::{Response, wire};

/// A longer way into an answer is not followed.
const LONGEST_EXPRESSION: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Capture {
    pub name: String,
    pub source: Source,
    /// It is from the script of a folder, which runs after each request in that.
    pub is_shared: bool,
}

impl Capture {
    pub fn find(&self, response: &Response) -> Option<String> {
        let found = match &self.source {
            Source::Cookie(name) => {
                let lines = response.headers.iter();
                let lines = lines.filter(|(own, _)| own.eq_ignore_ascii_case("set-cookie"));
                let mut cookies = lines.filter_map(|(_, line)| wire::cookies(line).next());
                cookies
                    .rfind(|(own, _)| own == name)
                    .map(|(_, value)| value.to_owned())
            }
            source => Link {
                name: String::new(),
                source: source.clone(),
                pick: None,
            }
            .find(response),
        };
        found.filter(|value| !value.is_empty())
    }
}

/// `path` starts with `$`.
pub(super) fn in_json(path: &str) -> Option<Source> {
    let path = path.parse().ok().filter(Path::is_single)?;
    Some(Source::Part(Part::Json(path), None, None))
}

pub(super) fn in_header(name: &str) -> Source {
    Source::Part(Part::Header(name.to_owned()), None, None)
}

pub(super) fn whole_body() -> Source {
    Source::Part(Part::Body, None, None)
}

/// What a script gives to variables.
#[derive(Debug, Default)]
pub(super) struct Assignments {
    pub captures: Vec<Capture>,
    /// Names, and texts that the script spells out.
    pub constants: Vec<(String, String)>,
}

fn source_of(expression: &str) -> Option<Source> {
    static WAYS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r#"^(?:pm\.response\.json\(\)|JSON\.parse\((?:responseBody|pm\.response\.text\(\)|response\.body)\)|response\.body)((?:\.[\w$]+|\[\d+\]|\["[^"]+"\]|\['[^']+'\])+)$"#,
            r#"^(?:pm\.response\.headers\.get|postman\.getResponseHeader|response\.headers\.valueOf)\(["']([\w-]+)["']\)$"#,
            r#"^(?:pm\.(?:response\.)?cookies\.get|postman\.getResponseCookie)\(["']([^"']+)["']\)(?:\.value)?$"#,
            r"^(?:pm\.response\.text\(\)|responseBody|response\.body)$",
        ]
        .map(regex)
    });
    let [json, header, cookie, body] = &*WAYS;
    let group = |way: &Regex| Some(way.captures(expression)?.get(1)?.as_str());
    if let Some(path) = group(json) {
        return in_json(&format!("${path}")).filter(|_| !path.ends_with(".length"));
    }
    (group(header).map(in_header))
        .or_else(|| group(cookie).map(|name| Source::Cookie(name.to_owned())))
        .or_else(|| body.is_match(expression).then(whole_body))
}

pub(super) fn assignments(script: &str) -> Assignments {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        let value =
            r#"((?:[\w$]|\??\.|\[[^\]\n]*\]|\((?:[^()\n]|\(\))*\))+|"[^"\\\n]*"|'[^'\\\n]*')"#;
        let setter = r"pm\.(?:environment|collectionVariables|globals|variables)\.set|postman\.set(?:Environment|Global)Variable|client\.global\.set|request\.variables\.set";
        regex(&format!(
            r#"(?m)(?:{setter})\(\s*["'`]([^"'`\n]+)["'`]\s*,\s*{value}\s*\)|(?:^|[\s;{{])(?:([\w$]+)|\{{([\w$,\s]+)\}})\s*=\s*{value}(?:\s*(?:\|\||\?\?)\s*(?:\{{\}}|\[\]))?[ \t\r]*(?:;|$)"#
        ))
    });
    let (mut found, mut locals) = (Assignments::default(), HashMap::<String, String>::new());
    for statement in STATEMENT.captures_iter(&without_comments(script)) {
        let group = |number| statement.get(number).map(|group| group.as_str());
        let written = group(2).or(group(5)).unwrap_or_default();
        let start = written.find(['.', '[', '?']).unwrap_or(written.len());
        let value = match locals.get(&written[..start]) {
            Some(local) => format!("{local}{}", &written[start..]),
            None => written.to_owned(),
        };
        let way = value.replace("?.[", "[").replace("?.", ".");
        let way = way.trim_end_matches(".toString()");
        match (group(1), group(3), group(4)) {
            (Some(name), ..) if let Some(source) = source_of(way) => found.captures.push(Capture {
                name: name.to_owned(),
                source,
                is_shared: false,
            }),
            (Some(name), ..) if value.starts_with(['"', '\'']) && value.ends_with(&value[..1]) => {
                let text = literal(&value[1..value.len() - 1]);
                found.constants.push((name.to_owned(), text));
            }
            (Some(name), ..) if value.parse::<u64>().is_ok() => {
                found.constants.push((name.to_owned(), value))
            }
            _ if value.len() > LONGEST_EXPRESSION => {}
            (_, Some(local), _) => _ = locals.insert(local.to_owned(), value),
            (.., Some(members)) => {
                let members = members.split(',').map(str::trim);
                locals.extend(members.map(|name| (name.to_owned(), format!("{way}.{name}"))));
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_way_into_the_answer_is_followed_however_it_is_written() {
        for script in [
            "pm.environment.set('t', pm.response.json().data[0].key);",
            "var all = JSON.parse(responseBody)\r\npostman.setEnvironmentVariable(\"t\", all.data[0]['key'])",
            "pm.test('ok', function () { const { data } = pm.response.json();\n let one = data?.[0];\n pm.globals.set(`t`, one?.key.toString()); })",
            "var all = pm.response.json();\nvar data = all.data || {};\npm.globals.set('t', data[0].key);",
            "client.global.set(\"t\", response.body.data[0].key); // client.global.set('u', response.body.a)",
        ] {
            let found = assignments(script).captures;
            let found = Vec::from_iter(found.into_iter().map(|one| (one.name, one.source)));
            let expected = ("t".to_owned(), in_json("$.data[0].key").unwrap());
            assert_eq!(found, [expected], "{script}");
        }
    }

    #[test]
    fn a_value_that_is_worked_out_is_not_guessed() {
        for value in [
            "'Bearer ' + body.token",
            "body.token + 1",
            "body.items.length",
            "body.items[index]",
            "body.url.split('/')[2]",
            "other.token",
        ] {
            let found = assignments(&format!(
                "const body = pm.response.json();\npm.environment.set('t', {value});"
            ));
            assert!(
                found.captures.is_empty() && found.constants.is_empty(),
                "{value}"
            );
        }
    }
}
