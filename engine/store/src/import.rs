//! Brings over an OpenTester data folder, which is only read. Running it again adds only what is new.

use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Local, NaiveDateTime, Utc};
use rehearse_base::secrets::Secrets;
use rehearse_lang::yaml::{self, Node};
use rehearse_runner::record::{Progress, Record, Verdict};
use rehearse_runner::{Cause, Failure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{CaseChange, Project, Result, Storage, StoreError, TargetType, Template, at};

#[derive(Debug, Default)]
pub struct Imported {
    pub projects: usize,
    pub cases: Vec<PathBuf>,
    pub templates: usize,
    pub executions: usize,
    /// The files that could not be brought over, and why.
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
struct OldProject {
    id: String,
    name: String,
    target: OldTarget,
    #[serde(default)]
    cases: indexmap::IndexMap<String, OldCase>,
    prd_content: Option<String>,
    created_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct OldTarget {
    r#type: TargetType,
}

#[derive(Deserialize)]
struct OldCase {
    name: String,
    description: Option<String>,
    dsl_content: Option<String>,
    execution_mode: Option<String>,
    template_id: Option<String>,
}

/// `secrets` are masked in the history, where OpenTester kept commands as they ran.
pub fn import_opentester(storage: &mut Storage, source: &Path, secrets: &Secrets) -> Result<Imported> {
    if !["projects", "templates", "executions"].iter().any(|folder| source.join(folder).is_dir()) {
        return Err(StoreError::Invalid(format!(
            "{} has no projects, templates or executions folder",
            source.display()
        )));
    }
    let mut done = Imported::default();
    each(&source.join("projects"), &mut done, |old, done| project(storage, old, done));
    each(&source.join("templates"), &mut done, |mut template: Template, done| {
        if storage.templates.get(&template.id).is_err() {
            template.dsl_template = marked(&template.dsl_template);
            storage.templates.save(&template)?;
            done.templates += 1;
        }
        Ok(())
    });
    each(&source.join("executions"), &mut done, |mut old: Value, done| {
        secrets.mask_json(&mut old);
        let mut record: Record = serde_json::from_value(old)?;
        if record.execution_id.is_nil() {
            return Err(StoreError::Invalid("it has no execution_id".into()));
        }
        if storage.history.find(record.execution_id)?.is_empty() {
            record.run_id = record.execution_id;
            let cut_off = Failure::new(Cause::Internal, "the run was cut off: OpenTester ended before it did");
            record.apply(Progress::Finished(Verdict::Failed(cut_off)));
            record.duration_ms = record.results.iter().map(|step| step.duration_ms).sum::<f64>() as u64;
            storage.history.save(&[record])?;
            done.executions += 1;
        }
        Ok(())
    });
    Ok(done)
}

fn project(storage: &Storage, old: OldProject, done: &mut Imported) -> Result<()> {
    let library = &storage.library;
    if library.project(&old.id).is_err() {
        let mut project = Project::new(old.name, old.target.r#type);
        (project.id, project.prd_content) = (old.id.clone(), old.prd_content);
        project.created_at = old.created_at.unwrap_or(project.created_at);
        library.create_project(project)?;
        done.projects += 1;
    }
    let known = library.cases(&library.project(&old.id)?)?;
    for (id, case) in old.cases.into_iter().filter(|(id, _)| !known.iter().any(|case| case.entry.id == *id)) {
        let OldCase { name, description, dsl_content, execution_mode, template_id } = case;
        let source = dsl_content.filter(|text| !text.trim().is_empty()).as_deref().map(marked);
        match library.save_case(
            Some(&old.id),
            Some(&id),
            CaseChange { name: Some(name), description, execution_mode, template_id, source, version: None },
        ) {
            Ok(case) => done.cases.push(case.path),
            Err(error) => done.problems.push(format!("case {id}: {error}")),
        }
    }
    Ok(())
}

/// The text with `version: "1.0"`, which keeps OpenTester's reading of it.
fn marked(text: &str) -> String {
    const VERSION: &str = "version: \"1.0\"";
    let root = yaml::parse(text).ok();
    let version = root.as_ref().and_then(|root| root.get("version"));
    let mut lines: Vec<String> = text.trim_start_matches('\u{feff}').split_inclusive('\n').map(String::from).collect();
    let is_preamble = |line: &String| {
        line.trim().is_empty() || ["#", "%", "---"].iter().any(|start| line.trim_start().starts_with(start))
    };
    let first = lines.iter().position(|line| !is_preamble(line)).unwrap_or(0);
    let indent = lines.get(first).map_or(String::new(), |line| line[..line.len() - line.trim_start().len()].into());
    let own_line = lines.iter().position(|line| line.starts_with(&format!("{indent}version:")));
    match (version.and_then(Node::text), own_line, lines.get_mut(first)) {
        (Some("1.0"), ..) => {}
        (_, Some(index), _) => lines[index] = format!("{indent}{VERSION}\n"),
        (.., Some(line)) if line.trim_start().starts_with('{') => {
            *line = line.replacen('{', &format!("{{{VERSION}, "), 1)
        }
        _ => lines.insert(first, format!("{indent}{VERSION}\n")),
    }
    lines.concat()
}

/// Gives each JSON file of a folder to `import`, and notes those that fail.
fn each<T: DeserializeOwned>(
    folder: &Path,
    done: &mut Imported,
    mut import: impl FnMut(T, &mut Imported) -> Result<()>,
) {
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    for path in files.iter().filter(|path| path.extension().is_some_and(|it| it == "json")) {
        // Executions embed their screenshots, so they may be larger than any file that people write.
        let read = fs::read_to_string(path)
            .map_err(at(path))
            .and_then(|json| Ok(serde_json::from_str(json.trim_start_matches('\u{feff}'))?));
        let imported = read.and_then(|mut json| {
            normalize(&mut json);
            import(serde_json::from_value(json)?, done)
        });
        done.problems.extend(imported.err().map(|error| format!("{}: {error}", path.display())));
    }
}

/// Drops nulls, and gives OpenTester's local times their zone.
fn normalize(json: &mut Value) {
    json.as_array_mut().into_iter().flatten().for_each(normalize);
    let Some(fields) = json.as_object_mut() else { return };
    fields.retain(|_, value| !value.is_null());
    for (key, value) in fields {
        let is_time = key.ends_with("_at") || key.ends_with("_time") || key == "timestamp";
        match value.as_str().filter(|_| is_time).and_then(|text| text.parse::<NaiveDateTime>().ok()) {
            Some(local) => {
                *value = local
                    .and_local_timezone(Local)
                    .earliest()
                    .map_or(local.and_utc(), |time| time.to_utc())
                    .to_rfc3339()
                    .into()
            }
            None => normalize(value),
        }
    }
}
