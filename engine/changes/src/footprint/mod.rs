//! The source files that a browser test used when it last passed, and so whether a change can affect it.

mod trace;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

pub use self::trace::{Downloads, Tracer};
use crate::index::Index;
use crate::kind;
use crate::select::{Reasons, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    /// Its top level ran, and none of its functions.
    Loaded,
    /// Something of its name was used, with other contents.
    Perhaps,
    Used,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Mark {
    how: Use,
    hash: u64,
    skeleton: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footprint(BTreeMap<String, Mark>);

impl Footprint {
    pub fn add(&mut self, index: &Index, path: &str, how: Use) {
        if let Some(file) = index.files.get(path) {
            let mark =
                self.0.entry(path.into()).or_insert(Mark { how, hash: file.hash, skeleton: file.facts.skeleton });
            mark.how = mark.how.max(how);
        }
    }

    /// Besides what is said to have changed, anything that is not as it was counts.
    fn reason(&self, index: &Index, changed: &[&str]) -> Option<String> {
        self.0.iter().find_map(|(path, mark)| match (mark.how, index.files.get(path)) {
            (_, None) => Some(format!("it used {path}, which is gone")),
            (Use::Loaded, Some(file)) => (file.hash != mark.hash
                && (file.facts.skeleton.is_none() || file.facts.skeleton != mark.skeleton))
                .then(|| format!("it loads {path}, which changed outside its functions")),
            (_, Some(file)) => (file.hash != mark.hash || changed.binary_search(&path.as_str()).is_ok())
                .then(|| format!("it uses {path}, which changed")),
        })
    }
}

/// `tests` has each test's file, with the other test files that it needs. `changed` is sorted.
pub fn scope(
    index: &Index,
    tests: &BTreeMap<String, Vec<String>>,
    known: &HashMap<String, Footprint>,
    changed: &[&str],
) -> Scope {
    let footprints = || tests.keys().filter_map(|test| known.get(test));
    // A server may render any HTML file for any page.
    let is_explained = |path: &str| {
        tests.values().flatten().any(|file| file == path)
            || (!kind::extension(path).starts_with("htm")
                && footprints().any(|it| it.0.get(path).is_some_and(|mark| mark.how != Use::Perhaps)))
    };
    let of_app = || changed.iter().filter(|path| kind::may_be_of_app(path));
    if let Some(path) = of_app().find(|path| !is_explained(path)) {
        return Scope::Whole(format!("no record says which tests use {path}"));
    }
    let reason = |(test, files): (&String, &Vec<String>)| {
        let reason = match (files.iter().find(|file| changed.contains(&file.as_str())), known.get(test)) {
            (Some(file), _) if file == test => "it changed".into(),
            (Some(file), _) => format!("it uses {file}, which changed"),
            // Only a change to the app could matter to it.
            (None, None) if of_app().all(|path| tests.values().flatten().any(|file| file == path)) => {
                return None;
            }
            (None, None) => "it has no record from a passing run".into(),
            (None, Some(footprint)) => footprint.reason(index, changed).filter(|_| !changed.is_empty())?,
        };
        Some((test.clone(), reason))
    };
    Scope::Tests(tests.iter().filter_map(reason).collect::<Reasons>())
}
