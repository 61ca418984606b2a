//! The rules for values that each run reads from the page.

use serde_json::Value;

use super::Substitution;
use super::rule::{Replacement, Rule};
use crate::recorder::grabs::{IndexedGrab, Projection};
use crate::recorder::identifiers::{ServerId, is_distinct_id};
use crate::recorder::patterns::{contains_digit, contains_whole_word, find_whole_words};

/// A value that the code did not pass on itself is looked for only in this many of the latest grabs.
const MAX_EARLIER_GRABS: usize = 50;

impl Substitution<'_> {
    /// Creates the rules for the grabbed values that the code passed to the step at `index`.
    pub(super) fn create_input_rules(&mut self, templates: &[(String, String)], index: usize) -> Vec<Rule> {
        let input_indexes = &self.recording.steps[index].input_grabs;
        let grabs: Vec<_> =
            input_indexes.iter().filter_map(|index| IndexedGrab::find_at(&self.recording.steps, *index)).collect();
        let mut rules = Vec::new();
        for grab in grabs.iter().filter(|grab| self.is_selected[grab.index]) {
            let create_rule = |(text, projection): (String, Projection)| {
                Rule::for_word(&text, 0, Replacement::Grabbed { projection, is_speculative: false })
            };
            let scalars = grab.list_scalars().into_iter();
            let mut parts: Vec<_> = scalars
                .filter(|(scalar, _)| templates.iter().any(|(_, text)| contains_whole_word(text, scalar)))
                .collect();
            if parts.is_empty() {
                let shared_texts = templates.iter().filter_map(|(_, text)| grab.find_shared_text(text));
                let longest = shared_texts.max_by_key(|text| (contains_digit(text), text.len()));
                // In "4 items", computed from "3 items", the shared word is not what the code took.
                let has_numbers = contains_digit(&grab.value.to_string())
                    && templates.iter().any(|(key, text)| key != "selector" && contains_digit(text));
                let longest = longest.filter(|text| contains_digit(text) || !has_numbers);
                parts.extend(longest.and_then(|text| Some((text.to_string(), grab.project_substring(text)?))));
            }
            rules.extend(parts.into_iter().map(create_rule));
        }
        if rules.is_empty()
            && self.recording.steps[index].get_action() != "capture"
            && let Some(grab) = grabs.first()
        {
            let source = grab.describe_source();
            self.omissions.push(format!(
                "Step {} uses a value that JavaScript computed from {source}. The test has the value of this session.",
                index + 1
            ));
            self.used_grabs.insert(grab.index);
        }
        rules
    }

    /// Creates the rules for the values that an earlier call grabbed, which the caller then wrote out.
    pub(super) fn create_earlier_grab_rules(
        &self,
        step: &Value,
        templates: &[(String, String)],
        index: usize,
    ) -> Vec<Rule> {
        let steps = &self.recording.steps;
        let last_action = steps[..index].iter().rposition(|step| step.is_page_action());
        let grabs = (0..index)
            .rev()
            .filter(|index| self.is_selected[*index])
            .filter_map(|index| IndexedGrab::find_at(steps, index));
        let mut rules = Vec::new();
        for grab in grabs.take(MAX_EARLIER_GRABS) {
            // An assertion that a value is what was just read from the page could never fail.
            let is_circular = step["action"] == "assert" && last_action.is_none_or(|action| action <= grab.index);
            let is_earlier_call = steps[grab.index].call_number < steps[index].call_number;
            let shared_ids = templates
                .iter()
                .filter_map(|(_, text)| grab.find_shared_text(text))
                .filter(|text| is_distinct_id(text));
            let shared_ids = shared_ids.filter_map(|text| Some((text.to_string(), grab.project_substring(text)?)));
            for (text, projection) in grab.list_scalars().into_iter().chain(shared_ids).filter(|_| !is_circular) {
                let is_id = is_distinct_id(&text);
                let is_passed_on = |(key, template): &(String, String)| {
                    // Within one call, a literal is the caller's own. Only a recorded selector can contain the value unasked.
                    let is_eligible = is_earlier_call || (is_id && key == "selector");
                    is_eligible && find_whole_words(template, &text).next().is_some()
                };
                let is_own_value = self.anchors.iter().any(|anchor| text.contains(anchor));
                if text.len() < 3
                    || is_own_value
                    || self.revisions.constant_values.contains(&text)
                    || !templates.iter().any(is_passed_on)
                {
                    continue;
                }
                if is_id || self.revisions.is_replayed {
                    rules.push(Rule::for_word(&text, 0, Replacement::Grabbed { projection, is_speculative: !is_id }));
                }
            }
        }
        rules
    }

    pub(super) fn create_server_id_rules(&self, text: &str, index: usize) -> Vec<Rule> {
        let ids = self.recording.find_server_ids(text, index, &self.anchors).into_iter();
        let is_usable = |id: &ServerId| {
            let is_likely = self.revisions.is_replayed || id.follows_write;
            is_likely && self.is_selected[id.action_index] && !self.revisions.constant_values.contains(&id.value)
        };
        let create_rule = |id: ServerId| {
            let replacement =
                Replacement::ServerId { action_index: id.action_index, capture: id.capture, label: id.label };
            Rule { prefixes: id.prefixes, ..Rule::for_word(&id.value, 0, replacement) }
        };
        ids.filter(is_usable).map(create_rule).collect()
    }
}
