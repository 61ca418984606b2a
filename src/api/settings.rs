//! The settings that a client may change.

use rehearse_actors::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::operation::{Call, NoArguments};

const SECTIONS: [&str; 5] = ["app", "execution", "ui", "features", "web"];

/// Each section is merged into what is stored.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Sections {
    app: Option<Map<String, Value>>,
    execution: Option<Map<String, Value>>,
    ui: Option<Map<String, Value>>,
    features: Option<Map<String, Value>>,
    web: Option<Map<String, Value>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Reset {
    /// Default: all.
    section: Option<String>,
}

pub async fn get(call: Call, _: NoArguments) -> Result<Value> {
    call.service.settings().stored_view().map_err(Error::invalid)
}

pub async fn change(call: Call, sections: Sections) -> Result<Value> {
    let mut changes = json!(sections);
    changes.as_object_mut().into_iter().for_each(|changes| changes.retain(|_, section| !section.is_null()));
    apply(call, changes, "The settings are saved").await
}

pub async fn reset(call: Call, Reset { section }: Reset) -> Result<Value> {
    let chosen: Map<_, _> = SECTIONS
        .into_iter()
        .filter(|name| section.as_deref().is_none_or(|it| it == *name))
        .map(|name| (name.into(), Value::Null))
        .collect();
    if chosen.is_empty() {
        return Err(Error::Invalid(format!("there is no such section; use one of: {}", SECTIONS.join(", "))));
    }
    apply(call, chosen.into(), "The settings are reset").await
}

async fn apply(call: Call, changes: Value, message: &str) -> Result<Value> {
    call.service.change_settings(changes).await?;
    Ok(json!({ "message": message, "settings": get(call, NoArguments {}).await? }))
}
