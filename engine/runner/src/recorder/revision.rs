//! Revises a draft from its replays: what varied between the session and a replay is made a variable, or avoided.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use rehearse_base::text::of_json;
use rehearse_browser::FieldKind;

use super::draft::{Draft, DraftError, DraftOptions, SessionRecord};
use super::recording::RecordedStep;
use super::substitution::SpeculativeCapture;
use crate::executor::ALTERNATIVE_KEY;
use crate::record::{Record, Status, StepRecord, StepStatus};
use crate::{Cause, Failure};

/// Each replay takes time and creates data in the app.
const MAX_REPLAY_COUNT: usize = 7;
/// Before how many of the actions that precede a failure a wait is tried.
const MAX_RESTORED_PAUSES: usize = 2;

/// How a test signs in.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum LoginMode {
    /// It restores the login that all tests of the account share.
    Shared,
    /// It calls the shared flow that fills in the form.
    Own,
    /// It has the steps of the form itself.
    Inline,
}

/// How a draft differs from the one that the recording alone gives. Indexes are those of recorded steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Revisions {
    /// Whether a replay will show which guesses about changing values are wrong.
    pub is_replayed: bool,
    /// The steps whose typed text is made unique.
    pub unique_literals: BTreeSet<usize>,
    /// The values that look generated, but are not.
    pub constant_values: HashSet<String>,
    /// The selectors that matched nothing in a replay, each with the one that did.
    pub selector_choices: HashMap<String, String>,
    /// The least isolated way in which the test may sign in.
    pub login_mode: LoginMode,
    /// The assertions that hold only directly after the form is submitted, and so belong to the flow.
    pub login_assertions: BTreeSet<usize>,
    pub keeps_real_passwords: bool,
    /// The steps before which the test waits, where the session paused.
    pub waits_before: BTreeSet<usize>,
}

/// What to do after a replay.
#[derive(Debug, PartialEq)]
pub enum Review {
    /// The draft is final, and the replay with this number, counted from 0, is its result.
    Done { replay_index: usize },
    /// The draft has changed, and must be replayed.
    Replay,
}

/// The failed replay that got furthest, with the revisions that have yet to be tried on it.
struct BestFailure {
    revisions: Revisions,
    replay_index: usize,
    /// The index of the recorded step that failed.
    step_index: usize,
    candidates: VecDeque<Revisions>,
}

/// Writes a session as a test, and improves that test with each replay.
pub struct Drafter {
    session: SessionRecord,
    options: DraftOptions,
    revisions: Revisions,
    replay_count: usize,
    best_failure: Option<BestFailure>,
}

fn flatten_records(records: &[StepRecord]) -> Vec<&StepRecord> {
    records.iter().flat_map(|record| std::iter::once(record).chain(flatten_records(&record.children))).collect()
}

impl Drafter {
    pub fn new(session: SessionRecord, options: DraftOptions, is_replayed: bool) -> Self {
        let revisions = Revisions {
            is_replayed,
            unique_literals: BTreeSet::new(),
            constant_values: HashSet::new(),
            selector_choices: HashMap::new(),
            login_mode: LoginMode::Shared,
            login_assertions: BTreeSet::new(),
            keeps_real_passwords: false,
            waits_before: BTreeSet::new(),
        };
        Self { session, options, revisions, replay_count: 0, best_failure: None }
    }

    pub fn create_draft(&self) -> Result<Draft, DraftError> {
        self.session.create_draft(&self.options, &self.revisions)
    }

    /// Creates a draft that needs no flow which is not in a file yet.
    pub fn create_standalone_draft(&self) -> Result<Draft, DraftError> {
        self.session.create_draft(&self.options, &Revisions { login_mode: LoginMode::Inline, ..self.revisions.clone() })
    }

