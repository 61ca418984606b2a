//! The page's surroundings: its device, network, cookies and downloads.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::locate::op;
use super::{GRACE, Page, Patience, Target, interrupted};
use crate::observed::Observed;
use crate::{BrowserError, Cookie, Emulation, Frame, Observation, Result, Rule, Unmet};

/// A rectangle of a screenshot, in pixels.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Page {
    /// Changes the rules for the page's requests.
    pub async fn reroute(&mut self, change: impl FnOnce(&mut Vec<Rule>)) -> Result<()> {
        let mut rules = self.rules.clone();
        change(&mut rules);
        self.guarded(GRACE, self.driver.route(&rules)).await?;
        self.rules = rules;
        Ok(())
    }

    /// Lets documents load only from these origins, until it is called with none.
    pub async fn confine(&mut self, origins: &[String]) -> Result<()> {
        tokio::time::timeout(GRACE, self.driver.confine(origins)).await.unwrap_or(Err(BrowserError::Unresponsive))
    }

    /// Waits until `find` finds what it is after in what has been observed. It says what it saw instead.
    pub async fn observe<T>(
        &mut self,
        what: Observation,
        limit: Duration,
        find: impl Fn(&Observed) -> Result<T, Unmet>,
    ) -> Result<T> {
        self.driver.require(what)?;
        let (mut observed, started) = (self.driver.observed().subscribe(), Instant::now());
        let _ = timeout(limit, observed.wait_for(|seen| seen.lost.is_some() || find(seen).is_ok())).await;
        self.lost().map_or(Ok(()), Err)?;
        find(&observed.borrow()).map_err(|unmet| BrowserError::Unmet(Unmet { waited: started.elapsed(), ..unmet }))
    }

    /// Where the one match is, or with `all` each match, in a screenshot of the viewport or the whole page.
    pub async fn areas(&mut self, target: Target<'_>, all: bool, full_page: bool) -> Result<Vec<Area>> {
        let found =
            self.find(target, op(if all { "areas" } else { "area" }, json!({ "full_page": full_page }))).await?;
        if found.frame == Frame::default() {
            Ok(found.value)
        } else {
            Err(BrowserError::Refused("in a screenshot, name the iframe rather than an element in it".into()))
        }
    }

    pub async fn emulate(&mut self, emulation: &Emulation) -> Result<()> {
        self.begin_action().await?;
        if emulation.timezone.is_some() || emulation.locale.is_some() {
            // The browser would take a misspelt one without a word.
            let locales: Vec<_> = emulation.locale.iter().collect();
            let probe = format!(
                "!new Intl.DateTimeFormat({}, {{ timeZone: {} ?? undefined }})",
                json!(locales),
                json!(emulation.timezone)
            );
            self.guarded(GRACE, self.driver.evaluate(&Frame::default(), &probe, false)).await?;
        }
        self.deliver(self.driver.emulate(emulation)).await?;
        interrupted(self.ask::<()>(&self.frame, "drawn", json!({})).await).map(drop)
    }

    pub async fn cookies(&mut self) -> Result<Vec<Cookie>> {
        self.settle(Patience::Brief).await?;
        self.guarded(GRACE, self.driver.cookies()).await
    }

    pub async fn set_cookies(&mut self, cookies: &[Cookie]) -> Result<()> {
        self.settle(Patience::Brief).await?;
        self.guarded(GRACE, self.driver.set_cookies(cookies)).await
    }

    /// Removes the cookies with this name, or all of them.
    pub async fn clear_cookies(&mut self, name: Option<&str>) -> Result<()> {
        let mut doomed = self.cookies().await?;
        doomed.retain(|cookie| name.is_none_or(|name| cookie.name == name));
        doomed.iter_mut().for_each(|cookie| drop(cookie.attributes.insert("expires".into(), 1.into())));
        self.set_cookies(&doomed).await
    }
}
