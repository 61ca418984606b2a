//! Gives the recording what the page shows between steps.

use std::time::Duration;

use rehearse_browser::{Page, PageState, PageStateRequest, Patience};
use tokio::time::timeout;

use super::Explorer;
use crate::recorder::{SessionRecord, SignInOutcome};

/// How long the last action's requests get before the page is observed anyway.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(1200);
/// How long a sign-in gets to leave its form.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(6);
/// A page that does not answer fails the next step, with a better message than an observation could give.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
const REJECTION_WORDS: [&str; 6] = ["wrong", "invalid", "incorrect", "not match", "failed", "denied"];

/// What happened directly before the page is observed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PrecedingEvent {
    /// The caller has paused since it was last shown the page.
    Pause,
    /// The last action may still be having its effects.
    Step,
    /// An assertion has just passed, so the page shows what it looked for.
    Assertion,
}

async fn read_state(page: &Page, username: Option<&str>) -> Option<PageState> {
    timeout(READ_TIMEOUT, page.read_state(PageStateRequest { with_text: true, username })).await.ok()?.ok()
}

impl Explorer {
    pub(super) async fn observe_page(&mut self, event: PrecedingEvent) {
        let Some(page) = self.executor.page.as_mut().filter(|page| page.has_navigated() && page.dialog().is_none())
        else {
            return;
        };
        if event == PrecedingEvent::Step {
            let _ = timeout(SETTLE_TIMEOUT, page.settle(Patience::Brief)).await;
        }
        let username = self.recording.get_pending_username();
        let Some(mut state) = read_state(page, username.as_deref()).await else { return };
        if event == PrecedingEvent::Pause {
            self.recording.record_late_change(&state);
        }
        self.recording.record_writes(|start| page.get_write_urls(start));
        if username.is_some() {
            let has_submitted = self.recording.has_last_action_written();
            // An app that renders in the browser shows the signed-in page some time after the response.
            let is_undecided =
                state.sign_in.as_ref().is_some_and(|it| it.has_password_field || it.signed_in_selector.is_none());
            if has_submitted && is_undecided {
                let _ = timeout(SIGN_IN_TIMEOUT, page.settle(Patience::Full)).await;
                state = read_state(page, username.as_deref()).await.unwrap_or(state);
            }
            self.recording.record_sign_in(judge_sign_in(page, &state, has_submitted).await);
        }
        self.recording.record_state(state);
    }

    /// Returns all that is needed to write the steps so far as a test.
    pub async fn get_session_record(&mut self) -> SessionRecord {
        self.take_in_deeds();
        self.observe_page(PrecedingEvent::Pause).await;
        let cookie_names = match self.executor.page.as_mut().filter(|page| page.has_navigated()) {
            Some(page) => read_cookie_names(page).await,
            None => None,
        };
        SessionRecord {
            recording: self.recording.clone(),
            base_url: self.executor.base_url.clone(),
            env: self.executor.vars.env().clone(),
            secrets: self.executor.secrets().clone(),
            settings: self.executor.settings().clone().into(),
            cookie_names,
            paused_test: self.paused_test.clone(),
        }
    }
}

async fn read_cookie_names(page: &mut Page) -> Option<Vec<String>> {
    let cookies = timeout(READ_TIMEOUT, page.cookies()).await.ok()?.ok()?;
    Some(cookies.into_iter().map(|cookie| cookie.name).collect())
}

/// Decides from `state` what became of the password that the last action may have submitted.
async fn judge_sign_in(page: &mut Page, state: &PageState, has_submitted: bool) -> SignInOutcome {
    let Some(sign_in) = &state.sign_in else { return SignInOutcome::Unknown };
    let text = state.text.as_deref().unwrap_or_default().to_lowercase();
    let shows_rejection = REJECTION_WORDS.iter().any(|word| text.contains(word));
    let has_error_status = page.status().is_some_and(|status| status >= 400);
    let is_error_page =
        has_error_status || (shows_rejection && text.len() < 300 && sign_in.signed_in_selector.is_none());
    if is_error_page
        || (sign_in.has_password_field
            && (has_submitted || shows_rejection)
            && (shows_rejection || sign_in.signed_in_selector.is_none()))
    {
        return SignInOutcome::Rejected;
    }
    let cookie_names = read_cookie_names(page).await.unwrap_or_default();
    if sign_in.has_password_field || (cookie_names.is_empty() && !sign_in.has_storage) {
        return SignInOutcome::Unknown;
    }
    SignInOutcome::Accepted { signed_in_selector: sign_in.signed_in_selector.clone(), cookie_names }
}
