//! Values that are secret by their own form, and named ones in markup and in commands.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::{Found, pairs};

/// The first group of each is the secret.
const SHAPES: [&str; 6] = [
    r"(eyJ[\w-]{6,}\.[\w-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?)",
    r#"://[^\s/?#@:"'<>]*:([^\s/?#"<>]+)@"#,
    r"\bBearer +([\w~+/.=-]*[0-9_~+/=-][\w~+/.=-]{6,})",
    r"PRIVATE KEY-----\s+([\w+/=\s]{16,})",
    r"\b((?:gh[pousr]_|github_pat_|glpat-|[sr]k_(?:live|test)_|xox[abprs]-)[\w-]{16,})",
    r#"(?:^|\s)(?:-u|--user|--proxy-user)[ =]['"]?[^\s:'"]+:([^\s'"]*[^\s'"0-9][^\s'"]*)"#,
];

/// The first group of each is a name, and the last one that matches is its value.
const NAMED: [&str; 7] = [
    // An XML element.
    r"<(?:\w+:)?([\w.-]+)(?:\s[^<>]*)?>(?:<!\[CDATA\[([^\n]*?)\]\]>|([^<>]+))</",
    // An <input> or a <meta>, with its attributes in either order.
    r#"\sname=["']?([^\s"'<>]+)["']?[^<>]*?\s(?:value|content)=(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+))"#,
    // A part of a multipart body.
    r#"; name="([^"]+)"\r?\n(?:[^\r\n]+\r?\n)*\r?\n([^\r\n]+)"#,
    // A field as a JSON object.
    r#""(?:name|key)"\s*:\s*"([^"]+)"\s*,\s*"value"\s*:\s*"((?:[^"\\]|\\.)*)""#,
    // A flag and its argument.
    r#"(?:^|\s)--?([A-Za-z][\w.-]+) +(?:'([^']*)'|"([^"]*)"|([^\s'"-]\S*))"#,
    // A row of a table, as on a page for debugging.
    r#"<t[dh](?:\s[^<>]*)?>([\w.-]+)</t[dh]>\s*<td(?:\s[^<>]*)?>(?:<pre>)?['"]?([^<>'"\s]+)['"]?<"#,
    // A session in a path.
    r";((?i:jsessionid))=([\w.!-]+)",
];
const VALUE_BEFORE_NAME: &str =
    r#"\s(?:value|content)=["']([^"']*)["'][^<>]*?\sname=["']?([^\s"'<>]+)"#;
/// A flag that starts with one of these takes no argument, as in `--no-password`.
const SWITCHES: [&str; 6] = ["no-", "ask-", "with-", "without-", "skip-", "use-"];

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

pub(crate) fn find(text: &[u8], found: &mut Vec<Found>) {
    static BY_SHAPE: LazyLock<[Regex; 6]> = LazyLock::new(|| SHAPES.map(compile));
    static BY_NAME: LazyLock<[Regex; 7]> = LazyLock::new(|| NAMED.map(compile));
    static REVERSED: LazyLock<Regex> = LazyLock::new(|| compile(VALUE_BEFORE_NAME));
    // No secret with its name or its shape is shorter. Most fields of a plan need no pattern compiled.
    if text.len() < 8 {
        return;
    }
    let matches = BY_SHAPE.iter().flat_map(|shape| shape.captures_iter(text));
    let values = matches.filter_map(|groups| groups.get(1));
    found.extend(values.map(|value| {
        Found::credential(value.start()..value.start() + value.as_bytes().trim_ascii_end().len())
    }));
    let named = BY_NAME
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text));
    let named = named.map(|groups| (groups.get(1), groups.iter().flatten().last()));
    let reversed = REVERSED.captures_iter(text);
    for (name, value) in named.chain(reversed.map(|groups| (groups.get(2), groups.get(1)))) {
        if let Some((name, value)) = name.zip(value) {
            let name = String::from_utf8_lossy(name.as_bytes());
            if !SWITCHES.iter().any(|start| name.starts_with(start)) {
                pairs::add_value(&name, text, value.range(), found);
            }
        }
    }
}
