//! The text of Atlassian's document format.

use serde_json::Value;

/// A node such as a mention keeps its text in one of these attributes.
const ATTRIBUTES: [&str; 4] = ["text", "url", "shortName", "title"];
const INLINE: [&str; 7] = ["text", "mention", "emoji", "status", "inlineCard", "date", "mediaInline"];

/// Data Center sends wiki markup, which is kept as it is.
pub fn text_of(body: &Value) -> String {
    let mut text = body.as_str().unwrap_or_default().to_string();
    write(body, &mut text);
    text.trim().into()
}

/// serde_json refuses nesting past 128, which bounds this recursion.
fn write(node: &Value, text: &mut String) {
    let is_block = !node["type"].as_str().is_some_and(|kind| INLINE.contains(&kind));
    let own = node["text"].as_str().or_else(|| ATTRIBUTES.iter().find_map(|name| node["attrs"][name].as_str()));
    text.push_str(own.unwrap_or_default());
    let end_line = |text: &mut String| text.extend((is_block && !text.ends_with('\n')).then_some('\n'));
    end_line(text);
    node["content"].as_array().into_iter().flatten().for_each(|child| write(child, text));
    end_line(text);
}
