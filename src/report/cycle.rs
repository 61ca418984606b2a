//! A choice of tests, and how they went, as text for people and agents.

use rehearse_actors::watch::{ComplexityReport, CoverageView, Cycle, Selection};
use rehearse_base::text::{clip, count};
use rehearse_base::time::Seconds;
use rehearse_changes::select::Scope;
use rehearse_changes::suites::{Status, SuiteResult, TestResult};
use rehearse_runner::Failure;
use rehearse_runner::explore::Reply;
use rehearse_runner::record::{self, Record};

/// How much is spelt out.
#[derive(Clone, Copy)]
pub struct Detail {
    items: usize,
    chars: usize,
}

impl Detail {
    pub const FULL: Self = Self { items: usize::MAX, chars: usize::MAX };
    /// For an agent's context, or a terminal that scrolls.
    pub const BRIEF: Self = Self { items: 8, chars: 700 };

    fn list(self, lines: impl Iterator<Item = String>) -> String {
        let lines: Vec<_> = lines.collect();
        let more =
            lines.len().checked_sub(self.items).filter(|more| *more > 0).map(|more| format!("  and {more} more"));
        lines.into_iter().take(self.items).chain(more).map(|line| format!("\n{line}")).collect()
    }
}

pub fn scope(suite: &str, scope: &Scope, detail: Detail) -> String {
    match scope {
        Scope::Whole(reason) => format!("{suite}: everything, as {reason}"),
        Scope::Tests(tests) => {
            format!(
                "{suite}: {} chosen{}",
                tests.len(),
                detail.list(tests.iter().map(|(test, why)| format!("  {test}: {why}")))
            )
        }
    }
}

pub fn selection(selection: &Selection, detail: Detail) -> String {
    match &selection.suites[..] {
        [] => format!("No test is affected by {}.", count(selection.changed.len(), "changed file")),
        suites => suites.iter().map(|it| scope(&it.suite, &it.scope, detail)).collect::<Vec<_>>().join("\n"),
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n    {line}").trim_end_matches(' ').to_string()).collect()
}

fn suite(result: &SuiteResult, detail: Detail) -> String {
    let verdict = match result.status {
        Status::Passed => "passed",
        Status::TimedOut => "TIMED OUT",
        Status::Cancelled => "was cancelled",
        Status::NothingRan | Status::Skipped => "RAN NOTHING",
        Status::Failed => "FAILED",
    };
    let tally = [(Status::Passed, "passed"), (Status::Failed, "failed"), (Status::Skipped, "skipped")];
    let tally =
        tally.into_iter().map(|(status, word)| (result.with(status).count(), word)).filter(|(number, _)| *number > 0);
    let tally: Vec<_> = tally.map(|(number, word)| format!("{number} {word}")).chain(result.problem.clone()).collect();
    let failure = |TestResult { name, file, line, message, .. }: &TestResult| {
        let place = line.map_or(file.clone(), |line| format!("{file}:{line}"));
        format!("  {}{}", format!("{place} {name}").trim_start(), indented(&clip(message, detail.chars)))
    };
    let passed_over =
        result.passed_over.iter().map(|file| format!("  {file} did not run: it is no test by this runner's settings"));
    // Without a failed test to point to, the runner's last words are the only clue.
    let output = (result.problem.is_some() && result.status != Status::Cancelled).then_some(&result.output);
    let output = output.map(|text| {
        text.char_indices().rev().nth(detail.chars.saturating_mul(2)).map_or(&text[..], |(at, _)| &text[at..])
    });
    format!(
        "{} {verdict} in {}: {}{}{}",
        result.suite,
        Seconds(std::time::Duration::from_millis(result.duration_ms)),
        tally.join(", "),
        detail.list(result.with(Status::Failed).map(failure).chain(passed_over)),
        indented(output.unwrap_or_default())
    )
}

pub fn results(cycle: &Cycle, detail: Detail) -> String {
    let shown =
        cycle.coverage.iter().map(|view| coverage(&CoverageView { shortfalls: Vec::new(), ..view.clone() }, detail));
    let lines = cycle
        .results
        .iter()
        .map(|result| suite(result, detail))
        .chain(shown)
        .chain(cycle.shortfalls.iter().map(missed));
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.is_empty() { selection(&cycle.selection, detail) } else { text }
}

/// The choice, and then the results.
pub fn whole(cycle: &Cycle, detail: Detail) -> String {
    let chosen = Some(&cycle.selection).filter(|it| !it.suites.is_empty()).map(|it| selection(it, detail) + "\n\n");
    chosen.unwrap_or_default() + &results(cycle, detail)
}

/// The same for an agent, as an error unless every suite passed.
pub fn reply(cycle: &Cycle) -> Reply {
    let failure = cycle.has_failed().then(|| Failure::error("not every suite passed"));
    Reply { text: whole(cycle, Detail::BRIEF), failure, ..Reply::default() }
}

fn missed(shortfall: &String) -> String {
    format!("Coverage FAILED: {shortfall}")
}

/// "3-5, 9".
fn ranges(lines: &[u32]) -> String {
    let range = |run: &[u32]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    lines.chunk_by(|a, b| b - a == 1).map(range).collect::<Vec<_>>().join(", ")
}

pub fn coverage(view: &CoverageView, detail: Detail) -> String {
    let measures: Vec<_> =
        view.coverage.iter().filter_map(|(name, covered)| Some(format!("{}% of {name}", (*covered)?))).collect();
    let standing = if view.is_partial { "a partial run".into() } else { format!("{:?}", view.trend).to_lowercase() };
    let uncovered = view
        .uncovered_changed_lines
        .iter()
        .map(|(path, lines)| format!("  changed and not covered: {path}:{}", ranges(lines)));
    let advice = detail.list(uncovered.chain(view.recommendations.iter().map(|line| format!("  {line}"))));
    format!("Coverage ({standing}): {}{advice}{}", measures.join(", "), detail.list(view.shortfalls.iter().map(missed)))
}

pub fn complexity_summary(report: &ComplexityReport, warning: u32) -> String {
    let (all, high) = report
        .reports
        .iter()
        .fold((0, 0), |(all, high), it| (all + it.nodes.len(), high + it.high_complexity_nodes.len()));
    format!(
        "{} in {}; {high} with a complexity of {warning} or more.",
        count(all, "function"),
        count(report.reports.len(), "file")
    )
}

/// For the JUnit and HTML reports. What went wrong outside a test counts as a failed one.
pub fn records(cycle: &Cycle) -> Vec<Record> {
    let failed = |name: &str, why: String| TestResult {
        name: name.into(),
        file: name.into(),
        message: why,
        ..TestResult::default()
    };
    let unexplained =
        cycle.results.iter().filter(|it| it.status != Status::Passed && it.with(Status::Failed).next().is_none());
    let others = unexplained
        .map(|it| failed(&it.suite, suite(it, Detail::FULL)))
        .chain(cycle.shortfalls.iter().map(|it| failed("coverage", it.clone())));
    let record = |TestResult { name, file, status, duration_ms, message, .. }| Record {
        name,
        file,
        duration_ms,
        error_message: Some(message).filter(|message| !message.is_empty()),
        status: match status {
            Status::Passed => record::Status::Completed,
            Status::Skipped => record::Status::Skipped,
            _ => record::Status::Failed,
        },
        start_time: chrono::Utc::now(),
        ..Record::default()
    };
    cycle.results.iter().flat_map(|result| result.tests.clone()).chain(others).map(record).collect()
}
