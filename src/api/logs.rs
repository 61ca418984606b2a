//! The log of all processes on the data folder.

use rehearse_actors::{Error, Result, Service};
use rehearse_base::logbook::{self, Entry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::operation::{Call, NoArguments};

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// debug, info, success, warn, error or all.
    level: Option<String>,
    component: Option<String>,
    search: Option<String>,
    /// The latest 1000 by default.
    limit: Option<usize>,
}

/// Oldest first.
pub async fn latest(service: &Service, limit: usize, is_wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
    let settings = service.settings();
    let mut all = tokio::task::spawn_blocking(move || logbook::read(&settings)).await.map_err(|_| Error::Crashed)?;
    all.retain(is_wanted);
    Ok(all.split_off(all.len().saturating_sub(limit)))
}

pub async fn list(call: Call, Filter { level, component, search, limit }: Filter) -> Result<Value> {
    let [level, component] = [level, component].map(|filter| filter.filter(|it| it != "all"));
    let level = level.map(|level| serde_json::from_value(level.into())).transpose().map_err(Error::invalid)?;
    let search = search.unwrap_or_default().to_lowercase();
    let is_wanted = |entry: &Entry| {
        level.is_none_or(|level: logbook::Level| level == entry.level)
            && component.as_ref().is_none_or(|component| *component == entry.component)
            && entry.message.to_lowercase().contains(&search)
    };
    Ok(json!(latest(&call.service, limit.unwrap_or(1000), is_wanted).await?))
}

pub async fn clear(call: Call, _: NoArguments) -> Result<Value> {
    call.service.clear_log().map(|()| json!({ "success": true }))
}
