//! The test language: YAML in, typed steps or every mistake out. Only [`load`] touches the disk.

pub mod edit;
pub mod english;
pub mod generator;
pub mod keys;
mod lint;
pub mod load;
mod model;
pub mod number;
mod problem;
pub mod selector;
pub mod template;
pub mod vars;
pub mod yaml;

pub use self::lint::defined_names;
pub use self::model::*;
pub use self::problem::{Place, Problem, Severity};
use self::yaml::{Dialect, Node};

/// A document, if the text has no errors, and everything that is wrong or doubtful in it.
#[derive(Debug)]
pub struct Parsed {
    pub document: Option<Document>,
    pub problems: Vec<Problem>,
}

/// Parses and checks a test file. `given` names the variables that the run will supply.
pub fn parse(source: &str, given: &[String]) -> Parsed {
    let root = match yaml::parse(source) {
        Ok(root) => root,
        Err(problem) => return Parsed { document: None, problems: vec![problem] },
    };
    let dialect = Dialect::of(&root);
    let (document, mut problems) = yaml::decode::<Document>(&root, dialect);
    let complete = problems.iter().all(|problem| !problem.is_error());
    if let Some(document) = &document {
        problems.extend(lint::structure(document, complete));
    }
    problems.extend(lint::variables(&root, dialect, given));
    problems.sort_by(|a, b| (a.at, &a.message).cmp(&(b.at, &b.message)));
    problems.dedup();
    Parsed { document: document.filter(|_| !problems.iter().any(Problem::is_error)), problems }
}

/// Reads one step that a program made, by the same rules as a step in a file.
pub fn parse_step(json: &serde_json::Value) -> Result<Step, Problem> {
    let (step, problems) = yaml::decode::<Step>(&Node::from_json(json), Dialect::Strict);
    let first = problems.into_iter().chain(step.iter().filter_map(lint::step)).find(Problem::is_error);
    match (step, first) {
        (Some(step), None) => Ok(step),
        (_, problem) => Err(problem.unwrap_or_else(|| Problem::error(Place::default(), "this is not a step"))),
    }
}

/// The JSON Schema of a test file, for editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Document)
}
