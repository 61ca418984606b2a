//! Every setting, by the keys of `rehearse.toml`. A secret can be written, and never read.

use std::collections::BTreeMap;

use rehearse_actors::Result;
use rehearse_base::settings::edit::{self, Field};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::operation::{Call, NoArguments, with};

/// Any part of what `GET /api/config` gives. Inside a section, null resets a setting.
#[derive(Deserialize, JsonSchema)]
pub struct Changes {
    #[serde(flatten)]
    sections: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Change {
    /// Such as run.step_timeout.
    key: String,
    #[serde(default)]
    value: Value,
}

pub async fn get(call: Call, _: NoArguments) -> Result<Value> {
    let (settings, mut all) = (call.service.settings(), json!({}));
    for field in edit::fields() {
        *field.key.split('.').fold(&mut all, |inner, name| &mut inner[name]) = settings.value(field);
    }
    call.service.secrets().mask_json(&mut all);
    Ok(all)
}

pub async fn fields(call: Call, _: NoArguments) -> Result<Value> {
    let (settings, secrets) = (call.service.settings(), call.service.secrets());
    let view = |field: &Field| {
        let mut value = settings.value(field);
        secrets.mask_json(&mut value);
        let awaits_restart = field.needs_restart && settings.differs_from(&call.service.first_settings, field);
        with(json!(field), json!({ "value": value, "awaits_restart": awaits_restart }))
    };
    Ok(edit::fields().iter().map(view).collect())
}

pub async fn change(call: Call, Changes { sections }: Changes) -> Result<Value> {
    let keys = sections.into_iter().flat_map(|(name, value)| match value {
        Value::Object(section) => section.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect(),
        value => vec![(name, value)],
    });
    call.service.configure(keys.collect()).await?;
    get(call, NoArguments {}).await
}

pub async fn change_one(call: Call, Change { key, value }: Change) -> Result<Value> {
    call.service.configure(BTreeMap::from([(key, value)])).await?;
    fields(call, NoArguments {}).await
}
