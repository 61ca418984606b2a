//! Runs one `run_code` call: serves the requests of its script, and records its assertions and retries.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use super::dataflow::{Dataflow, Dependency, SiteId};
use super::script::{self, AssertionReport, Attempt, Message, Report, Request};
use super::{CallSummary, Effect, Explorer, StepRequest};
use crate::recorder::{AssertedCondition, AssertedValue, GeneratedValue};
use crate::{Cause, Failure};

/// In a loop, an argument is matched only with this many of the latest grabs.
const MAX_CANDIDATE_GRABS: usize = 20;

const MAX_REPORTED_UNIQUE_VALUES: usize = 20;

/// What is known about the script that is running.
#[derive(Default)]
struct ScriptState {
    dataflow: Dataflow,
    /// The indexes in the recording of the grabs that each call site has made.
    grab_indexes: HashMap<SiteId, Vec<usize>>,
    /// The `retryTo` attempts in progress, outermost first, each with the index of its first step.
    attempts: Vec<(Attempt, usize)>,
}

impl ScriptState {
    /// Whether a failure now only ends an attempt that another will follow.
    fn will_retry(&self) -> bool {
        self.attempts.iter().any(|(attempt, _)| !attempt.is_last)
    }

    /// Returns the grabs that values with `dependencies` may come from, latest first.
    fn find_grab_indexes<'a>(&self, dependencies: impl IntoIterator<Item = &'a Dependency>) -> Vec<usize> {
        let sites = dependencies.into_iter().flat_map(|dependency| &dependency.grab_sites);
        let grabs = sites.filter_map(|site| self.grab_indexes.get(site));
        let mut indexes: Vec<_> =
            grabs.flat_map(|indexes| indexes.iter().rev().take(MAX_CANDIDATE_GRABS)).copied().collect();
        indexes.sort_by(|first, second| second.cmp(first));
        indexes.dedup();
        indexes
    }

    fn get_arguments(&self, site: Option<SiteId>) -> &[Dependency] {
        site.and_then(|site| self.dataflow.call_sites.get(&site)).map_or(&[], |call_site| &call_site.arguments)
    }

    fn create_value(&self, value: Option<&Value>, dependency: Option<&Dependency>) -> AssertedValue {
        AssertedValue {
            value: value.cloned().unwrap_or_default(),
            dependency: dependency.cloned().unwrap_or_default(),
            grab_indexes: self.find_grab_indexes(dependency),
        }
    }

    /// Returns the source text of the assertion, and the conditions that it asserts.
    fn list_conditions(&self, report: &AssertionReport) -> (&str, Vec<AssertedCondition>) {
        let AssertionReport { site, relation, is_negated, ref operands, .. } = *report;
        let call_site = site.and_then(|site| self.dataflow.call_sites.get(&site));
        let source = call_site.map_or("assert", |call_site| &call_site.source);
        if let Some(call_site) = call_site.filter(|call_site| !call_site.conditions.is_empty()) {
            let conditions = call_site.conditions.iter().map(|condition| {
                let values = condition
                    .operands
                    .iter()
                    .map(|(index, dependency)| self.create_value(operands.get(*index), Some(dependency)));
                AssertedCondition {
                    relation: condition.relation,
                    is_negated: condition.is_negated,
                    operands: values.collect(),
                }
            });
            return (source, conditions.collect());
        }
        let values = (0..operands.len())
            .map(|index| self.create_value(operands.get(index), self.get_arguments(site).get(index)));
        (source, vec![AssertedCondition { relation, is_negated, operands: values.collect() }])
    }
}

impl Explorer {
    pub(super) async fn run_script(&mut self, code: String, summary: &mut CallSummary) {
        let mut script = script::start(code);
        let mut state = ScriptState::default();
        while let Some(message) = script.messages.recv().await {
            match message {
                Message::Step(request, reply) => _ = reply.send(self.serve_step(request, &mut state, summary).await),
                Message::Report(report, _script_is_waiting) => self.handle_report(report, &mut state, summary).await,
                Message::Analyzed(dataflow) => state.dataflow = dataflow,
                Message::Log(line) => summary.lines.push(format!("Logged: {line}")),
                Message::Done(Ok(returned)) => return summary.returned = returned.or(summary.returned.take()),
                Message::Done(Err(thrown)) => {
                    return summary.fail(Failure::error(format!("The code failed: {thrown}")));
                }
            }
        }
        summary.fail(Failure::new(Cause::Internal, "the script engine ended without a result"));
    }

