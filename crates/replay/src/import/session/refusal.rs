//! Tells the answers of the target that may not pass for known good.

use regex::regex;

use super::client::location;
use crate::{Exchange, Response};

fn asks_for_a_password(response: &Response) -> bool {
    let input = regex!(r#"(?i)<input\s[^>]*type\s*=\s*["']?password"#);
    response.text().is_some_and(|text| input.is_match(text))
}

fn without_query(url: &str) -> &str {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    path.trim_end_matches('/')
}

fn names_a_login(url: &str) -> bool {
    let login = regex!(
        r"(?i)(?:^|[/._-])(?:log[_-]?[io]n|sign[_-]?[io]n|sso|saml2?|sessions?/new)(?:$|[/.;_-])|(?:^|/)(?:o?auth2?|authorize|authenticate)$"
    );
    login.is_match(without_query(url))
}

/// Whether the redirects of `chain` turn its first request away to a login.
pub(super) fn leads_to_login(chain: &[&Exchange]) -> bool {
    let logout = regex!(r"(?i)(?:log|sign)[_-]?o(?:ut|ff)");
    let (Some(first), Some(last)) = (chain.first(), chain.last()) else {
        return false;
    };
    let asked = without_query(&first.request.path);
    let mut places = chain.iter().filter_map(|one| location(&one.response));
    let Some(end) = places.next_back().filter(|_| !logout.is_match(asked)) else {
        return false;
    };
    let is_login = names_a_login(end) || asks_for_a_password(&last.response);
    // A login page may move, and a form may be shown again. A write that ends at a login has failed.
    let is_same_page =
        names_a_login(asked) || without_query(end).ends_with(asked) && asked.len() > 1;
    match first.request.method.is_safe() {
        true => is_login && !is_same_page,
        false => {
            is_login && (names_a_login(asked) || !is_same_page) && last.request.method.is_safe()
                || chain.len() == 1 && names_a_login(end)
        }
    }
}

/// Why the answers of `chain`, a request and the redirects that were followed, are a refusal.
pub(super) fn of(chain: &[&Exchange], in_file: Option<&Response>) -> Option<String> {
    let (first, last) = (&chain.first()?.response, &chain.last()?.response);
    let differs = |status: u16, what: &str| {
        let expected = in_file?.status;
        Some(format!(
            "the target answered {status}{what}, where the file has {expected}"
        ))
    };
    // The file's own answer may be a login page, or a redirect that may lead to one.
    let is_login_new = || {
        let is_other = |own: &Response| match own.status {
            200..300 => {
                !asks_for_a_password(own)
                    || names_a_login(location(first).unwrap_or_default())
                        && !asks_for_a_password(last)
            }
            _ => {
                location(own).is_some_and(|place| !names_a_login(place))
                    && location(first).is_some_and(names_a_login)
            }
        };
        in_file.is_some_and(is_other) && leads_to_login(chain)
    };
    match (last.status, in_file.map(|one| one.status)) {
        (status @ 400.., Some(..400)) => differs(status, ""),
        (status @ (429 | 500..), _) => Some(format!(
            "the target answered {status}, which is no known good"
        )),
        _ if is_login_new() => differs(first.status, " with a redirect to a login"),
        (status @ (300..=303 | 305..400), Some(200..300)) => differs(status, ""),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Request;
    use crate::import::entry::status_only;
    use crate::script::Body;

    /// Each hop is a path, a status, and a location or a page.
    fn is_refused(hops: &[(&str, u16, &str)], in_file: Option<u16>) -> bool {
        let chain = Vec::from_iter(hops.iter().map(|&(path, status, text)| Exchange {
            origin: String::new(),
            request: Request {
                method: testrig_plan::Method::GET,
                path: path.to_owned(),
                headers: Vec::new(),
                body: Vec::new(),
            },
            response: Response {
                status,
                headers: vec![("Location".to_owned(), text.to_owned())],
                body: Body::Bytes(text.into()),
            },
            elapsed_ms: None,
        }));
        of(&Vec::from_iter(&chain), in_file.map(status_only).as_ref()).is_some()
    }

    #[test]
    fn a_redirect_does_not_replace_a_success() {
        for hops in [
            &[("/a", 303, "/elsewhere")][..],
            &[("/a", 302, "/user/login?to=/a"), ("/user/login", 200, "")],
            &[("/a", 302, "/"), ("/", 200, "<input type='password'>")],
        ] {
            assert!(is_refused(hops, Some(200)), "{hops:?}");
            assert!(!is_refused(hops, Some(302)), "{hops:?}");
        }
    }

    #[test]
    fn a_followed_redirect_that_turns_nobody_away_stays() {
        for (from, to) in [
            ("/a", "/a/"),
            ("/login", "/login/"),
            ("/writers", "/authors"),
            ("/logout", "/login"),
        ] {
            assert!(!is_refused(&[(from, 301, to), (to, 200, "")], Some(200)));
        }
    }

    #[test]
    fn a_failing_or_overloaded_target_is_no_known_good() {
        for in_file in [None, Some(200), Some(404), Some(502)] {
            assert!(is_refused(&[("/a", 502, "")], in_file));
            assert!(is_refused(&[("/a", 429, "")], in_file));
        }
        assert!(!is_refused(&[("/a", 404, "")], None));
    }
}
