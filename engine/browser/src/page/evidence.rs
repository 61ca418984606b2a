//! Pictures and copies of the page, for someone who was not there.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;

use super::locate::{Budget, op};
use super::snapshot::FRAME_PATIENCE;
use super::{GRACE, Page, interrupted};
use crate::{BrowserError, Film, Frame, Handle, Result};

pub(super) const MAX_FRAMES: usize = 50;

pub struct Picture {
    pub png: Vec<u8>,
    /// Whether the page shows a secret, which the picture leaves blank.
    pub is_veiled: bool,
}

/// Where the page is, in CodeceptJS's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Whereabouts {
    pub url: String,
    pub title: String,
    /// The length of its HTML.
    pub content_size: usize,
}

/// The current origin's storage, as names and values. It is not masked.
#[derive(Debug, Default, Deserialize)]
pub struct WebStorage {
    pub origin: String,
    pub local: Vec<(String, String)>,
    pub session: Vec<(String, String)>,
}

impl Page {
    /// A picture in which elements that show a secret are left blank, as is the caret.
    pub async fn screenshot(&self, full_page: bool) -> Result<Picture> {
        let request = json!({ "secrets": self.secrets.values() });
        let (mut is_veiled, owners): (bool, Vec<Handle>) = self.ask(&Frame::default(), "veil", request.clone()).await?;
        let mut frames = vec![Frame::default()];
        let mut waiting: Vec<_> = owners.into_iter().map(|owner| (Frame::default(), owner)).collect();
        while let Some((parent, owner)) = waiting.pop().filter(|_| frames.len() < MAX_FRAMES) {
            let veil = async {
                let frame = self.driver.enter(&parent, owner).await?;
                Ok::<_, BrowserError>((self.ask::<(bool, Vec<Handle>)>(&frame, "veil", request.clone()).await?, frame))
            };
            // One that does not answer has not been typed into either.
            let Ok(Ok(((shows_secret, owners), frame))) = timeout(FRAME_PATIENCE, veil).await else { continue };
            is_veiled |= shows_secret;
            waiting.extend(owners.into_iter().map(|owner| (frame.clone(), owner)));
            frames.push(frame);
        }
        let png = self.guarded(GRACE, self.driver.screenshot(full_page)).await;
        for frame in frames.iter().rev() {
            interrupted(self.ask::<()>(frame, "unveil", json!({})).await)?;
        }
        Ok(Picture { png: png?, is_veiled })
    }

    /// Sends `film` the current tab's pictures as it changes, until its receiver is dropped. They are not veiled.
    pub async fn film(&self, film: Film) -> Result<()> {
        self.guarded(GRACE, self.driver.film(film)).await
    }

    pub async fn add_usage(&self, usage: &mut rehearse_base::usage::Usage) -> Result<()> {
        self.driver.add_usage(usage).await
    }

    /// The current frame's HTML, tidied and masked.
    pub async fn readable_html(&mut self) -> Result<String> {
        let (operation, mut budget) = (op("readable_html", json!({})), Budget::new(self.options.step_timeout));
        let html: String = self.until(None, &operation, &mut budget).await?.value;
        Ok(self.secrets.mask(&html))
    }

    pub async fn web_storage(&self) -> Result<WebStorage> {
        self.ask(&Frame::default(), "web_storage", json!({})).await
    }

    /// Only the URL is known of a page that cannot answer.
    pub async fn whereabouts(&self) -> Whereabouts {
        let asked = self.ask(&Frame::default(), "whereabouts", json!({})).await;
        let Whereabouts { title, content_size, .. } = asked.unwrap_or_default();
        Whereabouts { url: self.secrets.mask(&self.url()), title: self.secrets.mask(&title), content_size }
    }
}
