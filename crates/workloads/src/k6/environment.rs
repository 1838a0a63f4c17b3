//! What a script finds in `__ENV`, and which of that is secret.

use std::collections::BTreeMap;

use testrig_plan::{ScriptRequest, Secrets};
use testrig_secrets::find_in_field;
use url::Url;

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

/// The servers that these variables name. A script has no other sign of what it tests.
pub fn target<'a>(
    variables: impl Iterator<Item = (&'a String, &'a String)>,
    request: &ScriptRequest,
    secrets: &Secrets,
) -> Option<String> {
    let server = |(name, value): (&String, &String)| match Url::parse(value) {
        _ if name.to_lowercase().ends_with("proxy") || request.secrets.contains_key(name) => None,
        Ok(url) if url.has_host() => Some(format!(
            "{}://{}{}",
            url.scheme(),
            &url[url::Position::BeforeHost..url::Position::AfterPort],
            url.path().trim_end_matches('/')
        )),
        _ => {
            let words = testrig_secrets::words(name);
            let is_a_place = |word: &String| {
                [
                    "host",
                    "hostname",
                    "domain",
                    "port",
                    "target",
                    "env",
                    "environment",
                ]
                .contains(&&**word)
            };
            words.iter().any(is_a_place).then(|| value.clone())
        }
    };
    let servers = Vec::from_iter(variables.filter_map(server));
    (!servers.is_empty()).then(|| secrets.mask().applied(&servers.join(" and ")))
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
        let target = target(env.iter(), &ScriptRequest::default(), &secrets);
        assert_eq!(target.unwrap(), "http://shop:8080/api");
    }
}
