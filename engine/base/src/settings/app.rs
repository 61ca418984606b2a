//! What `update_configuration` says about a project's app. It holds a password, so only its owner can read the file.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Settings, SettingsError, stored};
use crate::paths::{self, Writing};

/// The variables through which tests sign in.
pub const USERNAME: &str = "APP_LOGIN_USERNAME";
pub const PASSWORD: &str = "APP_LOGIN_PASSWORD";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AppConfig {
    pub base_url: Option<String>,
    pub login_url: Option<String>,
    pub login_username: Option<String>,
    pub login_password: Option<String>,
    pub vp_type: Option<String>,
}

impl Settings {
    fn app_config_path(&self) -> PathBuf {
        self.data_dir.join(format!("apps/{}.json", super::project_id(&self.project)))
    }

    pub fn app_config(&self) -> Result<AppConfig, SettingsError> {
        Ok(stored::read(&self.app_config_path())?.unwrap_or_default())
    }

    /// Sets the fields that `change` has, and keeps the others.
    pub fn change_app_config(&self, change: AppConfig) -> Result<(), SettingsError> {
        let (old, path) = (self.app_config()?, self.app_config_path());
        let config = AppConfig {
            base_url: change.base_url.or(old.base_url),
            login_url: change.login_url.or(old.login_url),
            login_username: change.login_username.or(old.login_username),
            login_password: change.login_password.or(old.login_password),
            vp_type: change.vp_type.or(old.vp_type),
        };
        paths::write(&path, format!("{:#}\n", serde_json::json!(config)).as_bytes(), Writing::ReplacePrivate)
            .map_err(|source| SettingsError::Read { path, source })
    }
}
