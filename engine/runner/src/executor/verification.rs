//! The replay that verifies a recorded test, which also learns which selectors vary from one run to the next.

use std::time::Duration;

use indexmap::IndexMap;
use rehearse_lang::selector::Selector;
use rehearse_lang::{Action, Expr};
use serde_json::json;

use super::Executor;
use super::step::{Current, Notes};
use crate::failure::Outcome;

/// The key in a step's record that names the alternative which matched: the index of the selector in
/// [`Verification::alternatives`], and the index of the alternative.
pub const ALTERNATIVE_KEY: &str = "alternative";
/// The step's own selector has already been waited for, so an alternative only has to become actionable.
const ALTERNATIVE_TIMEOUT: Duration = Duration::from_millis(700);

#[derive(Clone, Debug, Default)]
pub struct Verification {
    /// For a selector as the test writes it: the other selectors that matched the same element in the session.
    pub alternatives: IndexMap<String, Vec<String>>,
}

impl Executor {
    /// Evaluates the selector of the running step, or the alternative that is being tried in its place.
    pub(super) fn evaluate_selector(&self, written: Option<&Expr<Selector>>) -> Outcome<Option<Selector>> {
        let chosen = written.map(|written| self.alternative_selector.as_ref().unwrap_or(written));
        Ok(chosen.map(|selector| selector.eval(&self.vars)).transpose()?)
    }

    /// Performs a step whose element is missing with each of its alternative selectors. Returns whether one passed.
    pub(super) async fn perform_alternative(&mut self, current: Current<'_>, notes: &mut Notes) -> bool {
        let Some(verification) = self.verification.clone().filter(|_| !current.step.optional) else { return false };
        let selector = match &current.step.action {
            Action::Assert { assertion } => assertion.claim.selector(),
            action => action.selector(),
        };
        let entry = selector.and_then(|selector| verification.alternatives.get_full(selector.written()));
        let Some((selector_index, _, alternatives)) = entry else { return false };
        for (index, alternative) in alternatives.iter().enumerate() {
            self.alternative_selector = alternative.clone().try_into().ok();
            let outcome = self.perform(Current { limit: Some(ALTERNATIVE_TIMEOUT), ..current }, notes).await;
            self.alternative_selector = None;
            if outcome.is_ok() {
                notes.set(ALTERNATIVE_KEY, json!([selector_index, index]));
                return true;
            }
        }
        false
    }
}
