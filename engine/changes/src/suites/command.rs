//! How each runner is told which tests to run and where to put its report.

use std::path::Path;

use rehearse_base::settings::watch::{Runner, Suite};

/// The start of a shell command from the settings, and arguments that the shell does not read.
pub struct Invocation {
    pub script: String,
    pub arguments: Vec<String>,
}

/// `tests` is empty for all of them. Reports go in the folder `out`.
pub fn invocations(suite: &Suite, root: &Path, tests: &[&str], with_coverage: bool, out: &Path) -> Vec<Invocation> {
    let out = out.display();
    let of_project = |path: &str| root.join(path).display().to_string();
    let files = || tests.iter().map(|test| of_project(test));
    let own = suite.coverage_command.as_ref().filter(|_| with_coverage).or(suite.command.as_ref());
    let call = |usual: &str, flags: &[&str], coverage: &[&str], rest: Vec<String>| {
        let script = own.map_or(usual, |own| own.trim());
        let flags = flags.iter().chain(coverage.iter().filter(|_| with_coverage));
        let mut arguments: Vec<_> = flags.map(|flag| flag.replace("{out}", &out.to_string())).chain(rest).collect();
        // Neither Jest nor Vitest takes a switch twice.
        arguments.retain(|it| {
            !(["--json", "--ci", "--run", "--coverage"].contains(&it.as_str())
                && script.split(' ').any(|word| word == it))
        });
        // npm keeps flags for itself.
        let is_npm = script.starts_with("npm ") && !script.contains(" -- ") && !arguments.is_empty();
        Invocation { script: format!("{script}{}", if is_npm { " --" } else { "" }), arguments }
    };
    vec![match suite.runner {
        Runner::Jest => call(
            "jest",
            &["--json", "--outputFile={out}/report.json", "--testLocationInResults", "--watchAll=false", "--ci"],
            &["--coverage", "--coverageReporters=json", "--coverageDirectory={out}/coverage"],
            tests.first().map(|_| "--runTestsByPath".into()).into_iter().chain(files()).collect(),
        ),
        Runner::Vitest => call(
            "vitest",
            &[
                "--run",
                "--reporter=default",
                "--reporter=json",
                "--outputFile.json={out}/report.json",
                "--includeTaskLocation",
            ],
            &["--coverage.enabled", "--coverage.reporter=json", "--coverage.reportsDirectory={out}/coverage"],
            files().collect(),
        ),
        Runner::Pytest => call(
            "python3 -m pytest",
            &["--junitxml={out}/report.xml", "--override-ini=junit_family=xunit1"],
            &["--cov=.", "--cov-report=lcov:{out}/coverage/lcov.info"],
            files().collect(),
        ),
        Runner::Cargo => {
            let crates = tests.iter().map(|name| format!("--package={name}"));
            call(
                "cargo test",
                &["--no-fail-fast"],
                &[],
                crates.chain(tests.is_empty().then(|| "--workspace".into())).collect(),
            )
        }
        Runner::Cypress => call(
            "cypress run",
            &["--reporter=junit", "--reporter-options=mochaFile={out}/report-[hash].xml"],
            &[],
            tests.first().map(|_| format!("--spec={}", files().collect::<Vec<_>>().join(","))).into_iter().collect(),
        ),
        Runner::Storybook => call("test-storybook", &["--junit"], &[], Vec::new()),
        Runner::Postman => {
            let files = [("--environment", &suite.environment), ("--globals", &suite.globals)];
            let settings =
                files.iter().filter_map(|(flag, path)| Some(format!("{flag}={}", of_project(path.as_ref()?))));
            let settings: Vec<_> =
                settings.chain(suite.iterations.map(|count| format!("--iteration-count={count}"))).collect();
            // Without collections, the command names its own.
            let each = (0..suite.collections.len().max(1)).map(|number| {
                let report = [
                    "--reporters=cli,junit".into(),
                    "--reporter-junit-export".into(),
                    format!("{out}/report-{number}.xml"),
                ];
                let collection = suite.collections.get(number).map(|path| of_project(path));
                call("newman run", &[], &[], collection.into_iter().chain(report).chain(settings.clone()).collect())
            });
            return each.collect();
        }
        Runner::Junit | Runner::Stagehand | Runner::Rehearse => call("", &[], &[], Vec::new()),
    }]
}
