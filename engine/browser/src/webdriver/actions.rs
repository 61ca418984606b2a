//! Input events as WebDriver actions.

use rehearse_lang::Button;
use rehearse_lang::keys::Key;
use serde_json::{Value, json};

use crate::{BrowserError, Input, Point, Result};

/// The keys that WebDriver writes as private characters, from U+E003 on.
const SPECIAL: [&str; 21] = [
    "Backspace",
    "Tab",
    "",
    "Enter",
    "",
    "Shift",
    "Control",
    "Alt",
    "Pause",
    "Escape",
    "",
    "PageUp",
    "PageDown",
    "End",
    "Home",
    "ArrowLeft",
    "ArrowUp",
    "ArrowRight",
    "ArrowDown",
    "Insert",
    "Delete",
];

/// One event for each tick, with the other device pausing.
/// `origin` is the point of the tab that the actions count from.
pub fn actions(events: &[Input], origin: Point) -> Result<Value> {
    let (mut mouse, mut keyboard) = (Vec::new(), Vec::new());
    let pause = || json!({ "type": "pause" });
    let mut tick = |pointer: Option<Value>, key: Option<Value>| {
        mouse.push(pointer.unwrap_or_else(pause));
        keyboard.push(key.unwrap_or_else(pause));
    };
    let key = |kind: &str, value: String| Some(json!({ "type": kind, "value": value }));
    for event in events {
        match event {
            Input::Move(Point { x, y }) => tick(
                Some(
                    json!({ "type": "pointerMove", "x": (x - origin.x) as i64, "y": (y - origin.y) as i64, "duration": 0 }),
                ),
                None,
            ),
            Input::Down { button, .. } => tick(Some(json!({ "type": "pointerDown", "button": number(*button) })), None),
            Input::Up { button, .. } => tick(Some(json!({ "type": "pointerUp", "button": number(*button) })), None),
            // This stands around inserted text, which is typed as real keys here.
            Input::KeyDown(pressed) | Input::KeyUp(pressed) if pressed.key == "Unidentified" => {}
            Input::KeyDown(pressed) => tick(None, key("keyDown", value(pressed)?)),
            Input::KeyUp(pressed) => tick(None, key("keyUp", value(pressed)?)),
            Input::Text(text) => {
                for typed in text.chars().map(Key::typing) {
                    tick(None, key("keyDown", value(&typed)?));
                    tick(None, key("keyUp", value(&typed)?));
                }
            }
            Input::Compose(_) => return Err(BrowserError::Unsupported("compose text through an IME")),
        }
    }
    let devices = [
        json!({ "type": "pointer", "id": "mouse", "actions": mouse }),
        json!({ "type": "key", "id": "keyboard", "actions": keyboard }),
    ];
    let is_used = |device: &Value| {
        device["actions"].as_array().is_some_and(|all| all.iter().any(|action| action["type"] != "pause"))
    };
    Ok(json!({ "actions": devices.into_iter().filter(is_used).collect::<Vec<_>>() }))
}

fn number(button: Button) -> u8 {
    match button {
        Button::Left => 0,
        Button::Middle => 1,
        Button::Right => 2,
    }
}

fn value(Key { key, .. }: &Key) -> Result<String> {
    let function = key.strip_prefix('F').and_then(|number| number.parse::<u32>().ok()).map(|number| 0xE030 + number);
    let special = (0xE003..).zip(SPECIAL).find(|(_, name)| name == key).map(|(code, _)| code);
    match special.or(function).or((key == "Meta").then_some(0xE03D)).and_then(char::from_u32) {
        Some(private) => Ok(private.into()),
        None if key.chars().count() == 1 => Ok(key.clone()),
        None => Err(BrowserError::Unsupported("press this key")),
    }
}
