//! The part of a script in JavaScript that is carried over: giving a variable a value from the answer.
//!
//! Nothing is run. Only a plain way into the answer is understood, directly or through local variables.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Regex, regex};
use testrig_plan::PlainPath;

use super::branches::{Branches, without_comments};
use super::variables::{literal, missing};
use crate::rules::{Link, Part, Source};
use crate::shapes::regex;
use crate::{Response, wire};

/// A longer way into an answer is not followed.
const LONGEST_EXPRESSION: usize = 500;
const SETTER: &str = r"pm\.(?:environment|collectionVariables|globals|variables)\.set|postman\.set(?:Environment|Global)Variable|client\.global\.set|request\.variables\.set";
const UNSETTER: &str = r"pm\.(?:environment|collectionVariables|globals|variables)\.unset|postman\.clear(?:Environment|Global)Variable|client\.global\.clear";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Capture {
    pub name: String,
    pub source: Source,
    /// The capture is from the script of a folder, which runs after each request in that.
    pub is_shared: bool,
    /// The capture stands in a branch, such as that of an `if`.
    pub is_conditional: bool,
}

impl Capture {
    pub fn find(&self, response: &Response) -> Option<String> {
        let found = match &self.source {
            Source::Cookie(name) => {
                let lines = response.lines("set-cookie");
                let cookies = lines.filter_map(|line| wire::cookies(line).next());
                let latest = cookies.filter(|(own, _)| own == name).last();
                latest.map(|(_, value)| value.to_owned())
            }
            source => Link::unnamed(source.clone(), None).find(response),
        };
        found.filter(|value| !value.is_empty())
    }
}

/// `path` starts with `$`.
pub(super) fn in_json(path: &str) -> Option<Source> {
    let path = path.parse().ok().filter(PlainPath::is_single)?;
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
    /// Names that the script sets in a way that is not carried over. Their old values would be wrong.
    pub lost: Vec<String>,
}

impl Assignments {
    /// Names and texts of all that do not come from the answer.
    pub fn sets(&self) -> Vec<(String, String)> {
        let lost = self.lost.iter().map(|name| (name.clone(), missing(name)));
        self.constants.iter().cloned().chain(lost).collect()
    }
}

/// What becomes of the variables that a request was to set, if it is dropped.
pub(super) fn unset(captures: &[Capture]) -> impl Iterator<Item = (String, String)> {
    let own = captures.iter().filter(|one| !one.is_shared);
    own.map(|one| (one.name.clone(), missing(&one.name)))
}

fn source_of(expression: &str) -> Option<Source> {
    let json = regex!(
        r#"^(?:pm\.response\.json\(\)|JSON\.parse\((?:responseBody|pm\.response\.text\(\)|response\.body)\)|response\.body)((?:\.[\w$]+|\[\d+\]|\["[^"]+"\]|\['[^']+'\])+)$"#
    );
    let header = regex!(
        r#"^(?:pm\.response\.headers\.get|postman\.getResponseHeader|response\.headers\.valueOf)\(["']([\w-]+)["']\)$"#
    );
    let cookie = regex!(
        r#"^(?:pm\.(?:response\.)?cookies\.get|postman\.getResponseCookie)\(["']([^"']+)["']\)(?:\.value)?$"#
    );
    let body = regex!(r"^(?:pm\.response\.text\(\)|responseBody|response\.body)$");
    let group = |way: &Regex| Some(way.captures(expression)?.get(1)?.as_str());
    if let Some(path) = group(json) {
        return in_json(&format!("${path}")).filter(|_| !path.ends_with(".length"));
    }
    (group(header).map(in_header))
        .or_else(|| group(cookie).map(|name| Source::Cookie(name.to_owned())))
        .or_else(|| body.is_match(expression).then(whole_body))
}

/// What one call of a setter gives to its variable.
enum Setting {
    Answer(Source),
    Constant(String),
}

fn constant(value: &str) -> Option<String> {
    let is_quoted =
        value.len() > 1 && value.starts_with(['"', '\'']) && value.ends_with(&value[..1]);
    match is_quoted {
        true => Some(literal(&value[1..value.len() - 1])),
        false => (value.parse::<u64>().is_ok() || value.parse::<bool>().is_ok())
            .then(|| value.to_owned()),
    }
}

