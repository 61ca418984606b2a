//! Adds to a top-level list or map in the text of a file, and keeps all other text, including comments.

use std::ops::Range;

use serde_json::{Map, Value, json};
use serde_saphyr::granit_parser::{Event, Parser};

use super::{Dialect, decode, format_block, parse};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{key}` cannot be edited without changing other values; it may use an anchor or an alias")]
pub struct SpliceError {
    key: String,
}

/// The byte offsets of a list or map in the source.
#[derive(Default)]
struct Collection {
    start: usize,
    /// The start of each item, or of each key and each value.
    child_starts: Vec<usize>,
    /// For flow style, the offset of the closing bracket.
    end: usize,
}

/// Replaces the items at `range` of the top-level list `key` with `items`.
pub fn splice_list(source: &str, key: &str, range: Range<usize>, items: &[Value]) -> Result<String, SpliceError> {
    let splice = || {
        let mut expected = read_json(source)?;
        let list = expected.get_mut(key)?.as_array_mut()?;
        list.get(range.clone())?;
        list.splice(range.clone(), items.iter().cloned());
        let collection = locate_collection(source, Some(key))?;
        let edited = splice_children(source, &collection, range, &Value::from(items));
        (read_json(&edited)? == expected).then_some(edited)
    };
    splice().ok_or_else(|| SpliceError { key: key.into() })
}

/// Appends `entries` to the top-level map `key`. A missing map is created before `steps`, or else at the end.
pub fn extend_map(source: &str, key: &str, entries: &Map<String, Value>) -> Result<String, SpliceError> {
    if entries.is_empty() {
        return Ok(source.into());
    }
    let extend = || {
        let mut expected = read_json(source)?;
        let root = expected.as_object_mut()?;
        let edited = if root.contains_key(key) {
            let collection = locate_collection(source, Some(key))?;
            let end = collection.child_starts.len();
            splice_children(source, &collection, end..end, &json!(entries))
        } else {
            let child_index = 2 * root.keys().position(|name| name == "steps").unwrap_or(root.len());
            let collection = locate_collection(source, None)?;
            splice_children(source, &collection, child_index..child_index, &json!({ key: entries }))
        };
        root.entry(key).or_insert(json!({})).as_object_mut()?.extend(entries.clone());
        (read_json(&edited)? == expected).then_some(edited)
    };
    extend().ok_or_else(|| SpliceError { key: key.into() })
}

/// Reads a whole file as JSON. Returns `None` if it is not valid YAML.
pub fn read_json(source: &str) -> Option<Value> {
    decode(&parse(source).ok()?, Dialect::Strict).0
}

/// Locates the value of the top-level `key` or, without a key, the root.
fn locate_collection(source: &str, key: Option<&str>) -> Option<Collection> {
    let mut open_collections: Vec<Collection> = Vec::new();
    let mut current_key = String::new();
    for (event, span) in Parser::new_from_str(source).map_while(Result::ok) {
        let offset = span.byte_range()?.start;
        match event {
            Event::Scalar { value, .. } => {
                if matches!(&open_collections[..], [root] if root.child_starts.len().is_multiple_of(2)) {
                    current_key = value.into();
                }
                open_collections.last_mut()?.child_starts.push(offset);
            }
            Event::Alias { .. } => open_collections.last_mut()?.child_starts.push(offset),
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                if let Some(parent) = open_collections.last_mut() {
                    parent.child_starts.push(offset);
                }
                open_collections.push(Collection { start: offset, ..Collection::default() });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let collection = Collection { end: offset, ..open_collections.pop()? };
                let is_requested = match key {
                    Some(key) => open_collections.len() == 1 && current_key == key,
                    None => open_collections.is_empty(),
                };
                if is_requested {
                    return Some(collection);
                }
            }
            _ => {}
        }
    }
    None
}

/// Replaces the children at `range` with the children of `replacement`, in the style of `collection`.
fn splice_children(source: &str, collection: &Collection, range: Range<usize>, replacement: &Value) -> String {
    let opening = source.get(collection.start..).unwrap_or_default();
    let first_child = collection.child_starts.first();
    // A block list without indentation starts at its first item, which may itself be in flow style.
    if opening.starts_with(['[', '{']) && first_child != Some(&collection.start) {
        splice_flow_children(source, collection, range, replacement)
    } else {
        splice_block_children(source, collection, range, replacement)
    }
}

fn splice_flow_children(source: &str, collection: &Collection, range: Range<usize>, replacement: &Value) -> String {
    let get_offset = |index| collection.child_starts.get(index).copied().unwrap_or(collection.end);
    let json = replacement.to_string();
    let children = &json[1..json.len() - 1];
    let before = &source[..get_offset(range.start)];
    let after = &source[get_offset(range.end)..];
    let is_appended = range.start == collection.child_starts.len();
    let needs_leading_comma = is_appended && !before.trim_end().ends_with([',', '[', '{']);
    let leading_comma = if needs_leading_comma { ", " } else { "" };
    let trailing_comma = if range.end < collection.child_starts.len() && !children.is_empty() { ", " } else { "" };
    format!("{before}{leading_comma}{children}{trailing_comma}{after}")
}

fn splice_block_children(source: &str, collection: &Collection, range: Range<usize>, replacement: &Value) -> String {
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    let is_list = replacement.is_array();
    let get_indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let is_item_start = |line: &&str| line.split_whitespace().next() == Some("-");
    let get_first_line = |child_start: &usize| {
        let line_index = source[..*child_start].matches('\n').count();
        // The content of an item may begin on the line after its dash.
        let dash_index = lines.iter().take(line_index + 1).rposition(is_item_start).filter(|_| is_list);
        dash_index.unwrap_or(line_index)
    };
    let first_line = collection.child_starts.first().map_or(0, get_first_line);
    let indentation = lines.get(first_line).map_or(0, |line| get_indentation(line));
    let is_outside = |line: &&str| {
        let is_sibling_key = is_list && get_indentation(line) == indentation && !is_item_start(line);
        is_content(line) && (get_indentation(line) < indentation || is_sibling_key || line.trim_end() == "...")
    };
    let end_line = lines.iter().skip(first_line).position(is_outside).map_or(lines.len(), |count| first_line + count);
    // Comments above a child belong to it, so the boundary before a child is the end of the previous content.
    let get_boundary = |child_index: usize| {
        let child_line = collection.child_starts.get(child_index).map_or(end_line, get_first_line);
        lines.iter().take(child_line).rposition(is_content).map_or(child_line, |line_index| line_index + 1)
    };
    let start = get_boundary(range.start);
    let end = get_boundary(range.end);

    let line_end = if source.contains("\r\n") { "\r\n" } else { "\n" };
    let mut edited = lines[..start].concat();
    if !edited.is_empty() && !edited.ends_with('\n') {
        edited += line_end;
    }
    for line in format_block(replacement).lines().filter(|_| *replacement != json!([])) {
        let padding = " ".repeat(if line.is_empty() { 0 } else { indentation });
        edited += &format!("{padding}{line}{line_end}");
    }
    let removed_lines = lines.get(start..end).unwrap_or_default();
    edited.extend(removed_lines.iter().copied().filter(|line| line.trim_start().starts_with('#')));
    edited + &lines[end..].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn splice_reload(source: &str, range: Range<usize>) -> String {
        splice_list(source, "steps", range, &[json!({ "action": "reload" })]).unwrap()
    }

    #[test]
    fn splicing_a_block_list_keeps_comments_indentation_and_line_ends() {
        let source = "# é\r\nsteps:\r\n- {action: back} # one\r\n\r\n# two\r\n- action: forward\r\ntags: [a]";
        let expected = source.replace("# one\r\n", "# one\r\n- action: reload\r\n");
        assert_eq!(splice_reload(source, 1..1), expected);
        assert_eq!(splice_reload(source, 2..2), source.replace("tags", "- action: reload\r\ntags"));
        assert_eq!(splice_reload(source, 0..0), source.replace("steps:\r\n", "steps:\r\n- action: reload\r\n"));
        assert_eq!(
            splice_reload("steps:\n    -\n      a: b", 1..1),
            "steps:\n    -\n      a: b\n    - action: reload\n"
        );
    }

    #[test]
    fn replacing_items_keeps_their_comment_lines() {
        let source = "steps:\n  - a\n  # why\n  - b\n  - c\n# end\n";
        assert_eq!(splice_reload(source, 1..3), "steps:\n  - a\n  - action: reload\n  # why\n# end\n");
    }

    #[test]
    fn splicing_a_json_file_gives_json() {
        for (range, expected_length) in [(0..0, 3), (1..1, 3), (2..2, 3), (1..2, 2), (0..2, 1)] {
            let edited = splice_reload(r#"{"steps": [{"action": "back"}, {"action": "forward"}]}"#, range);
            let edited = extend_map(&edited, "vars", json!({ "name": "x" }).as_object().unwrap()).unwrap();
            let document: Value = serde_json::from_str(&edited).unwrap();
            assert_eq!(document["steps"].as_array().unwrap().len(), expected_length);
            assert_eq!(document["vars"]["name"], "x");
        }
    }

    #[test]
    fn extending_a_map_appends_to_it_or_creates_it() {
        let entries = json!({ "b": "x" });
        let extend_vars = |source| extend_map(source, "vars", entries.as_object().unwrap()).unwrap();
        assert_eq!(extend_vars("vars:\n  a: 1\n# s\nsteps: []\n"), "vars:\n  a: 1\n  b: x\n# s\nsteps: []\n");
        assert_eq!(extend_vars("# title\nsteps: []\n"), "# title\nvars:\n  b: x\nsteps: []\n");
    }

    #[test]
    fn splicing_an_anchored_list_is_refused() {
        assert!(splice_list("steps: &s\n  - a\nteardown: *s\n", "steps", 1..1, &[json!("b")]).is_err());
    }
}
