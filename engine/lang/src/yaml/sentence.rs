//! An item of a step list that is written in plain English, as the steps that it means.

use super::{Kind, Node};
use crate::{Problem, english};

/// Any other item stays as it is.
pub fn lower(item: &Node) -> Result<Vec<Node>, Problem> {
    let (text, others) = match (item.text(), item.get("do").and_then(Node::text), item.entries()) {
        (Some(text), ..) => (text, &[][..]),
        (_, Some(text), entries) => (text, entries),
        (.., [(key, _)]) if key.text().is_some_and(|key| key.contains(' ')) => {
            let split = Problem::error(item.at, "YAML reads this sentence as a key and a value");
            return Err(split.with_fix("put the whole sentence in \"double quotes\""));
        }
        _ => return Ok(vec![item.clone()]),
    };
    let unclear = || {
        Problem::error(item.at, "this sentence is not understood")
            .with_fix("word it like `Click the Save button` or `Verify that 'Saved' is shown`, or use `action:`")
    };
    let steps = english::lower_all(text).ok_or_else(unclear)?;
    if steps.iter().any(|step| step.to_string().contains("ref=e")) {
        return Err(Problem::error(item.at, "a ref means nothing outside its session").with_fix("name the element"));
    }
    let node = |step| {
        let own = Node::from_json_at(step, item.at);
        let others = others.iter().filter(|(key, _)| key.text() != Some("do"));
        Node { at: item.at, kind: Kind::Map(own.entries().iter().chain(others).cloned().collect()) }
    };
    Ok(steps.iter().map(node).collect())
}
