//! Selection by the import graph, for JavaScript, TypeScript and Python.

use std::collections::{HashMap, HashSet};

use rehearse_base::settings::watch::{Runner, Suite};

use super::{Reasons, Scope};
use crate::Result;
use crate::graph::{Graph, Id};
use crate::imports::Import;
use crate::index::Index;
use crate::kind::{self, Kind, is_named_a_test};

/// Whose settings can load files into every test.
const TOOLS: [&str; 6] = ["setupTests.", "jest.config.", "vitest.", "vite.config.", "babel.config.", "package.json"];
const PYTEST_SETTINGS: [&str; 4] = ["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"];
/// A file that imports one of these is some other runner's.
const FOREIGN: [&str; 3] = ["@playwright/test", "node:test", "cypress"];

pub fn speaks(runner: Runner, path: &str) -> bool {
    match Kind::of(path) {
        Kind::Python => runner == Runner::Pytest,
        Kind::Script | Kind::Markup => runner != Runner::Pytest,
        _ => false,
    }
}

/// Every file that may be a test. The runner's own settings have the last word, so one too many does no harm.
fn tests(index: &Index, graph: &Graph, suite: &Suite) -> Result<HashSet<Id>> {
    let include = kind::globs(&suite.include)?;
    let is_test = |id: &Id| {
        let (path, facts) = (graph.paths[*id], &index.files[graph.paths[*id]].facts);
        let imports = |name: &str| facts.imports.iter().any(|it| matches!(it, Import::Module(own) if own == name));
        let is_foreign = || {
            path.contains(".cy.")
                || FOREIGN.into_iter().any(imports)
                || (suite.runner == Runner::Jest && imports("vitest"))
        };
        let is_imported = || graph.users[*id].iter().any(|user| graph.uses[*user].imported.contains(id));
        let looks_like_one =
            || facts.declares_tests || kind::is_in(path, &["__tests__"]) || kind::name(path) == "tests.py";
        match kind::below(&suite.folder, path) {
            Some(inner) if !include.is_empty() => include.is_match(inner),
            Some(_) => {
                speaks(suite.runner, path)
                    && (is_named_a_test(path) || (looks_like_one() && !is_imported()))
                    && !is_foreign()
            }
            None => false,
        }
    };
    Ok((0..graph.paths.len()).filter(is_test).collect())
}

pub fn scope(index: &Index, graph: &Graph, suite: &Suite, changed: &[&str]) -> Result<Scope> {
    let tests = tests(index, graph, suite)?;
    let command = suite.command.as_deref().unwrap_or_default();
    let commanded: Vec<_> =
        command.split([' ', '=', '"', '\'']).filter_map(|word| kind::join(&suite.folder, word)).collect();
    let is_settings = |id: &Id| {
        let path = graph.paths[*id];
        let is_of_scripts =
            index.files[path].facts.is_settings || TOOLS.iter().any(|tool| kind::name(path).starts_with(tool));
        (suite.runner != Runner::Pytest && is_of_scripts) || commanded.iter().any(|it| it == path)
    };
    let asks_for_doctests =
        |name| index.named(name).filter_map(|path| index.text(path)).any(|text| text.contains("--doctest"));
    let has_doctests = suite.runner == Runner::Pytest
        && (command.contains("--doctest") || PYTEST_SETTINGS.into_iter().any(asks_for_doctests));
    let settings = graph.used_by((0..graph.paths.len()).filter(is_settings), true);
    let (imported, named) = (graph.used_by(tests.iter().copied(), false), graph.used_by(tests.iter().copied(), true));

    let (mut starts, mut unreached) = (Vec::new(), None);
    for &path in changed {
        let (kind, id, name) = (Kind::of(path), graph.id(path), kind::name(path));
        let snapshot_of =
            name.strip_suffix(".snap").and_then(|test| graph.id(&kind::join(kind::folder(kind::folder(path)), test)?));
        let is_own = speaks(suite.runner, path);
        let doubt = match id {
            _ if snapshot_of.is_some() => None,
            _ if has_doctests && (is_own || kind == Kind::Document) && !is_named_a_test(path) => {
                Some("could affect a doctest")
            }
            None if is_own || kind == Kind::Data => Some("was deleted, or is ignored"),
            None => None,
            Some(id)
                if (is_own || kind == Kind::Data)
                    && (settings.contains_key(&id) || name.contains(".config.") || name.starts_with('.')) =>
            {
                Some("is part of the settings")
            }
            Some(_) if is_own && index.files[path].facts.is_unparsable && !is_named_a_test(path) => {
                Some("cannot be parsed")
            }
            Some(_) if is_own && kind::is_in(path, &["__mocks__"]) => Some("is a mock that needs no import"),
            Some(id) if kind == Kind::Data && (!imported.contains_key(&id) || is_manifest(name)) => {
                Some("could be read by any test")
            }
            Some(id)
                if is_own
                    && !named.contains_key(&id)
                    && (kind == Kind::Python || kind::is_in(path, &["fixtures", "__fixtures__"])) =>
            {
                Some("is imported by no test, and could be loaded by name")
            }
            Some(_) if is_own && tests.is_empty() => Some("changed, and no test files were recognised"),
            Some(_) => None,
        };
        if let Some(doubt) = doubt {
            return Ok(Scope::Whole(format!("{path} {doubt}")));
        }
        starts.extend(snapshot_of.or(id));
        unreached = unreached.or((kind.is_code() && id.is_none_or(|id| !named.contains_key(&id))).then_some(path));
    }

    let mut reasons = Reasons::new();
    let mut add = |ways: HashMap<Id, Id>, why: &dyn Fn(Id) -> String| {
        for &test in ways.keys().filter(|id| tests.contains(id)) {
            let way: Vec<_> =
                std::iter::successors(Some(test), |id| ways.get(id).copied().filter(|next| next != id)).collect();
            let (last, why) = (graph.paths[way[way.len() - 1]], why(way[way.len() - 1]));
            reasons.entry(graph.paths[test].into()).or_insert(match way.len() {
                1 => format!("it {why}"),
                2 => format!("it uses {last}, which {why}"),
                _ => format!("through {} it uses {last}, which {why}", graph.paths[way[1]]),
            });
        }
    };
    let all = || 0..graph.paths.len();
    add(graph.users_of(starts.iter().copied()), &|_| "changed".into());
    if changed.iter().any(|path| !is_named_a_test(path) && (speaks(suite.runner, path) || Kind::of(path) == Kind::Data))
    {
        add(graph.users_of(all().filter(|id| graph.uses[*id].doubt.is_some())), &|id| {
            graph.uses[id].doubt.clone().unwrap_or_default()
        });
    }
    if let Some(path) = changed.iter().filter(|path| !kind::is_notice(path)).min_by_key(|path| Kind::of(path).is_code())
    {
        // Only a test is likely to list source.
        let lists = |id: &Id| {
            index.files[graph.paths[*id]].facts.lists_folders && (tests.contains(id) || !Kind::of(path).is_code())
        };
        add(graph.users_of(all().filter(lists)), &|_| format!("lists folders, and could read {path}"));
    }
    if let Some(path) = unreached {
        add(graph.users_of(all().filter(|id| graph.uses[*id].spawns)), &|_| {
            format!("starts programs, and could run {path}")
        });
    }
    Ok(Scope::Tests(reasons))
}

fn is_manifest(name: &str) -> bool {
    name == "package.json" || name.contains("lock") || name.starts_with("tsconfig")
}
