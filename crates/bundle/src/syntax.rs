//! Checks a module's syntax, and tells its kind.

use std::path::Path;
use std::sync::Arc;
use std::thread;

use oxc_allocator::Allocator;
use oxc_ast::ast::Program;
use oxc_diagnostics::OxcDiagnostic;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use serde::de::IgnoredAny;
use testrig_k6::{Module, ModuleKind};

use crate::source::{Original, Position, Source, location, position_at};
use crate::typescript;

/// The parser recurses without a limit, and its caller is on a user's small stack.
const PARSER_STACK: usize = 256 << 20;
/// The most brackets that may open with none closing between them.
const DEEPEST_NESTING: usize = 2_000;

pub(crate) struct SyntaxError {
    position: Position,
    message: String,
}

impl SyntaxError {
    pub fn of(diagnostic: &OxcDiagnostic, text: &str) -> Self {
        let labels = &diagnostic.labels;
        let label = labels.iter().find(|label| label.primary());
        let offset = label.or(labels.first()).map_or(0, |label| label.offset());
        Self {
            position: position_at(text, offset as usize),
            message: diagnostic.message.to_string(),
        }
    }

    fn explain(&self, id: &str, text: &str) -> String {
        let (line, column) = (self.position.0 + 1, self.position.1 + 1);
        let shown = location(id, text, self.position).map(|place| place.text);
        let (message, shown) = (&self.message, shown.unwrap_or_default());
        format!("{id}:{line}:{column}: SyntaxError: {message}\n{line:>5} | {shown}")
    }
}

/// Makes a module of a file's bytes. The end of its `id` tells its language.
pub(crate) fn compile(id: &str, bytes: &[u8]) -> Result<Source, String> {
    let text = testrig_files::text::decode(Path::new(id), bytes, encoding_rs::UTF_8);
    let mut text = text.map_err(|error| error.to_string())?.into_owned();
    // CommonJS is wrapped in a function, where a shebang would be an error.
    if text.starts_with("#!") {
        text.replace_range(..2, "//");
    }
    let path = match crate::address::is_url(id) {
        true => id.split('?').next().unwrap_or(id),
        false => id,
    };
    let ending = path.rsplit_once('.').unwrap_or_default().1;
    let read = || match &*ending.to_ascii_lowercase() {
        "json" => read_json(&text),
        "ts" | "mts" | "cts" => read_typescript(&text),
        _ => read_javascript(&text),
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK);
        let parser = parser.spawn_scoped(scope, read);
        let parser = parser.map_err(|error| format!("cannot parse {id}: {error}"))?;
        let read = parser.join().map_err(|_| format!("cannot parse {id}"))?;
        read.map_err(|error| error.explain(id, &text))
    })
}

fn read_json(text: &str) -> Result<Source, SyntaxError> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| {
        let [line, column] = [error.line(), error.column()].map(|at| at.saturating_sub(1) as u32);
        let message = error.to_string();
        SyntaxError {
            position: (line, column),
            message: String::from_iter(message.split(" at line ").next()),
        }
    })?;
    Ok(Source {
        module: Arc::new(Module {
            code: text.to_owned(),
            kind: ModuleKind::Json,
        }),
        original: None,
        comments: Vec::new(),
    })
}

/// As in k6, a file is an ES module only if it has `import`, `export` or a top-level `await`.
fn read_javascript(code: &str) -> Result<Source, SyntaxError> {
    let allocator = Allocator::default();
    let program = parse(&allocator, code, SourceType::unambiguous())?;
    let kind = match program.source_type.is_module() {
        true => ModuleKind::Es,
        false => ModuleKind::CommonJs,
    };
    Ok(Source {
        module: Arc::new(Module {
            code: code.to_owned(),
            kind,
        }),
        original: None,
        comments: comments_of(&program),
    })
}

