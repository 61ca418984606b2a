//! Turns each selected step of a recording into the steps of a test.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rehearse_base::settings::BaseUrl;
use rehearse_lang::template;
use serde_json::{Map, Value, json};

use super::assertions::{Comparison, Operand};
use super::draft::{Draft, DraftError, SessionRecord, create_retry_group};
use super::grabs::IndexedGrab;
use super::logins::{NewLogin, find_env_names};
use super::passwords::{SecretReplacer, find_disposable_passwords};
use super::recording::{RecordedStep, RetryBlock, StepKind, create_idle_wait};
use super::revision::{LoginMode, Revisions};
use super::sign_in::LoginPlan;
use super::substitution::{SpeculativeCapture, Substitution, complete_capture};

/// A comparison of variables reads the page again this often and at this interval, as an assertion on the page would.
const COMPARISON_RETRY_COUNT: u32 = 20;
const COMPARISON_RETRY_SECONDS: f64 = 0.25;
/// The delay that is assumed for a change which the session got during a pause, but which nothing showed.
const ASSUMED_DELAY_MS: u64 = 800;

const OWN_LOGIN_NOTE: &str = "This test has a login of its own, and does not run beside other tests of the account, so that it cannot sign them out.";

/// A step of the test.
pub struct DraftStep {
    pub json: Value,
    /// The index of the recorded step that it comes from.
    pub source: usize,
    pub retry_blocks: Vec<RetryBlock>,
}

pub struct StepWriter<'a> {
    session: &'a SessionRecord,
    revisions: &'a Revisions,
    is_selected: &'a [bool],
    login_plan: Option<&'a LoginPlan>,
    substitution: Substitution<'a>,
    secret_replacer: SecretReplacer<'a>,
    known_values: Vec<String>,
}

impl<'a> StepWriter<'a> {
    pub fn new(
        session: &'a SessionRecord,
        revisions: &'a Revisions,
        is_selected: &'a [bool],
        login_plan: Option<&'a LoginPlan>,
    ) -> Self {
        let recording = &session.recording;
        let test_variables = session.paused_test.as_ref().map(|test| test.variables.clone()).unwrap_or_default();
        let mut disposable_passwords =
            if revisions.keeps_real_passwords { IndexMap::new() } else { find_disposable_passwords(session) };
        if let Some(password) = login_plan.and_then(|plan| plan.get_password(recording)) {
            disposable_passwords.shift_remove(&password);
        }
        let reserved_names =
            login_plan.and_then(|plan| plan.file.as_ref()).map(|file| file.list_env_names()).unwrap_or_default();
        Self {
            session,
            revisions,
            is_selected,
            login_plan,
            substitution: Substitution::new(recording, revisions, is_selected, &test_variables),
            secret_replacer: SecretReplacer::new(session, disposable_passwords, reserved_names),
            known_values: recording.get_known_values(),
        }
    }

