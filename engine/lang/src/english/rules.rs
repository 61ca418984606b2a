//! The grammar: what each wording means.
//!
//! In a pattern, `a|b_c` is "a" or "b c", `?` makes that optional, and `<kind>` is a phrase. In the step that it stands
//! for, `$0` and `$1` are those phrases. The first rule that fits wins.

use serde_json::Value;

use super::phrases;
use super::words::{Word, after};

const CLICK: &str = "click_on|click|tap_on|tap|push";
const TYPE: &str = "type_in|type|enter|input|write|fill_in|put|paste";
const SHOWN: &str = "is_shown|is_visible|is_displayed|is_present|is_there|appears|appear|shows_up|is_on_the_page|are_shown|are_visible|\
    are_displayed|be_shown|be_visible|be_displayed|to_appear|to_be_shown|to_be_visible|to_be_displayed|should_appear|should_be_shown|\
    should_be_visible|should_be_displayed";
const HIDDEN: &str = "is_not_shown|is_not_visible|is_not_displayed|is_not_present|is_not_there|isn't_shown|isn't_visible|isn't_displayed|\
    does_not_exist|is_no_longer|is_hidden|is_gone|is_absent|disappears|does_not_appear|doesn't_appear|is_no_longer_shown|is_no_longer_visible|is_no_longer_displayed|\
    to_disappear|to_be_hidden|should_disappear|should_be_hidden|should_not_appear|should_not_be_shown|should_not_be_visible|should_not_be_displayed";
const CONTAINS: &str =
    "contains|includes|shows|displays|says|should_contain|should_include|should_show|should_say|to_contain";
const LACKS: &str =
    "does_not_contain|doesn't_contain|does_not_include|does_not_show|doesn't_show|no_longer_shows|should_not_contain";
const IS: &str = "is|equals|should_be|to_be";
pub const VERIFY: &str = "verify|check|assert|ensure|make_sure|confirm|expect|validate|see|wait_until|wait_for";

