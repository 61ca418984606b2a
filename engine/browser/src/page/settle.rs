//! Waits for what an action set off: a navigation, and the requests that began with it. Never for an idle network.

use std::time::Duration;

use rehearse_base::time::Seconds;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{GRACE, Page, interrupted};
use crate::observed::{Navigation, Request, Stage, Tab};
use crate::{BrowserError, Result};

/// How long the browser gets to start a navigation that the page asked for.
const NAVIGATION_START: Duration = Duration::from_secs(1);
/// How long the next action waits for a request that only reads.
const BRIEF: Duration = Duration::from_secs(1);
/// The longest timer that an assertion of absence waits for. It is long enough for the usual debounce.
const TIMER_HORIZON: Duration = Duration::from_millis(500);
/// A call that waited longer would make the page look unresponsive.
const MAX_TIMER_HORIZON: Duration = Duration::from_secs(5);
/// A `fetch` that the page does not read ends late or never. It is taken to be over after this much silence.
const SILENCE: Duration = Duration::from_millis(4);
const LONG_SILENCE: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// Before the page is closed: only for requests that may change something.
    Writes,
    /// Before an action, which goes on to wait for its own element.
    Brief,
    /// Before a check that something is absent, which would pass just because it came too early.
    Full,
}

impl Page {
    pub(super) async fn begin_action(&mut self) -> Result<()> {
        self.settle(Patience::Brief).await?;
        self.last_action = Some(Instant::now());
        let documents = self.tab(|tab| tab.documents);
        if std::mem::replace(&mut self.documents_before, documents) != documents {
            self.addressed = crate::Frame::default();
        }
        Ok(())
    }

    /// Gives the page a turn, so that any navigation the action causes is known, and waits for that navigation.
    pub(super) async fn end_action(&mut self) -> Result<()> {
        self.yield_to_page::<Value>("next_task", json!({})).await?;
        self.await_arrival().await
    }

    /// Calls a library method that lets the page's queued tasks run. `None` if a dialog or navigation came of them.
    pub(super) async fn yield_to_page<T: serde::de::DeserializeOwned>(
        &mut self,
        method: &'static str,
        args: Value,
    ) -> Result<Option<T>> {
        let frame = self.frame.clone();
        self.yield_in(&frame, method, args).await
    }

    pub(super) async fn yield_in<T: serde::de::DeserializeOwned>(
        &mut self,
        frame: &crate::Frame,
        method: &'static str,
        args: Value,
    ) -> Result<Option<T>> {
        self.answered_activity = self.activity();
        interrupted(self.ask(frame, method, args).await)
    }

    /// Waits for a navigation that an action caused, and fails if it ends on the browser's error page.
    pub(super) async fn await_arrival(&mut self) -> Result<()> {
        interrupted(self.await_document().await)?;
        match self.tab(|tab| tab.failure.clone().filter(|_| tab.documents != self.documents_before)) {
            Some(cause) => Err(BrowserError::Navigation { url: self.url(), cause }),
            None => Ok(()),
        }
    }

    /// Waits until no navigation is under way and the document has been parsed.
    pub(super) async fn await_document(&mut self) -> Result<()> {
        let deadline = Instant::now() + self.options.navigation_timeout;
        loop {
            let (navigation, stage) = self.tab(|tab| (tab.navigation.clone(), tab.stage));
            let wake = match &navigation {
                None if stage > Stage::Parsing => break,
                Some(Navigation::Requested(at)) if at.elapsed() > NAVIGATION_START && self.dialog().is_none() => {
                    self.set_navigation(None);
                    continue;
                }
                Some(Navigation::Requested(at)) => *at + NAVIGATION_START,
                _ if Instant::now() < deadline => deadline,
                _ => {
                    let url = if let Some(Navigation::Started { url }) = navigation { url } else { self.url() };
                    let cause = format!(
                        "it did not load within {}{}",
                        Seconds(self.options.navigation_timeout),
                        self.pending_note()
                    );
                    return Err(BrowserError::Navigation { url, cause });
                }
            };
            self.wait_until(wake, |tab| tab.navigation != navigation || tab.stage != stage).await?;
        }
        if self.tab(|tab| tab.documents) != self.frame_document {
            self.frame = crate::Frame::default();
        }
        Ok(())
    }

    pub(super) fn set_navigation(&self, navigation: Option<Navigation>) {
        self.driver.observed().send_modify(|seen| {
            let current = seen.current.clone();
            seen.tab_mut(&current).into_iter().for_each(|tab| tab.navigation.clone_from(&navigation));
        });
    }

    /// Waits until the current tab passes `test`, or until `wake`.
    async fn wait_until(&self, wake: Instant, test: impl Fn(&Tab) -> bool) -> Result<()> {
        let mut observed = self.driver.observed().subscribe();
        let changed = async {
            let _ = timeout_at(wake, observed.wait_for(|seen| seen.tab().is_none_or(&test))).await;
            Ok(())
        };
        self.guarded(wake.saturating_duration_since(Instant::now()) + GRACE, changed).await
    }

    /// Waits, within bounds, until the page has loaded and has answered the requests that began with the last action.
    /// Full patience also gives a timer, such as a debounce, the time to start one.
    pub async fn settle(&mut self, patience: Patience) -> Result<()> {
        self.await_requests(patience).await?;
        self.await_downloads().await?;
        if patience == Patience::Full
            && std::mem::replace(&mut self.timers_outlasted, self.last_action) != self.last_action
        {
            self.wait_for_timers(TIMER_HORIZON).await?;
        }
        Ok(())
    }

