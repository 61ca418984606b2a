//! Which tests of a suite a change affects, and why. In doubt it is all of them.

mod crates;
mod modules;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use rehearse_base::settings::Settings;
use rehearse_base::settings::watch::{Runner, Suite};
use rehearse_lang::load::is_yaml;
use serde::Serialize;

use crate::Result;
use crate::coverage::{Standing, Trend};
use crate::graph::Graph;
use crate::index::Index;
use crate::kind::{self, Kind};

/// Test files, or crates, each with its reason.
pub type Reasons = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// With the reason.
    Whole(String),
    Tests(Reasons),
}

impl Scope {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Tests(tests) if tests.is_empty())
    }
}

pub struct Selector<'a> {
    index: &'a Index,
    settings: &'a Settings,
    changed: &'a BTreeSet<String>,
    coverage: Option<&'a Standing>,
    graph: OnceCell<Graph<'a>>,
}

impl<'a> Selector<'a> {
    pub fn new(
        index: &'a Index,
        settings: &'a Settings,
        changed: &'a BTreeSet<String>,
        coverage: Option<&'a Standing>,
    ) -> Self {
        Self { index, settings, changed, coverage, graph: OnceCell::new() }
    }

    /// `browser` chooses among Rehearse's own tests, given the changed files.
    pub fn scope(&self, suite: &Suite, browser: impl FnOnce(&[&str]) -> Scope) -> Result<Scope> {
        if let Some(reason) = self.rule(suite)? {
            return Ok(Scope::Whole(reason));
        }
        let is_browser_test =
            |path: &&str| self.index.root.join(path).starts_with(&self.settings.tests) && is_yaml(path.as_ref());
        let all = self.changed.iter().map(String::as_str);
        let changed: Vec<_> = all.filter(|path| suite.runner == Runner::Rehearse || !is_browser_test(path)).collect();
        let of_app = || changed.iter().copied().filter(|path| kind::may_be_of_app(path));
        Ok(match suite.runner {
            Runner::Jest | Runner::Vitest | Runner::Pytest => {
                modules::scope(self.index, self.graph.get_or_init(|| Graph::new(self.index)), suite, &changed)?
            }
            Runner::Cargo => crates::scope(self.index, suite, &changed),
            Runner::Rehearse => browser(&changed),
            Runner::Cypress if of_app().all(|path| path.contains(".cy.") && self.index.files.contains_key(path)) => {
                Scope::Tests(of_app().map(|path| (path.to_string(), "it changed".into())).collect())
            }
            _ => {
                let watched = kind::globs(&suite.watch)?;
                let is_own = |path: &&str| {
                    suite.files().any(|own| {
                        kind::join("", own).is_some_and(|own| own == *path || kind::below(&own, path).is_some())
                    })
                };
                let is_watched = |path: &&str| {
                    if watched.is_empty() { !kind::is_notice(path) } else { watched.is_match(path) }
                };
                let cause = changed.into_iter().find(|path| is_watched(path) || is_own(path));
                cause.map_or(Scope::Tests(Reasons::new()), |path| Scope::Whole(format!("{path} changed")))
            }
        })
    }

    /// Why the whole suite runs, whatever it imports.
    fn rule(&self, suite: &Suite) -> Result<Option<String>> {
        let (critical, inputs) = (kind::globs(&self.settings.watch.critical)?, kind::globs(&suite.inputs)?);
        let is_unit = suite.runner.selects_by_imports();
        let rules = &self.settings.coverage;
        Ok(self.changed.iter().find_map(|path| {
            let is_source = Kind::of(path).is_code() && !kind::is_named_a_test(path);
            let covered = self.coverage.filter(|_| is_source).and_then(|Standing { report, trend }| {
                let (own, total) =
                    (report.files.get(path).and_then(|file| file.percentage()), report.totals.lines.percentage()?);
                if total < rules.widen_all_below {
                    Some(format!("only {total}% of the project's lines are covered"))
                } else if !is_unit {
                    (*trend == Trend::Declining).then(|| "coverage is declining".into())
                } else {
                    let own = own.unwrap_or(0.0);
                    (own < rules.widen_file_below && modules::speaks(suite.runner, path))
                        .then(|| format!("only {own}% of {path} is covered"))
                }
            });
            match path {
                _ if critical.is_match(path) => Some(format!("{path} is on a critical path")),
                _ if inputs.is_match(path) => Some(format!("{path} is one of its inputs")),
                _ if path.starts_with("../") && Kind::of(path) != Kind::Document => {
                    Some(format!("{path} is outside the project"))
                }
                _ => covered,
            }
        }))
    }
}
