//! Each test's result, from its runner's own report.

use std::path::Path;

use rehearse_base::paths;
use serde::Deserialize;

use super::{Status, TestResult};

const MAX_XML_DEPTH: usize = 200;

pub(crate) fn xml(text: &str) -> Result<roxmltree::Document<'_>, String> {
    // The parser recurses. This counts tags that open and are not closed at once.
    let markup = text.split("]]>").filter_map(|piece| piece.split("<![CDATA[").next());
    let mut depths = markup.flat_map(|piece| piece.split('<').skip(1)).scan(0usize, |depth, tag| {
        let opens = tag.starts_with(char::is_alphabetic) && !tag.contains("/>");
        *depth = (*depth + usize::from(opens)).saturating_sub(tag.starts_with('/').into());
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_XML_DEPTH) {
        return Err(format!("it nests deeper than the limit of {MAX_XML_DEPTH}"));
    }
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text.trim_start(), options).map_err(|error| error.to_string())
}

/// The report's relative paths start from `folder`.
pub fn junit(text: &str, folder: &Path, root: &Path) -> Result<Vec<TestResult>, String> {
    let document = xml(text)?;
    let is_bad = |node: &roxmltree::Node| node.has_tag_name("failure") || node.has_tag_name("error");
    let message = |node: roxmltree::Node| {
        let (brief, full) = (node.attribute("message").unwrap_or_default(), node.text().unwrap_or_default().trim());
        if full.contains(brief) { full.into() } else { format!("{brief}\n{full}") }
    };
    // A suite can fail outside its cases, as newman's does when a request gets no answer.
    let cases =
        document.descendants().filter(|node| node.has_tag_name("testcase") || node.children().any(|it| is_bad(&it)));
    let tests = cases.map(|case| {
        let failure = case.children().find(is_bad);
        let is_skipped = case.children().any(|it| it.has_tag_name("skipped"))
            || matches!(case.attribute("status"), Some("notrun" | "skipped" | "disabled"));
        let file =
            case.ancestors().find_map(|it| it.attribute("file")).map(|file| paths::display(root, &folder.join(file)));
        TestResult {
            name: case.attribute("name").unwrap_or("(no name)").into(),
            file: file.unwrap_or_else(|| case.attribute("classname").unwrap_or_default().into()),
            line: case.attribute("line").and_then(|line| line.parse().ok()),
            status: if failure.is_some() {
                Status::Failed
            } else if is_skipped {
                Status::Skipped
            } else {
                Status::Passed
            },
            duration_ms: case
                .attribute("time")
                .and_then(|time| time.parse().ok())
                .map_or(0, |time: f64| (time * 1000.0) as u64),
            message: failure.map(message).unwrap_or_default(),
        }
    });
    let tests: Vec<_> = tests.collect();
    let is_counted = |node: roxmltree::Node| {
        ["failures", "errors"]
            .iter()
            .any(|it| node.attribute(*it).is_some_and(|count| count.parse().is_ok_and(|count: u64| count > 0)))
    };
    if document.descendants().any(is_counted) && tests.iter().all(|test| test.status != Status::Failed) {
        return Err("it counts failures that it does not list".into());
    }
    Ok(tests)
}

/// Vitest writes the same.
pub fn jest(text: &str, root: &Path) -> Result<Vec<TestResult>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Run {
        test_results: Vec<File>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct File {
        name: String,
        status: String,
        message: Option<String>,
        assertion_results: Vec<Test>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Test {
        full_name: String,
        status: String,
        duration: Option<f64>,
        failure_messages: Option<Vec<String>>,
        location: Option<Location>,
    }
    #[derive(Deserialize)]
    struct Location {
        line: u64,
    }

    let mut tests = Vec::new();
    for File { name, status, message, assertion_results } in
        serde_json::from_str::<Run>(text).map_err(|it| it.to_string())?.test_results
    {
        let file = paths::display(root, Path::new(&name));
        if status == "failed" && assertion_results.iter().all(|test| test.status != "failed") {
            tests.push(TestResult {
                name: "(the file)".into(),
                file: file.clone(),
                message: message.unwrap_or_default(),
                ..TestResult::default()
            });
        }
        tests.extend(assertion_results.into_iter().map(|test| TestResult {
            name: test.full_name.trim().into(),
            file: file.clone(),
            line: test.location.map(|it| it.line),
            status: match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            },
            duration_ms: test.duration.unwrap_or_default() as u64,
            message: test.failure_messages.unwrap_or_default().join("\n"),
        }));
    }
    Ok(tests)
}

/// Reads `cargo test` as it prints: stable Rust has no report.
#[derive(Default)]
pub struct CargoOutput {
    pub tests: Vec<TestResult>,
    /// The failed test whose output is being shown.
    shown: Option<usize>,
}

impl CargoOutput {
    pub fn read(&mut self, line: &str) {
        if let Some(name) = line.strip_circumfix("---- ", " stdout ----") {
            self.shown = self.tests.iter().rposition(|test| test.name == name);
        } else if line == "failures:" || line.starts_with("test result: ") {
            self.shown = None;
        } else if let Some(test) = self.shown.and_then(|at| self.tests.get_mut(at)) {
            let mut place = line.split_once(" panicked at ").into_iter().flat_map(|(_, place)| place.split(':'));
            if let (Some(file), Some(line)) = (place.next(), place.next()) {
                (test.file, test.line) = (file.into(), line.parse().ok());
            }
            test.message.extend(
                [line, "\n"].into_iter().filter(|_| test.line.is_some()).take(if test.message.len() < 8000 {
                    2
                } else {
                    0
                }),
            );
        } else if let Some((name, word)) = line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... ")) {
            let status = match word {
                "ok" => Status::Passed,
                "FAILED" => Status::Failed,
                _ => Status::Skipped,
            };
            self.tests.push(TestResult {
                name: name.trim_end_matches(" - should panic").into(),
                status,
                ..TestResult::default()
            });
        }
    }
}
