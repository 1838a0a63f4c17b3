//! Makes a script's `let`, `const` and `class` declare variables of its model.
//!
//! An action runs many times, and only `var` may be declared twice or be seen from outside. So those at the top
//! level of a script become `var`, and those in blocks and functions stay. The engine's own parser tells
//! which is which: a word is at the top level if the text before it is a whole script.

use std::collections::HashMap;

use rquickjs::{Coerced, Context, Function, Persistent, Runtime, Value};
use testrig_plan::Invalid;

const MOST_MEMORY: usize = 256 << 20;
/// The most bytes that are parsed for one graph, which bounds the time that a hub spends on reading it.
const MOST_BYTES: usize = 64 << 20;

/// A parser reads scripts, and runs none. Its fields are dropped in this order, which the engine needs.
pub(crate) struct Parser {
    eval: Persistent<Function<'static>>,
    context: Context,
    bytes: usize,
}

impl Parser {
    pub fn new() -> Result<Self, Invalid> {
        let make = || {
            let runtime = Runtime::new()?;
            runtime.set_memory_limit(MOST_MEMORY);
            let context = Context::full(&runtime)?;
            let eval = context.with(|ctx| {
                let eval: rquickjs::Result<Function> = ctx.globals().get("eval");
                eval.map(|eval| Persistent::save(&ctx, eval))
            })?;
            rquickjs::Result::Ok(Self {
                eval,
                context,
                bytes: 0,
            })
        };
        make().map_err(|why| {
            let problem = format!("JavaScript cannot be started: {why}");
            Invalid::new(problem, "free some memory")
        })
    }

    /// Why a text is no script.
    pub fn fault(&mut self, script: &str) -> Option<String> {
        self.bytes += script.len();
        self.context.with(|ctx| {
            // All of the script is parsed before its first statement ends it.
            let eval = self.eval.clone().restore(&ctx);
            let error = eval
                .and_then(|eval| eval.call::<_, ()>((format!("throw 0;{script}"),)))
                .err()?;
            let thrown: Option<Value> = error.is_exception().then(|| ctx.catch());
            let thrown = thrown.and_then(|value| value.get::<Coerced<String>>().ok());
            Some(thrown.map_or(error.to_string(), |text| format!("{:.200}", text.0)))
                .filter(|why| why != "0")
        })
    }

    fn takes(&mut self, start: &str, end: &str) -> bool {
        self.bytes <= MOST_BYTES && self.fault(&[start, end].concat()).is_none()
    }

    /// Whether `end` can follow and `wrong` cannot. In a comment, anything can.
    fn tells_apart(&mut self, start: &str, end: &str, wrong: &str) -> bool {
        self.takes(start, end) && !self.takes(start, wrong)
    }

    fn rewrite(&mut self, mut rest: &str) -> String {
        // `from` is where the latest declaration begins, whose keyword is `open`. What is before it need not be parsed again.
        let (mut text, mut from, mut open) = (String::new(), 0, "");
        while let Some(first) = rest.chars().next() {
            let word = &rest[..first_word(rest).len().max(first.len_utf8())];
            rest = &rest[word.len()..];
            let (before, next) = (&text[from..], rest.trim_start());
            let is_declaration = KEYWORDS.contains(&word)
                && next.starts_with(|sign| is_letter(sign) || "[{/".contains(sign))
                && self.tells_apart(before, "var _", "(");
            if is_declaration {
                (from, open) = (text.len(), word);
                match word {
                    "class" => text += &format!("var {} = class", first_word(next)),
                    // GraphWalker takes `global.` out of a script, so there it can be declared.
                    _ if next.starts_with("global.") => text += ";",
                    _ => text += "var",
                }
                continue;
            }
            // `let x` empties its variable each time, which `var x` would not.
            let is_left_empty = open == "let"
                && is_letter(first)
                && (before.trim_end() == "var" || before.trim_end().ends_with(','))
                && !next.starts_with('=')
                && !next.starts_with("/*")
                && self.tells_apart(before, "_", "0");
            text += word;
            if is_left_empty {
                // On the next line, a bracket would make that a call.
                text += " = void 0";
                text.extend(next.starts_with(['(', '[', '`', '+', '-']).then_some(';'));
            }
            if open == "class" && word == "}" && self.takes(&text[from..], "") {
                (text, open) = (text + ";", "");
            }
        }
        text
    }
}

const KEYWORDS: [&str; 4] = ["let", "const", "class", "var"];

fn is_letter(sign: char) -> bool {
    sign.is_alphanumeric() || "_$".contains(sign)
}

fn first_word(text: &str) -> &str {
    &text[..text.find(|sign| !is_letter(sign)).unwrap_or(text.len())]
}

/// The scripts of a graph that do not run as they are written.
#[derive(Debug, Default)]
pub(crate) struct Rewritten(HashMap<String, String>);

impl Rewritten {
    pub fn of<'a>(scripts: impl Iterator<Item = &'a String>) -> Result<Self, Invalid> {
        let declares = |script: &&String| {
            let mut words = script.split(|sign| !is_letter(sign));
            words.any(|word| KEYWORDS.contains(&word))
        };
        let (mut all, mut scripts) = (HashMap::new(), scripts.filter(declares).peekable());
        if scripts.peek().is_some() {
            let mut parser = Parser::new()?;
            for script in scripts {
                all.entry(script.clone())
                    .or_insert_with(|| parser.rewrite(script));
            }
            if parser.bytes > MOST_BYTES {
                let problem = "this model's scripts are too long for their many declarations";
                let advice = "divide the longest into several actions";
                return Err(Invalid::new(problem, advice));
            }
        }
        Ok(Self(all))
    }

    pub fn get<'a>(&'a self, script: &'a str) -> &'a str {
        self.0.get(script).map_or(script, String::as_str)
    }
}
