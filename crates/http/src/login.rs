//! Tells a user who was sent back to a login page from one who got what it asked for.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use testrig_plan::{Step, Subject};
use testrig_secrets::words;

use crate::html::{Form, Outline};

/// A page with fewer words around its login form is nothing but that.
const FEWEST_WORDS: usize = 12;

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {
        $($(#[$doc])* static $name: LazyLock<Regex> = LazyLock::new(|| {
            RegexBuilder::new($pattern).case_insensitive(true).unicode(false).build().expect("the pattern is valid")
        });)*
    };
}

// The five patterns below are matched against words with one space between them.
patterns! {
    SIGN_IN = r"\b((log|sign) ?(in|on)|authenticate|anmelden|anmeldung|connexion|j security check)\b";
    SIGN_OUT = r"\b((log|sign) ?(out|off)|abmelden|deconnexion)\b";
    /// After steps with these words, a user is asked to sign in.
    ACCOUNT_CHANGE = r"\b(sign ?up|register|registration|activate|(reset|forgot|change) password|password (reset|change)|(delete|close) account)\b";
    /// Words of an account's link that is only followed.
    ACCOUNT_LINK = r"\b(activate|reset password|password reset)\b";
    SESSION = r"\b(sessions?|auth)( new)?$";
    /// The last part of a path that is a login page's.
    LOGIN_PATH = r"(^|/)(wp-|user_?)?((log|sign)[-_]?(in|on)|sessions?/new)(/(identifier|email|username))?(\.\w+)?/?(;[^/]*)?$";
    WAY_BACK = r"[?&](next|return_?(to|url)|redirect_?(to|url|uri)?|continue|back_?url|came_from)=";
    PASSWORD_FIELD = r#"(^|[&"])([\w.%-]*(password|passwd)[\w%]*|pass|pwd?)("\s*:|=|"\r\n)"#;
    PASSWORD_INPUT = r#"type\s*=\s*["']?\s*password"#;
    /// A refresh that comes at once. One that waits longer ends an idle session.
    REFRESH = r#"<meta\s[^>]*content\s*=\s*["']\s*[0-5]\s*[;,]\s*url\s*=\s*'?([^"'>\s]+)"#;
    /// What a check looks for that expects a user to be turned away.
    REFUSAL = r"password|(log|sign)(ged|ned|ed)?[ _-]?(in|on|out)|invalid|incorrect|wrong|correct|denied|expired|failed|error|credentials";
}

fn mentions(text: &str, pattern: &Regex) -> bool {
    pattern.is_match(words(text).join(" ").as_bytes())
}

/// Whether the last words of `part` match, but for an ending such as `.php`.
fn ends_with(part: &str, pattern: &Regex) -> bool {
    let words = words(part.rsplit_once('.').map_or(part, |(stem, _)| stem)).join(" ");
    pattern
        .find_iter(words.as_bytes())
        .any(|found| found.end() == words.len())
}

/// A link's path, without its server, query and fragment.
fn path_of(link: &str) -> &str {
    let link = link.split(['?', '#']).next().unwrap_or(link);
    link.split_once("//").map_or(link, |(_, rest)| {
        rest.find('/').map_or("", |start| &rest[start..])
    })
}

/// What a step does about signing in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    SignsIn,
    SignsOut,
    /// The step asks for the login page, or for something that leads there by design.
    LeadsToLogin,
    /// The step sends a password elsewhere: it signs in, unless the user is signed in by then.
    SendsPassword,
    Other,
}

impl Purpose {
    /// `body` is the outline of the step's.
    pub fn of(step: &Step, body: &[u8]) -> Self {
        let (whole, writes) = (step.path.as_str(), !step.method.is_safe());
        let path = path_of(whole);
        // A page that is read is only about what its name ends with: `/login-history` is no login.
        let is_at = |link: &str, pattern: &Regex| match writes {
            true => mentions(link, pattern),
            false => link
                .split(['/', '?', '&', ';'])
                .any(|part| ends_with(part, pattern)),
        };
        // By default a step's name is its request.
        let is_called = |pattern: &Regex| {
            is_at(path, pattern) || !step.name.contains('/') && mentions(&step.name, pattern)
        };
        let has_password = writes && PASSWORD_FIELD.is_match(body);
        if is_at(whole, &SIGN_OUT)
            || is_called(&SIGN_OUT)
            || step.method.as_str() == "DELETE" && mentions(path, &SESSION)
        {
            Self::SignsOut
        } else if is_called(if writes {
            &ACCOUNT_CHANGE
        } else {
            &ACCOUNT_LINK
        }) {
            Self::LeadsToLogin
        } else if writes && (is_called(&SIGN_IN) || has_password && mentions(path, &SESSION)) {
            Self::SignsIn
        } else if is_at(path, &SIGN_IN) || is_login_link(path) {
            Self::LeadsToLogin
        } else if has_password {
            Self::SendsPassword
        } else {
            Self::Other
        }
    }
}