    /// Learns from `record`, the result of a replay of `draft`.
    pub fn review_replay(&mut self, draft: &Draft, record: &Record) -> Review {
        let replay_index = self.replay_count;
        self.replay_count += 1;
        let may_replay = self.replay_count < MAX_REPLAY_COUNT;
        let step_records = flatten_records(&record.results);
        self.learn_constant_values(draft, &step_records);
        let has_new_selectors = self.learn_selectors(draft, &step_records);
        let Some(failure) = record.failure.as_deref().filter(|_| record.status != Status::Completed) else {
            let needs_proof = record.status == Status::Completed && has_new_selectors && may_replay;
            return if needs_proof { Review::Replay } else { Review::Done { replay_index } };
        };

        let step_index = failure.step.as_ref().and_then(|step| *draft.sources.get(step.number.checked_sub(1)?)?);
        let is_progress = |best: &BestFailure| step_index.is_some_and(|index| index > best.step_index);
        let mut best = match self.best_failure.take() {
            Some(best) if !is_progress(&best) => best,
            _ => BestFailure {
                revisions: self.revisions.clone(),
                replay_index,
                step_index: step_index.unwrap_or(usize::MAX),
                candidates: step_index
                    .map(|index| self.list_candidates(draft, failure, index, &step_records))
                    .unwrap_or_default(),
            },
        };
        let Some(candidate) = best.candidates.pop_front().filter(|_| may_replay) else {
            self.revisions = best.revisions;
            return Review::Done { replay_index: best.replay_index };
        };
        self.revisions = candidate;
        self.best_failure = Some(best);
        Review::Replay
    }

    /// A captured value that was the same as in the session is written as a literal, which is the stricter test.
    fn learn_constant_values(&mut self, draft: &Draft, records: &[&StepRecord]) {
        for capture in &draft.speculative_captures {
            let (name, path) = capture.variable.split_at(capture.variable.find('.').unwrap_or(capture.variable.len()));
            let record =
                records.iter().find(|record| record.data.get("variable").is_some_and(|variable| variable == name));
            let value = record.and_then(|record| record.data.get("value")?.pointer(&path.replace('.', "/")));
            if value.is_some_and(|value| of_json(value).trim() == capture.session_value) {
                self.revisions.constant_values.insert(capture.session_value.clone());
            }
        }
    }

    /// Returns whether a step passed only with an alternative selector.
    fn learn_selectors(&mut self, draft: &Draft, records: &[&StepRecord]) -> bool {
        let get_choice = |record: &&StepRecord| {
            let (selector_index, index): (usize, usize) =
                serde_json::from_value(record.data.get(ALTERNATIVE_KEY)?.clone()).ok()?;
            let (selector, alternatives) = draft.verification.alternatives.get_index(selector_index)?;
            Some((selector.clone(), alternatives.get(index)?.clone()))
        };
        let choices: Vec<_> = records.iter().filter_map(get_choice).collect();
        let has_choices = !choices.is_empty();
        self.revisions.selector_choices.extend(choices);
        has_choices
    }

    /// Returns the revisions that could remove the failure of the recorded step at `step_index`, most likely first.
    fn list_candidates(
        &self,
        draft: &Draft,
        failure: &Failure,
        step_index: usize,
        records: &[&StepRecord],
    ) -> VecDeque<Revisions> {
        let mut candidates = VecDeque::new();
        let mut add_candidate = |revise: &dyn Fn(&mut Revisions)| {
            let mut revisions = self.revisions.clone();
            revise(&mut revisions);
            if revisions != self.revisions && !candidates.contains(&revisions) {
                candidates.push_back(revisions);
            }
        };
        if !matches!(failure.cause, Cause::Unmet | Cause::Missing | Cause::Ambiguous) {
            return VecDeque::new();
        }
        let steps = &self.session.recording.steps;
        let sign_in_index =
            self.session.find_sign_in().map(|sign_in| sign_in.last_index).filter(|_| draft.login_mode.is_some());
        if let Some(sign_in_index) = sign_in_index
            .filter(|index| steps.iter().take(step_index).skip(index + 1).all(|step| !step.is_page_action()))
        {
            if step_index > sign_in_index
                && steps[step_index].get_action() == "assert"
                && draft.login_mode == Some(LoginMode::Shared)
            {
                add_candidate(&|revisions| _ = revisions.login_assertions.insert(step_index));
            }
            if draft.login_mode == Some(LoginMode::Shared) {
                add_candidate(&|revisions| revisions.login_mode = LoginMode::Own);
            }
            if draft.login_mode != Some(LoginMode::Inline) && step_index == sign_in_index {
                add_candidate(&|revisions| revisions.login_mode = LoginMode::Inline);
            }
        }
        let first_index = sign_in_index.map_or(0, |index| index + 1);
        let written_steps = self.list_written_literals(draft, first_index..step_index + 1);
        for indexes in choose_literal_sets(steps, &written_steps, failure, &steps[step_index]) {
            add_candidate(&|revisions| revisions.unique_literals.extend(&indexes));
        }
        if let Some(capture) = find_failed_capture(draft, records) {
            add_candidate(&|revisions| _ = revisions.constant_values.insert(capture.session_value.clone()));
        }
        if draft.has_stand_in_passwords {
            add_candidate(&|revisions| revisions.keeps_real_passwords = true);
        }
        // The session's timing may have let the page finish something that undid one of the latest actions here.
        let is_action = |index: &usize| steps[*index].is_page_action() && draft.sources.contains(&Some(*index));
        let latest_actions = (first_index + 1..step_index).rev().filter(is_action).take(MAX_RESTORED_PAUSES);
        let pauses: Vec<_> = latest_actions.filter(|index| steps[*index].get_action() != "navigate").collect();
        add_candidate(&|revisions| revisions.waits_before.extend(&pauses));
        candidates
    }

