//! Writes values as YAML that fits on one line.

use serde_json::Value;

use super::Dialect;

/// `value` in flow style.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let entries: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// `text` as a scalar that means exactly that text anywhere in a file, in either dialect.
pub fn scalar(text: &str) -> String {
    let is_bare = text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " _-./@=".contains(c))
        && Dialect::OpenTester.resolve(text).is_string();
    if is_bare {
        text.into()
    } else if text.contains(needs_escape) {
        quote_with_escapes(text, needs_escape)
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

/// Whether `character` can be written only as an escape in double quotes.
pub(super) fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Formats `text` in double quotes, with a `\u` escape for each character that `is_escaped` selects.
pub(super) fn quote_with_escapes(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let escape_character = |character: char| match character {
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        '\r' => "\\r".into(),
        _ if is_escaped(character) => format!("\\u{:04x}", u32::from(character)),
        '"' | '\\' => format!("\\{character}"),
        _ => String::from(character),
    };
    format!("\"{}\"", text.chars().map(escape_character).collect::<String>())
}
