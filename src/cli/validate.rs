//! `rehearse validate`.

use std::path::PathBuf;

use rehearse_base::text::count;
use rehearse_runner::Hooks;
use rehearse_runner::plan::{self, Plan};

use super::{Outcome, UNUSABLE, say, select, settings, variable};

#[derive(clap::Args)]
pub struct Options {
    /// Default: the project's tests folder.
    paths: Vec<PathBuf>,
    /// A variable that the run will be given.
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    vars: Vec<(String, String)>,
}

pub fn validate(Options { paths, vars }: Options) -> Outcome {
    let settings = settings(&paths, Vec::new())?;
    let files = select::files(&paths, &settings)?;
    Hooks::load(&settings)?;
    let mut loader = plan::loader(&settings, vars.into_iter().map(|(name, _)| name).collect());
    let plan = Plan::load(&files, &mut loader);
    for file in files.iter().filter_map(|path| loader.file(path).ok()).filter(|file| !file.warnings.problems.is_empty())
    {
        say(&file.warnings)?;
    }
    let Err(invalid) = plan else { return say(format!("{} checked, no errors", count(files.len(), "file"))) };
    let errors = invalid.0.iter().flat_map(|findings| &findings.problems).filter(|problem| problem.is_error()).count();
    say(format!("{invalid}\n{} checked, {}", count(files.len(), "file"), count(errors, "error"))).map(|_| UNUSABLE)
}
