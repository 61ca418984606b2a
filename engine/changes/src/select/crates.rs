//! Selection by crate: the one that holds a changed file, and those that depend on it.

use rehearse_base::settings::watch::Suite;
use toml::{Table, Value};

use super::{Reasons, Scope};
use crate::index::Index;
use crate::kind::{self, Kind};

struct Crate<'a> {
    name: String,
    folder: &'a str,
    manifest: Table,
}

/// The names of a manifest's dependencies of every kind, both as it calls them and as they call themselves.
fn dependencies(manifest: &Table) -> impl Iterator<Item = (&str, Option<&str>)> {
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(|all| all.values());
    let sections = targets.chain(manifest.get("workspace")).filter_map(Value::as_table).chain([manifest]);
    let lists =
        sections.flatten().filter(|(key, _)| key.ends_with("dependencies")).filter_map(|(_, list)| list.as_table());
    lists.flatten().map(|(name, details)| (name.as_str(), details.get("package").and_then(Value::as_str)))
}

pub fn scope(index: &Index, suite: &Suite, changed: &[&str]) -> Scope {
    let (mut crates, mut renamed) = (Vec::new(), Vec::new());
    for path in index.named("Cargo.toml").filter(|path| kind::below(&suite.folder, path).is_some()) {
        let Some(manifest) = index.text(path).and_then(|text| text.parse::<Table>().ok()) else {
            return Scope::Whole(format!("{path} cannot be parsed"));
        };
        renamed
            .extend(dependencies(&manifest).filter_map(|(alias, name)| Some((alias.to_string(), name?.to_string()))));
        let name = manifest.get("package").and_then(|package| package.get("name")?.as_str()).map(String::from);
        crates.extend(name.map(|name| Crate { name, folder: kind::folder(path), manifest }));
    }
    let mut reasons = Reasons::new();
    for path in changed {
        let owner = kind::ancestors(path).find_map(|folder| crates.iter().find(|it| it.folder == folder));
        match (Kind::of(path), owner) {
            (Kind::Rust, None) | (Kind::Data, _) => return Scope::Whole(format!("{path} could be part of any crate")),
            // Prose may be a crate's documentation, with tests in it, and scripts may be built into it.
            (_, Some(owner)) => drop(reasons.entry(owner.name.clone()).or_insert(format!("{path} changed"))),
            (_, None) => {}
        }
    }
    let mut queue: Vec<_> = reasons.keys().cloned().collect();
    while let Some(used) = queue.pop() {
        let is_used = |name: &str| name == used || renamed.iter().any(|(alias, real)| alias == name && *real == used);
        for user in crates.iter().filter(|it| dependencies(&it.manifest).any(|(name, _)| is_used(name))) {
            reasons.entry(user.name.clone()).or_insert_with(|| {
                queue.push(user.name.clone());
                format!("it depends on {used}")
            });
        }
    }
    Scope::Tests(reasons)
}
