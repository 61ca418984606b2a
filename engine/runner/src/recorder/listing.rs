//! Lists and edits a recording by the indexes of its steps, which count from 1 and never change.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::RangeInclusive;

use rehearse_base::secrets::Secrets;
use rehearse_base::text::{clip, one_line};

use super::grabs::IndexedGrab;
use super::recording::{RecordedStep, Recording, StepKind};

/// A longer listing shows the latest steps.
const MAX_LISTED_STEPS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct RecordingEdit {
    /// The steps to leave out of the test.
    pub drop: Vec<usize>,
    /// Whether to leave out all steps so far.
    pub clear: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no step {index}; the recording has steps 1 to {step_count}")]
pub struct EditError {
    pub(super) index: usize,
    pub(super) step_count: usize,
}

impl Recording {
    pub(super) fn check_index(&self, index: usize) -> Result<(), EditError> {
        let step_count = self.steps.len();
        if (1..=step_count).contains(&index) { Ok(()) } else { Err(EditError { index, step_count }) }
    }

    /// Applies `edit`, or nothing if it names a step that does not exist.
    pub fn apply_edit(&mut self, edit: &RecordingEdit) -> Result<(), EditError> {
        edit.drop.iter().try_for_each(|index| self.check_index(*index))?;
        for index in &edit.drop {
            self.steps[index - 1].is_dropped = true;
        }
        if edit.clear {
            self.omissions.clear();
            for step in &mut self.steps {
                step.is_dropped = true;
            }
        }
        Ok(())
    }

    /// Returns the steps that have not been dropped, the detours and the omissions, masked.
    pub fn format_listing(&self, secrets: &Secrets) -> String {
        let is_kept: Vec<_> = self.steps.iter().map(|step| !step.is_dropped).collect();
        let indexes: Vec<_> = (0..self.steps.len()).filter(|index| is_kept[*index]).collect();
        let (hidden, shown) = indexes.split_at(indexes.len().saturating_sub(MAX_LISTED_STEPS));
        let mut listing = String::new();
        if !hidden.is_empty() {
            let _ = writeln!(listing, "({} earlier steps are not shown)", hidden.len());
        }
        for &index in shown {
            let _ = writeln!(
                listing,
                "{}. {}",
                index + 1,
                clip(&one_line(&secrets.mask(&self.describe_step(index, secrets))), 200)
            );
        }
        if shown.is_empty() {
            listing += "The recording has no steps.\n";
        }
        for line in self.describe_detours(&is_kept) {
            let _ = writeln!(listing, "{line}");
        }
        for omission in &self.omissions {
            let _ = writeln!(listing, "Not recorded: {}", clip(&secrets.mask(omission), 300));
        }
        listing.trim_end().into()
    }

    pub(super) fn describe_step(&self, index: usize, secrets: &Secrets) -> String {
        let step = &self.steps[index];
        let description = match (&step.kind, IndexedGrab::find_at(&self.steps, index)) {
            (StepKind::Comparison(comparison), _) => comparison.source.clone(),
            (StepKind::SharedLogin { account }, _) => format!("login {account}"),
            (_, Some(grab)) if step.get_action() == "capture" => {
                format!("grab {} (saved only if a later step uses it)", grab.describe_source())
            }
            _ => rehearse_lang::parse_step(&step.json)
                .map(|parsed| parsed.action.describe(|text| secrets.mask(text)))
                .unwrap_or_default(),
        };
        let typed_text = step.get_typed_text().filter(|_| !step.is_password).map(|text| format!(" {text:?}"));
        let block = if step.retry_blocks.is_empty() { "" } else { " (in retryTo)" };
        format!("{description}{}{block}", typed_text.unwrap_or_default())
    }

    /// Describes each run of selected steps that wrote nothing, asserted nothing and ended on the page as it began.
    pub(super) fn describe_detours(&self, is_selected: &[bool]) -> Vec<String> {
        let describe = |range: RangeInclusive<usize>| {
            let (first, last) = (range.start() + 1, range.end() + 1);
            format!(
                "Steps {first} to {last} are a detour: they end where they began, and write and assert nothing. edit_recording can drop them."
            )
        };
        self.find_detours(is_selected).into_iter().map(describe).collect()
    }

    fn find_detours(&self, is_selected: &[bool]) -> Vec<RangeInclusive<usize>> {
        let has_result = |step: &RecordedStep| {
            step.is_assertion()
                || !step.write_urls.is_empty()
                || !step.input_grabs.is_empty()
                || step.get_grab().is_some()
        };
        let mut detours: Vec<RangeInclusive<usize>> = Vec::new();
        let mut first_index_by_signature: HashMap<i32, usize> = HashMap::new();
        for (index, step) in self.steps.iter().enumerate().filter(|(index, _)| is_selected[*index]) {
            if has_result(step) {
                first_index_by_signature.clear();
                continue;
            }
            let before = self.get_observation_before(index).filter(|_| step.is_page_action());
            let Some((before, after)) = before.zip(self.get_observation_after(index)) else { continue };
            // An action that changes nothing visible, such as a reload, may still be the point of the test.
            if before.signature == after.signature {
                continue;
            }
            first_index_by_signature.entry(before.signature).or_insert(index);
            if let Some(&first_index) = first_index_by_signature.get(&after.signature) {
                detours.retain(|detour| *detour.end() < first_index);
                detours.push(first_index..=index);
                first_index_by_signature.retain(|_, other_index| *other_index <= first_index);
            }
        }
        detours
    }
}
