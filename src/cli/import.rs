//! `rehearse import`.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use rehearse_base::text::count;
use rehearse_lang::load::Loader;
use rehearse_store::{Imported, Storage, import_opentester};

use super::{Outcome, UNUSABLE, say, settings};

#[derive(clap::Subcommand)]
pub enum Source {
    /// Copies OpenTester's projects, cases, templates and history into this project.
    Opentester {
        /// Its data folder. Default: opentester in the XDG data folder.
        dir: Option<PathBuf>,
    },
}

pub fn import(Source::Opentester { dir }: Source) -> Outcome {
    let settings = settings(&[], Vec::new())?;
    let source =
        dir.map_or_else(|| etcetera::base_strategy::Xdg::new().map(|home| home.data_dir().join("opentester")), Ok)?;
    let secrets = settings.known_secrets();
    let Imported { projects, cases, templates, executions, problems } =
        import_opentester(&mut Storage::open(&settings)?, &source, &secrets)?;

    let counts = [(projects, "project"), (cases.len(), "case"), (templates, "template"), (executions, "execution")];
    say(format!(
        "Imported {} into {}.",
        counts.map(|(number, noun)| count(number, noun)).join(", "),
        settings.tests.display()
    ))?;
    let mut loader = Loader::new(&settings.project, Vec::new(), secrets);
    for findings in cases.iter().filter_map(|path| loader.file(path).err()) {
        say(format!("\nImported, but it must be corrected before it can run:\n{findings}"))?;
    }
    problems.iter().try_for_each(|problem| say(format!("Not imported: {problem}")).map(drop))?;
    Ok(if problems.is_empty() { 0 } else { UNUSABLE })
}
