//! Replaces the values of the session that will differ in a later run with variables, and adds the captures that set them.

mod capture_rules;
mod captures;
mod rule;
mod unique_rules;

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use rehearse_lang::template;
use serde_json::Value;

pub use self::captures::complete_capture;
use self::captures::create_id_label;
use self::rule::{Replacement, Rule};
use super::recording::Recording;
use super::revision::Revisions;
use super::templates::{list_templates, visit_templates};
use super::variables::Variables;

/// A capture that the recorder added without proof that its value varies. The replay shows whether it does.
#[derive(Clone)]
pub struct SpeculativeCapture {
    pub variable: String,
    pub session_value: String,
}

pub struct Substitution<'a> {
    recording: &'a Recording,
    revisions: &'a Revisions,
    /// Whether each recorded step is part of the test.
    is_selected: &'a [bool],
    pub variables: Variables,
    rules: Vec<Rule>,
    /// The parts of values that are unique to one run.
    anchors: Vec<String>,
    /// The `capture` steps to put after the recorded step with each index.
    pub captures: BTreeMap<usize, Vec<Value>>,
    /// The variable that each script with a used result stores it in.
    pub script_variables: HashMap<usize, String>,
    capture_names: HashMap<String, String>,
    pub speculative_captures: IndexMap<String, SpeculativeCapture>,
    pub used_grabs: HashSet<usize>,
    pub omissions: Vec<String>,
}

impl<'a> Substitution<'a> {
    /// `test_variables` are the variables of the test that the steps are added to, with their values in the session.
    pub fn new(
        recording: &'a Recording,
        revisions: &'a Revisions,
        is_selected: &'a [bool],
        test_variables: &IndexMap<String, String>,
    ) -> Self {
        let mut substitution = Self {
            recording,
            revisions,
            is_selected,
            variables: Variables::new(test_variables.keys().cloned()),
            rules: Vec::new(),
            anchors: Vec::new(),
            captures: BTreeMap::new(),
            script_variables: HashMap::new(),
            capture_names: HashMap::new(),
            speculative_captures: IndexMap::new(),
            used_grabs: HashSet::new(),
            omissions: Vec::new(),
        };
        for (name, value) in test_variables.iter().filter(|(_, value)| value.len() > 3) {
            substitution.rules.push(Rule::for_word(value, 0, Replacement::Variable(name.clone())));
        }
        substitution.add_generated_rules();
        for &index in &revisions.unique_literals {
            substitution.add_literal_rules(index);
        }
        substitution
    }

    /// Replaces the changing values in a capture that is made directly after the recorded step at `index`.
    pub fn substitute_capture(&mut self, capture: &mut Value, index: usize) {
        if self.recording.steps[index].get_action() == "capture" {
            return self.substitute_step(capture, index);
        }
        self.apply_rules(capture, Vec::new(), index);
    }

    /// Replaces the changing values in the assertion of `step`, or in that of its last inner step.
    pub fn substitute_assertion(&mut self, step: &mut Value, index: usize) {
        match step.get_mut("steps").and_then(Value::as_array_mut).and_then(|steps| steps.last_mut()) {
            Some(assertion) => self.substitute_step(assertion, index),
            None => self.substitute_step(step, index),
        }
    }

    /// Replaces the changing values in `step`, which the recorded step at `index` has become.
    pub fn substitute_step(&mut self, step: &mut Value, index: usize) {
        let templates = list_templates(step);
        let mut rules = self.create_input_rules(&templates, index);
        rules.extend(self.create_earlier_grab_rules(step, &templates, index));
        // A pattern already has `\d+` where the text had an id.
        for (_, text) in templates.iter().filter(|(key, _)| key != "pattern") {
            rules.extend(self.create_server_id_rules(text, index));
        }
        self.apply_rules(step, rules, index);
        if step["code"].as_str().is_some_and(|code| self.anchors.iter().any(|anchor| code.contains(anchor))) {
            self.omissions.push(format!(
                "The script of step {} contains a unique value of this session; pass it as an argument.",
                index + 1
            ));
        }
    }

    /// Applies `rules`, and the rules for generated values that hold at the recorded step at `index`.
    fn apply_rules(&mut self, step: &mut Value, mut rules: Vec<Rule>, index: usize) {
        let templates = list_templates(step);
        let is_used =
            |rule: &&Rule| rule.first_step <= index && templates.iter().any(|(_, text)| text.contains(&rule.text));
        rules.extend(self.rules.iter().filter(is_used).cloned());
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.text.len()));
        visit_templates("", step, &mut |_, text| {
            *text = template::map_literals(text, |literal| self.substitute_literal(literal, &rules))
        });
    }

    /// Returns a template for `literal`.
    fn substitute_literal(&mut self, literal: &str, rules: &[Rule]) -> String {
        let mut replaced: BTreeMap<usize, (usize, String)> = BTreeMap::new();
        for rule in rules.iter().filter(|rule| !rule.text.is_empty()) {
            for (start, _) in literal.match_indices(&rule.text) {
                let end = start + rule.text.len();
                let overlaps = replaced.range(..end).next_back().is_some_and(|(_, (other_end, _))| *other_end > start);
                if !overlaps && rule.matches_at(literal, start..end) {
                    replaced.insert(start, (end, self.format_replacement(rule)));
                }
            }
        }
        let mut result = String::new();
        let mut copied_bytes = 0;
        for (start, (end, replacement)) in replaced {
            result += &template::escape(&literal[copied_bytes..start]);
            result += &replacement;
            copied_bytes = end;
        }
        result + &template::escape(&literal[copied_bytes..])
    }

    fn format_replacement(&mut self, rule: &Rule) -> String {
        let (name, is_speculative) = match &rule.replacement {
            Replacement::WholeUnique(value) => (self.variables.get_whole_name(value), false),
            Replacement::GeneratedPart { value, before, after } => {
                let name = self.variables.get_generated_part_name(value);
                return format!("{}${{{name}}}{}", template::escape(before), template::escape(after));
            }
            Replacement::UppercaseGeneratedPart(value) => {
                return format!("${{{{upper:{}}}}}", self.variables.get_generated_part_name(value));
            }
            Replacement::Variable(name) => (name.clone(), false),
            Replacement::Grabbed { projection, is_speculative } => {
                (self.capture_grab(projection, false), *is_speculative)
            }
            Replacement::ServerId { action_index, capture, label } => {
                (self.add_capture(*action_index, capture.clone(), &create_id_label(label)), true)
            }
        };
        if is_speculative {
            let capture = SpeculativeCapture { variable: name.clone(), session_value: rule.text.clone() };
            self.speculative_captures.insert(name.clone(), capture);
        }
        format!("${{{name}}}")
    }
}