const ACTIONS: &[(&[&str], &str)] = &[
    (&["go|navigate|browse|head", "back? to? the? url|page? <url> page?"], r#"{"action": "navigate", "url": "$0"}"#),
    (
        &["open|visit|load|am_on|are_on|start_at", "the? url|page_at|page? <url> page?"],
        r#"{"action": "navigate", "url": "$0"}"#,
    ),
    (&["go_to|navigate_to|open|visit", "the? home_page|homepage"], r#"{"action": "navigate", "url": "/"}"#),
    (&["go|navigate back to_the_previous_page?"], r#"{"action": "back"}"#),
    (&[CLICK, "the? browser|browser's back button"], r#"{"action": "back"}"#),
    // Every step does.
    (&["wait for|until the? page to_load|loads|has_loaded|is_loaded"], r#"{"action": "wait", "duration": 0}"#),
    (&["go|navigate forward"], r#"{"action": "forward"}"#),
    (&["reload|refresh the? page?"], r#"{"action": "reload"}"#),
    (&["wait for? <seconds>"], r#"{"action": "wait", "duration": "$0"}"#),
    (&["press|hit <key>"], r#"{"action": "press", "key": "$0"}"#),
    (&["press|hit <key> in|on <field>"], r#"{"action": "press", "key": "$0", "selector": "$1"}"#),
    (&["accept|confirm the? dialog|alert|confirmation|prompt"], r#"{"action": "dialog", "accept": true}"#),
    (&["dismiss|cancel the? dialog|alert|confirmation|prompt"], r#"{"action": "dialog", "accept": false}"#),
    (
        &["double-click|double_click|doubleclick on? <clickable>"],
        r#"{"action": "click", "selector": "$0", "count": 2}"#,
    ),
    (&["right-click|right_click on? <clickable>"], r#"{"action": "click", "selector": "$0", "button": "right"}"#),
    (&[CLICK, "<clickable>"], r#"{"action": "click", "selector": "$0"}"#),
    // "Press Delete" could mean a key or a button.
    (&["press|hit <pressable>"], r#"{"action": "click", "selector": "$0"}"#),
    (&["follow|open|go_to <control>"], r#"{"action": "click", "selector": "$0"}"#),
    (&["hover|move_the_mouse over|on|to? <clickable>"], r#"{"action": "hover", "selector": "$0"}"#),
    (
        &[TYPE, "the_text|the_value? <value> in|into|in_to|as|for|on <field>"],
        r#"{"action": "type", "selector": "$1", "text": "$0"}"#,
    ),
    (
        &["fill_in|fill_out|fill|set|change|populate <field> with|to|as <value>"],
        r#"{"action": "type", "selector": "$0", "text": "$1"}"#,
    ),
    (&["in|into <field> ,?", TYPE, "<value>"], r#"{"action": "type", "selector": "$0", "text": "$1"}"#),
    (&["enter|type|input <field> as? <value>"], r#"{"action": "type", "selector": "$0", "text": "$1"}"#),
    (&["clear|empty <field>"], r#"{"action": "type", "selector": "$0", "text": ""}"#),
    (&["select|choose|pick <choice>"], r#"{"action": "check", "selector": "$0"}"#),
    (
        &["select|choose|pick the? option? <option> option? from|in|for|as <field>"],
        r#"{"action": "select", "selector": "$1", "option": "$0"}"#,
    ),
    (&["from|in <field> ,? select|choose|pick <option>"], r#"{"action": "select", "selector": "$0", "option": "$1"}"#),
    (&["check|tick|enable|turn_on <choice>"], r#"{"action": "check", "selector": "$0"}"#),
    (&["tick <checkable>"], r#"{"action": "check", "selector": "$0"}"#),
    (&["disable|turn_off|deselect <choice>"], r#"{"action": "uncheck", "selector": "$0"}"#),
    (&["uncheck|untick <checkable>"], r#"{"action": "uncheck", "selector": "$0"}"#),
    (&["drag <clickable> to|onto|into <clickable>"], r#"{"action": "drag", "selector": "$0", "to": "$1"}"#),
    (&["scroll down? to the? bottom|end of_the_page?"], r#"{"action": "scroll", "y": 1000000}"#),
    (&["scroll up? to the? top of_the_page?"], r#"{"action": "scroll", "y": -1000000}"#),
    (&["scroll down"], r#"{"action": "scroll", "y": 600}"#),
    (&["scroll up"], r#"{"action": "scroll", "y": -600}"#),
    (&["scroll down|up? to <element>"], r#"{"action": "scroll", "selector": "$0"}"#),
    (&["switch to the? new|newest|other tab|window"], r#"{"action": "switch_tab"}"#),
    (&["close the? current? tab"], r#"{"action": "close_tab"}"#),
    (&["take|capture a? screenshot"], r#"{"action": "screenshot"}"#),
];

/// Text that is said to be absent must be quoted: a description, taken for text, would always be.
const CLAIMS: &[(&[&str], &str)] = &[
    (
        &["the? page|current? url|address", "contains|includes|should_contain|to_contain <part>"],
        r#"{"type": "url_contains", "expected": "$0"}"#,
    ),
    (
        &["the? page|current? url|address", LACKS, "<part>"],
        r#"{"type": "url_contains", "expected": "$0", "not": true}"#,
    ),
    (&["the? page|current? url|address", IS, "<url>"], r#"{"type": "url_equals", "expected": "$0"}"#),
    (
        &["i|we|you|the_user|the_browser|it?", "am|are|is|should_be on|at|redirected_to|taken_to the? <url> page?"],
        r#"{"type": "url_equals", "expected": "$0"}"#,
    ),
    (&["the? page? title", CONTAINS, "<text>"], r#"{"type": "title_contains", "expected": "$0"}"#),
    (&["the? page? title", IS, "<text>"], r#"{"type": "title_equals", "expected": "$0"}"#),
    (&["there_are? no console|javascript errors"], r#"{"type": "no_console_errors"}"#),
    (&["<control>", SHOWN, "on_the_page?"], r#"{"type": "element_visible", "selector": "$0", "any": true}"#),
    (&["<control>", HIDDEN, "on_the_page?"], r#"{"type": "element_hidden", "selector": "$0"}"#),
    (&["<text>", SHOWN, "in|on <region>"], r#"{"type": "element_contains_text", "selector": "$1", "expected": "$0"}"#),
    (
        &["<quoted>", HIDDEN, "in|on|from <region>"],
        r#"{"type": "element_contains_text", "selector": "$1", "expected": "$0", "not": true}"#,
    ),
    (&["<text>", SHOWN], r#"{"type": "element_contains_text", "selector": "body", "expected": "$0"}"#),
    (&["<quoted>", HIDDEN], r#"{"type": "element_contains_text", "selector": "body", "expected": "$0", "not": true}"#),
    (
        &["i|we|you? can|should? see <text> on_the_page?"],
        r#"{"type": "element_contains_text", "selector": "body", "expected": "$0"}"#,
    ),
    (&["i|we|you? can|should? see <control>"], r#"{"type": "element_visible", "selector": "$0", "any": true}"#),
    (
        &["i|we|you? do_not|don't|cannot|can't|should_not see <quoted>"],
        r#"{"type": "element_contains_text", "selector": "body", "expected": "$0", "not": true}"#,
    ),
    (&["<region> has <quoted>"], r#"{"type": "element_contains_text", "selector": "$0", "expected": "$1"}"#),
    (&["<region>", CONTAINS, "<text>"], r#"{"type": "element_contains_text", "selector": "$0", "expected": "$1"}"#),
    (
        &["<region>", LACKS, "<quoted>"],
        r#"{"type": "element_contains_text", "selector": "$0", "expected": "$1", "not": true}"#,
    ),
    (
        &["<checkable>", IS, "checked|ticked|selected"],
        r#"{"type": "element_state", "selector": "$0", "expected": "checked"}"#,
    ),
    (
        &["<checkable>", IS, "unchecked|not_checked|not_ticked|not_selected"],
        r#"{"type": "element_state", "selector": "$0", "expected": "unchecked"}"#,
    ),
    (&["<clickable>", IS, "enabled"], r#"{"type": "element_state", "selector": "$0", "expected": "enabled"}"#),
    (&["<clickable>", IS, "disabled"], r#"{"type": "element_state", "selector": "$0", "expected": "disabled"}"#),
    (&["<input>", IS, "empty"], r#"{"type": "element_value", "selector": "$0", "expected": ""}"#),
    (
        &["<input> has_the_value|has_value|is_set_to|holds|shows|is|equals <value>"],
        r#"{"type": "element_value", "selector": "$0", "expected": "$1"}"#,
    ),
];

/// What only a verb such as "verify" makes a claim of.
const BARE_CLAIMS: &[(&[&str], &str)] = &[
    (&["<quoted> on_the_page?"], r#"{"type": "element_contains_text", "selector": "body", "expected": "$0"}"#),
    (&["<control>"], r#"{"type": "element_visible", "selector": "$0", "any": true}"#),
];

/// The step that one clause means.
pub fn apply(words: &[Word]) -> Option<Value> {
    first_of(ACTIONS, words).or_else(|| {
        let claimed =
            phrases::after_any(words, VERIFY).map(|rest| phrases::after_any(rest, "that|if|whether").unwrap_or(rest));
        // "Check 'News'" and "Confirm 'Delete'" could as well be things to do.
        let bare = claimed.filter(|_| phrases::after_any(words, "check|confirm").is_none());
        let check = first_of(CLAIMS, claimed.unwrap_or(words)).or_else(|| first_of(BARE_CLAIMS, bare?))?;
        Some(match after(words, "wait") {
            Some(_) => serde_json::json!({ "action": "wait", "condition": check }),
            None => serde_json::json!({ "action": "assert", "assertion": check }),
        })
    })
}

fn first_of(rules: &[(&[&str], &str)], words: &[Word]) -> Option<Value> {
    rules.iter().find_map(|(pattern, meaning)| {
        let items: Vec<_> = pattern.iter().flat_map(|part| part.split(' ')).collect();
        let found = fit(&items, words)?;
        let mut step: Value = serde_json::from_str(meaning).ok()?;
        for value in step.as_object_mut()?.values_mut() {
            if let Some(index) = value.as_str().and_then(|text| text.strip_prefix('$')?.parse::<usize>().ok()) {
                *value = found.get(index)?.as_str().into();
            }
        }
        Some(step)
    })
}

/// The phrases, if the words are the pattern's and no more.
fn fit(items: &[&str], words: &[Word]) -> Option<Vec<String>> {
    let Some((item, items)) = items.split_first() else { return words.is_empty().then(Vec::new) };
    if let Some(kind) = item.strip_circumfix('<', '>') {
        return (1..=words.len().min(phrases::MAX_WORDS)).find_map(|length| {
            let rest = fit(items, &words[length..])?;
            Some([phrases::read(kind, &words[..length])?].into_iter().chain(rest).collect())
        });
    }
    let given = item.trim_end_matches('?').split('|').filter_map(|phrase| after(words, phrase));
    given.chain(item.ends_with('?').then_some(words)).find_map(|rest| fit(items, rest))
}
