//! Adds the `capture` steps that replacements need, and names their variables.

use rehearse_lang::selector::Selector;
use rehearse_lang::template;
use serde_json::{Value, json};

use super::Substitution;
use crate::recorder::grabs::Projection;
use crate::recorder::variables::create_identifier;

impl Substitution<'_> {
    /// Returns the `capture` step, without `into`, that reads `projection`, and a label for its variable.
    pub fn create_capture(&self, projection: &Projection, is_count: bool) -> (Value, String) {
        let step = &self.recording.steps[projection.grab_index];
        let mut capture = step.json.clone();
        if let Some(fields) = capture.as_object_mut() {
            fields.retain(|key, _| !["action", "into"].contains(&key.as_str()) && !(is_count && key == "all"));
        }
        if is_count {
            capture["from"] = "count".into();
        }
        if let Some(pattern) = &projection.pattern {
            capture["pattern"] = template::escape(pattern).into();
        }
        let selector = capture["selector"].as_str().unwrap_or_default().trim_suffix(" >> visible=true");
        let selector_name = selector.parse::<Selector>().ok().and_then(|selector| selector.name().map(String::from));
        let last_part =
            selector.rsplit([' ', '=', '#', '.']).find(|part| part.contains(char::is_alphabetic)).unwrap_or_default();
        let subject = selector_name.filter(|name| !name.contains(char::is_numeric)).unwrap_or_else(|| last_part.into());
        let origin = capture["from"].as_str().unwrap_or("result");
        let label = if subject.len() < 3 || origin == "count" { format!("{subject} {origin}") } else { subject };
        // A pattern such as `issues/(\d+)` names what it extracts.
        let pattern_word =
            projection.pattern.as_deref().and_then(|pattern| create_identifier(pattern.split_once('(')?.0));
        (capture, pattern_word.map_or(label, |word| create_id_label(&word)))
    }

    /// Makes sure that `projection` is captured, and returns the path of the variable that holds it.
    pub fn capture_grab(&mut self, projection: &Projection, is_count: bool) -> String {
        let index = projection.grab_index;
        self.used_grabs.insert(index);
        let name = if self.recording.steps[index].get_action() == "script" {
            self.script_variables.entry(index).or_insert_with(|| self.variables.allocate_name("result")).clone()
        } else {
            let (capture, label) = self.create_capture(projection, is_count);
            self.add_capture(index, capture, &label)
        };
        name + &projection.path
    }

    /// Adds `capture` after the step at `index`, unless it is there already, and returns its variable.
    pub(super) fn add_capture(&mut self, index: usize, capture: Value, label: &str) -> String {
        let key = format!("{index} {capture}");
        if let Some(name) = self.capture_names.get(&key) {
            return name.clone();
        }
        let name = self.variables.allocate_name(label);
        self.captures.entry(index).or_default().push(complete_capture(capture, &name));
        self.capture_names.insert(key, name.clone());
        name
    }
}

/// Returns the step that stores what `capture` reads in the variable `name`.
pub fn complete_capture(capture: Value, name: &str) -> Value {
    let mut step = json!({ "action": "capture", "into": name });
    for (key, value) in capture.as_object().into_iter().flatten() {
        step[key] = value.clone();
    }
    step
}

/// Returns "issue id" for "issues".
pub(super) fn create_id_label(word: &str) -> String {
    if word.ends_with("id") || word == "number" { word.into() } else { format!("{} id", word.trim_suffix('s')) }
}
