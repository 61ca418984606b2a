//! The steps of a session that passed, with what the page showed between them.

use std::sync::Arc;

use indexmap::IndexSet;
use rehearse_browser::{FieldKind, PageState, TargetDescription};
use rehearse_lang::selector::Selector;
use rehearse_lang::template;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::assertions::Comparison;
use super::variables::GeneratedValue;

pub(super) const MAX_STEPS: usize = 10_000;
/// Page text is kept to find generated ids in. Past this total, only URLs are searched.
const MAX_PAGE_TEXT_BYTES: usize = 4 << 20;
const MAX_KNOWN_VALUES: usize = 50;
const MAX_OMISSIONS: usize = 1000;
/// The actions that change the page or the app.
const PAGE_ACTIONS: [&str; 19] = [
    "navigate",
    "reload",
    "back",
    "forward",
    "click",
    "type",
    "keys",
    "press",
    "select",
    "check",
    "uncheck",
    "drag",
    "upload",
    "dialog",
    "script",
    "login",
    "open_tab",
    "switch_tab",
    "close_tab",
];

#[derive(Clone, Default)]
pub struct Recording {
    pub(super) steps: Vec<RecordedStep>,
    pub(super) observations: Vec<Observation>,
    pub(super) generated_values: IndexSet<GeneratedValue>,
    /// The values that the code passed to `secret()`.
    pub(super) declared_secrets: IndexSet<String>,
    /// What the session checked, but the test cannot.
    pub(super) omissions: IndexSet<String>,
    /// The number of the current `run_code` call.
    call_number: usize,
    open_blocks: Vec<RetryBlock>,
    page_text_bytes: usize,
    /// A change of the page since the last call, which no step has waited for yet.
    late_change: Option<LateChange>,
}

#[derive(Clone)]
pub(super) struct RecordedStep {
    /// The step as a file writes it, with the best selectors and with literal values.
    pub json: Value,
    pub kind: StepKind,
    pub target: TargetDescription,
    pub call_number: usize,
    pub start_time: Instant,
    /// The `retryTo` blocks around the step, outermost first.
    pub retry_blocks: Vec<RetryBlock>,
    /// The indexes of the grabs that its arguments may come from, latest first.
    pub input_grabs: Vec<usize>,
    /// The URLs of the requests that may have changed data, from this action to the next.
    pub write_urls: Vec<String>,
    pub is_password: bool,
    pub sign_in: Option<SignInOutcome>,
    pub is_dropped: bool,
}

#[derive(Clone)]
pub(super) enum StepKind {
    Plain,
    /// A `capture` or a `script` that returned a value.
    Grab(Grab),
    /// A call of `assert`. Its `json` is null.
    Comparison(Box<Comparison>),
    /// The shared login that the session started with.
    SharedLogin {
        account: String,
    },
}

#[derive(Clone)]
pub struct Grab {
    pub value: Value,
    /// Whether JavaScript other than `assert` made a decision from the value.
    pub is_used_in_logic: bool,
}

/// What a step that has just passed did, besides its JSON.
#[derive(Default)]
pub struct StepEffects {
    /// A description, where there is one, of each of the step's targets.
    pub targets: Vec<Option<TargetDescription>>,
    pub start_time: Option<Instant>,
    pub is_password: bool,
    pub grab: Option<Grab>,
    pub input_grabs: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct RetryBlock {
    /// The index of the block's first step.
    pub start: usize,
    pub retry_count: u32,
    pub interval_seconds: f64,
}

/// The page after an action that may have submitted a password.
#[derive(Clone)]
pub enum SignInOutcome {
    Accepted {
        /// Matches an element that only a signed-in user gets.
        signed_in_selector: Option<String>,
        cookie_names: Vec<String>,
    },
    Rejected,
    /// The action submitted nothing, or the app keeps no state that a saved login could restore.
    Unknown,
}

/// The page when `step_count` steps had been recorded.
#[derive(Clone)]
pub(super) struct Observation {
    pub step_count: usize,
    pub url: String,
    pub signature: i32,
    pub text: Option<Arc<str>>,
}

#[derive(Clone, Copy)]
struct LateChange {
    delay_ms: u64,
    is_after_typing: bool,
}

impl RecordedStep {
    pub fn get_action(&self) -> &str {
        self.json["action"].as_str().unwrap_or_default()
    }

    pub fn is_page_action(&self) -> bool {
        PAGE_ACTIONS.contains(&self.get_action()) || matches!(self.kind, StepKind::SharedLogin { .. })
    }

    pub fn is_assertion(&self) -> bool {
        self.get_action() == "assert" || matches!(self.kind, StepKind::Comparison(_))
    }

    pub fn get_grab(&self) -> Option<&Grab> {
        if let StepKind::Grab(grab) = &self.kind { Some(grab) } else { None }
    }

    /// Returns the text that the step types, as a template.
    pub fn get_typed_text(&self) -> Option<&str> {
        self.json["text"].as_str().filter(|_| matches!(self.get_action(), "type" | "keys"))
    }