    /// Returns the steps in `range` that typed a literal which the session then sent to the server.
    fn list_written_literals(&self, draft: &Draft, range: std::ops::Range<usize>) -> Vec<usize> {
        let recording = &self.session.recording;
        let steps = &recording.steps;
        let is_generated = |text: &str| recording.generated_values.iter().any(|value| value.is_part_of(text));
        let is_written_literal = |index: &usize| {
            let step = &steps[*index];
            let is_free_text = matches!(step.get_field_kind(), Some(FieldKind::Name | FieldKind::Text));
            let is_literal = step.get_typed_literal().is_some_and(|text| {
                text.contains(char::is_alphabetic) && !is_generated(&text) && self.session.secrets.mask(&text) == text
            });
            let is_sent = steps[*index..range.end].iter().any(|step| !step.write_urls.is_empty());
            is_free_text
                && is_literal
                && is_sent
                && step.input_grabs.is_empty()
                && draft.sources.contains(&Some(*index))
        };
        range.clone().filter(is_written_literal).collect()
    }
}

fn find_failed_capture<'a>(draft: &'a Draft, records: &[&StepRecord]) -> Option<&'a SpeculativeCapture> {
    let failed = records.iter().rfind(|record| record.status == StepStatus::Failed)?;
    let variable = failed.data.get("variable")?.as_str()?;
    draft.speculative_captures.iter().find(|capture| capture.variable.split('.').next() == Some(variable))
}

/// Returns the sets of typed literals to make unique, smallest first. `indexes` are the steps that typed one.
fn choose_literal_sets(
    steps: &[RecordedStep],
    indexes: &[usize],
    failure: &Failure,
    failed_step: &RecordedStep,
) -> Vec<Vec<usize>> {
    let select = |is_chosen: &dyn Fn(&RecordedStep) -> bool| -> Vec<usize> {
        let mut literals = HashSet::new();
        let is_first = |index: &usize| literals.insert(steps[*index].get_typed_literal());
        indexes.iter().copied().filter(|index| is_chosen(&steps[*index])).filter(is_first).collect()
    };
    let failed_text = failed_step.json.to_string();
    let is_in_failed_step =
        |step: &RecordedStep| step.get_typed_literal().is_some_and(|literal| failed_text.contains(&literal));
    let is_name = |step: &RecordedStep| step.get_field_kind() == Some(FieldKind::Name);
    let names = select(&is_name);
    let matched_twice = if failure.cause == Cause::Ambiguous { select(&is_in_failed_step) } else { Vec::new() };
    let most_likely = [matched_twice, names.iter().copied().take(1).collect()].into_iter().find(|set| !set.is_empty());
    most_likely.into_iter().chain([names, select(&|_| true)]).collect()
}
