//! Turns TypeScript into JavaScript. Types are dropped, and not checked.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    Declaration, Program, Statement, TSNamespaceDeclaration, TSNamespaceDeclarationBody,
};
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_semantic::SemanticBuilder;
use oxc_span::{SourceType, Span};
use oxc_transformer::{TransformOptions, Transformer};

use crate::source::Position;
use crate::syntax::{SyntaxError, parse};

pub(crate) const LANGUAGE: SourceType = SourceType::ts().with_unambiguous(true);

/// Positions in the code, each with its position in the TypeScript.
type Map = Vec<(Position, Position)>;

/// Gives the code and its source map.
pub(crate) fn strip<'a>(
    allocator: &'a Allocator,
    mut program: Program<'a>,
) -> Result<(String, Map), SyntaxError> {
    if let Some(text) = with_namespace_accessors(&program) {
        program = parse(allocator, allocator.alloc_str(&text), LANGUAGE)?;
    }
    let path = Path::new("script.ts");
    let semantic = SemanticBuilder::new().with_enum_eval(true).build(&program);
    let scoping = semantic.semantic.into_scoping();
    let transformer = Transformer::new(allocator, path, &TransformOptions::default());
    let outcome = transformer.build_with_scoping(scoping, &mut program);
    // What oxc only warns of would run with another meaning.
    if let Some(diagnostic) = outcome.diagnostics.first() {
        return Err(SyntaxError::of(diagnostic, program.source_text));
    }
    let options = CodegenOptions {
        source_map_path: Some(path.to_owned()),
        comments: CommentOptions::disabled(),
        ..CodegenOptions::default()
    };
    let generated = Codegen::new().with_options(options).build(&program);
    let tokens = generated.map.iter().flat_map(|map| map.get_tokens());
    let map = Vec::from_iter(tokens.map(|token| {
        let in_code = (token.get_dst_line(), token.get_dst_col());
        (in_code, (token.get_src_line(), token.get_src_col()))
    }));
    // oxc adds this where only types were imported, but k6 runs such a file as CommonJS.
    let code = generated.code.trim_end_matches("export {};\n");
    Ok((code.to_owned(), map))
}

/// oxc cannot translate `export let` in a namespace. In the text that this gives, each such variable is
/// a local one, which a getter and a setter of the namespace reach. No line moves.
fn with_namespace_accessors(program: &Program<'_>) -> Option<String> {
    let mut edits = Vec::new();
    collect_edits(&program.body, None, &mut edits);
    edits.first()?;
    let mut text = program.source_text.to_owned();
    for (span, new) in edits.iter().rev() {
        text.replace_range(span.start as usize..span.end as usize, new);
    }
    Some(text)
}

fn collect_edits(body: &[Statement<'_>], namespace: Option<&str>, edits: &mut Vec<(Span, String)>) {
    for statement in body {
        let export = match statement {
            Statement::TSNamespaceDeclaration(inner) => {
                enter(inner, edits);
                continue;
            }
            Statement::ExportDeclaration(export) => export,
            _ => continue,
        };
        match (&export.declaration, namespace) {
            (Declaration::TSNamespaceDeclaration(inner), _) => enter(inner, edits),
            (Declaration::VariableDeclaration(variables), Some(namespace))
                if !variables.kind.is_const() && !variables.declare =>
            {
                let names = variables.declarations.iter();
                let names = names.flat_map(|one| one.id.get_binding_identifiers());
                let accessors = names.map(|binding| {
                    let name = binding.name.as_str();
                    format!(
                        ";Object.defineProperty({namespace}, \"{name}\", {{ enumerable: true, get: () => {name}, set: (${name}) => {{ {name} = ${name} }} }});"
                    )
                });
                edits.push((Span::sized(export.span.start, 6), " ".repeat(6)));
                edits.push((Span::empty(export.span.end), accessors.collect()));
            }
            _ => {}
        }
    }
}

fn enter(namespace: &TSNamespaceDeclaration<'_>, edits: &mut Vec<(Span, String)>) {
    match &namespace.body {
        _ if namespace.declare => {}
        TSNamespaceDeclarationBody::TSNamespaceDeclaration(inner) => enter(inner, edits),
        TSNamespaceDeclarationBody::TSModuleBlock(block) => {
            collect_edits(&block.body, Some(namespace.id.name.as_str()), edits);
        }
    }
}
