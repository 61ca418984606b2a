//! Istanbul's two JSON reports, LCOV and Cobertura.

use std::collections::BTreeMap;
use std::path::Path;

use rehearse_base::{paths, text};
use serde::Deserialize;

use super::{Count, FileCoverage, Report, Totals};
use crate::suites::reports::xml;
use crate::{Error, Result};

const MAX_REPORT_BYTES: usize = 512 << 20;

type Files = Vec<(String, FileCoverage)>;

/// Its relative paths start from `folder`, and all are made relative to `root`.
pub fn read(path: &Path, folder: &Path, root: &Path) -> Result<Report> {
    let text = text::read_up_to(path, MAX_REPORT_BYTES).map_err(|error| Error::at(path, error))?;
    let files = match text.trim_start().chars().next() {
        Some('{') => istanbul(&text),
        Some('<') => cobertura(&text, folder),
        _ => lcov(&text),
    };
    let files = files.map_err(|problem| Error::at(path, problem))?;
    if files.is_empty() {
        return Err(Error::at(path, "it covers no file, as Istanbul JSON, LCOV or Cobertura"));
    }
    let relative = |name: &str| {
        paths::display(root, &folder.join(name.replace('\\', "/")).components().collect::<std::path::PathBuf>())
    };
    Ok(files.into_iter().map(|(name, file)| (relative(&name), file)).collect())
}

fn istanbul(text: &str) -> Result<Files, String> {
    #[derive(Deserialize)]
    struct Position {
        line: u32,
    }
    #[derive(Deserialize)]
    struct Statement {
        start: Position,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Entry {
        statement_map: BTreeMap<String, Statement>,
        s: BTreeMap<String, i64>,
        f: BTreeMap<String, i64>,
        b: BTreeMap<String, Vec<Option<i64>>>,
        lines: Option<Count>,
        statements: Count,
        functions: Count,
        branches: Count,
    }

    let entries: BTreeMap<String, Entry> = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let file = |Entry { statement_map, s, f, b, lines, statements, functions, branches }| {
        if let Some(lines) = lines {
            return FileCoverage { totals: Totals { lines, statements, functions, branches }, lines: BTreeMap::new() };
        }
        let mut lines = BTreeMap::new();
        for (id, statement) in statement_map {
            *lines.entry(statement.start.line).or_default() |= s.get(&id).is_some_and(|hits| *hits > 0);
        }
        let [statements, functions] = [s, f].map(|hits| hits.values().map(|hits| *hits > 0).collect());
        let branches = b.values().flatten().map(|hits| *hits > Some(0)).collect();
        FileCoverage { totals: Totals { statements, functions, branches, ..Totals::default() }, lines }
    };
    Ok(entries.into_iter().filter(|(name, _)| name != "total").map(|(name, entry)| (name, file(entry))).collect())
}

fn lcov(text: &str) -> Result<Files, String> {
    let (mut files, mut open) = (Files::new(), None);
    for (line, number) in text.split('\n').flat_map(|line| line.trim_end().split('\r')).map(str::trim).zip(1..) {
        let (key, value) = line.split_once(':').unwrap_or((line, ""));
        let bad = || format!("line {number} is not LCOV: {}", text::clip(line, 60));
        let count = |text: &str| text.trim().parse::<u64>().map_err(|_| bad());
        match (key, &mut open) {
            ("SF", None) => open = Some((value.to_string(), FileCoverage::default())),
            ("end_of_record", Some(_)) => files.extend(open.take()),
            ("DA", Some((_, file))) => {
                let mut fields = value.split(',').map(|field| field.trim().parse::<f64>());
                let (Some(Ok(line)), Some(Ok(hits))) = (fields.next(), fields.next()) else { return Err(bad()) };
                *file.lines.entry(line as u32).or_default() |= hits > 0.0;
            }
            ("FNF", Some((_, file))) => file.totals.functions.total = count(value)?,
            ("FNH", Some((_, file))) => file.totals.functions.covered = count(value)?,
            ("BRF", Some((_, file))) => file.totals.branches.total = count(value)?,
            ("BRH", Some((_, file))) => file.totals.branches.covered = count(value)?,
            ("SF" | "DA" | "end_of_record", _) => return Err(bad()),
            _ if line.is_empty() || line.starts_with('#') || key.chars().all(|c| c.is_ascii_uppercase()) => {}
            _ => return Err(bad()),
        }
    }
    open.map_or(Ok(files), |(name, _)| Err(format!("it ends in the middle of {name}")))
}

fn cobertura(text: &str, folder: &Path) -> Result<Files, String> {
    let document = xml(text)?;
    let sources: Vec<_> =
        document.descendants().filter(|it| it.has_tag_name("source")).filter_map(|it| it.text()).collect();
    let hit = |line: roxmltree::Node| {
        line.attribute("hits").and_then(|hits| hits.parse::<f64>().ok()).is_some_and(|hits| hits > 0.0)
    };
    let mut files: BTreeMap<String, FileCoverage> = BTreeMap::new();
    for class in document.descendants().filter(|it| it.has_tag_name("class")) {
        let name = class.attribute("filename").ok_or("a class has no filename")?;
        let found = sources.iter().map(|source| folder.join(source.trim()).join(name)).find(|path| path.exists());
        let file = files.entry(found.map_or(name.into(), |path| path.to_string_lossy().into())).or_default();
        let methods =
            class.descendants().filter(|it| it.has_tag_name("method")).map(|method| method.descendants().any(hit));
        file.totals.functions = [file.totals.functions, methods.collect()].into_iter().sum();
        for line in class
            .children()
            .filter(|it| it.has_tag_name("lines"))
            .flat_map(|it| it.children())
            .filter(|it| it.is_element())
        {
            let number = line.attribute("number").and_then(|it| it.parse().ok()).ok_or("a line has no number")?;
            *file.lines.entry(number).or_default() |= hit(line);
            let branches = line
                .attribute("condition-coverage")
                .and_then(|it| it.split_once('(')?.1.trim_end_matches(')').split_once('/'));
            let branches = branches.and_then(|(covered, total)| {
                Some(Count { covered: covered.parse().ok()?, total: total.parse().ok()? })
            });
            file.totals.branches = branches.into_iter().chain([file.totals.branches]).sum();
        }
    }
    Ok(files.into_iter().collect())
}
