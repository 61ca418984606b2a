//! The imports of JavaScript and TypeScript.

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, BinaryOperator, CallExpression, Expression, ImportOrExportKind, StringLiteral};
use oxc_ast_visit::Visit;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType, Span};
use xxhash_rust::xxh3::Xxh3;

use super::{Facts, Import, mention};

const MAX_NESTING: usize = 2000;
/// Functions that load, or stand in for, the module that they are given.
const LOADERS: [&str; 14] = [
    "require",
    "require.resolve",
    "module.require",
    "jest.requireActual",
    "jest.requireMock",
    "jest.mock",
    "jest.doMock",
    "jest.createMockFromModule",
    "jest.unstable_mockModule",
    "vi.importActual",
    "vi.importMock",
    "vi.mock",
    "vi.doMock",
    "proxyquire",
];
const DECLARERS: [&str; 6] = ["test", "it", "describe", "test.each", "it.each", "describe.each"];

struct Reader<'s> {
    text: &'s str,
    facts: Facts,
}

pub fn facts(path: &str, text: &str) -> Facts {
    let mut depths = text.bytes().scan(0usize, |depth, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_NESTING) {
        return Facts { is_unparsable: true, ..Facts::default() };
    }
    let (allocator, language) = (Allocator::default(), SourceType::from_path(path).unwrap_or_default());
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let language = if language.is_javascript() { language.with_jsx(true) } else { language };
    let parsed = Parser::new(&allocator, text, language).with_options(options).parse();
    let mut reader = Reader { text, facts: Facts::default() };
    if parsed.fatal_error || !parsed.diagnostics.is_empty() {
        // Such as Flow. Any text in quotes might be an import.
        reader.facts.is_unparsable = true;
        reader.facts.imports.extend(text.split(['"', '\'']).filter_map(mention));
        return reader.facts;
    }
    reader.visit_program(&parsed.program);

    let (mut skeleton, mut from) = (Xxh3::new(), 0);
    for body in reader.facts.bodies.iter().chain([&(text.len() as u32..0)]) {
        skeleton.update(text.as_bytes().get(from..body.start as usize).unwrap_or_default());
        skeleton.update(&[0]);
        from = body.end as usize;
    }
    Facts { skeleton: Some(skeleton.digest()), ..reader.facts }
}

/// A module's name, or as much of it as is written out.
fn named(name: &Expression) -> Import {
    match name.without_parentheses() {
        Expression::StringLiteral(text) => Import::Module(text.value.display().to_string()),
        Expression::TemplateLiteral(template) => {
            let start = template.quasis.first().map(|part| part.value.raw.to_string()).unwrap_or_default();
            if template.expressions.is_empty() { Import::Module(start) } else { Import::Starting(start) }
        }
        Expression::BinaryExpression(sum) if sum.operator == BinaryOperator::Addition => match named(&sum.left) {
            Import::Module(start) => Import::Starting(start),
            other => other,
        },
        _ => Import::Starting(String::new()),
    }
}

impl Reader<'_> {
    fn declared(&mut self, specifier: &StringLiteral, kind: ImportOrExportKind) {
        let name = specifier.value.display().to_string();
        self.facts.imports.push(if kind.is_type() { Import::Types(name) } else { Import::Module(name) });
    }

    fn call(&mut self, call: &CallExpression) {
        let (callee, first) =
            (call.callee.span().source_text(self.text), call.arguments.first().and_then(Argument::as_expression));
        self.facts.lists_folders |= super::lists_folders(callee) && callee != "import.meta.glob";
        self.facts.declares_tests |= DECLARERS.contains(&callee);
        self.facts.imports.extend(match (callee, first.map(named)) {
            // `vi.mock(import('x'))` is read as the import in it.
            _ if matches!(first, Some(Expression::ImportExpression(_))) => None,
            ("require.context", Some(Import::Module(folder))) => Some(Import::Starting(format!("{folder}/"))),
            ("import.meta.glob", Some(Import::Module(glob))) => {
                Some(Import::Starting(glob.split(['*', '{', '[', '?']).next().unwrap_or_default().into()))
            }
            ("require.context" | "import.meta.glob", _) => Some(Import::Starting(String::new())),
            (_, name) => name.filter(|_| LOADERS.contains(&callee)),
        });
    }

    fn body(&mut self, Span { start, end, .. }: Span) {
        if self.facts.bodies.last().is_none_or(|outer| outer.end <= start) {
            self.facts.bodies.push(start..end);
        }
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        match node {
            AstKind::ImportDeclaration(it) => self.declared(&it.source, it.import_kind),
            AstKind::ExportFromDeclaration(it) => self.declared(&it.source, it.export_kind),
            AstKind::ExportAllDeclaration(it) => self.declared(&it.source, it.export_kind),
            AstKind::TSImportType(it) => self.declared(&it.source, ImportOrExportKind::Type),
            AstKind::TSExternalModuleReference(it) => self.declared(&it.expression, ImportOrExportKind::Value),
            AstKind::ImportExpression(it) => self.facts.imports.push(named(&it.source)),
            AstKind::CallExpression(it) => self.call(it),
            AstKind::FunctionBody(it) => self.body(it.span),
            AstKind::ArrowFunctionExpression(it) => self.body(it.body.span()),
            AstKind::StringLiteral(it) if let Some(text) = it.value.as_str() => {
                let is_imported = matches!(self.facts.imports.last(), Some(Import::Module(name) | Import::Types(name)) if name == text);
                self.facts.imports.extend(mention(text).filter(|_| !is_imported));
            }
            _ => {}
        }
    }
}
