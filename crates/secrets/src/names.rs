//! What the name of a field says about its value.

#[rustfmt::skip]
const CERTAIN_ENDINGS: [&str; 24] = [
    "password", "passwd", "passphrase", "passcode", "pwd", "passwort", "kennwort", "passwordhash", "secret", "apikey",
    "accesskey", "secretkey", "privatekey", "sessionkey", "authkey", "subscriptionkey", "authorization", "csrf", "xsrf",
    "credential", "jwt", "bearer", "recoverycode", "backupcode",
];
const CERTAIN_WORDS: [&str; 6] = ["pass", "pw", "pin", "otp", "totp", "cvv"];
const LIKELY_ENDINGS: [&str; 5] = ["token", "session", "sessionid", "sessid", "signature"];
const LIKELY_WORDS: [&str; 2] = ["sid", "auth"];
const POSSIBLE_WORDS: [&str; 7] = ["key", "keys", "code", "sig", "hmac", "ticket", "verifier"];
/// Such a word only qualifies the one before it, as in `password_confirmation`.
#[rustfmt::skip]
const QUALIFIERS: [&str; 10] = ["header", "confirm", "confirmation", "again", "repeat", "value", "base", "new", "old", "plain"];
/// The shell's folders, and the verdict of many test programs.
const INNOCENT: [&str; 3] = ["PWD", "OLDPWD", "PASS"];
/// What stands in the place of a value, in data and in source code.
#[rustfmt::skip]
const NO_VALUES: [&str; 10] = ["true", "false", "null", "none", "nil", "undefined", "str", "string", "yes", "no"];

/// How sure a name makes it that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    None,
    /// A name such as `key`, which means a secret only if its value looks generated.
    Possible,
    /// A name such as `token` or `session`, which have everyday meanings too.
    Likely,
    Certain,
}

/// A name's words in small letters. `X-CSRFToken`, `csrfToken` and `user[password]` each have two or more.
pub fn words(name: &str) -> Vec<String> {
    let (mut words, mut before) = (vec![String::new()], ' ');
    for letter in name.chars().take(100) {
        let is_start = letter.is_ascii_uppercase() && before.is_ascii_lowercase()
            || letter.is_ascii_digit() != before.is_ascii_digit();
        if is_start || !letter.is_ascii_alphanumeric() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_ascii_alphanumeric()) {
            word.push(letter.to_ascii_lowercase());
        }
        before = letter;
    }
    words.retain(|word| !word.is_empty());
    words
}

impl Secrecy {
    pub fn of(name: &str) -> Self {
        let mut words = words(name);
        while words
            .pop_if(|last| last.parse::<u64>().is_ok() || QUALIFIERS.contains(&last.as_str()))
            .is_some()
        {}
        let (joined, last) = (words.concat(), words.last().map_or("", String::as_str));
        let singular = joined.strip_suffix('s').unwrap_or(&joined);
        let ends = |text: &str, endings: &[&str]| endings.iter().any(|end| text.ends_with(end));
        if INNOCENT.contains(&name) {
            Self::None
        } else if ends(singular, &CERTAIN_ENDINGS) || CERTAIN_WORDS.contains(&last) {
            Self::Certain
        } else if ends(&joined, &LIKELY_ENDINGS)
            || LIKELY_WORDS.contains(&last)
            || joined == "tokens"
        {
            Self::Likely
        } else if POSSIBLE_WORDS.contains(&last) || last == "tokens" {
            Self::Possible
        } else {
            Self::None
        }
    }

    /// Whether `value` is a secret under such a name.
    pub(crate) fn covers(self, value: &[u8]) -> bool {
        let has = |test: fn(&u8) -> bool| value.iter().any(test);
        let is_value = !value.trim_ascii().is_empty()
            && !(NO_VALUES.iter()).any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
        is_value
            && match self {
                Self::None => false,
                Self::Possible => {
                    let is_mixed = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
                    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
                    value.len() >= 16
                        && !has(u8::is_ascii_whitespace)
                        && has(u8::is_ascii_alphabetic)
                        && (digits >= 4 || digits > 0 && is_mixed)
                }
                Self::Likely => value.len() >= 6 && !has(u8::is_ascii_whitespace),
                Self::Certain => true,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_however_it_is_spelled() {
        for (secrecy, names) in [
            (
                Secrecy::Certain,
                "user[password] new_password2 X-API-Key PASSWORD_CONFIRMATION api_keys db.pw",
            ),
            (
                Secrecy::Likely,
                "csrfmiddlewaretoken accessToken JSESSIONID X-Amz-Signature",
            ),
            (Secrecy::Possible, "key code max_tokens"),
            (
                Secrecy::None,
                "bypass author passenger spin PWD PASS token_type user",
            ),
        ] {
            for name in names.split(' ') {
                assert_eq!(Secrecy::of(name), secrecy, "{name}");
            }
        }
    }
}
