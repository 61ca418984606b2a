//! Key names and chords such as `Control+Shift+K`, on a US layout.

use std::str::FromStr;

use rehearse_base::text::closest;
use schemars::JsonSchema;
use serde::Deserialize;

/// A key as the page's `KeyboardEvent` will describe it.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub key: String,
    pub code: String,
    pub key_code: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
pub enum Modifier {
    Alt,
    Control,
    Meta,
    Shift,
}

/// A key pressed while modifiers are held.
#[derive(Clone, Debug, PartialEq)]
pub struct Chord {
    pub held: Vec<Modifier>,
    pub key: Key,
}

const NAMED: [(&str, u32); 21] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Shift", 16),
    ("Control", 17),
    ("Alt", 18),
    ("Pause", 19),
    ("CapsLock", 20),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Insert", 45),
    ("Delete", 46),
    ("Meta", 91),
    ("ContextMenu", 93),
];

/// The keys that are neither letters nor digits: unshifted and shifted character, code and key code.
const PUNCTUATION: [(&str, &str, u32); 12] = [
    ("  ", "Space", 32),
    (";:", "Semicolon", 186),
    ("=+", "Equal", 187),
    (",<", "Comma", 188),
    ("-_", "Minus", 189),
    (".>", "Period", 190),
    ("/?", "Slash", 191),
    ("`~", "Backquote", 192),
    ("[{", "BracketLeft", 219),
    ("\\|", "Backslash", 220),
    ("]}", "BracketRight", 221),
    ("'\"", "Quote", 222),
];

impl Key {
    /// The key that types `c`. A character that the layout lacks has no code.
    pub fn typing(c: char) -> Self {
        let digit = c.to_digit(10).or_else(|| ")!@#$%^&*(".find(c).map(|digit| digit as u32));
        let (code, key_code) = match (c, digit, PUNCTUATION.iter().find(|(chars, ..)| chars.contains(c))) {
            ('\n' | '\r', ..) => return Self::special("Enter", 13),
            ('\t', ..) => return Self::special("Tab", 9),
            ('a'..='z' | 'A'..='Z', ..) => (format!("Key{}", c.to_ascii_uppercase()), c.to_ascii_uppercase() as u32),
            (_, Some(digit), _) => (format!("Digit{digit}"), '0' as u32 + digit),
            (_, _, Some((_, code, key_code))) => (code.to_string(), *key_code),
            _ => (String::new(), 0),
        };
        Self { key: c.into(), code, key_code }
    }

    pub fn special(name: &str, key_code: u32) -> Self {
        let side = if matches!(name, "Shift" | "Control" | "Alt" | "Meta") { "Left" } else { "" };
        Self { key: name.into(), code: format!("{name}{side}"), key_code }
    }

    /// The text that pressing the key inserts.
    pub fn text(&self) -> Option<&str> {
        if self.key == "Enter" { Some("\r") } else { Some(&*self.key).filter(|key| key.chars().count() == 1) }
    }

    pub fn modifier(&self) -> Option<Modifier> {
        [Modifier::Alt, Modifier::Control, Modifier::Meta, Modifier::Shift].into_iter().find(|held| held.key() == *self)
    }
}

impl Modifier {
    pub fn key(self) -> Key {
        match self {
            Self::Alt => Key::special("Alt", 18),
            Self::Control => Key::special("Control", 17),
            Self::Meta => Key::special("Meta", 91),
            Self::Shift => Key::special("Shift", 16),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("there is no key called `{name}`; try `{like}`")]
    Unknown { name: String, like: &'static str },
    #[error("only Control, Alt, Shift and Meta can be held in a chord, not `{0}`")]
    NotModifier(String),
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(name: &str) -> Result<Self, KeyError> {
        let single = |text: &str| text.parse::<char>().ok();
        let by_code = || single(&name.strip_prefix("Key").or(name.strip_prefix("Digit"))?.to_lowercase());
        if let Some(c) = single(name).or_else(by_code) {
            return Ok(Self::typing(c));
        }
        let lower = name.to_lowercase().replace(' ', "");
        let canonical = match lower.as_str() {
            "space" => return Ok(Self::typing(' ')),
            "ctrl" => "control",
            "cmd" | "command" => "meta",
            "controlormeta" | "commandorcontrol" | "cmdorctrl" if cfg!(target_os = "macos") => "meta",
            "controlormeta" | "commandorcontrol" | "cmdorctrl" => "control",
            "option" => "alt",
            "esc" => "escape",
            "return" => "enter",
            "del" => "delete",
            "left" | "up" | "right" | "down" => &format!("arrow{lower}"),
            other => other,
        };
        if let Some(number @ 1..=12) = canonical.strip_prefix('f').and_then(|number| number.parse::<u32>().ok()) {
            return Ok(Self::special(&format!("F{number}"), 111 + number));
        }
        let found = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(canonical));
        found.map(|(name, code)| Self::special(name, *code)).ok_or_else(|| KeyError::Unknown {
            name: name.into(),
            like: closest(name, NAMED.map(|(name, _)| name)).unwrap_or("Enter`, `a` or `Control+ArrowLeft"),
        })
    }
}

impl FromStr for Chord {
    type Err = KeyError;

    fn from_str(chord: &str) -> Result<Self, KeyError> {
        // The last character is never a separator: `Control++` presses the plus key.
        let split = chord.char_indices().rev().skip(1).find(|(_, c)| *c == '+').map(|(at, _)| at);
        let (held, key) = split.map_or(("", chord), |at| (&chord[..at], &chord[at + 1..]));
        let modifier = |name: &str| name.trim().parse::<Key>()?.modifier().ok_or(KeyError::NotModifier(name.into()));
        let held: Vec<_> = held.split_terminator('+').map(modifier).collect::<Result<_, _>>()?;
        let key: Key = if key.len() > 1 { key.trim() } else { key }.parse()?;
        let key = match key.key.parse::<char>() {
            Ok(c) if held.contains(&Modifier::Shift) => Key::typing(c.to_ascii_uppercase()),
            Ok(c) if !held.is_empty() => Key::typing(c.to_ascii_lowercase()),
            _ => key,
        };
        Ok(Self { held, key })
    }
}
