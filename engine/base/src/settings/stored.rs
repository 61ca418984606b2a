//! The settings that the REST API changes. They keep OpenTester's shape, and live in the data folder.

use std::path::Path;

use serde_json::{Value, json};

use super::load::Drafts;
use super::{Settings, SettingsError};
use crate::paths::{self, Writing};
use crate::text;

pub const FILE: &str = "settings.json";

/// The stored settings that take effect, and the keys that they set.
const OBEYED: [(&str, &str); 9] = [
    ("/web/default_browser", "browser.name"),
    ("/web/headless", "browser.headless"),
    ("/web/viewport_width", "browser.width"),
    ("/web/viewport_height", "browser.height"),
    ("/web/ignore_https_errors", "browser.ignore_https_errors"),
    ("/web/diagnostics/enabled", "diagnostics.enabled"),
    ("/web/diagnostics/max_events_per_step", "diagnostics.max_events_per_step"),
    ("/web/diagnostics/max_events_per_execution", "diagnostics.max_events_per_execution"),
    ("/web/diagnostics/max_message_length", "diagnostics.max_message_length"),
];

pub fn overrides(stored: &Value) -> impl Iterator<Item = (&'static str, String)> {
    OBEYED.into_iter().filter_map(move |(pointer, key)| Some((key, text::of_json(stored.pointer(pointer)?))))
}

pub fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>, SettingsError> {
    if !path.is_file() {
        return Ok(None);
    }
    let json = text::read(path).map_err(|source| SettingsError::Read { path: path.into(), source })?;
    serde_json::from_str(&json)
        .map_err(|error| SettingsError::Invalid { place: path.display().to_string(), problem: error.to_string() })
}

/// Merges `changes` into `base`, map by map. A null removes its key.
fn merge(base: &mut Value, changes: &Value) {
    match (base.as_object_mut(), changes.as_object()) {
        (Some(base), Some(changes)) => {
            changes.iter().for_each(|(key, change)| merge(base.entry(key).or_insert(Value::Null), change));
            base.retain(|_, value| !value.is_null());
        }
        _ => *base = changes.clone(),
    }
}

impl Settings {
    /// The stored settings, with the values in effect for those that are obeyed.
    pub fn stored_view(&self) -> Result<Value, SettingsError> {
        let Self { browser, diagnostics, .. } = self;
        let mut view = json!({
            "app": { "name": "Rehearse", "version": env!("CARGO_PKG_VERSION") },
            "execution": {}, "ui": {},
            "features": { "web_testing": true, "gui_testing": false, "tui_testing": false },
        });
        merge(&mut view, &read(&self.data_dir.join(FILE))?.unwrap_or(json!({})));
        let effective = json!({ "web": {
            "default_browser": browser.name.to_string(), "headless": browser.headless, "viewport_width": browser.width, "viewport_height": browser.height,
            "ignore_https_errors": browser.ignore_https_errors,
            "diagnostics": {
                "enabled": diagnostics.enabled, "max_events_per_step": diagnostics.max_events_per_step,
                "max_events_per_execution": diagnostics.max_events_per_execution, "max_message_length": diagnostics.max_message_length,
            },
        }});
        merge(&mut view, &effective);
        Ok(view)
    }

    /// Stores `changes`, if the result is valid, and returns the settings that now apply.
    pub fn store(&self, changes: &Value) -> Result<Self, SettingsError> {
        let path = self.data_dir.join(FILE);
        let mut stored = read(&path)?.unwrap_or(json!({}));
        merge(&mut stored, changes);
        let settings = self.reload_with(&Drafts { stored: Some(stored.clone()), ..Drafts::default() })?;
        paths::write(&path, format!("{stored:#}\n").as_bytes(), Writing::Replace)
            .map_err(|source| SettingsError::Read { path, source })?;
        Ok(settings)
    }
}