    fn get_recorded_steps(&self) -> &'a [RecordedStep] {
        &self.session.recording.steps
    }

    /// Returns the steps of the test, and adds the shared login and the notes on single steps to `draft`.
    pub fn write_steps(&mut self, draft: &mut Draft) -> Result<Vec<DraftStep>, DraftError> {
        let mut steps_by_source: BTreeMap<usize, Vec<Value>> = BTreeMap::new();
        let is_selected = self.is_selected;
        let is_in_flow = |index: &usize| self.login_plan.is_some_and(|plan| plan.is_in_flow(*index, self.revisions));
        let indexes: Vec<_> =
            (0..is_selected.len()).filter(|index| is_selected[*index] && !is_in_flow(index)).collect();
        if let Some(plan) = self.login_plan {
            steps_by_source.insert(plan.sign_in.last_index, self.write_login(plan, draft)?);
        }
        let entry_index = self.find_entry_index(&indexes);
        for &index in &indexes {
            let steps = steps_by_source.entry(index).or_default();
            if entry_index == Some(index) {
                steps.extend(self.write_entry_navigation(index));
            }
            if self.revisions.waits_before.contains(&index) {
                steps.push(create_idle_wait(ASSUMED_DELAY_MS));
            }
            steps.extend(self.write_step(index, draft)?);
        }
        // The selector of a capture may need an earlier capture.
        while let Some((index, mut captures)) = self.substitution.captures.pop_last() {
            for capture in &mut captures {
                self.substitution.substitute_capture(capture, index);
            }
            steps_by_source.entry(index).or_default().extend(captures);
        }

        let mut steps = Vec::new();
        for (source, jsons) in steps_by_source {
            let recorded = &self.get_recorded_steps()[source];
            for mut json in jsons {
                if let Some(name) =
                    self.substitution.script_variables.get(&source).filter(|_| json["action"] == "script")
                {
                    json["into"] = name.as_str().into();
                }
                self.finish_step(&mut json, recorded);
                steps.push(DraftStep { json, source, retry_blocks: recorded.retry_blocks.clone() });
            }
        }
        while steps.pop_if(|step| step.json["idle"].is_number()).is_some() {}
        Ok(steps)
    }

    fn finish_step(&mut self, json: &mut Value, recorded: &RecordedStep) {
        if let Some(base_url) = &self.session.base_url {
            make_urls_relative(json, base_url);
        }
        self.secret_replacer.replace_secrets(json, recorded, &mut self.substitution.variables);
    }

    /// Returns the first step after the sign-in, if the test must navigate to the page on which the session ran it.
    fn find_entry_index(&self, indexes: &[usize]) -> Option<usize> {
        let steps = self.get_recorded_steps();
        let start = self.login_plan.map_or(0, |plan| plan.sign_in.last_index + 1);
        let is_on_page = |index: &usize| {
            *index >= start
                && (steps[*index].is_page_action()
                    || steps[*index].is_assertion()
                    || steps[*index].get_grab().is_some())
        };
        let index = indexes.iter().copied().find(is_on_page)?;
        let skips_action = (start..index).any(|skipped| steps[skipped].is_page_action());
        let lands_elsewhere = self.login_plan.is_some_and(|plan| plan.lands_elsewhere);
        let needs_navigation = self.session.paused_test.is_none() && (skips_action || lands_elsewhere);
        (needs_navigation && steps[index].get_action() != "navigate").then_some(index)
    }

    fn write_entry_navigation(&self, index: usize) -> Option<Value> {
        let previous_action = self.get_recorded_steps()[..index].iter().rposition(RecordedStep::is_page_action)?;
        let observation = self.session.recording.get_observation_after(previous_action)?;
        Some(json!({ "action": "navigate", "url": template::escape(&observation.url) }))
    }

    /// Returns the call that takes the place of the sign-in, and adds the flows of a new account to `draft`.
    fn write_login(&mut self, plan: &LoginPlan, draft: &mut Draft) -> Result<Vec<Value>, DraftError> {
        draft.login_mode = Some(plan.mode);
        let Some(mut file) = plan.file.clone() else { return Ok(Vec::new()) };
        let account = &plan.sign_in.account;
        let file_name = format!("{}{}", plan.directory, file.path.file_name().unwrap_or_default().to_string_lossy());
        if file.find_account(account).is_none() {
            let mut form_steps = Vec::new();
            for &index in plan.sign_in.form_indexes.iter().chain(&self.revisions.login_assertions) {
                let mut json = self.get_step_json(index, draft);
                self.finish_step(&mut json, &self.get_recorded_steps()[index]);
                form_steps.push(json);
            }
            let base_url = self.session.get_own_base_url();
            let login = NewLogin { account: account.clone(), form_steps, check: plan.sign_in.check.clone(), base_url };
            file = file.add_account(&login)?;
            draft.new_login = Some((login, file.clone()));
            draft.notes.push(format!(
                "The sign-in is saved in {file_name}. start_browser with account: {account:?} begins signed in."
            ));
        }
        let Some(flows) = file.find_account(account).filter(|_| plan.mode != LoginMode::Inline) else {
            return Ok(Vec::new());
        };
        if draft.new_login.is_none() {
            for step in &flows.form_steps {
                let is_password =
                    |name: &String| rehearse_base::secrets::is_secret_name(name) && step["action"] == "type";
                for name in find_env_names(step) {
                    let value = plan.get_password(&self.session.recording).filter(|_| is_password(&name));
                    self.secret_replacer.supply_variable(&name, value);
                }
            }
            draft.omissions.extend(plan.describe_unshared_assertions(self.session, self.revisions, &flows.form_steps));
        }
        let create_call = |flow: String| json!({ "action": "call", "file": file_name, "flow": flow });
        if plan.mode == LoginMode::Shared {
            return Ok(vec![create_call(flows.login_flow)]);
        }
        draft.notes.push(OWN_LOGIN_NOTE.into());
        let steps = flows.form_flow.map_or(flows.form_steps, |flow| vec![create_call(flow)]);
        Ok(vec![json!({ "action": "login", "account": account, "shared": false, "steps": steps })])
    }

    /// Returns the recorded step at `index` with the selector that the replays chose, and offers the others to them.
    fn get_step_json(&self, index: usize, draft: &mut Draft) -> Value {
        let recorded = &self.get_recorded_steps()[index];
        let mut json = recorded.json.clone();
        let pointer = if json["assertion"].is_object() { "/assertion/selector" } else { "/selector" };
        let Some(Value::String(selector)) = json.pointer_mut(pointer) else { return json };
        if let Some(chosen) = self.revisions.selector_choices.get(selector) {
            selector.clone_from(chosen);
            return json;
        }
        // An element that is identified by the session's own data is missing because that data is, not the selector.
        let is_independent = |text: &str| {
            !template::has_holes(text)
                && self.session.secrets.mask(text) == text
                && !self.known_values.iter().any(|value| text.contains(value))
        };
        let alternatives = recorded
            .target
            .selectors
            .iter()
            .skip(1)
            .filter(|text| is_independent(text))
            .map(|text| template::escape(text));
        let alternatives: Vec<_> = alternatives.collect();
        if is_independent(selector) && !alternatives.is_empty() {
            draft.verification.alternatives.entry(selector.clone()).or_insert(alternatives);
        }
        json
    }

    fn write_step(&mut self, index: usize, draft: &mut Draft) -> Result<Vec<Value>, DraftError> {
        let recorded = &self.get_recorded_steps()[index];
        let number = index + 1;
        if let StepKind::Comparison(comparison) = &recorded.kind {
            return Ok(self.write_comparison(comparison, index, draft));
        }
        if recorded.get_action() == "capture" {
            return Ok(Vec::new());
        }
        if recorded.json["code"].as_str().is_some_and(|code| self.session.secrets.mask(code) != code) {
            return Err(DraftError::SecretInCode(number));
        }
        if let Some(selector) = recorded.json["selector"].as_str().filter(|selector| selector.contains(">> nth=")) {
            draft.notes.push(format!("Step {number} finds its element by position, which breaks easily: {selector}. Give the element a name or a test id."));
        }
        let mut json = self.get_step_json(index, draft);
        self.substitution.substitute_step(&mut json, index);
        if recorded.get_action() == "login" && self.session.ends_login(index, None, self.is_selected) {
            draft.notes.push(OWN_LOGIN_NOTE.into());
            json["shared"] = false.into();
        }
        Ok(vec![json])
    }

    fn write_comparison(&mut self, comparison: &Comparison, index: usize, draft: &mut Draft) -> Vec<Value> {
        let steps = self.get_recorded_steps();
        let actual = &comparison.actual;
        let grab_index = actual.projection.grab_index;
        let expected = if let Operand::Grabbed(expected) = &comparison.expected { Some(expected) } else { None };
        if !expected.into_iter().chain([actual]).all(|operand| self.is_selected[operand.projection.grab_index]) {
            draft
                .omissions
                .push(format!("`{}` tests a value whose grab is not among the saved steps.", comparison.source));
            return Vec::new();
        }
        let expected_variable = expected
            .map(|it| self.substitution.capture_grab(&it.projection, it.is_count_of_list()))
            .unwrap_or_default();
        let is_page_unchanged =
            steps[grab_index..index].iter().all(|step| step.get_action() == "capture" || step.is_assertion());
        let create_step = |assertion: Value| json!({ "action": "assert", "assertion": assertion });
        let mut step = if is_page_unchanged {
            self.substitution.used_grabs.insert(grab_index);
            let mut grab = self.get_step_json(grab_index, draft);
            self.substitution.substitute_step(&mut grab, grab_index);
            match comparison.create_page_assertion(&grab, &expected_variable) {
                Some(assertion) => create_step(assertion),
                None => {
                    let (mut capture, label) =
                        self.substitution.create_capture(&actual.projection, actual.is_count_of_list());
                    self.substitution.substitute_capture(&mut capture, grab_index);
                    let name = self.substitution.variables.allocate_name(&label);
                    let assertion = comparison
                        .create_variable_assertion(&format!("{name}{}", actual.projection.path), &expected_variable);
                    let inner_steps =
                        vec![complete_capture(capture, &name), create_step(assertion.unwrap_or_default())];
                    create_retry_group(inner_steps, COMPARISON_RETRY_COUNT, COMPARISON_RETRY_SECONDS)
                }
            }
        } else {
            let variable = self.substitution.capture_grab(&actual.projection, actual.is_count_of_list());
            create_step(comparison.create_variable_assertion(&variable, &expected_variable).unwrap_or_default())
        };
        self.substitution.substitute_assertion(&mut step, index);
        vec![step]
    }

    /// Completes `draft` with what all steps together need, and returns the entries of `vars`.
    pub fn finish_draft(self, draft: &mut Draft) -> Map<String, Value> {
        draft.omissions.extend(self.session.recording.omissions.iter().cloned());
        draft.omissions.extend(self.describe_unused_grabs());
        let steps = self.get_recorded_steps();
        for index in (0..steps.len()).filter(|index| self.is_selected[*index] && steps[*index].get_action() == "script")
        {
            if !self.substitution.used_grabs.contains(&index) {
                draft.notes.push(format!("Step {} is a script; remove it if it was only a probe.", index + 1));
            }
        }
        let Self { substitution, secret_replacer, revisions, .. } = self;
        for literal in revisions.unique_literals.iter().filter_map(|index| steps[*index].get_typed_literal()) {
            draft.notes.push(format!("The replay failed with {literal:?}, which was taken or matched twice, so the test makes it unique in each run."));
        }
        for SpeculativeCapture { variable, session_value, .. } in substitution.speculative_captures.values() {
            draft.notes.push(format!(
                "{session_value:?} changes from run to run, so the test captures it as ${{{variable}}}."
            ));
        }
        if secret_replacer.has_stand_ins {
            draft.notes.push("A password that only has to be wrong or new is generated in each run.".into());
        }
        draft.omissions.extend(substitution.omissions);
        draft.speculative_captures = substitution.speculative_captures.into_values().collect();
        draft.has_stand_in_passwords = secret_replacer.has_stand_ins;
        draft.env_values = secret_replacer.env_values;
        draft.env_names = secret_replacer.env_names;
        substitution.variables.get_definitions()
    }

    fn describe_unused_grabs(&self) -> Vec<String> {
        let steps = self.get_recorded_steps();
        let describe = |index: usize| {
            let source = IndexedGrab::find_at(steps, index)?.describe_source();
            if steps[index].get_grab()?.is_used_in_logic {
                return Some(format!("JavaScript logic on {source} is not saved; use assert or I.see to test it."));
            }
            let is_unused = !self.substitution.used_grabs.contains(&index) && steps[index].get_action() == "capture";
            is_unused.then(|| format!("The code read {source}, but no saved step uses or tests it."))
        };
        let descriptions: indexmap::IndexSet<_> =
            (0..steps.len()).filter(|index| self.is_selected[*index]).filter_map(describe).collect();
        descriptions.into_iter().collect()
    }
}

fn make_urls_relative(step: &mut Value, base_url: &BaseUrl) {
    for inner_step in step.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten() {
        make_urls_relative(inner_step, base_url);
    }
    let is_url_assertion = step["assertion"]["type"] == "url_equals" || step["assertion"]["type"] == "url_contains";
    let pointer = if is_url_assertion { "/assertion/expected" } else { "/url" };
    let Some(Value::String(url)) = step.pointer_mut(pointer) else { return };
    if let Some(relative) = base_url.relative(url).or((url == base_url.prefix()).then_some("/")) {
        *url = relative.into();
    }
}
