//! What is written on a vertex or an edge in yEd, such as `e_Open [knocks > 0] / knocks = 0;`.
//!
//! It follows GraphWalker's grammar, in which actions reach to the last semicolon and requirements to the end.

use serde_json::{Map, Value};
use testrig_plan::Invalid;

const LONGEST: usize = 16 << 10;
/// How many of a label's last semicolons are tried as the end of its actions.
const ENDS_TRIED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Space,
    Name,
    Keyword,
    Number,
    Brackets,
    Sign,
}

type Token<'a> = (Kind, &'a str);

/// The keys that GraphWalker's JSON would have. A vertex's `actions` are those of its model.
pub(super) type Keys = Map<String, Value>;

fn is_keyword(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    ["BLOCKED", "SHARED", "INIT", "REQTAG"].contains(&word)
        || ["start", "weight", "dependency"].contains(&lower.as_str())
}

/// The length of the brackets that a text begins with, if they close.
fn brackets(text: &str) -> Option<usize> {
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0
    });
    end.map(|end| end + 1)
}

/// Splits a label into tokens, without comments.
fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut all = Vec::new();
    while let Some(first) = rest.chars().next() {
        let run = |fits: fn(char) -> bool| rest.find(|sign| !fits(sign)).unwrap_or(rest.len());
        let space = run(|sign| sign.is_ascii_whitespace());
        let digits = run(|sign| sign.is_ascii_digit() || sign == '.');
        let (kind, length) = match rest.as_bytes() {
            _ if space > 0 && rest[space..].starts_with("//") => {
                let line = &rest[space..];
                (None, space + line.find(['\r', '\n']).unwrap_or(line.len()))
            }
            _ if space > 0 => (Some(Kind::Space), space),
            [b'/', b'*', ..] if let Some(end) = rest[2..].find("*/") => (None, end + 4),
            [b'[', ..] if let Some(length) = brackets(rest) => (Some(Kind::Brackets), length),
            [b'"', ..=0x7f, b'"', ..] => (Some(Kind::Sign), 3),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Some(Kind::Number), digits),
            _ if first.is_alphabetic() || "$_".contains(first) => {
                // Beyond ASCII, a word also has marks and joiners.
                let length = run(|sign| {
                    sign.is_ascii_alphanumeric()
                        || "$_".contains(sign)
                        || !sign.is_ascii() && !sign.is_whitespace()
                });
                match is_keyword(&rest[..length]) {
                    true => (Some(Kind::Keyword), length),
                    false => (Some(Kind::Name), length),
                }
            }
            _ => (Some(Kind::Sign), first.len_utf8()),
        };
        all.extend(kind.map(|kind| (kind, &rest[..length])));
        rest = &rest[length..];
    }
    all
}

fn text(tokens: &[Token<'_>]) -> String {
    tokens.iter().map(|token| token.1).collect()
}

fn trimmed<'a, 'b>(tokens: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let spaces = tokens.iter().take_while(|token| token.0 == Kind::Space);
    &tokens[spaces.count()..]
}

/// What follows one of these signs.
fn after<'a, 'b>(signs: &str, tokens: &'a [Token<'b>]) -> Option<&'a [Token<'b>]> {
    match trimmed(tokens) {
        [(Kind::Sign, sign), rest @ ..] if signs.contains(sign) => Some(trimmed(rest)),
        _ => None,
    }
}

/// The one token of a kind that follows a sign, and the rest.
fn value<'a, 'b>(
    sign: &str,
    kind: Kind,
    tokens: &'a [Token<'b>],
) -> Option<(Value, &'a [Token<'b>])> {
    let (first, rest) = after(sign, tokens)?.split_first()?;
    (first.0 == kind).then(|| (first.1.into(), rest))
}

/// Each key may come once.
fn fields(mut rest: &[Token<'_>], is_edge: bool, mut keys: Keys) -> Option<Keys> {
    while let all @ [first, others @ ..] = trimmed(rest) {
        let (key, (value, next)): (_, (Value, &[_])) = match (*first, is_edge) {
            ((Kind::Name, _), _) => {
                let is_part =
                    |pair: &&[Token<'_>]| matches!(pair, [(_, "." | ";"), (Kind::Name, _)]);
                let (name, next) =
                    all.split_at(1 + 2 * others.chunks(2).take_while(is_part).count());
                ("name", (text(name).into(), next))
            }
            ((Kind::Brackets, guard), true) => {
                ("guard", (guard[1..guard.len() - 1].into(), others))
            }
            ((_, "BLOCKED"), _) => ("blocked", (true.into(), others)),
            ((_, "SHARED"), false) => ("sharedState", value(":", Kind::Name, others)?),
            ((_, "REQTAG"), _) => {
                let names = after(":=", others)?.split(|token| token.1 == ",").map(text);
                ("requirements", (names.collect(), &[]))
            }
            ((_, "/"), true) => return actions(others, is_edge, &keys),
            ((_, "INIT"), false) => return actions(after(":", others)?, is_edge, &keys),
            ((Kind::Keyword, word), true) => {
                let key = ["weight", "dependency"]
                    .into_iter()
                    .find(|key| word.eq_ignore_ascii_case(key))?;
                (key, value("=", Kind::Number, others)?)
            }
            _ => return None,
        };
        if keys.insert(key.to_owned(), value).is_some() {
            return None;
        }
        rest = next;
    }
    Some(keys)
}

fn actions(tokens: &[Token<'_>], is_edge: bool, keys: &Keys) -> Option<Keys> {
    let ends = (0..tokens.len()).rev().filter(|&end| tokens[end].1 == ";");
    ends.take(ENDS_TRIED).find_map(|end| {
        let mut keys = keys.clone();
        let actions = text(&tokens[..=end]).into();
        let is_first = keys.insert("actions".to_owned(), actions).is_none();
        is_first.then(|| fields(&tokens[end + 1..], is_edge, keys))?
    })
}

/// `None` for the vertex that marks the start.
pub(super) fn read(label: &str, is_edge: bool) -> Result<Option<Keys>, Invalid> {
    if label.len() > LONGEST {
        return Err(Invalid::new("this label is too long", "keep it to 16 KiB"));
    }
    let tokens = tokens(label);
    let first = trimmed(&tokens).first();
    if !is_edge && first.is_some_and(|token| token.1.eq_ignore_ascii_case("start")) {
        return Ok(None);
    }
    fields(&tokens, is_edge, Keys::new()).map(Some).ok_or_else(|| {
        let (noun, example) = match is_edge {
            true => ("an edge", "e_Name [guard] / action; weight=0.5 REQTAG:R1"),
            false => ("a vertex", "v_Name SHARED:State INIT:action; REQTAG:R1"),
        };
        let words = Vec::from_iter(label.split_whitespace()).join(" ");
        Invalid::new(
            format!("`{words:.80}` is no label of {noun}"),
            format!("write it like `{example}`, with a name of one word and a semicolon after each action"),
        )
    })
}