fn read_typescript(text: &str) -> Result<Source, SyntaxError> {
    let allocator = Allocator::default();
    let program = parse(&allocator, text, typescript::LANGUAGE)?;
    let comments = comments_of(&program);
    let (code, map) = typescript::strip(&allocator, program)?;
    let source = read_javascript(&code).map_err(|error| {
        let next = map.iter().find(|(code, _)| *code >= error.position);
        SyntaxError {
            position: next.map_or((0, 0), |(_, original)| *original),
            ..error
        }
    })?;
    Ok(Source {
        original: Some(Original {
            text: text.to_owned(),
            map,
        }),
        comments,
        ..source
    })
}

fn comments_of(program: &Program<'_>) -> Vec<std::ops::Range<usize>> {
    let spans = program.comments.iter().map(|comment| comment.span);
    Vec::from_iter(spans.map(|span| span.start as usize..span.end as usize))
}

pub(crate) fn parse<'a>(
    allocator: &'a Allocator,
    text: &'a str,
    language: SourceType,
) -> Result<Program<'a>, SyntaxError> {
    check_nesting(text)?;
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    let parse_as = |language| {
        let parser = Parser::new(allocator, text, language);
        let parsed = parser.with_options(options).parse();
        match parsed.diagnostics.errors().next() {
            Some(diagnostic) => Err(SyntaxError::of(diagnostic, text)),
            None => Ok(parsed.program),
        }
    };
    // oxc does not take a top-level `for await` for the sign of a module.
    parse_as(language).or_else(|error| parse_as(language.with_module(true)).or(Err(error)))
}

fn check_nesting(text: &str) -> Result<(), SyntaxError> {
    let mut depth = 0;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' if depth == DEEPEST_NESTING => {
                return Err(SyntaxError {
                    position: position_at(text, offset),
                    message: format!("more than {DEEPEST_NESTING} brackets are open here"),
                });
            }
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' | b'"' | b'\'' => depth = 0,
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_commonjs_unless_its_javascript_has_module_syntax() {
        for (id, text, is_es) in [
            ("a.js", "export default 1", true),
            ("a.js", "await f()", true),
            ("a.js", "for await (const a of b) {}", true),
            ("a.js", "import.meta.resolve('./b')", true),
            ("a.js", "// import a from 'a'\nexports.a = 'export'", false),
            ("a.js", "import('./b.js'); return", false),
            ("a.js", "#!/usr/bin/env k6\r\nexports.a = 1", false),
            ("a.js", "", false),
            ("a.ts", "import type { A } from './a'; exports.a = 1", false),
            ("a.ts", "import b = require('./b'); export = b", false),
            ("https://lib.test/a.ts?v=1.2", "export let a: 1", true),
        ] {
            let module = compile(id, text.as_bytes()).unwrap().module;
            assert_eq!(matches!(module.kind, ModuleKind::Es), is_es, "{text}");
            assert!(!module.code.starts_with("#!"));
        }
    }

    #[test]
    fn a_syntax_error_shows_its_line() {
        for (id, text, expected) in [
            (
                "a.js",
                "\u{feff}let é = 1;\r\nlet b = é +;\r\n",
                "a.js:2:12: SyntaxError: Unexpected token\n    2 | let b = é +;",
            ),
            (
                "a.ts",
                "type A = 1;\n\nlet b: = 2;",
                "a.ts:3:8: SyntaxError: Unexpected token\n    3 | let b: = 2;",
            ),
            (
                "a.json",
                "{\n\"a\": 1,,\n}",
                "a.json:2:8: SyntaxError: key must be a string\n    2 | \"a\": 1,,",
            ),
        ] {
            assert_eq!(compile(id, text.as_bytes()).unwrap_err(), expected);
        }
        let error = compile("a.js", b"1;\n'\xe9'").unwrap_err();
        assert_eq!(error, "a.js:2: this is not UTF-8");
    }

    #[test]
    fn deep_nesting_is_parsed_or_refused_in_a_short_message() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(compile("a.ts", nested(DEEPEST_NESTING).as_bytes()).is_ok());
        let error = compile("a.js", nested(1_000_000).as_bytes()).unwrap_err();
        assert!(error.contains("brackets") && error.len() < 400, "{error}");
    }
}