    /// Returns the text that the step types, unless it comes from a variable.
    pub fn get_typed_literal(&self) -> Option<String> {
        self.get_typed_text().filter(|text| !template::has_holes(text)).map(template::unescape)
    }

    pub fn get_field_kind(&self) -> Option<FieldKind> {
        self.target.field.map(|field| field.kind)
    }
}

impl Recording {
    pub fn start_call(&mut self) {
        self.call_number += 1;
        self.open_blocks.clear();
    }

    pub fn get_step_count(&self) -> usize {
        self.steps.len()
    }

    /// Records a step that passed.
    pub fn push_step(&mut self, mut json: Value, effects: StepEffects) {
        let mut targets = effects.targets.into_iter();
        let target = targets.next().flatten().unwrap_or_default();
        let selector_pointer = if json["assertion"].is_object() { "/assertion/selector" } else { "/selector" };
        replace_selector(&mut json, selector_pointer, &target);
        replace_selector(&mut json, "/to", &targets.next().flatten().unwrap_or_default());
        if let Some(assertion) = json.get_mut("assertion").and_then(Value::as_object_mut) {
            assertion.shift_remove("update");
            if target.region.is_some_and(|region| region.may_match_several) {
                assertion.insert("any".into(), true.into());
            }
        }
        if json.pointer(selector_pointer).and_then(Value::as_str).is_some_and(has_ref) {
            let description = format!(
                "A step on {} is left out, as no selector is known for that ref.",
                json.pointer(selector_pointer).unwrap_or_default()
            );
            return self.record_omission(description);
        }
        self.push_wait_before(&json, &target);
        let step = RecordedStep {
            target,
            start_time: effects.start_time.unwrap_or_else(Instant::now),
            input_grabs: effects.input_grabs,
            is_password: effects.is_password,
            ..self.create_step(json, effects.grab.map_or(StepKind::Plain, StepKind::Grab))
        };
        self.append_step(step);
    }

    /// Marks the last step as the call of the shared login of `account`.
    pub fn mark_shared_login(&mut self, account: String) {
        if let Some(step) = self.steps.last_mut() {
            step.kind = StepKind::SharedLogin { account };
        }
    }

    pub(super) fn create_step(&self, json: Value, kind: StepKind) -> RecordedStep {
        RecordedStep {
            json,
            kind,
            target: TargetDescription::default(),
            call_number: self.call_number,
            start_time: Instant::now(),
            retry_blocks: self.open_blocks.clone(),
            input_grabs: Vec::new(),
            write_urls: Vec::new(),
            is_password: false,
            sign_in: None,
            is_dropped: false,
        }
    }

    /// One step past the limit is kept, so that saving can tell that the recording is incomplete.
    pub(super) fn append_step(&mut self, step: RecordedStep) -> usize {
        if self.steps.len() <= MAX_STEPS {
            self.steps.push(step);
        }
        self.steps.len() - 1
    }

    /// Records a wait for a change that the session got only because of the pause between two calls.
    fn push_wait_before(&mut self, next_step: &Value, next_target: &TargetDescription) {
        let Some(LateChange { delay_ms, is_after_typing }) = self.late_change.take() else { return };
        let is_presence_assertion =
            next_step["assertion"]["type"] == "element_contains_text" && next_step["assertion"]["not"] != true;
        let is_independent = matches!(next_step["action"].as_str(), Some("navigate" | "reload" | "type"));
        let waits_by_itself = next_target.is_new || is_presence_assertion || is_independent;
        if next_step["action"] != "wait" && (is_after_typing || !waits_by_itself) {
            let wait = self.create_step(create_idle_wait(delay_ms), StepKind::Plain);
            self.append_step(RecordedStep { retry_blocks: Vec::new(), ..wait });
        }
    }

    /// Remembers that the page changed between two calls, if `state` says so.
    pub fn record_late_change(&mut self, state: &PageState) {
        let is_after_typing = state.is_after_typing;
        let late_change = state.late_change_ms.map(|delay_ms| LateChange { delay_ms, is_after_typing });
        self.late_change = self.late_change.or(late_change);
    }

    pub fn record_state(&mut self, state: PageState) {
        let PageState { url, signature, text, .. } = state;
        let step_count = self.steps.len();
        let is_unchanged = self.observations.last().is_some_and(|last| last.signature == signature);
        if step_count > MAX_STEPS
            || (is_unchanged && self.observations.last().is_some_and(|last| last.step_count == step_count))
        {
            return;
        }
        let text = text.filter(|text| !is_unchanged && self.page_text_bytes + text.len() <= MAX_PAGE_TEXT_BYTES);
        self.page_text_bytes += text.as_ref().map_or(0, String::len);
        self.observations.push(Observation { step_count, url, signature, text: text.map(Into::into) });
    }

    fn get_last_action_mut(&mut self) -> Option<&mut RecordedStep> {
        self.steps.iter_mut().rfind(|step| step.is_page_action())
    }

    /// Attributes to the last action the writes that `get_write_urls` finds since its start.
    pub fn record_writes(&mut self, get_write_urls: impl FnOnce(Instant) -> Vec<String>) {
        if let Some(action) = self.get_last_action_mut() {
            action.write_urls = get_write_urls(action.start_time);
        }
    }

