//! Values that are secret by their own form, and named ones in markup and in commands.

use std::sync::OnceLock;

use memchr::memmem;
use regex::bytes::{Captures, Regex};

use crate::{Found, pairs};

/// The first group of each is the secret.
#[rustfmt::skip]
static SHAPES: [(&str, Pattern); 7] = [
    ("api_key", Pattern::new(&["/bot"], r"/bot([0-9]+:[\w-]{20,})")),
    ("jwt", Pattern::new(&["eyJ"], r"(eyJ[\w-]{6,}\.[\w-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?)")),
    ("password", Pattern::new(&["@"], r#"://[^\s/?#@:"'<>]*:([^\s/?#"<>]+)@"#)),
    ("bearer", Pattern::new(&["earer"], r"\b(?:Bearer|bearer,) +([\w~+/.=-]*[0-9_~+/=-][\w~+/.=-]{6,}|[\w~+/.=-]{7,}[0-9][\w~+/.=-]*)")),
    ("private_key", Pattern::new(&["PRIVATE KEY"], r"PRIVATE KEY-----\s+([\w+/=\s]{16,})")),
    ("api_key", Pattern::new(&["_", "glpat-", "xox"], r"\b((?:gh[pousr]_|github_pat_|glpat-|[sr]k_(?:live|test)_|xox[abprs]-)[\w-]{16,})")),
    ("password", Pattern::new(&["-u"], r#"(?:^|\s)(?:-u|--user|--proxy-user)[ =]['"]?[^\s:'"]+:([^\s'"]*[^\s'"0-9][^\s'"]*)"#)),
];

/// The first group of each is a name, and the last one that matches is its value.
#[rustfmt::skip]
static NAMED: [Pattern; 8] = [
    Pattern::new(&["<textarea"], r#"<textarea[^<>]*\sname=["']?([^\s"'<>]+)[^<>]*>\s*([^<]*[^<\s])"#),
    // An XML element.
    Pattern::new(&["</"], r"<(?:\w+:)?([\w.-]+)(?:\s[^<>]*)?>(?:<!\[CDATA\[([^\n]*?)\]\]>|([^<>]+))</"),
    // An <input> or a <meta>, with its attributes in either order.
    Pattern::new(&["name="], r#"\sname=["']?([^\s"'<>]+)["']?[^<>]*?\s(?:value|content)=(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+))"#),
    // A part of a multipart body.
    Pattern::new(&["name="], r#"; name="([^"]+)"\r?\n(?:[^\r\n]+\r?\n)*\r?\n([^\r\n]+)"#),
    // A field as a JSON object.
    Pattern::new(&[r#""value""#], r#""(?:name|key)"\s*:\s*"([^"]+)"\s*,\s*"value"\s*:\s*"((?:[^"\\]|\\.)*)""#),
    // A flag and its argument.
    Pattern::new(&["-"], r#"(?:^|\s)--?([A-Za-z][\w.-]+) +(?:'([^']*)'|"([^"]*)"|([^\s'"-]\S*))"#),
    // A row of a table, as on a page for debugging.
    Pattern::new(&["</t"], r#"<t[dh](?:\s[^<>]*)?>([\w.-]+)</t[dh]>\s*<td(?:\s[^<>]*)?>(?:<pre>)?['"]?([^<>'"\s]+)['"]?<"#),
    // A session in a path.
    Pattern::new(&[";"], r";((?i:jsessionid))=([\w.!-]+)"),
];
static VALUE_BEFORE_NAME: Pattern = Pattern::new(
    &["name="],
    r#"\s(?:value|content)=["']([^"']*)["'][^<>]*?\sname=["']?([^\s"'<>]+)"#,
);
/// A flag that starts with one of these takes no argument, as in `--no-password`.
const SWITCHES: [&str; 6] = ["no-", "ask-", "with-", "without-", "skip-", "use-"];

/// A pattern is compiled when a text first has one of its `signs`. Most runs need none, and they take megabytes.
struct Pattern {
    signs: &'static [&'static str],
    text: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    const fn new(signs: &'static [&'static str], text: &'static str) -> Self {
        Self {
            signs,
            text,
            compiled: OnceLock::new(),
        }
    }

    fn matches<'a>(&'static self, text: &'a [u8]) -> impl Iterator<Item = Captures<'a>> {
        let has_sign = self
            .signs
            .iter()
            .any(|sign| memmem::find(text, sign.as_bytes()).is_some());
        let compile = || Regex::new(&format!("(?-u){}", self.text)).expect("the pattern is valid");
        has_sign
            .then(|| self.compiled.get_or_init(compile).captures_iter(text))
            .into_iter()
            .flatten()
    }
}

pub(crate) fn find(text: &[u8], found: &mut Vec<Found>) {
    for (name, shape) in &SHAPES {
        let values = shape.matches(text).filter_map(|groups| groups.get(1));
        found.extend(values.map(|value| {
            let length = value.as_bytes().trim_ascii_end().len();
            Found::credential(name, value.start()..value.start() + length)
        }));
    }
    let named = NAMED.iter().flat_map(|pattern| pattern.matches(text));
    let named = named.map(|groups| (groups.get(1), groups.iter().flatten().last()));
    let reversed = VALUE_BEFORE_NAME.matches(text);
    for (name, value) in named.chain(reversed.map(|groups| (groups.get(2), groups.get(1)))) {
        if let Some((name, value)) = name.zip(value) {
            let name = String::from_utf8_lossy(name.as_bytes());
            if !SWITCHES.iter().any(|start| name.starts_with(start)) {
                pairs::add_value(&name, text, value.range(), found);
            }
        }
    }
}
