//! The `${...}` syntax.

use crate::generator::Generator;

/// The forms of `${{...}}`, for error messages.
pub const BUILTIN_FORMS: &str =
    "${{now}}, ${{random}}, ${{unique}}, ${{unique:N}}, ${{digits:N}}, ${{uuid}}, ${{upper:name}} or ${{file:path}}";

/// A stretch of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Part<'a> {
    Literal(&'a str),
    /// `\${`, which stands for `${`.
    Escape,
    Hole {
        source: Source<'a>,
        default: Option<&'a str>,
        written: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source<'a> {
    /// `${name}` or `${vars.name}`, perhaps with a path into it: `${user.emails.0}`.
    Var(&'a str),
    Env(&'a str),
    Generated(Generator),
    /// `${{upper:name}}`: the variable `name` in upper case.
    Upper(&'a str),
    /// `${{file:path}}`, whose path is itself a template.
    File(&'a str),
    /// `${{anything else}}`.
    Unknown,
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Text as a template that expands to exactly that text.
pub fn escape(text: &str) -> String {
    text.replace("${", "\\${")
}

/// The text that a template without placeholders stands for.
pub fn unescape(template: &str) -> String {
    template.replace("\\${", "${")
}

/// Replaces each stretch of `template` between its placeholders with the template that `map` returns for its text.
pub fn map_literals(template: &str, mut map: impl FnMut(&str) -> String) -> String {
    let mut result = String::new();
    let mut literal = String::new();
    let mut flush =
        |literal: &mut String| if literal.is_empty() { String::new() } else { map(&std::mem::take(literal)) };
    for part in parts(template) {
        match part {
            Part::Literal(text) => literal += text,
            Part::Escape => literal += "${",
            Part::Hole { written, .. } => {
                result += &flush(&mut literal);
                result += written;
            }
        }
    }
    result + &flush(&mut literal)
}

pub fn has_holes(template: &str) -> bool {
    template.contains("${") && parts(template).iter().any(|part| matches!(part, Part::Hole { .. }))
}

/// Splits a template. Braces that hold none of the known forms, such as the shell's `${#list}`, are literal.
pub fn parts(template: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut copied = 0;
    for (start, _) in template.match_indices("${") {
        if start < copied {
            continue;
        }
        let (from, to, part) = match hole(&template[start..]) {
            _ if template[copied..start].ends_with('\\') => (start - 1, start + 2, Part::Escape),
            Some((length, part)) => (start, start + length, part),
            None => continue,
        };
        parts.extend([Part::Literal(&template[copied..from]), part]);
        copied = to;
    }
    parts.push(Part::Literal(&template[copied..]));
    parts.retain(|part| *part != Part::Literal(""));
    parts
}

/// The hole that `text` starts with, and its length.
fn hole(text: &str) -> Option<(usize, Part<'_>)> {
    const MAX_HOLE_BYTES: usize = 1024;
    let mut depth = 0;
    let end = text.bytes().take(MAX_HOLE_BYTES).position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        byte == b'}' && depth == 0
    })?;
    let (written, inside) = (&text[..=end], &text[2..end]);
    let (source, default) = match inside.strip_circumfix('{', '}').map(str::trim) {
        Some(expression) => (parse_builtin(expression), None),
        None => {
            let (path, default) =
                inside.split_once(':').map_or((inside, None), |(path, default)| (path, Some(default)));
            (variable(path.trim())?, default)
        }
    };
    Some((written.len(), Part::Hole { source, default, written }))
}

/// Parses the text between `${{` and `}}`.
fn parse_builtin(expression: &str) -> Source<'_> {
    match expression.split_once(':') {
        Some(("file", path)) => Source::File(path.trim()),
        Some(("upper", name)) if is_name(name.trim()) => Source::Upper(name.trim()),
        _ => Generator::parse(expression).map_or(Source::Unknown, Source::Generated),
    }
}

/// Reads `name`, `vars.name` or `env.NAME`.
pub fn variable(path: &str) -> Option<Source<'_>> {
    if let Some(name) = path.strip_prefix("env.") {
        return is_name(name).then_some(Source::Env(name));
    }
    let path = path.trim_prefix("vars.");
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    let mut keys = path.split('.');
    (keys.next().is_some_and(is_name) && keys.all(is_key)).then_some(Source::Var(path))
}

/// The variable that a path such as `user.emails.0` starts from.
pub fn root_of(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}
