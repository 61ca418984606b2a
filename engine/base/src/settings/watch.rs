//! The settings of watch mode: suites, coverage and complexity.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::env::Env;
use crate::time::Seconds;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WatchSettings {
    pub debounce: Seconds,
    pub exclude: Vec<String>,
    pub critical: Vec<String>,
    pub port: u16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CoverageSettings {
    pub enabled: bool,
    pub path: PathBuf,
    pub lines: f64,
    pub statements: f64,
    pub functions: f64,
    pub branches: f64,
    pub changed_lines: f64,
    pub widen_file_below: f64,
    pub widen_all_below: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComplexitySettings {
    pub on_save: bool,
    pub warning: u32,
    pub error: u32,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    Jest,
    Vitest,
    Pytest,
    Cargo,
    Postman,
    Cypress,
    Storybook,
    Stagehand,
    /// Any command that writes JUnit XML.
    #[serde(alias = "custom")]
    Junit,
    /// The files in the tests folder.
    Rehearse,
}

impl Runner {
    /// These also measure coverage when told to.
    pub fn selects_by_imports(self) -> bool {
        matches!(self, Self::Jest | Self::Vitest | Self::Pytest)
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub runner: Runner,
    #[serde(default)]
    pub name: String,
    pub command: Option<String>,
    pub coverage_command: Option<String>,
    #[serde(default)]
    pub folder: String,
    #[serde(default)]
    pub env: Env,
    #[serde(default = "Suite::usual_timeout")]
    pub timeout: Seconds,
    #[serde(default)]
    pub priority: i32,
    #[serde(default = "Suite::usually_enabled")]
    pub enabled: bool,
    #[serde(default)]
    pub include: Vec<String>,
    #[serde(default)]
    pub inputs: Vec<String>,
    #[serde(default)]
    pub watch: Vec<String>,
    pub report: Option<String>,
    #[serde(default)]
    pub collections: Vec<String>,
    pub environment: Option<String>,
    pub globals: Option<String>,
    pub iterations: Option<u32>,
    #[serde(default)]
    pub scenarios: Vec<Scenario>,
    pub scenarios_path: Option<String>,
    pub base_url: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Scenario {
    pub name: String,
    pub steps: Vec<String>,
}

impl Suite {
    fn usual_timeout() -> Seconds {
        Seconds(Duration::from_secs(1800))
    }

    fn usually_enabled() -> bool {
        true
    }

    pub fn new(runner: Runner) -> Self {
        Self {
            runner,
            name: runner.to_string(),
            command: None,
            coverage_command: None,
            folder: String::new(),
            env: Env::new(),
            timeout: Self::usual_timeout(),
            priority: 0,
            enabled: true,
            include: Vec::new(),
            inputs: Vec::new(),
            watch: Vec::new(),
            report: None,
            collections: Vec::new(),
            environment: None,
            globals: None,
            iterations: None,
            scenarios: Vec::new(),
            scenarios_path: None,
            base_url: None,
        }
    }

    /// The files and folders that it is defined by.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.collections.iter().chain(&self.environment).chain(&self.globals).chain(&self.scenarios_path)
    }
}
