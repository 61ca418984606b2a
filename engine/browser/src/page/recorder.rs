//! What the recorder learns from the page: how to find a step's target again, and the state between two steps.
//! Nothing here is masked yet.

use std::time::Duration;

use rehearse_lang::selector::{Part, Selector};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::locate::{Budget, Operation};
use super::{Page, Patience};
use crate::observed::Exchange;
use crate::{Frame, Result};

/// A request that starts later than this after typing is not taken for its effect.
const MAX_EFFECT_DELAY: Duration = Duration::from_millis(3500);
/// A request that starts this soon after typing is sent by the input event itself, and every step waits for it.
const IMMEDIATE_EFFECT_DELAY: Duration = Duration::from_millis(60);

/// The element that a step used.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TargetDescription {
    /// Selectors that match only this element, best first.
    pub selectors: Vec<String>,
    /// Its accessible name or its text.
    pub name: String,
    /// Whether it appeared after the page was last shown to the caller.
    pub is_new: bool,
    pub is_sign_out: bool,
    pub field: Option<FieldDescription>,
    /// Set if the step looked for text in the whole page. `selectors` then match the region that has the text.
    pub region: Option<RegionDescription>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct FieldDescription {
    pub kind: FieldKind,
    pub max_length: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    /// Free text that an app often requires to be unique, such as a name, a title or an email address.
    Name,
    /// Any other free text.
    Text,
    Password,
    NewPassword,
    /// A number, a date or a search term.
    Other,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct RegionDescription {
    pub may_match_several: bool,
    /// Whether the text is an effect of the last input.
    is_changed: bool,
    /// Whether the text is in a menu, a button or another control that offers it as a choice.
    is_choice: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct PageState {
    pub url: String,
    /// A hash of the URL, the visible text and the values of the fields.
    pub signature: i32,
    pub text: Option<String>,
    /// How long after the last input the page changed or sent a request while no step was waiting for it.
    pub late_change_ms: Option<u64>,
    pub is_after_typing: bool,
    pub sign_in: Option<SignInState>,
}

/// The page after a password was submitted.
#[derive(Clone, Debug, Deserialize)]
pub struct SignInState {
    pub has_password_field: bool,
    pub has_storage: bool,
    /// Matches an element that only a signed-in user gets, such as the control that signs out.
    pub signed_in_selector: Option<String>,
}

/// The optional parts of a [`PageState`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PageStateRequest<'a> {
    pub with_text: bool,
    /// Requests [`PageState::sign_in`], for the account with this name.
    pub username: Option<&'a str>,
}

impl TargetDescription {
    /// Prefixes the selectors with those of the iframes around the element. `frames` is outermost first.
    pub(super) fn prefix_frames(mut self, frames: &[Vec<String>]) -> Self {
        for frame_selectors in frames.iter().rev() {
            let (Some(best_frame), Some(best_inner)) = (frame_selectors.first(), self.selectors.first()) else {
                continue;
            };
            let by_inner = self.selectors.iter().map(|inner| format!("{best_frame} >> {inner}"));
            let by_frame = frame_selectors.iter().skip(1).map(|frame| format!("{frame} >> {best_inner}"));
            self.selectors = by_inner.chain(by_frame).collect();
        }
        self
    }
}

impl Page {
    /// While recording: a description, where there is one, of each target since the last call.
    pub fn take_target_descriptions(&mut self) -> Vec<Option<TargetDescription>> {
        std::mem::take(&mut self.target_descriptions)
    }

    /// Sets the values that the session typed or generated, which selectors prefer as the identity of a row.
    pub fn set_known_values(&mut self, values: Vec<String>) {
        self.known_values = values;
    }

    pub(super) fn record_target(&mut self, selector: &Selector, description: Option<TargetDescription>) {
        if !self.options.recording {
            return;
        }
        if let ([Part::Ref { id }], Some(description)) = (&selector.parts[..], &description) {
            self.ref_selectors.extend(description.selectors.first().map(|best| (*id, best.clone())));
        }
        // The element of a ref may be gone, as in an assertion that it is absent.
        let describe_ref = || {
            let id = selector.reference()?;
            let replacement = self.ref_selectors.get(&id).cloned().or_else(|| self.refs.selector(id))?;
            let without_ref = selector.to_string().replacen(&format!("ref=e{id}"), &replacement, 1);
            Some(TargetDescription { selectors: vec![without_ref], ..TargetDescription::default() })
        };
        self.target_descriptions.push(description.or_else(describe_ref));
    }

    /// An assertion about the whole page can pass at once on a menu entry or an old row, before the text that it means has appeared.
    /// In that case this waits for the page, and returns the region of the better occurrence.
    pub(super) async fn refine_region(
        &mut self,
        selector: Option<&Selector>,
        operation: &Operation,
        mut description: TargetDescription,
    ) -> TargetDescription {
        for settle_mode in [Patience::Brief, Patience::Full] {
            let needs_wait = description.region.is_some_and(|region| match settle_mode {
                Patience::Full => !region.is_changed,
                _ => region.is_choice || !region.is_changed,
            });
            if !needs_wait || self.settle(settle_mode).await.is_err() || self.rest().await.is_err() {
                break;
            }
            // The text may have disappeared meanwhile, which leaves the first description as the best one.
            let found = self.until::<()>(selector, operation, &mut Budget::new(Duration::ZERO)).await;
            description = found.ok().and_then(|found| found.description).unwrap_or(description);
        }
        description
    }

    /// Reads the state of the top document, without waiting for it.
    pub async fn read_state(&self, request: PageStateRequest<'_>) -> Result<PageState> {
        let arguments = json!({ "with_text": request.with_text, "username": request.username });
        let mut state: PageState = self.ask(&Frame::default(), "page_state", arguments).await?;
        if state.is_after_typing && state.late_change_ms.is_none() {
            state.late_change_ms = self.get_late_request_delay().and_then(|delay| delay.as_millis().try_into().ok());
        }
        Ok(state)
    }

    /// For a person's input: how long after the last typing the page changed, if it did so after a delay.
    pub async fn take_late_typing_effect_ms(&self) -> Option<u64> {
        self.ask(&Frame::default(), "late_typing_effect", json!({})).await.ok()?
    }

    /// Returns the delay from the last action to a write that a timer sent afterwards, such as an automatic save.
    fn get_late_request_delay(&self) -> Option<Duration> {
        let action_time = self.last_action?;
        let observed = self.driver.observed().borrow();
        let writes =
            observed.exchanges.iter().rev().take_while(|it| it.started > action_time).filter(|it| it.is_write());
        let delays = writes.map(|exchange| exchange.started - action_time);
        delays.filter(|delay| (IMMEDIATE_EFFECT_DELAY..MAX_EFFECT_DELAY).contains(delay)).last()
    }

    /// Returns the URL of each request since `start` that may have changed data. A WebSocket message has an empty URL.
    pub fn get_write_urls(&self, start: Instant) -> Vec<String> {
        let observed = self.driver.observed().borrow();
        let recent = observed.exchanges.iter().rev().take_while(|exchange| exchange.started >= start);
        let get_write_url = |exchange: &Exchange| exchange.is_write().then(|| exchange.url.clone());
        let has_sent_message = observed.last_websocket_send.is_some_and(|time| time >= start);
        recent.filter_map(get_write_url).chain(has_sent_message.then(String::new)).collect()
    }

    /// A number that changes with each request, navigation and WebSocket message.
    pub fn get_traffic_count(&self) -> u64 {
        let observed = self.driver.observed().borrow();
        observed.activity + observed.websocket_message_count
    }
}
