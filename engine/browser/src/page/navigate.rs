//! Moves between pages, tabs and frames.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout};

use super::locate::op;
use super::{GRACE, Page, Patience, Target};
use crate::observed::Navigation;
use crate::{BrowserError, Destination, Frame, Handle, Result, Unmet};

impl Page {
    /// Navigates, and returns the HTTP status of the new document, if one came.
    pub async fn navigate(&mut self, to: &Destination, limit: Option<Duration>) -> Result<Option<u16>> {
        // A page that never finishes loading must not keep the tab from leaving it.
        if self.tab(|tab| !tab.is_leaving()) {
            match self.settle(Patience::Brief).await {
                Ok(()) | Err(BrowserError::Navigation { .. } | BrowserError::Unresponsive) => {}
                Err(other) => return Err(other),
            }
        }
        let usual = self.options.navigation_timeout;
        self.options.navigation_timeout = limit.unwrap_or(usual);
        let arrived = self.go(to).await;
        self.options.navigation_timeout = usual;
        arrived
    }

    async fn go(&mut self, to: &Destination) -> Result<Option<u16>> {
        (self.documents_before, self.addressed) = (self.tab(|tab| tab.documents), Frame::default());
        self.last_action = Some(Instant::now());
        self.frame = Frame::default();
        self.set_navigation(Some(Navigation::Requested(Instant::now())));
        match self.deliver(self.driver.navigate(to)).await {
            Err(BrowserError::Unresponsive) => {
                let url = if let Destination::Url(url) = to { url.to_string() } else { self.url() };
                let cause =
                    format!("no answer came within {}", rehearse_base::time::Seconds(self.options.navigation_timeout));
                return Err(BrowserError::Navigation { url, cause });
            }
            started => started?,
        }
        self.await_arrival().await?;
        Ok(self.tab(|tab| tab.status.filter(|_| tab.documents != self.documents_before)))
    }

    /// Each tab's URL, and the index of the current one.
    pub fn tabs(&self) -> (Vec<String>, usize) {
        let observed = self.driver.observed().borrow();
        let current = observed.tabs.iter().position(|tab| tab.id == observed.current).unwrap_or_default();
        (observed.tabs.iter().map(|tab| tab.url.clone()).collect(), current)
    }

    pub async fn open_tab(&mut self) -> Result<()> {
        self.begin_action().await?;
        let id = self.guarded(GRACE, self.driver.open_tab()).await?;
        self.use_tab(id).await
    }

    /// Waits until `choose` picks one of the tabs' URLs, and switches to that tab.
    pub async fn switch_tab(&mut self, choose: impl Fn(&[&str]) -> Option<usize>, limit: Duration) -> Result<()> {
        let chosen = |seen: &crate::observed::Observed| {
            let index = choose(&seen.tabs.iter().map(|tab| tab.url.as_str()).collect::<Vec<_>>())?;
            seen.tabs.get(index).map(|tab| tab.id.clone())
        };
        let mut observed = self.driver.observed().subscribe();
        let _ = timeout(limit, observed.wait_for(|seen| seen.lost.is_some() || chosen(seen).is_some())).await;
        let id = chosen(&observed.borrow());
        let unmet = Unmet {
            why: "there is no such tab".into(),
            seen: Some(self.tabs().0.join(", ")),
            missing: true,
            waited: limit,
        };
        self.use_tab(id.ok_or_else(|| self.lost().map_or(BrowserError::Unmet(unmet), BrowserError::Lost))?).await
    }

    async fn use_tab(&mut self, id: String) -> Result<()> {
        self.driver.observed().send_modify(|seen| seen.current = id);
        self.addressed = Frame::default();
        self.frame = Frame::default();

        self.deliver(self.driver.show_tab()).await
    }

    pub async fn close_tab(&mut self) -> Result<()> {
        if self.tabs().0.len() == 1 {
            return Err(BrowserError::Refused("this is the only tab".into()));
        }
        self.begin_action().await?;
        self.frame = Frame::default();
        self.deliver(self.driver.close_tab()).await
    }

    /// Makes selectors and scripts start from an iframe of the current frame, or from the top again.
    pub async fn switch_frame(&mut self, iframe: Option<Target<'_>>) -> Result<()> {
        self.frame = match iframe {
            Some(target) => {
                let found = self.find::<Handle>(target, op("frame", json!({}))).await?;
                self.guarded(GRACE, self.driver.enter(&found.frame, found.value)).await?
            }
            None => Frame::default(),
        };
        self.frame_document = self.tab(|tab| tab.documents);
        Ok(())
    }
}
