//! The suites that a project's manifests point to.

use rehearse_base::settings::watch::{Runner, Suite};
use serde_json::Value;

use crate::graph::Packages;
use crate::index::Index;
use crate::kind;

/// The package that gives a runner away, and the program that it is started as.
const PACKAGES: [(&str, &str, Runner); 5] = [
    ("vitest", "vitest", Runner::Vitest),
    ("jest", "jest", Runner::Jest),
    ("react-scripts", "react-scripts test", Runner::Jest),
    ("cypress", "cypress run", Runner::Cypress),
    ("@storybook/test-runner", "test-storybook", Runner::Storybook),
];
const NOT_PROJECTS: [&str; 7] = ["fixtures", "__fixtures__", "testdata", "examples", "example", "templates", "vendor"];

/// The package's own way to start the program, which may set variables or name a settings file.
fn script(manifest: &Value, program: &str) -> Option<String> {
    let scripts =
        ["test", "test:unit", "unit", program].into_iter().filter_map(|name| manifest["scripts"][name].as_str());
    let is_plain = |script: &&str| {
        format!(" {script} ").contains(&format!(" {program} "))
            && !script.contains([';', '|', '&'])
            && !script.contains("watch")
    };
    scripts.flat_map(|script| script.split("&&")).map(str::trim).find(is_plain).map(String::from)
}

/// Whether a package has its own way to run tests. If not, an outer suite of the same runner is taken to run them.
fn stands_alone(index: &Index, runner: Runner, folder: &str) -> bool {
    let says = |name, words: &str| index.text(&format!("{folder}/{name}")).is_some_and(|text| text.contains(words));
    let has_settings = || {
        index
            .files
            .keys()
            .any(|path| kind::folder(path) == folder && kind::name(path).starts_with(&format!("{runner}.config.")))
    };
    match runner {
        Runner::Cargo => says("Cargo.toml", "[workspace]"),
        Runner::Pytest => true,
        _ => says("package.json", "\"test\"") || has_settings(),
    }
}

pub fn detect(index: &Index) -> Vec<Suite> {
    let mut found: Vec<(Runner, &str, Option<String>)> = Vec::new();
    let packages = Packages::of(index);
    for (folder, manifest) in &packages.0 {
        for (package, program, runner) in PACKAGES {
            let script = script(manifest, program);
            if script.is_some() || Packages::depends_on(manifest, package) {
                found.push((runner, folder, script.or(Some(program.into()))));
            }
        }
    }
    let mentions_pytest = |path: &str| index.text(path).is_some_and(|text| text.contains("pytest"));
    for path in index.files.keys() {
        match kind::name(path) {
            "Cargo.toml" => found.push((Runner::Cargo, kind::folder(path), None)),
            "pytest.ini" => found.push((Runner::Pytest, kind::folder(path), None)),
            "pyproject.toml" | "setup.cfg" | "tox.ini" if mentions_pytest(path) => {
                found.push((Runner::Pytest, kind::folder(path), None))
            }
            _ => {}
        }
    }
    let is_pytest_file = |path: &String| {
        kind::name(path).starts_with("test_") && path.ends_with(".py") && !kind::is_in(path, &NOT_PROJECTS)
    };
    if found.iter().all(|(runner, ..)| *runner != Runner::Pytest) && index.files.keys().any(is_pytest_file) {
        found.push((Runner::Pytest, "", None));
    }
    found.sort_by_key(|(_, folder, _)| folder.len());

    let mut suites: Vec<Suite> = Vec::new();
    for (runner, folder, command) in
        found.into_iter().filter(|(_, folder, _)| !kind::is_in(&format!("{folder}/"), &NOT_PROJECTS))
    {
        let is_inner = suites
            .iter()
            .any(|outer| outer.runner == runner && kind::below(&outer.folder, &format!("{folder}/")).is_some());
        if suites.iter().all(|it| (it.runner, it.folder.as_str()) != (runner, folder))
            && (!is_inner || stands_alone(index, runner, folder))
        {
            let name = if folder.is_empty() { runner.to_string() } else { format!("{runner}:{folder}") };
            suites.push(Suite { name, folder: folder.into(), command, ..Suite::new(runner) });
        }
    }
    // A workspace may declare a runner only for its packages to use.
    let all = suites.clone();
    suites.retain(|outer| {
        let inner = || {
            all.iter().filter(|it| {
                it.runner == outer.runner
                    && it.folder != outer.folder
                    && kind::below(&outer.folder, &it.folder).is_some()
            })
        };
        let mut tests =
            index.files.iter().filter(|(path, file)| kind::is_named_a_test(path) || file.facts.declares_tests);
        outer.runner == Runner::Cargo
            || inner().next().is_none()
            || tests.any(|(path, _)| inner().all(|it| kind::below(&it.folder, path).is_none()))
    });
    let collections: Vec<_> =
        index.files.keys().filter(|path| path.ends_with(".postman_collection.json")).cloned().collect();
    suites.extend((!collections.is_empty()).then(|| Suite { collections, ..Suite::new(Runner::Postman) }));
    suites
}