    /// Waits until `duration` has passed since the last action, and then for the timers and requests that remain.
    pub async fn wait_until_idle(&mut self, duration: Duration) -> Result<()> {
        tokio::time::sleep_until(self.last_action.unwrap_or_else(Instant::now) + duration).await;
        self.await_requests(Patience::Full).await?;
        self.wait_for_timers(duration).await?;
        self.rest().await
    }

    /// Waits for the page's timers of up to `horizon` and for the requests that they start, within the step timeout.
    async fn wait_for_timers(&mut self, horizon: Duration) -> Result<()> {
        // An app that is starting goes from timer to request and back many times.
        let deadline = Instant::now() + self.options.step_timeout;
        let mut is_busy = true;
        while is_busy && Instant::now() < deadline {
            let activity = self.activity();
            let arguments = json!({ "horizon_ms": horizon.min(MAX_TIMER_HORIZON).as_millis() });
            let has_grown = self.yield_to_page("outlast_timers", arguments).await?.unwrap_or(true);
            self.await_requests(Patience::Full).await?;
            is_busy = has_grown || self.activity() != activity;
        }
        Ok(())
    }

    async fn await_downloads(&self) -> Result<()> {
        let mut observed = self.driver.observed().subscribe();
        let ended =
            async { Ok(observed.wait_for(|seen| seen.downloads.iter().all(|it| it.outcome.is_some())).await.is_ok()) };
        match self.guarded(self.options.navigation_timeout, ended).await {
            Err(BrowserError::Unresponsive) => Err(BrowserError::Refused(format!(
                "a download did not end within {}",
                Seconds(self.options.navigation_timeout)
            ))),
            ended => ended.map(drop),
        }
    }

    async fn await_requests(&mut self, patience: Patience) -> Result<()> {
        self.await_document().await?;
        let Some(since) = self.last_action else { return Ok(()) };
        let started = Instant::now();
        let limit = started + self.options.step_timeout.max(BRIEF);
        while Instant::now() < limit {
            let activity = self.activity();
            if let Some(wake) = self.tab(|tab| self.busy_until(tab, since, started, patience)) {
                let mut observed = self.driver.observed().subscribe();
                let changed = async {
                    let _ = timeout_at(wake.min(limit), observed.changed()).await;
                    Ok(())
                };
                self.guarded(self.options.step_timeout + GRACE, changed).await?;
            } else if activity != self.answered_activity {
                self.yield_to_page::<Value>("next_task", json!({})).await?;
            } else {
                break;
            }
            self.await_document().await?;
        }
        if patience != Patience::Writes {
            self.give_up_on(since, started.elapsed());
        }
        Ok(())
    }

    /// When the last thing that is worth waiting for stops being so.
    fn busy_until(&self, tab: &Tab, since: Instant, started: Instant, patience: Patience) -> Option<Instant> {
        let long = self.options.step_timeout;
        let wait_for = |request: &Request| {
            // Leaving before a write has been answered could cancel it.
            let allowed = match (patience, request.method.as_str()) {
                (Patience::Writes, "GET") => Duration::ZERO,
                (Patience::Brief, "GET") if !request.is_script => BRIEF,
                _ => long,
            };
            let is_held_open = self.outwaited.get(endpoint(request)).is_some_and(|waited| *waited >= allowed);
            let silence = if patience == Patience::Full { LONG_SILENCE } else { SILENCE };
            let until =
                request.answered.map_or(started + allowed, |answered| (answered + silence).min(started + allowed));
            (request.started >= since && !is_held_open).then_some(until)
        };
        let loading =
            (patience != Patience::Writes && tab.stage < Stage::Loaded && !self.outwaited.contains_key(&tab.url))
                .then(|| started + long);
        tab.requests.values().filter_map(wait_for).chain(loading).max().filter(|until| *until > Instant::now())
    }

    /// Remembers what did not end, so that a long poll or a hanging image costs its wait once and not at every step.
    fn give_up_on(&mut self, since: Instant, waited: Duration) {
        let observed = self.driver.observed().borrow();
        let Some(tab) = observed.tab() else { return };
        let open: Vec<_> =
            tab.requests.values().filter(|request| request.started >= since && request.answered.is_none()).collect();
        let endless =
            open.iter().map(|request| endpoint(request)).chain((tab.stage < Stage::Loaded).then_some(&*tab.url));
        for endpoint in endless {
            let longest = self.outwaited.entry(endpoint.into()).or_default();
            *longest = waited.max(*longest);
        }
    }

    /// Settles, and lets the page draw the result, before it is shown to someone.
    pub async fn rest(&mut self) -> Result<()> {
        for _ in 0..3 {
            self.settle(Patience::Brief).await?;
            let activity = self.activity();
            self.yield_to_page::<()>("drawn", json!({})).await?;
            if activity == self.activity() && self.tab(|tab| tab.navigation.is_none()) {
                break;
            }
        }
        Ok(())
    }

    /// The requests that have not been answered, oldest first.
    pub fn pending(&self) -> Vec<String> {
        let mut open =
            self.tab(|tab| tab.requests.values().filter(|it| it.answered.is_none()).cloned().collect::<Vec<_>>());
        open.sort_by_key(|request| request.started);
        open.iter().take(3).map(|request| self.secrets.mask(&format!("{} {}", request.method, request.url))).collect()
    }

    fn pending_note(&self) -> String {
        Some(self.pending().join(", "))
            .filter(|open| !open.is_empty())
            .map(|open| format!("; still waiting for {open}"))
            .unwrap_or_default()
    }
}

fn endpoint(request: &Request) -> &str {
    request.url.split('?').next().unwrap_or_default()
}