    /// Runs a step of the script. The error is the message that the script throws.
    async fn serve_step(
        &mut self,
        request: Request,
        state: &mut ScriptState,
        summary: &mut CallSummary,
    ) -> Result<Value, String> {
        let Request { step, tolerated, site } = request;
        let will_retry = state.will_retry();
        let expected_count =
            step.pointer("/assertion/expected").filter(|_| step["assertion"]["type"] == "element_count").cloned();
        let request = StepRequest {
            json: step,
            is_optional: tolerated,
            will_retry,
            input_grabs: state.find_grab_indexes(state.get_arguments(site)),
            is_used_in_logic: site.is_some_and(|site| state.dataflow.logic_sites.contains(&site)),
        };
        let value = self.run_step(request, summary).await.map_err(|failure| {
            let headline = failure.headline();
            match failure.cause {
                Cause::BrowserLost => summary.fail(failure),
                _ if tolerated => summary.lines.push(format!("Tolerated: {headline}")),
                _ if will_retry => {}
                _ => summary.fail(failure),
            }
            headline
        })?;
        if let Some(site) = site {
            state.grab_indexes.entry(site).or_default().extend(self.recording.get_step_count().checked_sub(1));
        }
        let count = state.create_value(expected_count.as_ref(), state.get_arguments(site).get(1));
        if expected_count.is_some() && !count.grab_indexes.is_empty() {
            self.recording.relate_last_count(count);
        }
        Ok(value)
    }

    async fn handle_report(&mut self, report: Report, state: &mut ScriptState, summary: &mut CallSummary) {
        match report {
            Report::Assertion(assertion) => self.record_assertion(&assertion, state, summary),
            Report::Generated(value) => {
                // The caller needs the value in later calls, also if this one fails before it returns.
                if let GeneratedValue::Unique(text) = &value
                    && summary.lines.len() < MAX_REPORTED_UNIQUE_VALUES
                {
                    summary.lines.push(format!("unique() gave {text}"));
                }
                self.recording.record_generated_value(value);
            }
            Report::Secret(value) => {
                self.executor.secrets().add(&value);
                self.recording.record_declared_secret(value);
            }
            Report::AttemptStarted(attempt) => {
                if !attempt.is_first {
                    tokio::time::sleep(Duration::try_from_secs_f64(attempt.interval).unwrap_or_default()).await;
                }
                state.attempts.push((attempt, self.recording.get_step_count()));
                self.recording.start_attempt(attempt.retry_count, attempt.interval);
            }
            Report::AttemptEnded { has_passed: true } => {
                state.attempts.pop();
                self.recording.end_passed_attempt();
            }
            Report::AttemptEnded { has_passed: false } => {
                let Some((_, first_index)) = state.attempts.pop() else { return };
                for indexes in state.grab_indexes.values_mut() {
                    indexes.retain(|index| *index < first_index);
                }
                self.recording.end_failed_attempt();
            }
        }
    }

    fn record_assertion(&mut self, report: &AssertionReport, state: &ScriptState, summary: &mut CallSummary) {
        let (source, conditions) = state.list_conditions(report);
        let describe = |explorer: &Self| {
            let sources: Vec<_> = conditions
                .iter()
                .map(|condition| explorer.recording.describe_grabs(condition))
                .filter(|it| !it.is_empty())
                .collect();
            if sources.is_empty() {
                format!("`{source}`")
            } else {
                format!("`{source}`, on {},", sources.join(" and "))
            }
        };
        match &report.failure {
            Some(_) if state.will_retry() && !report.tolerated => {}
            Some(message) => {
                self.recording.record_omission(format!("The assertion {} failed and is left out.", describe(self)));
                match report.tolerated {
                    true => summary.lines.push(format!("Tolerated: {message}")),
                    false => summary.fail(Failure::new(Cause::Unmet, message)),
                }
            }
            None if report.tolerated => self
                .recording
                .record_omission(format!("The assertion {} is inside tryTo, and is left out.", describe(self))),
            None => {
                for condition in &conditions {
                    self.recording.push_condition(source, condition);
                }
                summary.passed.push((self.executor.secrets().mask(source), Effect::Reads));
            }
        }
    }
}