    /// Returns the name of the account if the last action may have submitted a password, and that has not been
    /// seen to succeed. The name is empty if the form has no other field.
    pub fn get_pending_username(&self) -> Option<String> {
        let mut actions = self.steps.iter().rev().filter(|step| step.is_page_action()).take(8);
        let submission = actions.next().filter(|step| matches!(step.get_action(), "click" | "press"))?;
        if matches!(submission.sign_in, Some(SignInOutcome::Accepted { .. } | SignInOutcome::Rejected)) {
            return None;
        }
        let is_decided = |step: &RecordedStep| {
            matches!(step.sign_in, Some(SignInOutcome::Accepted { .. } | SignInOutcome::Rejected))
        };
        actions.by_ref().take(3).take_while(|step| !is_decided(step)).find(|step| step.is_password)?;
        Some(
            actions
                .find(|step| !step.is_password && step.get_typed_text().is_some())
                .and_then(RecordedStep::get_typed_literal)
                .unwrap_or_default(),
        )
    }

    pub fn record_sign_in(&mut self, outcome: SignInOutcome) {
        if let Some(action) = self.get_last_action_mut() {
            action.sign_in = Some(outcome);
        }
    }

    /// Whether the last action sent a request that may have changed data.
    pub fn has_last_action_written(&self) -> bool {
        self.steps.iter().rfind(|step| step.is_page_action()).is_some_and(|action| !action.write_urls.is_empty())
    }

    pub fn record_generated_value(&mut self, value: GeneratedValue) {
        if self.generated_values.len() < MAX_STEPS {
            self.generated_values.insert(value);
        }
    }

    pub fn record_declared_secret(&mut self, value: String) {
        self.declared_secrets.insert(value);
    }

    pub fn record_omission(&mut self, description: String) {
        if self.omissions.len() < MAX_OMISSIONS {
            self.omissions.insert(description);
        }
    }

    pub fn remove_omission(&mut self, description: &str) {
        self.omissions.shift_remove(description);
    }

    /// Returns the latest values that were typed or made unique, without passwords.
    pub fn get_known_values(&self) -> Vec<String> {
        let latest_steps = self.steps.iter().rev().take(4 * MAX_KNOWN_VALUES);
        let is_free_text =
            |step: &&RecordedStep| matches!(step.get_field_kind(), Some(FieldKind::Name | FieldKind::Text));
        let typed_values = latest_steps.filter(is_free_text).filter_map(RecordedStep::get_typed_literal);
        let unique_values = self.generated_values.iter().rev().filter_map(GeneratedValue::get_unique_suffix);
        let values = unique_values.take(MAX_KNOWN_VALUES).map(String::from).chain(typed_values.take(MAX_KNOWN_VALUES));
        values.filter(|value| (3..=80).contains(&value.len()) && !self.declared_secrets.contains(value)).collect()
    }

    pub fn start_attempt(&mut self, retry_count: u32, interval_seconds: f64) {
        self.open_blocks.push(RetryBlock { start: self.steps.len(), retry_count, interval_seconds });
    }

    pub fn end_passed_attempt(&mut self) {
        self.open_blocks.pop();
    }

    /// Removes the steps of the attempt. The saved block repeats the attempt that passed.
    pub fn end_failed_attempt(&mut self) {
        let Some(block) = self.open_blocks.pop() else { return };
        self.steps.truncate(block.start);
        self.observations.retain(|observation| observation.step_count <= block.start);
    }

    /// Returns the last observation of the page before the step at `index`.
    pub(super) fn get_observation_before(&self, index: usize) -> Option<&Observation> {
        let count = self.observations.partition_point(|observation| observation.step_count <= index);
        self.observations[..count].last()
    }

    /// Returns the last observation of the page after the action at `index` and before the next action.
    pub(super) fn get_observation_after(&self, index: usize) -> Option<&Observation> {
        let next_action = (index + 1..self.steps.len()).find(|index| self.steps[*index].is_page_action());
        self.get_observation_before(next_action.unwrap_or(self.steps.len())).filter(|it| it.step_count > index)
    }
}

/// Creates a step that waits for a change which came `delay_ms` after the last input, with a margin.
pub fn create_idle_wait(delay_ms: u64) -> Value {
    let half_seconds = (delay_ms + 150).div_ceil(500);
    let seconds =
        if half_seconds.is_multiple_of(2) { json!(half_seconds / 2) } else { json!(half_seconds as f64 / 2.0) };
    json!({ "action": "wait", "idle": seconds })
}

/// Replaces the selector at `pointer` with the best one of `target`. One with a variable in it is kept.
fn replace_selector(step: &mut Value, pointer: &str, target: &TargetDescription) {
    let (Some(written), Some(best)) = (step.pointer_mut(pointer), target.selectors.first()) else { return };
    let has_variable = written.as_str().is_some_and(template::has_holes);
    if !has_variable || written.as_str().is_some_and(has_ref) {
        *written = template::escape(best).into();
    }
}

fn has_ref(selector: &str) -> bool {
    selector.parse::<Selector>().is_ok_and(|selector| selector.reference().is_some())
}
