//! A chat with a language model, through OpenAI's Chat Completions API or Anthropic's Messages API.

use std::time::Duration;

use rehearse_base::http;
use rehearse_base::retry::{self, Repeat};
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::{Distrust, ModelApi, Settings};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

/// Anthropic's API has no default for this.
const MAX_TOKENS: u32 = 2048;

pub struct Model {
    api: ModelApi,
    url: Url,
    name: String,
    key: Option<String>,
    secrets: Secrets,
}

#[derive(Clone, Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
pub enum Turn {
    System(String),
    User(String),
    Assistant(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Distrust(#[from] Distrust),
    #[error("the model needs a name; set model.name or REHEARSE_MODEL")]
    Unnamed,
    #[error("the model cannot be reached: {0}")]
    Unreachable(#[from] retry::Unreachable),
    #[error("the model's server refused: {0}")]
    Refused(String),
    #[error("the model's server sent no text; is model.api right?")]
    NoText,
}

impl Model {
    /// `None` if none is configured.
    pub fn of(settings: &Settings) -> Result<Option<Self>, ModelError> {
        let model = &settings.model;
        let path = if model.api == ModelApi::OpenAi { "chat/completions" } else { "messages" };
        let Some(url) = model.url.as_ref().and_then(|base| base.join(path).ok()) else { return Ok(None) };
        settings.check_trust(&["model.url"], &["model.key"])?;
        let name = Some(model.name.clone()).filter(|name| !name.is_empty()).ok_or(ModelError::Unnamed)?;
        Ok(Some(Self { api: model.api, url, name, key: model.key.clone(), secrets: settings.known_secrets() }))
    }

    pub async fn reply(&self, system: &str, turns: &[Turn], limit: Duration) -> Result<String, ModelError> {
        let request = http::client_for(&self.url, false).map_err(retry::Unreachable::from)?.post(self.url.clone());
        let request = match self.api {
            ModelApi::OpenAi => {
                let messages = [&[Turn::System(system.into())], turns].concat();
                self.key
                    .iter()
                    .fold(request, |it, key| it.bearer_auth(key))
                    .json(&json!({ "model": self.name, "messages": messages }))
            }
            ModelApi::Anthropic => {
                let body = json!({ "model": self.name, "max_tokens": MAX_TOKENS, "system": system, "messages": turns });
                self.key
                    .iter()
                    .fold(request, |it, key| it.header("x-api-key", key))
                    .header("anthropic-version", "2023-06-01")
                    .json(&body)
            }
        };
        let reply = retry::send(request, Repeat::Safe, limit).await?;
        if !reply.status.is_success() {
            return Err(ModelError::Refused(crate::complaint(&reply, &self.secrets)));
        }
        let blocks = reply.json["content"].as_array().into_iter().flatten().map(|block| &block["text"]);
        let text: String =
            blocks.chain([&reply.json["choices"][0]["message"]["content"]]).filter_map(Value::as_str).collect();
        Some(text).filter(|text| !text.trim().is_empty()).ok_or(ModelError::NoText)
    }
}