/// Where a user is at a step which a login page fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoginState {
    /// No step signs the user in. A header may, or its pages are open to all.
    Unknown,
    SigningIn,
    SignedIn,
}

/// The state at each step of a scenario, or `None` if a login page may be its answer.
pub(crate) fn login_states(all: &[Step], purposes: &[Purpose]) -> Vec<Option<LoginState>> {
    let mut steps = purposes.to_vec();
    if !steps.contains(&Purpose::SignsIn)
        && let Some(first) = steps
            .iter_mut()
            .find(|step| **step == Purpose::SendsPassword)
    {
        *first = Purpose::SignsIn;
    }
    let mut login_state = (!steps.contains(&Purpose::SignsIn)).then_some(LoginState::Unknown);
    let mut has_signed_in = false;
    let at = |(number, step): (usize, &Step)| {
        let mut later = steps[number + 1..].iter();
        let precedes_sign_in =
            later.find(|next| **next != Purpose::LeadsToLogin) == Some(&Purpose::SignsIn);
        let own = match steps[number] {
            Purpose::SignsIn => {
                (login_state, has_signed_in) = (Some(LoginState::SignedIn), true);
                // A login may take the name first, and then the password.
                return (!precedes_sign_in).then_some(LoginState::SigningIn);
            }
            Purpose::SignsOut => {
                login_state = None;
                None
            }
            Purpose::LeadsToLogin => None,
            Purpose::SendsPassword | Purpose::Other => login_state
                .or((has_own_credentials(step) && !has_signed_in).then_some(LoginState::Unknown)),
        };
        // A login form has a CSRF token like any other, so to find one excuses no user who is signed in.
        own.filter(|own| !is_read_by(step) || *own == LoginState::SignedIn && !precedes_sign_in)
    };
    all.iter().enumerate().map(at).collect()
}

fn has_own_credentials(step: &Step) -> bool {
    step.auth.is_some()
        || step
            .headers
            .iter()
            .any(|one| one.is("Cookie") || one.is("Authorization"))
}

/// Whether a step cannot pass without taking something from its page.
fn is_read_by(step: &Step) -> bool {
    step.extract
        .iter()
        .any(|(_, how)| how.subject == Subject::Body && how.default.is_none())
}

/// Whether a check that looks for this text expects a user to be turned away.
pub(crate) fn is_refusal(text: &str) -> bool {
    REFUSAL.is_match(text.as_bytes())
}

pub(crate) fn is_login_link(link: &str) -> bool {
    LOGIN_PATH.is_match(path_of(link).as_bytes())
}

/// The login page that a page leads on to at once, by a `<meta>`.
pub(crate) fn refresh(page: &str) -> Option<&str> {
    let link = REFRESH.captures(page.as_bytes())?.get(1)?;
    page.get(link.range())
        .filter(|link| is_login_link(link) && !page.contains("<noscript"))
}

/// The form of the page at `link`, if that page is there to sign in. Many a page has such a form at its side.
pub(crate) fn form(page: &str, link: &str, login_state: LoginState) -> Option<Form> {
    PASSWORD_INPUT.find(page.as_bytes())?;
    let outline = Outline::of(page);
    let is_sign_out = |link: &String| mentions(link, &SIGN_OUT);
    let is_signed_in = outline.links.iter().any(is_sign_out);
    let is_titled = outline
        .headings
        .iter()
        .any(|heading| mentions(heading, &SIGN_IN));
    let is_for_that = is_titled
        || WAY_BACK.is_match(link.as_bytes())
        || outline.words_outside_forms < FEWEST_WORDS;
    outline.forms.into_iter().find(|form| {
        let leads_to_login = mentions(path_of(&form.action), &SIGN_IN);
        // Some login forms claim to want a new password, to keep browsers from filling them in.
        let is_fit = form.passwords + usize::from(form.asks_for_new_password && leads_to_login)
            == 1
            && (leads_to_login || !form.asks_for_new_password && form.text_fields < 3);
        // A user who has signed in is shown no such form at all.
        let is_out_of_place =
            login_state != LoginState::Unknown && (leads_to_login || form.text_fields == 1);
        is_fit
            && (mentions(path_of(link), &SIGN_IN)
                && (login_state != LoginState::SigningIn || !is_signed_in)
                || !is_signed_in && (is_for_that || is_out_of_place))
    })
}

/// Whether a page without a login form may make one by script, or ask for the name first.
pub(crate) fn is_interactive(page: &str) -> bool {
    page.contains("<script") || page.contains("<input")
}