/// The settings that are understood, by the offsets of their calls.
fn settings(script: &str, branches: &Branches) -> HashMap<usize, Setting> {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        let value =
            r#"((?:[\w$]|\??\.|\[[^\]\n]*\]|\((?:[^()\n]|\(\))*\))+|"[^"\\\n]*"|'[^'\\\n]*')"#;
        regex(&format!(
            r#"(?m)(?:{SETTER})\(\s*["'`]([^"'`\n]+)["'`]\s*,\s*{value}\s*\)|(?:^|[\s;{{])(?:([\w$]+)|\{{([\w$,\s]+)\}})\s*=\s*{value}(?:\s*(?:\|\||\?\?)\s*(?:\{{\}}|\[\]))?[ \t\r]*(?:;|$)"#
        ))
    });
    let (mut found, mut locals) = (HashMap::new(), HashMap::<String, String>::new());
    for statement in STATEMENT.captures_iter(script) {
        let group = |number| statement.get(number).map(|group| group.as_str());
        let written = group(2).or(group(5)).unwrap_or_default();
        let start = written.find(['.', '[', '?']).unwrap_or(written.len());
        let value = match locals.get(&written[..start]) {
            Some(local) => format!("{local}{}", &written[start..]),
            None => written.to_owned(),
        };
        let way = value.replace("?.[", "[").replace("?.", ".");
        let way = way.trim_end_matches(".toString()");
        let is_conditional =
            (statement.get(3)).is_some_and(|local| branches.is_conditional(local.start()));
        match (group(1), group(3), group(4)) {
            (Some(_), ..) => {
                let setting = source_of(way).map(Setting::Answer);
                let setting = setting.or_else(|| constant(&value).map(Setting::Constant));
                found.extend(setting.map(|one| (statement.get_match().start(), one)));
            }
            _ if value.len() > LONGEST_EXPRESSION => {}
            (_, Some(local), _) if is_conditional && constant(&value).is_some() => {
                locals.retain(|name, way| name != local || constant(way).is_none())
            }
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

/// A script that runs before its request has no answer to take a value from.
pub(super) fn assignments(script: &str, has_answer: bool) -> Assignments {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r#"(?:{SETTER}|({UNSETTER}))\s*\(\s*["'`]([^"'`\n]+)["'`]\s*[,)]"#
        ))
    });
    let script = without_comments(script);
    let branches = Branches::of(&script);
    let (mut found, mut settings) = (Assignments::default(), settings(&script, &branches));
    for call in CALL.captures_iter(&script) {
        let (name, at) = (call[2].to_owned(), call.get_match().start());
        let is_conditional = branches.is_conditional(at);
        let is_captured = found.captures.iter().any(|one| one.name == name);
        let setting = settings.remove(&at);
        let is_capture = has_answer && matches!(setting, Some(Setting::Answer(_)));
        // Such a branch is for a failure, and a recording is of a success.
        if is_conditional && !is_capture && (is_captured || call.get(1).is_some()) {
            continue;
        }
        found.constants.retain(|(own, _)| *own != name);
        found.lost.retain(|own| *own != name);
        let stays = |one: &Capture| is_conditional || one.name != name;
        found.captures.retain(stays);
        match setting {
            Some(Setting::Answer(source)) if has_answer => found.captures.push(Capture {
                name,
                source,
                is_shared: false,
                is_conditional,
            }),
            Some(Setting::Constant(text)) if !is_conditional => found.constants.push((name, text)),
            _ => found.lost.push(name),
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
            let found = assignments(script, true).captures;
            let found = Vec::from_iter(found.into_iter().map(|one| (one.name, one.source)));
            let expected = ("t".to_owned(), in_json("$.data[0].key").unwrap());
            assert_eq!(found, [expected], "{script}");
        }
    }

    #[test]
    fn a_constant_counts_only_if_it_is_always_set() {
        let found =
            |script: &str| assignments(&script.replace("SET", "pm.globals.set('t', 'x')"), true);
        for script in [
            "if (a) { b(); SET; }",
            "if (a)\n SET",
            "if (a) { b() } else SET",
            "for (let i = 0; i < n; i++) SET",
            "a\n ? b()\n : SET",
            "a && SET",
            "try { a() } catch (e) { SET }",
            "switch (a) { case 1: b(); SET }",
            "all.forEach(one => { SET })",
            "if (a) { return; }\nSET",
            "let v = 'a';\nif (b) { v = 'c'; }\npm.globals.set('t', v)",
        ] {
            assert_eq!(found(script).lost, ["t"], "{script}");
        }
        for script in [
            "if (a) { b() } SET",
            "if (a) b()\nSET",
            "const a = b || 'http://if'\nSET",
            "function f() { return 1 }\nSET",
            "pm.test('if', () => { a?.b(); SET })",
        ] {
            assert_eq!(found(script).sets(), [("t".into(), "x".into())], "{script}");
        }
    }

    #[test]
    fn a_value_from_the_answer_beats_the_constant_of_another_branch() {
        let (take, other) = (
            "pm.globals.set('t', pm.response.json().id)",
            "pm.globals.set('t', 'none')",
        );
        for (one, two) in [(take, other), (other, take)] {
            let found = assignments(&format!("if (a) {{ {one} }} else {{ {two} }}"), true);
            assert_eq!((found.captures.len(), found.sets().len()), (1, 0));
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
            let found = assignments(
                &format!("const body = pm.response.json();\npm.environment.set('t', {value});"),
                true,
            );
            assert_eq!(found.lost, ["t"], "{value}");
            assert!(
                found.captures.is_empty() && found.constants.is_empty(),
                "{value}"
            );
        }
    }
}
