//! Digest authentication (RFC 7616).

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use ring::digest::{SHA256, SHA512_256, digest};

/// The parameters of a challenge, by their names in small letters.
fn parameters(mut rest: &str) -> BTreeMap<String, &str> {
    let mut found = BTreeMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => after.split_once(',').unwrap_or((after, "")),
        };
        let name = name.rsplit([' ', ',']).next().unwrap_or_default();
        found.insert(name.to_ascii_lowercase(), value.trim());
        rest = after;
    }
    found
}

/// The Authorization header that answers the value of a WWW-Authenticate header.
pub(super) fn answer(
    challenge: &str,
    [user, password]: [&str; 2],
    [method, uri]: [&str; 2],
    client_nonce: &str,
) -> String {
    let given = parameters(challenge);
    let get = |name: &str| given.get(name).copied().unwrap_or_default();
    let algorithm = get("algorithm").to_ascii_uppercase();
    let hash = |parts: &[&str]| match (algorithm.trim_end_matches("-SESS"), parts.join(":")) {
        ("SHA-256", text) => hex::encode(digest(&SHA256, text.as_bytes())),
        ("SHA-512-256", text) => hex::encode(digest(&SHA512_256, text.as_bytes())),
        (_, text) => hex::encode(Md5::digest(text)),
    };
    let (realm, nonce, count) = (get("realm"), get("nonce"), "00000001");
    let mut secret = hash(&[user, realm, password]);
    if algorithm.ends_with("-SESS") {
        secret = hash(&[&secret, nonce, client_nonce]);
    }
    let request = hash(&[method, uri]);
    let (response, protection) = match get("qop") {
        "" => (hash(&[&secret, nonce, &request]), ""),
        _ => (
            hash(&[&secret, nonce, count, client_nonce, "auth", &request]),
            ", qop=auth",
        ),
    };
    let mut header = format!(
        "Digest username=\"{user}\", realm=\"{realm}\", nonce=\"{nonce}\", uri=\"{uri}\", \
         response=\"{response}\", nc={count}, cnonce=\"{client_nonce}\"{protection}"
    );
    for name in ["algorithm", "opaque"]
        .into_iter()
        .filter(|name| !get(name).is_empty())
    {
        header.extend([", ", name, "=\"", get(name), "\""]);
    }
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_response_is_the_one_that_k6_sends() {
        let challenge = r#"Digest realm="r", nonce="n", qop="auth", opaque="o", algorithm=MD5"#;
        let uri = "/d?x=1&chal=Digest%20realm%3D%22r%22%2C%20nonce%3D%22n%22%2C%20qop%3D%22auth%22%2C%20opaque%3D%22o%22%2C%20algorithm%3DMD5";
        let header = answer(
            challenge,
            ["u", "p"],
            ["POST", uri],
            "2adee69efddd439e4f1f9c1584903267",
        );
        let sent = parameters(&header);
        assert_eq!(sent["response"], "9eb076dd12b74f743da24c0dc32cd3ff");
        assert_eq!(
            [sent["opaque"], sent["qop"], sent["uri"]],
            ["o", "auth", uri]
        );
    }
}
