//! What a script finds in `__ENV`, and which of that is secret.

use std::collections::{BTreeMap, BTreeSet};

use testrig_plan::Secrets;
use testrig_secrets::find_in_field;
use url::{Position, Url};

const LONGEST_TARGET: usize = 120;

pub type Env = BTreeMap<String, String>;

/// The variables of this process. One that is no text cannot be read by a script.
pub fn of_this_process() -> Env {
    let pair = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(pair).collect()
}

/// The credentials among these variables, with the names by which they travel.
pub fn secrets<'a>(variables: impl Iterator<Item = (&'a String, &'a String)>) -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in variables {
        // In a test's output `PASS` is a verdict, and a cookie may be harmless. Neither holds for what a script is given.
        let last = testrig_secrets::words(name).pop().unwrap_or_default();
        let is_credential = ["pass", "pwd", "cookie", "cookies", "cred", "creds"].contains(&&*last)
            && !value.starts_with('/');
        let found = find_in_field(if is_credential { "password" } else { name }, value).into_iter();
        for (number, one) in found.filter(|one| one.is_credential).enumerate() {
            let name = match one.range.len() == value.len() {
                true => name.clone(),
                false => format!("#part {number} of {name}"),
            };
            secrets.0.insert(name, value[one.range].to_owned());
        }
    }
    secrets
}

/// The last words of variables that name what is tested or the run, and so differ from any baseline's.
const LABELS: [&str; 12] = [
    "branch", "build", "commit", "job", "label", "release", "rev", "revision", "run", "sha", "tag",
    "version",
];

/// What a script is aimed at, as far as is known before it runs: its variables, since any may choose
/// a server. If no variable is a URL, the servers that are `written` in its code count too.
pub fn target<'a>(
    variables: impl Iterator<Item = (&'a String, &'a String)>,
    written: impl Iterator<Item = &'a str>,
    secrets: &Secrets,
) -> Option<String> {
    let origin = |url: &Url| {
        format!(
            "{}://{}",
            url.scheme(),
            &url[Position::BeforeHost..Position::AfterPort]
        )
    };
    let (mut servers, mut others) = (Vec::new(), Vec::new());
    for (name, value) in variables {
        let mut words = testrig_secrets::words(name);
        words.pop_if(|last| ["id", "name", "number"].contains(&&**last));
        let last = words.pop().unwrap_or_default();
        match Url::parse(value) {
            _ if last == "proxy" || LABELS.contains(&&*last) || secrets.0.contains_key(name) => {}
            Ok(url) if url.has_host() => {
                servers.push(origin(&url) + url.path().trim_end_matches('/'))
            }
            // The words of a target end at a question mark.
            _ => others.push(format!("{name}={}", value.replace('?', "%3F"))),
        }
    }
    if servers.is_empty() {
        let urls = written.flat_map(Url::parse).filter(Url::has_host);
        servers.extend(BTreeSet::from_iter(urls.map(|url| origin(&url))));
    }
    let mut target = secrets
        .mask()
        .applied(&[servers, others].concat().join(" and "));
    if target.len() > LONGEST_TARGET {
        let digest = testrig_protocol::conditions::digest(&target);
        target.truncate(target.floor_char_boundary(LONGEST_TARGET));
        target += &format!("… ({digest:.8})");
    }
    (!target.is_empty()).then_some(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_secret_and_no_part_of_the_target() {
        let env = [
            ("API_TOKEN", "s3cr3t-t0ken-value"),
            ("BASE_URL", "http://ann:hunter2hunter2@shop:8080/api/?x=1"),
            ("PASS", "Zebra1aa"),
            ("PAUSE", "2"),
            ("PWD", "/home/ann"),
            ("SESSION_COOKIE", "id=ab12cd34"),
        ];
        let env = Env::from_iter(env.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let secrets = secrets(env.iter());
        let shown = secrets
            .mask()
            .applied("s3cr3t-t0ken-value hunter2hunter2 Zebra1aa 2 /home/ann id=ab12cd34");
        assert_eq!(shown, "*** *** *** 2 /home/ann ***");
        let target = target(env.iter(), ["http://localhost/"].into_iter(), &secrets);
        assert_eq!(
            target.unwrap(),
            "http://shop:8080/api and PAUSE=2 and PWD=/home/ann"
        );
    }

    #[test]
    fn any_variable_or_written_server_makes_another_target_but_a_label_does_not() {
        let of = |name: &str, value: &str, written: &str| {
            let env = Env::from([(name.to_owned(), value.to_owned())]);
            target(env.iter(), [written].into_iter(), &Secrets::default())
        };
        let long = "x".repeat(500);
        let all = [
            of("STAGE", "test", "http://a"),
            of("STAGE", "live", "http://a"),
            of("STAGE", "live", "http://b"),
            of("STAGE", &format!("{long}1"), "http://b"),
            of("STAGE", &format!("{long}2"), "http://b"),
        ];
        assert_eq!(BTreeSet::from_iter(&all).len(), all.len());
        assert_eq!(
            of("BUILD_ID", "1", "http://a/x"),
            of("GIT_SHA", "2", "http://a/y")
        );
    }
}
