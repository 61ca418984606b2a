//! Writes values as block YAML that Prettier's default settings leave unchanged.

use serde_json::Value;

use super::Dialect;
use super::emit::{needs_escape, quote_with_escapes};

const INDENT: &str = "  ";

/// Formats `value` as a block, with a line end after each line.
pub fn format_block(value: &Value) -> String {
    format_lines(value).into_iter().map(|line| line + "\n").collect()
}

fn format_lines(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(format_item).collect(),
        Value::Object(entries) if !entries.is_empty() => {
            entries.iter().flat_map(|(key, value)| format_entry(key, value)).collect()
        }
        Value::String(text) if is_literal_block(text) => {
            std::iter::once("|-").chain(text.lines()).map(String::from).collect()
        }
        Value::String(text) => vec![format_scalar(text)],
        other => vec![other.to_string()],
    }
}

fn format_item(item: &Value) -> Vec<String> {
    prefix_lines("- ", format_lines(item))
}

fn format_entry(key: &str, value: &Value) -> Vec<String> {
    let mut lines = format_lines(value);
    let key = format_scalar(key);
    let is_collection = match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => false,
    };
    if is_collection {
        lines.insert(0, format!("{key}:"));
        return prefix_lines("", lines);
    }
    prefix_lines(&format!("{key}: "), lines)
}

/// Puts `first_prefix` before the first line, and indents the other non-empty lines.
fn prefix_lines(first_prefix: &str, mut lines: Vec<String>) -> Vec<String> {
    for (index, line) in lines.iter_mut().enumerate().filter(|(_, line)| !line.is_empty()) {
        line.insert_str(0, if index == 0 { first_prefix } else { INDENT });
    }
    lines
}

/// Whether `text` has several lines, all of which a `|-` block preserves.
fn is_literal_block(text: &str) -> bool {
    let is_preserved = |line: &str| !line.contains(needs_escape) && line.trim_end() == line;
    text.contains('\n') && text.trim() == text && text.split('\n').all(is_preserved)
}

fn format_scalar(text: &str) -> String {
    if is_plain_scalar(text) {
        return text.into();
    }
    if !text.contains(needs_escape) && text.contains(['"', '\\']) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    // Prettier changes the quotes of a scalar whose only escapes are `\"`, so the other escape is used.
    quote_with_escapes(text, |character| needs_escape(character) || character == '"')
}

/// Whether `text` means itself without quotes, in either dialect.
fn is_plain_scalar(text: &str) -> bool {
    let is_safe_start = |character: char| character.is_alphabetic() || "/$_(".contains(character);
    let is_unusual_space = |character: char| character.is_whitespace() && character != ' ';
    let is_class_selector = text.strip_prefix('.').is_some_and(|name| {
        name.starts_with(char::is_alphabetic) && !["inf", "nan"].contains(&name.to_lowercase().as_str())
    });
    (text.starts_with(is_safe_start) || is_class_selector)
        && !text.ends_with([' ', ':'])
        && !text.contains(needs_escape)
        && !text.contains(is_unusual_space)
        && ![": ", " #", "  "].iter().any(|sequence| text.contains(sequence))
        && Dialect::OpenTester.resolve(text).is_string()
}
