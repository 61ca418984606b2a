//! What an unquoted scalar means, in each dialect.

use serde_json::Value;

use super::Node;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Strict,
    /// A file that says `version: "1.0"`: YAML 1.1 scalars, Python's way with text, and fewer failures.
    OpenTester,
}

impl Dialect {
    pub fn of(root: &Node) -> Self {
        if root.get("version").and_then(Node::text) == Some("1.0") { Self::OpenTester } else { Self::Strict }
    }

    pub fn is_lax(self) -> bool {
        self == Self::OpenTester
    }

    /// A strict number is one that prints as it was written, so that `007` and `1.10` stay text.
    pub(super) fn resolve(self, text: &str) -> Value {
        let number = || text.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == text);
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Value::Null,
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            "yes" | "Yes" | "YES" | "on" | "On" | "ON" if self.is_lax() => true.into(),
            "no" | "No" | "NO" | "off" | "Off" | "OFF" if self.is_lax() => false.into(),
            _ if self.is_lax() => yaml_1_1_number(text).unwrap_or_else(|| text.into()),
            _ => number().map_or_else(|| text.into(), Value::Number),
        }
    }

    /// A value as it reads inside other text.
    pub fn text(self, value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            other if self.is_lax() => python_text(other),
            Value::Null => String::new(),
            other => other.to_string(),
        }
    }
}

fn yaml_1_1_number(text: &str) -> Option<Value> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text.trim_prefix('+')), |rest| (-1, rest));
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    if digits.contains('.') {
        let exponent_is_signed = digits.split_once(['e', 'E']).is_none_or(|(_, power)| power.starts_with(['+', '-']));
        return digits.parse::<f64>().ok().filter(|_| exponent_is_signed).map(|float| (sign as f64 * float).into());
    }
    let sexagesimal = |total: i64, part: &str| {
        let part = part.parse::<i64>().ok().filter(|part| total == 0 || (0..60).contains(part))?;
        total.checked_mul(60)?.checked_add(part)
    };
    let magnitude = match digits.as_bytes() {
        [b'0', b'x', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', b'b', ..] => i64::from_str_radix(&digits[2..], 2).ok(),
        [b'0', ..] => i64::from_str_radix(&digits, 8).ok(),
        _ => digits.split(':').try_fold(0, sexagesimal),
    };
    Some(magnitude?.checked_mul(sign)?.into())
}

/// Python's `repr` of a value.
pub fn python_text(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => {
            let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
            let escaped = text.replace('\\', "\\\\").replace('\n', "\\n").replace(quote, &format!("\\{quote}"));
            format!("{quote}{escaped}{quote}")
        }
        Value::Array(items) => format!("[{}]", join(items.iter().map(python_text).collect())),
        Value::Object(fields) => {
            let entry =
                |(key, value): (&String, _)| format!("{}: {}", python_text(&key.as_str().into()), python_text(value));
            format!("{{{}}}", join(fields.iter().map(entry).collect()))
        }
    }
}
