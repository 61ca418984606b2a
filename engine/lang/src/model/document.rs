//! The top level of a test file.

use indexmap::IndexMap;
use rehearse_base::settings::BaseUrl;
use rehearse_base::time::Seconds;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Action, Expr, OneOrMany, Step, Steps};
use crate::Place;
use crate::yaml::Dialect;

/// A Rehearse test.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Rehearse test", deny_unknown_fields)]
pub struct Document {
    /// Marks a file imported from OpenTester, which is read as leniently as OpenTester read it.
    pub version: Option<Version>,
    /// Free-form. `name` and `description` are shown in reports.
    pub meta: Map<String, Value>,
    /// The base of relative URLs, unless the settings or the command line give one.
    pub base_url: Option<Expr<BaseUrl>>,
    pub tags: OneOrMany<String>,
    /// Test files, relative to this one, that must pass first.
    pub depends_on: OneOrMany<Dependency>,
    /// Seconds for the whole test.
    pub timeout: Option<Expr<Seconds>>,
    /// Variables, used as `${name}`.
    pub vars: Map<String, Value>,
    /// Variables that are plain text: never expanded, and never shell or selector syntax. Templates write these.
    pub inputs: Map<String, Value>,
    /// Variables to mask, besides those named like keys, tokens or passwords.
    pub secrets: OneOrMany<String>,
    /// Rows of variables. The test runs once for each.
    pub data: Option<Vec<Map<String, Value>>>,
    /// Flows that `call` can run.
    #[schemars(with = "std::collections::BTreeMap<String, Flow>")]
    pub define: IndexMap<String, Flow>,
    pub setup: Steps,
    pub steps: Steps,
    /// Runs last, even after a failure or a cancellation.
    pub teardown: Steps,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum Version {
    #[serde(rename = "1.0")]
    OpenTester,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Dependency(pub String);

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Flow {
    #[serde(rename = "$at")]
    #[schemars(skip)]
    pub at: Place,
    pub name: Option<String>,
    /// The variables that a `call` must give in `args`.
    #[serde(default)]
    pub params: Vec<String>,
    pub steps: Steps,
}

impl Document {
    pub fn dialect(&self) -> Dialect {
        self.version.map_or(Dialect::Strict, |_| Dialect::OpenTester)
    }

    pub fn name(&self) -> Option<String> {
        self.meta_text("name")
    }

    pub fn description(&self) -> Option<String> {
        self.meta_text("description")
    }

    fn meta_text(&self, key: &str) -> Option<String> {
        self.meta.get(key).map(|value| Dialect::Strict.text(value)).filter(|text| !text.trim().is_empty())
    }

    /// `tags`, and those under `meta`.
    pub fn tags(&self) -> Vec<String> {
        let in_meta = self.meta.get("tags").and_then(Value::as_array).into_iter().flatten();
        self.tags.0.iter().cloned().chain(in_meta.map(|tag| Dialect::Strict.text(tag))).collect()
    }

    /// Whether the file is no test by itself: it only defines flows for others to call, or is an empty draft.
    pub fn is_library(&self) -> bool {
        self.steps.is_empty()
            && self.setup.is_empty()
            && self.teardown.is_empty()
            && (!self.define.is_empty() || self.meta.contains_key("draft"))
    }

    /// Whether any step checks an outcome, or may do so in another file.
    pub fn asserts(&self) -> bool {
        let checks = |step: &&Step| {
            matches!(
                step.action,
                Action::Assert { .. } | Action::Wait { condition: Some(_), .. } | Action::Call { file: Some(_), .. }
            )
        };
        self.all_steps().iter().any(|step| checks(step) && !step.optional)
    }

    /// Every step, however deeply nested, including those of flows.
    pub fn all_steps(&self) -> Vec<&Step> {
        let lists =
            [&self.setup, &self.steps, &self.teardown].into_iter().chain(self.define.values().map(|flow| &flow.steps));
        lists.flat_map(Steps::flattened).collect()
    }
}
