//! Finds the strings of a step that may contain variables.

use serde_json::Value;

/// Keys whose values are names or code, and never contain a variable.
const LITERAL_KEYS: [&str; 11] =
    ["action", "type", "button", "code", "from", "into", "variable", "operator", "flow", "file", "key"];
/// Calls `visit` with the key and the text of each string in `value` that may contain a variable.
pub fn visit_templates(key: &str, value: &mut Value, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) if !LITERAL_KEYS.contains(&key) => visit(key, text),
        Value::Array(items) => {
            for item in items {
                visit_templates(key, item, visit);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                visit_templates(key, field, visit);
            }
        }
        _ => {}
    }
}

/// Returns the key and the text of each string in `step` that may contain a variable.
pub fn list_templates(step: &Value) -> Vec<(String, String)> {
    let mut templates = Vec::new();
    visit_templates("", &mut step.clone(), &mut |key, text| templates.push((key.to_string(), text.clone())));
    templates
}
