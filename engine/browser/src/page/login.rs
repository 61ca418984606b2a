//! A login as data: the context's cookies, and the storage of the origin that it ended on.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{Page, Patience};
use crate::{BrowserError, Cookie, Destination, Frame, MockReply, RequestPattern, Result, Rule};

/// A path with no page of the app's on it, where storage can be written before any of its scripts run.
const VACANT: &str = "/favicon.ico";

#[derive(Serialize, Deserialize)]
pub struct SavedLogin {
    pub url: Url,
    pub cookies: Vec<Cookie>,
    storage: Value,
}

impl Page {
    pub async fn save_login(&mut self) -> Result<SavedLogin> {
        self.settle(Patience::Brief).await?;
        let url = self.url().parse().map_err(|_| BrowserError::Refused("the login's steps opened no page".into()))?;
        let storage: Value = self.ask(&Frame::default(), "read_storage", json!({})).await?;
        if storage["lost"] != json!([]) {
            self.remarks.push(format!("IndexedDB holds values that a saved login cannot keep: {}.", storage["lost"]));
        }
        Ok(SavedLogin { url, cookies: self.cookies().await?, storage })
    }

    /// Puts the login in place, and opens the page that it ended on.
    pub async fn restore_login(&mut self, login: &SavedLogin) -> Result<()> {
        self.replace_state(&login.url, &login.cookies, login.storage.clone()).await?;
        self.navigate(&Destination::Url(login.url.clone()), None).await.map(drop)
    }

    /// Removes all cookies, and the storage of the origin of `url`.
    pub async fn clear_login(&mut self, url: &Url) -> Result<()> {
        self.replace_state(url, &[], json!({ "local": [], "session": [], "databases": [] })).await
    }

    async fn replace_state(&mut self, app: &Url, cookies: &[Cookie], storage: Value) -> Result<()> {
        let vacant = app.join(VACANT).map_err(|error| BrowserError::Refused(error.to_string()))?;
        let blank = MockReply {
            status: 200,
            headers: vec![("content-type".into(), "text/html".into())],
            body: "<title>Signing in</title>".into(),
        };
        let rule = Rule { requests: RequestPattern { url: vacant.to_string(), method: None }, reply: Some(blank) };
        // A driver without mocks gets whatever the server has there.
        let is_mocked = self.reroute(|rules| rules.push(rule)).await.is_ok();
        let arrived = self.navigate(&Destination::Url(vacant), None).await;
        if is_mocked {
            self.reroute(|rules| drop(rules.pop())).await?;
        }
        arrived?;
        self.ask::<()>(&Frame::default(), "write_storage", storage).await?;
        self.clear_cookies(None).await?;
        self.set_cookies(cookies).await
    }
}
