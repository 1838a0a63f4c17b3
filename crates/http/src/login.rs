//! Tells a user who was sent back to a login page from one who got what it asked for.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use testrig_plan::{Step, Subject};
use testrig_secrets::words;

use crate::html::{Form, Outline};

/// A page with fewer words around its login form is nothing but that.
const FEWEST_WORDS: usize = 12;

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {
        $($(#[$doc])* static $name: LazyLock<Regex> = LazyLock::new(|| {
            RegexBuilder::new($pattern).case_insensitive(true).build().expect("the pattern is valid")
        });)*
    };
}

// These four are matched against words with one space between them.
patterns! {
    SIGN_IN = r"\b((log|sign) ?(in|on)|authenticate|anmelden|anmeldung|connexion|j security check)\b";
    SIGN_OUT = r"\b((log|sign) ?(out|off)|abmelden|deconnexion)\b";
    /// After these, a user is asked to sign in.
    ACCOUNT_CHANGE = r"\b(sign ?up|register|registration|activate|(reset|forgot|change) password|password (reset|change)|(delete|close) account)\b";
    SESSION = r"\b(sessions?|auth)( new)?$";
    /// The last part of a path that is a login page's.
    LOGIN_PATH = r"(^|/)(wp-|user_?)?((log|sign)[-_]?(in|on)|sessions?/new)(\.\w+)?/?(;[^/]*)?$";
    WAY_BACK = r"[?&](next|return_?(to|url)|redirect_?(to|url|uri)?|continue|back_?url|came_from)=";
    PASSWORD_FIELD = r#"(^|[&"])([\w.%-]*(password|passwd)[\w%]*|pass|pwd?)("\s*:|=|"\r\n)"#;
    PASSWORD_INPUT = r#"type\s*=\s*["']?\s*password"#;
    /// What a check looks for that expects a user to be turned away.
    REFUSAL = r"password|(log|sign)(ged|ned|ed)?[ _-]?(in|on|out)|invalid|incorrect|wrong|correct|denied|expired|failed|error|credentials";
}

fn mentions(text: &str, pattern: &Regex) -> bool {
    pattern.is_match(&words(text).join(" "))
}

/// Without its server, query and fragment.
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
    /// It asks for the login page, or for something that leads there by design.
    LeadsToLogin,
    /// It sends a password elsewhere: it signs in, unless the user is signed in by then.
    SendsPassword,
    Other,
}

impl Purpose {
    /// `body` is the outline of the step's.
    pub fn of(step: &Step, body: &[u8]) -> Self {
        let (whole, writes) = (step.path.as_str(), !step.method.is_safe());
        let path = path_of(whole);
        // By default a step's name is its request, whose query may name any page.
        let is_called = |pattern: &Regex| {
            mentions(path, pattern)
                || mentions(step.name.split('?').next().unwrap_or_default(), pattern)
        };
        let has_password = PASSWORD_FIELD.is_match(&String::from_utf8_lossy(body));
        if mentions(whole, &SIGN_OUT)
            || is_called(&SIGN_OUT)
            || step.method.as_str() == "DELETE" && mentions(path, &SESSION)
        {
            Self::SignsOut
        } else if is_called(&ACCOUNT_CHANGE) {
            Self::LeadsToLogin
        } else if writes && (is_called(&SIGN_IN) || has_password && mentions(path, &SESSION)) {
            Self::SignsIn
        } else if mentions(path, &SIGN_IN) || LOGIN_PATH.is_match(path) {
            Self::LeadsToLogin
        } else if writes && has_password {
            Self::SendsPassword
        } else {
            Self::Other
        }
    }
}

/// Where a user is at a step which a login page fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// No step signs it in. A header may, or its pages are open to all.
    Unknown,
    SigningIn,
    SignedIn,
}

/// For each step of a scenario, `None` if a login page may be its answer.
pub(crate) fn standings(steps: &[Purpose]) -> Vec<Option<Standing>> {
    let mut steps = steps.to_vec();
    if !steps.contains(&Purpose::SignsIn)
        && let Some(first) = steps
            .iter_mut()
            .find(|step| **step == Purpose::SendsPassword)
    {
        *first = Purpose::SignsIn;
    }
    let mut standing = (!steps.contains(&Purpose::SignsIn)).then_some(Standing::Unknown);
    let at = |(number, step): (usize, &Purpose)| match step {
        Purpose::SignsIn => {
            standing = Some(Standing::SignedIn);
            // A login may take the name first, and then the password.
            let next = steps[number + 1..]
                .iter()
                .find(|next| **next != Purpose::LeadsToLogin);
            (next != Some(&Purpose::SignsIn)).then_some(Standing::SigningIn)
        }
        Purpose::SignsOut => {
            standing = None;
            None
        }
        Purpose::LeadsToLogin => None,
        Purpose::SendsPassword | Purpose::Other => standing,
    };
    steps.iter().enumerate().map(at).collect()
}

/// Whether a step cannot pass without taking something from its page.
pub(crate) fn is_read_by(step: &Step) -> bool {
    step.extract
        .iter()
        .any(|(_, how)| how.subject == Subject::Body && how.default.is_none())
}

/// Whether a check that looks for this text expects a user to be turned away.
pub(crate) fn is_refusal(text: &str) -> bool {
    REFUSAL.is_match(text)
}

pub(crate) fn is_login_link(link: &str) -> bool {
    LOGIN_PATH.is_match(path_of(link))
}

/// The form of the page at `link`, if that page is there to sign in. Many a page has such a form at its side.
pub(crate) fn form(page: &str, link: &str, standing: Standing) -> Option<Form> {
    PASSWORD_INPUT.find(page)?;
    let outline = Outline::of(page);
    let is_sign_out = |link: &String| mentions(link, &SIGN_OUT);
    let is_signed_in = outline.links.iter().any(is_sign_out);
    let is_titled = outline
        .headings
        .iter()
        .any(|heading| mentions(heading, &SIGN_IN));
    let is_for_that =
        is_titled || WAY_BACK.is_match(link) || outline.words_outside_forms < FEWEST_WORDS;
    outline.forms.into_iter().find(|form| {
        let leads_to_login = mentions(path_of(&form.action), &SIGN_IN);
        // Some login forms claim to want a new password, to keep browsers from filling them in.
        let is_fit = form.passwords + usize::from(form.asks_for_new_password && leads_to_login)
            == 1
            && (leads_to_login || !form.asks_for_new_password && form.text_fields < 3);
        // A user who has signed in is shown no such form at all.
        let is_out_of_place =
            standing != Standing::Unknown && (leads_to_login || form.text_fields == 1);
        is_fit
            && (mentions(path_of(link), &SIGN_IN)
                && (standing != Standing::SigningIn || !is_signed_in)
                || !is_signed_in && (is_for_that || is_out_of_place))
    })
}

/// Whether a page without a login form may make one by script, or ask for the name first.
pub(crate) fn is_interactive(page: &str) -> bool {
    page.contains("<script") || page.contains("<input")
}
