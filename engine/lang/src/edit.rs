//! Changes one selector in a test's text, and leaves every other byte as it was.

use serde_saphyr::granit_parser::{Event, Parser};

use crate::Place;
use crate::yaml::{self, Node};

/// The keys under which a selector is part of what a test claims.
const CLAIMS: [&str; 3] = ["assertion", "condition", "check"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("the step is no longer there as it ran; run the test again")]
    Moved,
    #[error("the selector is shared with an assertion, or is written in a way that cannot be changed alone")]
    Entangled,
}

/// `source` with the selector `old` of the step at `step` replaced by `new`. Both are as a file would write them.
pub fn replace_selector(source: &str, step: Place, old: &str, new: &str) -> Result<String, EditError> {
    let before = yaml::parse(source).map_err(|_| EditError::Moved)?;
    let at = find(&before, step, old).ok_or(EditError::Moved)?;
    let mut scalars =
        Parser::new_from_str(source).map_while(Result::ok).filter(|(it, _)| matches!(it, Event::Scalar { .. }));
    let span = scalars.find(|(_, span)| (span.start.line(), span.start.col() + 1) == (at.line, at.column));
    let written = span.and_then(|(_, span)| source.get(span.byte_range()?).zip(span.byte_range()));
    let (written, range) = written.ok_or(EditError::Entangled)?;

    // A file in JSON has to stay JSON.
    let scalar = if written.starts_with('"') { serde_json::Value::from(new).to_string() } else { yaml::scalar(new) };
    let edited = [&source[..range.start], &scalar, &source[range.end..]].concat();
    let is_sound = |after: Node| find(&after, step, new).is_some() && differs_only_in(&before, &after, "", (old, new));
    if yaml::parse(&edited).is_ok_and(is_sound) { Ok(edited) } else { Err(EditError::Entangled) }
}

/// Where the step at `step` has this selector.
fn find(node: &Node, step: Place, selector: &str) -> Option<Place> {
    let mut own = ["selector", "to"].into_iter().filter(|_| node.at == step).filter_map(|key| node.get(key));
    own.find(|value| value.text().map(str::trim) == Some(selector)).map(|value| value.at).or_else(|| {
        let mut inner = node.items().iter().chain(node.entries().iter().map(|(_, value)| value));
        inner.find_map(|child| find(child, step, selector))
    })
}

/// Whether the only change is to the selectors of actions. An anchor can carry it to several places.
fn differs_only_in(before: &Node, after: &Node, key: &str, change: (&str, &str)) -> bool {
    let is_the_change =
        ["selector", "to"].contains(&key) && before.text().map(str::trim).zip(after.text()) == Some(change);
    let entry = |((name, before), (same, after)): (&(Node, Node), &(Node, Node))| {
        let name = name.text().unwrap_or_default();
        let is_claim = CLAIMS.contains(&key) || CLAIMS.contains(&name);
        name == same.text().unwrap_or_default()
            && differs_only_in(before, after, if is_claim { CLAIMS[0] } else { name }, change)
    };
    (before.text() == after.text() || is_the_change)
        && (before.items().len(), before.entries().len()) == (after.items().len(), after.entries().len())
        && before.items().iter().zip(after.items()).all(|(before, after)| differs_only_in(before, after, key, change))
        && before.entries().iter().zip(after.entries()).all(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(source: &str, line: usize, column: usize) -> Result<String, EditError> {
        replace_selector(source, Place { line, column }, "#old", "text=\"It's new\"")
    }

    #[test]
    fn only_the_named_step_changes() {
        let source = "# café\r\nsteps: [{action: hover, selector: '#old'}, {action: drag, selector: a, to:   '#old' }] # why\r\n";
        assert_eq!(check(source, 2, 44).unwrap(), source.replace("'#old' }", "'text=\"It''s new\"' }"));
        let json = r##"{"steps": [{"action": "click", "selector": "#old"}]}"##;
        assert_eq!(check(json, 1, 12).unwrap(), json.replace("#old", r#"text=\"It's new\""#));
        assert_eq!(check(json, 1, 11), Err(EditError::Moved));
    }

    #[test]
    fn an_anchor_carries_the_change_to_actions_but_never_to_an_assertion() {
        let clicks = "steps:\n- {action: click, selector: &it '#old'}\n- {action: click, selector: *it}\n";
        assert_eq!(check(clicks, 3, 3).unwrap(), clicks.replace("'#old'", "'text=\"It''s new\"'"));
        let shared = format!("{clicks}- {{action: assert, assertion: {{type: element_visible, selector: *it}}}}\n");
        assert_eq!(check(&shared, 2, 3), Err(EditError::Entangled));
    }
}
