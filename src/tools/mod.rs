//! The one table of MCP tools. Schemas, toolsets and the reference in the manual all come from it.

pub mod browser;
mod projects;
pub mod recording;
mod review;
pub mod tasks;
mod tests;
pub mod watch;

use std::fmt::Write;

use rehearse_actors::{Error, Result};
use rehearse_base::text::advise;

use crate::operation::{Arguments, Call, Operation, Output};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Toolset {
    /// Sessions that an agent drives.
    Browser,
    /// Saving, checking and running tests.
    Tests,
    /// Tasks in plain English, run here or on the hosted QA-Use service.
    Sessions,
    /// Projects, cases, templates and logs.
    Projects,
    /// Running what a change affects, with coverage and complexity.
    Watch,
    /// Checks of git, the pull request, the ticket and the environments before a commit.
    Review,
    All,
}

/// Parameters of the tools that these stand in for, which make no difference here.
const IGNORED: [&str; 3] = ["config", "saveArtifacts", "settleMs"];

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub operation: Operation,
}

fn tool(name: &'static str, operation: Operation, description: &'static str) -> Tool {
    Tool { name, description, operation }
}

impl Toolset {
    fn tools(self) -> Vec<Tool> {
        match self {
            Self::Browser => browser::tools(),
            Self::Tests => tests::tools(),
            Self::Sessions => tasks::tools(),
            Self::Projects => projects::tools(),
            Self::Watch => watch::tools(),
            Self::Review => review::tools(),
            Self::All => Vec::new(),
        }
    }
}

/// The tools of the chosen sets, each once.
pub fn table(chosen: &[Toolset]) -> Vec<Tool> {
    let sets = <Toolset as clap::ValueEnum>::value_variants().iter();
    sets.filter(|set| chosen.contains(set) || chosen.contains(&Toolset::All)).flat_map(|set| set.tools()).collect()
}

impl Tool {
    pub async fn call(&self, call: Call, arguments: Arguments) -> Result<Output> {
        let known: Vec<_> = self.operation.parameters().map(|(name, _)| name.as_str()).collect();
        if let Some(unknown) =
            arguments.keys().find(|name| !known.contains(&name.as_str()) && !IGNORED.contains(&name.as_str()))
        {
            let advice = if known.is_empty() { "it takes none".into() } else { advise(unknown, &known) };
            return Err(Error::Invalid(format!("{} has no parameter `{unknown}`; {advice}", self.name)));
        }
        self.operation.start(call, arguments).map_err(Error::invalid)?.await
    }
}

/// The tool reference, as Markdown.
pub fn reference() -> String {
    let sets = <Toolset as clap::ValueEnum>::value_variants().iter().filter(|set| **set != Toolset::All);
    let sections =
        sets.map(|set| format!("\n## Toolset `{}`\n{}", format!("{set:?}").to_lowercase(), reference_of(*set)));
    format!(
        "# MCP tools\n\nThis page is the output of `rehearse tools`. A `?` marks an optional parameter.\n{}",
        sections.collect::<String>()
    )
}

pub fn reference_of(set: Toolset) -> String {
    let mut page = String::new();
    for Tool { name, description, operation } in set.tools() {
        let _ = write!(page, "\n### {name}\n\n{description}\n");
        for (index, (parameter, schema)) in operation.parameters().enumerate() {
            let (gap, mark) =
                (if index == 0 { "\n" } else { "" }, if operation.requires(parameter) { "" } else { "?" });
            let about =
                schema["description"].as_str().map(|text| format!(": {}", text.replace('\n', " "))).unwrap_or_default();
            let choices = schema["enum"]
                .as_array()
                .map(|all| all.iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join(", "));
            let kind = choices.as_deref().or(schema["type"].as_str()).unwrap_or("any");
            let _ = writeln!(page, "{gap}- `{parameter}{mark}` ({kind}){about}");
        }
    }
    page
}
