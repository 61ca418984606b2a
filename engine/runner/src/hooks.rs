//! The project's own steps around every test, suite and stretch of work.

use std::collections::BTreeMap;
use std::sync::Arc;

use rehearse_base::settings::{Hook, PROJECT_FILE, Settings};
use rehearse_base::text;
use rehearse_lang::load::{Findings, TestFile};
use serde_json::{Value, json};

/// Each hook is a file with one flow, so that it is checked like a test and sees the variables of whoever runs it.
#[derive(Debug, Default)]
pub struct Hooks(BTreeMap<Hook, Arc<TestFile>>);

impl Hooks {
    pub fn load(settings: &Settings) -> Result<Self, Findings> {
        let load = |(hook, steps): (&Hook, &Vec<Value>)| {
            // With a step on each line, a message's line number is the step's.
            let lines: Vec<_> = steps.iter().map(Value::to_string).collect();
            let source = format!("{{define: {{hook: {{steps: [{}]}}}}}}", lines.join(",\n "));
            let name = format!("{PROJECT_FILE} hooks.{}", text::of_json(&json!(hook)));
            Ok((*hook, crate::plan::loader(settings, Vec::new()).text(&settings.project.join(name), &source)?))
        };
        settings.hooks.iter().filter(|(_, steps)| !steps.is_empty()).map(load).collect::<Result<_, _>>().map(Self)
    }

    /// The variables that hooks capture, which tests may use.
    pub(crate) fn variables(settings: &Settings) -> impl Iterator<Item = String> {
        settings.hooks.values().flatten().filter_map(|step| step["into"].as_str()).map(String::from)
    }

    pub(crate) fn get(&self, hook: Hook) -> Option<&Arc<TestFile>> {
        self.0.get(&hook)
    }

    /// Whether there are any but those around each test.
    pub fn are_shared(&self) -> bool {
        self.0.keys().any(|hook| !matches!(hook, Hook::BeforeTest | Hook::AfterTest))
    }
}
