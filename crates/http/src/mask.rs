//! Hides secrets in text that people will see.

use base64::prelude::{BASE64_STANDARD, Engine};
use testrig_plan::Secrets;

use crate::escape::Escape;

const HIDDEN: &str = "***";

/// Every spelling that a secret may have been sent in, or be echoed in. The longest is first.
#[derive(Clone, Default)]
pub struct Mask(Vec<String>);

impl Mask {
    pub fn new(secrets: &Secrets) -> Self {
        let mut mask = Self::default();
        for secret in secrets.0.values() {
            let write = |escape: Escape, text: &str| {
                let mut bytes = Vec::new();
                escape.write(text, &mut bytes);
                String::from_utf8_lossy(&bytes).into_owned()
            };
            for spelling in Escape::ALL.map(|escape| write(escape, secret)) {
                // As other programs write a form and JSON, and as a server's echo encodes it again.
                let others = [("%20", "+"), ("/", "\\/")];
                mask.0
                    .extend(others.map(|(ours, theirs)| spelling.replace(ours, theirs)));
                mask.0
                    .extend([Escape::Json, Escape::Component].map(|again| write(again, &spelling)));
                mask.0.push(spelling.trim().to_owned());
            }
            // A server may take a header's bytes for Latin-1, and write JSON in ASCII.
            for text in [secret.clone(), secret.bytes().map(char::from).collect()] {
                let json = write(Escape::Json, &text);
                for spelling in [in_ascii(&json, false), in_ascii(&json, true)] {
                    mask.0.extend([write(Escape::Json, &spelling), spelling]);
                }
                mask.0.push(text);
            }
            mask.0.extend(
                shlex::try_quote(secret)
                    .ok()
                    .map(|quoted| quoted.trim_matches(['\'', '"']).to_owned()),
            );
        }
        mask.tidy()
    }

    fn tidy(mut self) -> Self {
        self.0.retain(|spelling| !spelling.trim().is_empty());
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.0.dedup();
        self
    }

    /// This one, and the basic credentials in `request` if a secret is among them.
    pub(crate) fn with_credentials_of(&self, request: &str) -> Self {
        let encoded = request
            .lines()
            .filter_map(|line| line.strip_prefix("Authorization: Basic "));
        let telling = encoded.filter(|encoded| {
            let pair = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            self.0
                .iter()
                .any(|secret| memchr::memmem::find(&pair, secret.as_bytes()).is_some())
        });
        Self(
            self.0
                .iter()
                .cloned()
                .chain(telling.map(str::to_owned))
                .collect(),
        )
        .tidy()
    }

    /// For names, in which a short secret such as `test` would turn up by chance.
    pub fn of_long_secrets(&self) -> Self {
        Self(
            self.0
                .iter()
                .filter(|spelling| spelling.len() >= 8)
                .cloned()
                .collect(),
        )
    }

    pub fn apply(&self, text: &mut String) {
        for spelling in &self.0 {
            if text.contains(spelling) {
                *text = text.replace(spelling, HIDDEN);
            }
        }
    }

    /// The first `most` bytes, masked before they are cut so that no part of a secret is left.
    pub fn excerpt(&self, text: &str, most: usize) -> String {
        let mut text = text.to_owned();
        self.apply(&mut text);
        if text.len() > most {
            text.truncate(text.floor_char_boundary(most));
            text += " […]";
        }
        text
    }

    /// How far beyond the end of an excerpt a secret may reach.
    pub(crate) fn reach(&self) -> usize {
        self.0.first().map_or(0, String::len)
    }
}

fn in_ascii(json: &str, capitals: bool) -> String {
    let unit = |unit: u16| match unit {
        ..0x80 => char::from(unit as u8).to_string(),
        _ if capitals => format!("\\u{unit:04X}"),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_secret_is_left() {
        let mask = Mask::new(&Secrets(
            [
                ("A".into(), "p@ss \"w/d\"".into()),
                ("B".into(), String::new()),
            ]
            .into(),
        ));
        let request = "Authorization: Basic YW5uOnBAc3MgIncvZCI=\r\np%40ss%20%22w%2Fd%22 p%40ss+%22w%2Fd%22 p@ss \\\"w/d\\\"";
        let shown = mask.with_credentials_of(request).excerpt(request, 100);
        assert_eq!(shown, "Authorization: Basic ***\r\n*** *** ***");
        assert_eq!(mask.excerpt("is p@ss \"w/d\" here", 5), "is ** […]");
    }

    #[test]
    fn a_secret_is_known_in_json_that_is_all_ascii() {
        let mask = Mask::new(&Secrets([("A".into(), "päss".into())].into()));
        assert_eq!(
            mask.excerpt(r"p\u00e4ss p\u00E4ss p\u00c3\u00a4ss", 99),
            "*** *** ***"
        );
    }
}
