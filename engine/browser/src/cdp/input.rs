//! Input events as protocol commands.

use rehearse_lang::Button;
use rehearse_lang::keys::{Key, Modifier};
use serde_json::{Value, json};

use crate::{Input, Point};

/// What is held down while a series of events is sent.
#[derive(Default)]
pub struct Held {
    modifiers: u8,
    button: Option<Button>,
}

impl Held {
    pub fn command(&mut self, event: &Input) -> (&'static str, Value) {
        match event {
            Input::Move(at) => self.mouse("mouseMoved", *at, self.button, 0),
            Input::Down { at, button, count } => {
                self.button = Some(*button);
                self.mouse("mousePressed", *at, Some(*button), *count)
            }
            Input::Up { at, button, count } => {
                self.button = None;
                self.mouse("mouseReleased", *at, Some(*button), *count)
            }
            Input::KeyDown(key) => {
                self.modifiers |= bit(key.modifier());
                // A shortcut types nothing.
                let text = key.text().filter(|_| self.modifiers & !bit(Some(Modifier::Shift)) == 0);
                self.key(if text.is_some() { "keyDown" } else { "rawKeyDown" }, key, text)
            }
            Input::KeyUp(key) => {
                self.modifiers &= !bit(key.modifier());
                self.key("keyUp", key, None)
            }
            Input::Compose(text) => {
                let end = text.encode_utf16().count();
                ("Input.imeSetComposition", json!({ "text": text, "selectionStart": end, "selectionEnd": end }))
            }
            Input::Text(text) => ("Input.insertText", json!({ "text": text })),
        }
    }

    fn mouse(&self, kind: &str, Point { x, y }: Point, button: Option<Button>, count: u16) -> (&'static str, Value) {
        let buttons = self.button.map_or(0, |held| match held {
            Button::Left => 1,
            Button::Right => 2,
            Button::Middle => 4,
        });
        let button = button.map_or(json!("none"), |button| json!(button));
        let event = json!({
            "type": kind, "x": x, "y": y, "button": button, "buttons": buttons, "clickCount": count, "modifiers": self.modifiers,
        });
        ("Input.dispatchMouseEvent", event)
    }

    fn key(&self, kind: &str, key: &Key, text: Option<&str>) -> (&'static str, Value) {
        // On macOS the menu bar carries out these shortcuts, and the protocol goes round it.
        let is_menu_shortcut =
            cfg!(target_os = "macos") && kind != "keyUp" && self.modifiers == bit(Some(Modifier::Meta));
        let shortcuts = [("a", "selectAll"), ("c", "copy"), ("x", "cut"), ("v", "paste"), ("z", "undo")];
        let commands: Vec<_> =
            shortcuts.iter().filter(|(name, _)| is_menu_shortcut && *name == key.key).map(|(_, it)| it).collect();
        let event = json!({
            "type": kind, "key": key.key, "code": key.code, "windowsVirtualKeyCode": key.key_code,
            "text": text.unwrap_or_default(), "modifiers": self.modifiers, "commands": commands,
        });
        ("Input.dispatchKeyEvent", event)
    }
}

fn bit(modifier: Option<Modifier>) -> u8 {
    modifier.map_or(0, |modifier| match modifier {
        Modifier::Alt => 1,
        Modifier::Control => 2,
        Modifier::Meta => 4,
        Modifier::Shift => 8,
    })
}
