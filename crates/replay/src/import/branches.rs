//! Tells which places in JavaScript may be run never, or more than once.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::shapes::regex;

const STRING: &str = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`"#;

pub(super) fn without_comments(script: &str) -> Cow<'_, str> {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"(?s)({STRING}|\\.)|//[^\r\n]*|/\*.*?(?:\*/|\z)")));
    PATTERN.replace_all(script, |found: &Captures<'_>| {
        found.get(1).map_or("", |kept| kept.as_str()).to_owned()
    })
}

/// What lies within one pair of brackets.
#[derive(Default)]
struct Scope<'a> {
    /// The token before the scope's opening bracket.
    after: &'a str,
    is_conditional: bool,
    /// The current statement has a keyword such as `if`, whose block ends it.
    has_keyword: bool,
    /// The current statement has an operator such as `?` or `&&`.
    has_operator: bool,
    /// The current statement starts a function.
    has_function: bool,
}

impl Scope<'_> {
    fn is_in_branch(&self) -> bool {
        self.is_conditional || self.has_keyword || self.has_operator
    }

    fn end_statement(&mut self) {
        (self.has_keyword, self.has_operator, self.has_function) = (false, false, false);
    }
}

/// The offset of each token, and whether it is conditional.
pub(super) struct Branches(Vec<(usize, bool)>);

impl Branches {
    /// `script` has no comments.
    pub fn of(script: &str) -> Self {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| regex(&format!(r"{STRING}|\\.|\.?[\w$]+|\?\.|=>|&&|\|\||\S")));
        let (mut outer, mut scope) = (Vec::<Scope<'_>>::new(), Scope::default());
        let (mut places, mut last, mut end, mut may_end) = (Vec::new(), "", 0, false);
        // How many scopes lie around the function that may have returned by now.
        let (mut returned, mut functions) = (None, Vec::new());
        for found in TOKEN.find_iter(script) {
            let token = found.as_str();
            let is_word = token.starts_with(|first: char| first.is_alphanumeric() || first == '_');
            if may_end && is_word && script[end..found.start()].contains('\n') {
                scope.end_statement();
            }
            places.push((found.start(), scope.is_in_branch() || returned.is_some()));
            may_end = false;
            match token {
                "if" | "else" | "for" | "while" | "do" | "switch" | "catch" => {
                    scope.has_keyword = true
                }
                // The function of a test is run once. Another may never be called.
                "function" | "=>" => {
                    scope.has_keyword |= scope.after != ".test";
                    scope.has_function = true;
                }
                "?" | "&&" | "||" => scope.has_operator = true,
                "return" | "throw" => {
                    returned = returned.or(Some(functions.last().copied().unwrap_or(0)))
                }
                ";" => scope.end_statement(),
                "(" | "[" | "{" => {
                    let inner = Scope {
                        after: last,
                        is_conditional: scope.is_in_branch(),
                        ..Scope::default()
                    };
                    functions
                        .extend((token == "{" && scope.has_function).then_some(outer.len() + 1));
                    outer.push(std::mem::replace(&mut scope, inner));
                }
                ")" | "]" | "}" if let Some(around) = outer.pop() => {
                    let inner = std::mem::replace(&mut scope, around);
                    may_end = token != ")" || !matches!(inner.after, "if" | "for" | "while");
                    functions.pop_if(|depth| *depth > outer.len());
                    returned.take_if(|depth| *depth > outer.len());
                    if token == "}" {
                        (scope.has_keyword, scope.has_function) = (false, false);
                    }
                }
                _ => may_end = is_word || token.len() > 1 && token != "?.",
            }
            (last, end) = (token, found.end());
        }
        Self(places)
    }

    pub fn is_conditional(&self, offset: usize) -> bool {
        let next = self.0.partition_point(|(start, _)| *start <= offset);
        self.0[..next].last().is_some_and(|(_, is)| *is)
    }
}
