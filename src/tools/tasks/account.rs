//! The key and the app's configuration.

use std::fmt::Write;

use rehearse_actors::{Error, Result};
use rehearse_base::secrets::MASK;
use rehearse_base::settings::app::AppConfig;
use rehearse_base::settings::{BaseUrl, DEFAULT_API_URL};
use rehearse_base::text::of_json;
use rehearse_outside::hosted::Api;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::to_its_end;
use crate::operation::{Call, NoArguments, with};

#[derive(Deserialize, JsonSchema)]
pub struct Installation {
    /// Switches to the hosted service.
    #[serde(rename = "apiKey")]
    api_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Registration {
    email: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Configuration {
    base_url: Option<String>,
    /// With the next two, sessions sign in first.
    login_url: Option<String>,
    login_username: Option<String>,
    login_password: Option<String>,
    vp_type: Option<Viewport>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Viewport {
    BigDesktop,
    Desktop,
    Mobile,
    Tablet,
}

pub async fn ensure_installed(call: Call, Installation { api_key }: Installation) -> Result<String> {
    let (service, may_replace) = (call.service.clone(), !call.is_shared);
    to_its_end(&call, "Call ensure_installed again.", async move {
        if let Some(key) = api_key {
            service.adopt_key(key.trim().into(), may_replace).await?;
        }
        let backend = service.backend().await?;
        let account = backend.account().await?;
        if account["success"] == false {
            return Err(Error::Invalid(of_json(&account["message"])));
        }
        let mut text = match backend.url() {
            Some(url) => {
                format!("The API key is valid.\nAPI URL: {url}\nApp URL: {}", service.settings().hosted.app_url)
            }
            None => "Ready. Sessions run on this machine, with no account.".into(),
        };
        let _ = write!(text, "\nBrowser installed: {}", backend.prepare().await?);
        let config = &account["data"]["app_config"];
        for (label, field) in
            [("App config id", "id"), ("Name", "name"), ("Base URL", "base_url"), ("Login URL", "login_url")]
        {
            config[field].as_str().into_iter().for_each(|value| text += &format!("\n{label}: {value}"));
        }
        if config["base_url"].as_str().is_none_or(str::is_empty) {
            text += "\nThere is no base URL yet; set one with update_configuration.";
        }
        Ok(text)
    })
    .await
}

pub async fn register(call: Call, Registration { email }: Registration) -> Result<String> {
    let settings = call.service.settings();
    if settings.hosted.api_url.is_none() && settings.hosted.api_key.is_none() {
        return Err(Error::Invalid(format!(
            "No account is needed: sessions run on this machine. To register with the hosted service all the same, set \
             QA_USE_API_URL={DEFAULT_API_URL} and call this again."
        )));
    }
    let registered = Api::new(&settings)?.register(&email).await?;
    let key =
        registered["apiKey"].as_str().ok_or_else(|| Error::Unavailable("the hosted service sent no key".into()))?;
    Ok(format!(
        "Registered {email}. The API key is {key}\nIt is not in use yet: set QA_USE_API_KEY, or give it to ensure_installed."
    ))
}

pub async fn update(call: Call, asked: Configuration) -> Result<String> {
    let Configuration { base_url, login_url, login_username, login_password, vp_type } = asked;
    for (name, url) in
        [("base_url", base_url.as_ref()), ("login_url", login_url.as_ref().filter(|url| !url.starts_with('/')))]
    {
        url.map(|url| url.parse::<BaseUrl>())
            .transpose()
            .map_err(|error| Error::Invalid(format!("`{name}`: {error}")))?;
    }
    let change = AppConfig {
        base_url,
        login_url,
        login_username,
        login_password,
        vp_type: vp_type.map(|it| of_json(&json!(it))),
    };
    let shown =
        json!(AppConfig { login_password: change.login_password.as_ref().map(|_| MASK.into()), ..change.clone() });
    let fields = shown
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some(format!("\n{name}: {}", value.as_str()?)));
    let (service, fields) = (call.service.clone(), call.service.secrets().mask(&fields.collect::<String>()));
    to_its_end(&call, "get_configuration will show the result.", async move {
        let backend = service.backend().await?;
        backend.configure(change).await?;
        let id =
            backend.account().await.map(|account| of_json(&account["data"]["app_config"]["id"])).unwrap_or_default();
        Ok(format!("The configuration is updated.\nApp config id: {id}{fields}"))
    })
    .await
}

pub async fn get(call: Call, _: NoArguments) -> Result<Value> {
    Ok(with(json!({ "success": true }), call.service.backend().await?.account().await?))
}
