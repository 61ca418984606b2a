//! Coverage, whichever report it came from.

mod formats;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rehearse_base::settings::Settings;
use rehearse_base::settings::watch::CoverageSettings;
use serde::{Deserialize, Serialize};

pub use self::formats::read;
use crate::kind::{self, Kind, is_named_a_test};

/// With line detail first.
const REPORTS: [&str; 5] =
    ["lcov.info", "coverage-final.json", "cobertura-coverage.xml", "coverage.xml", "coverage-summary.json"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Count {
    pub total: u64,
    pub covered: u64,
}

impl Count {
    /// Rounded down to two places, so that it never seems to meet a threshold that it misses.
    pub fn percentage(self) -> Option<f64> {
        (self.total > 0).then(|| (self.covered as f64 * 10_000.0 / self.total as f64).floor() / 100.0)
    }
}

impl FromIterator<bool> for Count {
    fn from_iter<I: IntoIterator<Item = bool>>(hits: I) -> Self {
        hits.into_iter().map(|hit| Self { total: 1, covered: hit.into() }).sum()
    }
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        let add = |a: Self, b: Self| Self {
            total: a.total.saturating_add(b.total),
            covered: a.covered.saturating_add(b.covered),
        };
        counts.fold(Self::default(), add)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub lines: Count,
    pub statements: Count,
    pub functions: Count,
    pub branches: Count,
}

impl Totals {
    pub fn each(&self) -> [(&'static str, Count); 4] {
        [
            ("lines", self.lines),
            ("statements", self.statements),
            ("functions", self.functions),
            ("branches", self.branches),
        ]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub totals: Totals,
    /// Whether each line that can run did. Empty in a summary.
    pub lines: BTreeMap<u32, bool>,
}

impl FileCoverage {
    pub fn percentage(&self) -> Option<f64> {
        self.totals.lines.percentage()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub totals: Totals,
    pub files: BTreeMap<String, FileCoverage>,
}

/// Where a file comes twice, a line counts if either ran it, and of the other measures the better is kept.
impl FromIterator<(String, FileCoverage)> for Report {
    fn from_iter<I: IntoIterator<Item = (String, FileCoverage)>>(all: I) -> Self {
        let mut files: BTreeMap<String, FileCoverage> = BTreeMap::new();
        for (path, FileCoverage { totals: new, lines }) in all {
            let FileCoverage { totals, lines: known } = files.entry(path).or_default();
            lines.into_iter().for_each(|(line, hit)| *known.entry(line).or_default() |= hit);
            let better = |a: Count, b: Count| std::cmp::max_by_key(a, b, |it| (it.covered, it.total));
            *totals = Totals {
                lines: if known.is_empty() {
                    better(totals.lines, new.lines)
                } else {
                    known.values().copied().collect()
                },
                statements: better(totals.statements, new.statements),
                functions: better(totals.functions, new.functions),
                branches: better(totals.branches, new.branches),
            };
        }
        let [lines, statements, functions, branches] =
            [0, 1, 2, 3].map(|at| files.values().map(|file| file.totals.each()[at].1).sum());
        Self { totals: Totals { lines, statements, functions, branches }, files }
    }
}

impl Report {
    /// How many of the changed lines ran, and which did not.
    pub fn of_lines(&self, changed: &BTreeMap<String, Vec<Range<u32>>>) -> (Count, BTreeMap<String, Vec<u32>>) {
        let (mut hits, mut uncovered) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (path, file) in &self.files {
            for (line, hit) in changed.get(path).into_iter().flatten().flat_map(|range| file.lines.range(range.clone()))
            {
                hits.push(*hit);
                if !hit {
                    uncovered.entry(path.clone()).or_default().push(*line);
                }
            }
        }
        (hits.into_iter().collect(), uncovered)
    }

    /// Whether the report has files like this one: of its kind, and in its folder.
    pub fn could_hold(&self, path: &str) -> bool {
        let is_like = |other: &String| Kind::of(other) == Kind::of(path) && kind::folder(other) == kind::folder(path);
        !is_named_a_test(path) && !path.ends_with(".d.ts") && self.files.keys().any(is_like)
    }

    /// The thresholds that it misses. One for a measure that the report lacks is missed too.
    pub fn shortfalls(&self, wanted: &CoverageSettings) -> Vec<String> {
        let thresholds =
            self.totals.each().into_iter().zip([wanted.lines, wanted.statements, wanted.functions, wanted.branches]);
        thresholds.filter_map(|((name, count), least)| shortfall(name, count, least)).collect()
    }
}

pub fn shortfall(name: &str, count: Count, least: f64) -> Option<String> {
    match count.percentage() {
        Some(covered) => (covered < least).then(|| format!("{covered}% of {name} are covered, and {least}% should be")),
        None => (least > 0.0).then(|| format!("the report counts no {name}, and {least}% should be covered")),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    Improving,
    Stable,
    Declining,
}

impl Trend {
    /// By the last two of a history that is newest first. A point either way is noise.
    pub fn of<'a>(history: impl Iterator<Item = &'a Totals>) -> Self {
        match history.filter_map(|totals| totals.lines.percentage()).take(2).collect::<Vec<_>>()[..] {
            [now, before] if now - before > 1.0 => Self::Improving,
            [now, before] if now - before < -1.0 => Self::Declining,
            _ => Self::Stable,
        }
    }
}

/// The latest coverage of a whole run.
pub struct Standing {
    pub report: Report,
    pub trend: Trend,
}

/// The report that a tool has left in the project. Of several from one run, the most detailed.
pub fn find(settings: &Settings) -> Option<PathBuf> {
    let place = settings.project.join(&settings.coverage.path);
    let inside = |folder: &Path| REPORTS.map(|name| folder.join(name));
    let found = inside(&place)
        .into_iter()
        .chain(inside(&settings.project))
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    let found: Vec<_> = found.collect();
    let newest = found.iter().map(|(time, _)| *time).max();
    let recent = found
        .into_iter()
        .find(|(time, _)| newest.is_some_and(|it| it.duration_since(*time).is_ok_and(|age| age.as_secs() < 2)));
    if place.is_file() { Some(place) } else { recent.map(|(_, path)| path) }
}
