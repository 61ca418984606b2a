//! Stagehand scenarios, as the text of test files.

use std::path::{Path, PathBuf};

use rehearse_base::secrets::MASK;
use rehearse_base::settings::watch::{Scenario, Suite};
use rehearse_base::{paths, text};
use rehearse_lang::{english, yaml};
use serde_json::json;

use crate::{Error, Result};

/// Those in the settings, and one from each JSON file in the suite's folder of scenarios.
pub fn load(suite: &Suite, root: &Path) -> Result<Vec<Scenario>> {
    let mut files = Vec::new();
    for folder in suite.scenarios_path.iter().map(|path| root.join(path)) {
        let entries = std::fs::read_dir(&folder).map_err(|error| Error::at(&folder, error))?;
        files.extend(
            entries.flatten().map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json")),
        );
    }
    files.sort();
    let read = |path: &PathBuf| {
        text::read(path).and_then(|text| Ok(serde_json::from_str(&text)?)).map_err(|error| Error::at(path, error))
    };
    suite.scenarios.iter().cloned().map(Ok).chain(files.iter().map(read)).collect()
}

/// A file that is not there, and what it would hold. A scenario that checks nothing could not fail, so it is an error.
pub fn as_test(Scenario { name, steps, .. }: &Scenario, number: usize, root: &Path) -> Result<(PathBuf, String)> {
    let mut lowered = Vec::new();
    for (step, number) in steps.iter().zip(1..) {
        let unclear = || {
            Error::Invalid(format!(
                "step {number} is not a plain-English step that is understood: {}",
                english::credentials(step).iter().fold(step.clone(), |step, it| step.replace(it, MASK))
            ))
        };
        lowered.extend(english::lower_all(step).ok_or_else(unclear)?);
    }
    if !lowered.iter().any(|step| english::check_of(step).is_some()) {
        return Err(Error::Invalid("it checks nothing; add a step such as `Verify that 'Saved' is shown`".into()));
    }
    let start = (lowered[0]["action"] != "navigate").then(|| json!({ "action": "navigate", "url": "/" }));
    let steps: String = start.iter().chain(&lowered).map(|step| format!("  - {}\n", yaml::flow(step))).collect();
    Ok((
        root.join(format!("scenario-{number}-{}.yaml", paths::slug(name))),
        format!("meta:\n  name: {}\nsteps:\n{steps}", yaml::scalar(name)),
    ))
}
