//! What an agent is told about the page.

use std::fmt::Write;
use std::time::Duration;

use rehearse_base::secrets::Secrets;
use rehearse_base::text::clip;
use rehearse_browser::observed::{Level, Topic};
use rehearse_browser::{BrowserError, Patience, Snapshot, Target};
use rehearse_lang::selector::Selector;
use tokio::time::timeout;

use super::Explorer;
use super::observer::PrecedingEvent;
use crate::Failure;
use crate::failure::Outcome;

const SNAPSHOT_BYTES: usize = 16_000;
/// For the page that an action led to, or what it changed.
const CHANGE_BYTES: usize = 6_000;
const MAX_ERRORS: usize = 3;
/// How long the page may take to be read, so that the reply still comes in time.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub failure: Option<Box<Failure>>,
    /// A PNG picture of the viewport.
    pub picture: Option<Vec<u8>>,
    /// The steps that passed.
    pub steps: Vec<(String, Effect)>,
    /// Where the page is afterwards. It is not masked.
    pub url: Option<String>,
    /// Those that the session knows.
    pub secrets: Secrets,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Acts,
    Reads,
    Checks,
}

impl From<Box<Failure>> for Reply {
    fn from(failure: Box<Failure>) -> Self {
        Self { text: failure.to_string(), failure: Some(failure), ..Self::default() }
    }
}

/// What a snapshot should show.
#[derive(Debug, Default)]
pub struct Look {
    pub selector: Option<Selector>,
    pub search: Option<String>,
    /// How many lines to pass over.
    pub offset: usize,
    pub screenshot: bool,
    /// Makes the picture of the whole page. It is only saved, as a tall one is more than a model can take in.
    pub full_page: bool,
}

impl Explorer {
    pub async fn snapshot(&mut self, look: Look) -> Reply {
        let taken = timeout(PATIENCE, self.look(look)).await.unwrap_or_else(|_| Err(BrowserError::Unresponsive.into()));
        taken.unwrap_or_else(|mut failure| {
            failure.seal(self.executor.secrets());
            failure.into()
        })
    }

    async fn look(&mut self, look: Look) -> Outcome<Reply> {
        let timeout = self.executor.settings().run.step_timeout.0;
        if self.has_paused {
            self.observe_page(PrecedingEvent::Pause).await;
        }
        let page = self.executor.page().await?;
        page.rest().await?;
        let snapshot = page.snapshot(look.selector.as_ref().map(|selector| Target { selector, timeout })).await?;
        let picture =
            if look.screenshot || look.full_page { Some(page.screenshot(look.full_page).await?.png) } else { None };
        if look.selector.is_none() && look.search.is_none() {
            self.seen = snapshot.clone();
        }
        let snapshot = look.search.iter().fold(snapshot, |all, text| all.search(text));
        let mut text = self.news() + &whole(&snapshot, look.offset, SNAPSHOT_BYTES);
        if let Some(png) = &picture {
            let _ = write!(text, "\nScreenshot: {}", self.executor.save_picture("snapshot", png)?.display());
        }
        Ok(Reply { text, picture: picture.filter(|png| fits_a_model(png)), ..Reply::default() })
    }

    /// The new page, or what changed on this one. `activity_before` is given if the steps should have had an effect.
    pub(super) async fn changes(&mut self, activity_before: Option<u64>) -> String {
        let secrets = self.executor.secrets().clone();
        let Some(page) = &mut self.executor.page else { return String::new() };
        let read = async {
            page.rest().await?;
            let now = page.snapshot(None).await?;
            if activity_before != Some(page.get_traffic_count()) || now != self.seen {
                return Ok(now);
            }
            // Before saying that nothing happened, make sure.
            page.settle(Patience::Full).await?;
            page.snapshot(None).await
        };
        let now = timeout(PATIENCE, read).await.unwrap_or(Err(BrowserError::Unresponsive));
        let was_idle = activity_before == Some(page.get_traffic_count());
        let news = self.news();
        let now = match now {
            Ok(now) => now,
            Err(error) => return format!("{news}Now {}.", clip(&secrets.mask(&error.to_string()), 600)),
        };
        let before = std::mem::replace(&mut self.seen, now);
        let now = &self.seen;
        if !now.is_same_document(&before) {
            return news + &whole(now, 0, CHANGE_BYTES);
        }
        let moved = if (&now.url, &now.title) == (&before.url, &before.title) { String::new() } else { address(now) };
        match now.diff(&before, CHANGE_BYTES) {
            diff if !diff.is_empty() || !moved.is_empty() => format!("{news}<changes{moved}>\n{diff}</changes>"),
            _ if was_idle && news.is_empty() => {
                "No effect was seen: no change on the page, no request, no WebSocket message and no navigation.".into()
            }
            _ => news,
        }
    }

    /// New errors and notices, open requests, and the tabs if there are several.
    fn news(&mut self) -> String {
        let Some(page) = &self.executor.page else { return String::new() };
        let entries = page.journal(&mut self.journal_cursor);
        let errors: Vec<_> = entries.iter().filter(|entry| entry.level == Level::Error).collect();
        let notices = entries.iter().filter(|entry| entry.topic == Topic::Notice).take(10);
        let mut lines: Vec<_> =
            notices.chain(errors.iter().copied().take(MAX_ERRORS)).map(ToString::to_string).collect();
        if errors.len() > MAX_ERRORS {
            lines.push(format!("({} more errors; I.grabBrowserLogs() has them)", errors.len() - MAX_ERRORS));
        }
        lines.extend(page.pending().iter().map(|request| format!("still loading: {request}")));
        if let (urls @ [_, _, ..], current) = (&page.tabs().0[..], page.tabs().1) {
            let tab = |(index, url)| format!("{} {url}{}", index + 1, if index == current { " (current)" } else { "" });
            lines.push(
                self.executor
                    .secrets()
                    .mask(&format!("Tabs: {}", urls.iter().enumerate().map(tab).collect::<Vec<_>>().join(", "))),
            );
        }
        lines.iter().map(|line| format!("{}\n", clip(line, 300))).collect()
    }
}

fn whole(snapshot: &Snapshot, offset: usize, budget: usize) -> String {
    format!("<page{}>\n{}</page>", address(snapshot), snapshot.render(offset, budget))
}

fn address(snapshot: &Snapshot) -> String {
    format!(" url={:?} title={:?}", clip(&snapshot.url, 300), clip(&snapshot.title, 200))
}

/// Some clients fail for the rest of a conversation on a picture with a side of 2,000 pixels or more.
fn fits_a_model(png: &[u8]) -> bool {
    crate::artifacts::png_size(png).is_some_and(|(width, height)| width.max(height) < 2000)
}
