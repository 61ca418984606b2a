//! Turns files into the list of tests to run: one for each data row, with what each depends on.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearse_base::settings::Settings;
use rehearse_lang::load::{Findings, Loader, TestFile};
use rehearse_lang::{Action, Place, Problem, Step};

const MAX_CHAIN: usize = 500;

/// A reader of the project's test files, for a run that will be given these variables.
pub fn loader(settings: &Settings, mut given: Vec<String>) -> Loader {
    given.extend(crate::Hooks::variables(settings));
    Loader::new(&settings.project, given, settings.known_secrets())
}

/// One test to run.
#[derive(Clone, Debug)]
pub struct Case {
    pub file: Arc<TestFile>,
    /// Its row of `data`.
    pub row: Option<usize>,
    /// The tests that must pass first. They come earlier in the plan.
    pub needs: Vec<usize>,
}

impl Case {
    /// Its name in reports. `given` is the name that its project knows it by.
    pub fn name(&self, given: Option<String>) -> String {
        given.unwrap_or_else(|| self.file.name()) + &self.suffix()
    }

    /// What names the test from one run to the next.
    pub fn key(&self) -> String {
        self.file.label.clone() + &self.suffix()
    }

    /// Whether its name or path holds `text`, in any case.
    pub fn is_named(&self, text: &str) -> bool {
        [self.name(None), self.key()].iter().any(|name| name.to_lowercase().contains(&text.to_lowercase()))
    }

    fn suffix(&self) -> String {
        self.row.map(|row| format!(" [{}]", row + 1)).unwrap_or_default()
    }

    pub fn total_steps(&self) -> usize {
        let document = &self.file.document;
        document.setup.len() + document.steps.len() + document.teardown.len()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub cases: Vec<Case>,
}

/// Every file that keeps the plan from being made.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Invalid(pub Vec<Findings>);

struct Builder<'a> {
    loader: &'a mut Loader,
    cases: Vec<Case>,
    planned: HashMap<PathBuf, Vec<usize>>,
    chain: Vec<Arc<TestFile>>,
    invalid: Vec<Findings>,
}

impl Plan {
    /// The tests in `files`, and those that they depend on.
    pub fn load(files: &[PathBuf], loader: &mut Loader) -> Result<Self, Invalid> {
        let mut builder =
            Builder { loader, cases: Vec::new(), planned: HashMap::new(), chain: Vec::new(), invalid: Vec::new() };
        files.iter().for_each(|path| drop(builder.add(path)));
        if builder.invalid.is_empty() { Ok(Self { cases: builder.cases }) } else { Err(Invalid(builder.invalid)) }
    }

    /// Whether a test is sure to open a page, so that the browser is worth starting ahead.
    pub fn needs_browser(&self) -> bool {
        let navigates = |step: &Step| matches!(step.action, Action::Navigate { .. });
        self.cases
            .iter()
            .any(|case| case.file.document.setup.iter().chain(case.file.document.steps.iter()).any(navigates))
    }

    /// The first base URL that a test gives.
    pub fn base_url(&self) -> Option<rehearse_base::settings::BaseUrl> {
        self.cases.iter().find_map(|case| case.file.document.base_url.as_ref()?.constant())
    }

    /// Keeps the chosen tests and whatever they depend on.
    pub fn retain(&mut self, is_chosen: impl Fn(usize, &Case) -> bool) {
        let mut keep: Vec<_> = self.cases.iter().enumerate().map(|(index, case)| is_chosen(index, case)).collect();
        for (index, case) in self.cases.iter().enumerate().rev() {
            if keep[index] {
                case.needs.iter().for_each(|&needed| keep[needed] = true);
            }
        }
        let mut new_index = vec![0; keep.len()];
        let kept = std::mem::take(&mut self.cases).into_iter().enumerate().filter(|(index, _)| keep[*index]);
        for (old, mut case) in kept {
            new_index[old] = self.cases.len();
            case.needs.iter_mut().for_each(|needed| *needed = new_index[*needed]);
            self.cases.push(case);
        }
    }

