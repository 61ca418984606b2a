//! Tells a page that is still loading from one that will never show what a step waits for.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use super::Page;

/// A page that answers this much later than it was asked to is busy running its own scripts.
const BUSY_DELAY: Duration = Duration::from_millis(400);

/// What the page has loaded while one step has been waiting.
#[derive(Default)]
pub(super) struct LoadProgress {
    /// Without queries, so that polling counts only once. `None` until the first check.
    answered_endpoints: Option<HashSet<String>>,
}

impl Page {
    /// Sets whether the timeout of the next step starts again while the page is still loading.
    pub fn set_timeout_extensible(&mut self, is_extensible: bool) {
        self.is_timeout_extensible = is_extensible;
    }

    /// Whether the page has made progress since the last check: an endpoint has answered for the first time since the
    /// last action, or the page answered `response_delay` late.
    pub(super) fn check_progress(&self, progress: &mut LoadProgress, response_delay: Duration) -> bool {
        let since = self.last_action.unwrap_or_else(Instant::now);
        let observed = self.driver.observed().borrow();
        let recent = observed.exchanges.iter().rev().take_while(|exchange| exchange.started >= since);
        let is_first_check = progress.answered_endpoints.is_none();
        let endpoints = progress.answered_endpoints.get_or_insert_default();
        let known_count = endpoints.len();
        for exchange in recent.filter(|exchange| exchange.status.is_some()) {
            endpoints.insert(exchange.url.split('?').next().unwrap_or_default().into());
        }
        (endpoints.len() > known_count && !is_first_check) || response_delay > BUSY_DELAY
    }

    /// Whether the current view may be about to be replaced: a request that the last action started has not been
    /// answered, or the route has just changed.
    pub(super) fn is_view_changing(&self) -> bool {
        let is_effect = |started: Instant| self.last_action.is_some_and(|action| started >= action);
        let is_recent = |time: Instant| time.elapsed() < self.options.step_timeout;
        self.tab(|tab| {
            let is_awaiting_response =
                tab.requests.values().any(|request| request.answered.is_none() && is_effect(request.started));
            is_awaiting_response || tab.route_change_time.is_some_and(is_recent)
        })
    }
}