    /// Keeps shard `index` (from 0) of `count`. Tests joined by dependencies stay together, and the longest groups are
    /// dealt first, each to the shard with the least work. The result depends only on the plan and the durations.
    pub fn shard(&mut self, index: usize, count: usize, durations: &BTreeMap<String, f64>) {
        let mut group: Vec<usize> = (0..self.cases.len()).collect();
        let leader = |group: &[usize], mut member: usize| {
            while group[member] != member {
                member = group[member];
            }
            member
        };
        for (member, case) in self.cases.iter().enumerate() {
            for &needed in &case.needs {
                let (a, b) = (leader(&group, member), leader(&group, needed));
                group[a.max(b)] = a.min(b);
            }
        }
        let typical = Some(durations.values().sum::<f64>() / durations.len() as f64)
            .filter(|mean| mean.is_normal())
            .unwrap_or(1.0);
        let mut groups: BTreeMap<usize, (f64, String)> = BTreeMap::new();
        for (member, case) in self.cases.iter().enumerate() {
            let (seconds, first_key) = groups.entry(leader(&group, member)).or_insert((0.0, case.key()));
            *seconds += durations.get(&case.key()).map_or(typical, |seconds| seconds.max(0.001));
            *first_key = case.key().min(first_key.clone());
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        let mut work = vec![0.0_f64; count.min(groups.len())];
        let mut shard_of = HashMap::new();
        for (leader, (seconds, _)) in groups {
            if let Some((shard, least)) = work.iter_mut().enumerate().min_by(|a, b| a.1.total_cmp(b.1)) {
                *least += seconds;
                shard_of.insert(leader, shard);
            }
        }
        self.retain(|member, _| shard_of.get(&leader(&group, member)) == Some(&index));
    }
}

impl Builder<'_> {
    /// Plans a file after what it depends on, and returns the indexes of its tests.
    fn add(&mut self, path: &Path) -> Vec<usize> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        if let Some(known) = self.planned.get(&path) {
            return known.clone();
        }
        let indexes = match self.loader.file(&path) {
            Ok(file) if file.document.is_library() => Vec::new(),
            Ok(file) => self.add_file(file),
            Err(findings) => {
                self.invalid.push(findings);
                Vec::new()
            }
        };
        self.planned.insert(path, indexes.clone());
        indexes
    }

    fn add_file(&mut self, file: Arc<TestFile>) -> Vec<usize> {
        self.chain.push(file.clone());
        let mut needs = Vec::new();
        for dependency in &file.document.depends_on.0 {
            match self.dependency(&file, &dependency.0) {
                Ok(indexes) => needs.extend(indexes),
                Err(why) => {
                    let problem = Problem::error(Place::default(), format!("`depends_on: {}` {why}", dependency.0));
                    self.invalid.push(self.loader.findings(&file.path, "", vec![problem]));
                }
            }
        }
        self.chain.pop();

        let first = self.cases.len();
        let rows = file.document.data.as_ref().map_or(vec![None], |rows| (0..rows.len()).map(Some).collect());
        self.cases.extend(rows.into_iter().map(|row| Case { file: file.clone(), row, needs: needs.clone() }));
        (first..self.cases.len()).collect()
    }

    fn dependency(&mut self, from: &TestFile, name: &str) -> Result<Vec<usize>, String> {
        let path = from.dependency(name).ok_or("names no test file in the project, relative to this one")?;
        if let Some(start) = self.chain.iter().position(|file| file.path == path) {
            let circle: Vec<_> =
                self.chain[start..].iter().chain(&self.chain[start..=start]).map(|file| file.label.as_str()).collect();
            return Err(format!("makes a cycle: {}", circle.join(" -> ")));
        }
        if self.chain.len() > MAX_CHAIN {
            return Err(format!("makes a chain longer than the limit of {MAX_CHAIN} tests"));
        }
        if self.loader.file(&path).is_ok_and(|file| file.document.is_library()) {
            return Err("names a file that has no steps".into());
        }
        Ok(self.add(&path))
    }
}
