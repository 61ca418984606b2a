//! Cases, and the validation of their text.

use rehearse_actors::{Error, Result};
use rehearse_lang::Problem;
use rehearse_store::{Case, CaseChange};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::projects::ProjectId;
use crate::operation::{Call, pick, with};

#[derive(Deserialize, JsonSchema)]
pub struct CaseId {
    pub case_id: String,
    pub project_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NewCase {
    project_id: String,
    name: String,
    description: Option<String>,
    dsl_content: Option<String>,
    execution_mode: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Change {
    case_id: String,
    /// As it was read. If the file has changed since, the answer is 409.
    #[schemars(with = "Option<String>")]
    version: Option<uuid::Uuid>,
    name: Option<String>,
    description: Option<String>,
    dsl_content: Option<String>,
    execution_mode: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CaseIds {
    case_ids: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Yaml {
    /// The text of a test file.
    pub dsl_yaml: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Content {
    /// The case whose folder the paths in the text start from.
    case_id: Option<String>,
    dsl_content: String,
}

pub async fn list(call: Call, ProjectId { project_id }: ProjectId) -> Result<Value> {
    let mut cases = call.service.summarize(call.service.cases(Some(project_id)).await?).await?;
    cases.sort_by_key(|case| std::cmp::Reverse(case.created_at));
    Ok(json!(cases))
}

async fn with_text(call: &Call, case: Case) -> Result<Value> {
    let file = case.clone();
    let source = call.service.store(move |_| file.source()).await?;
    Ok(with(
        json!(call.service.summary(case).await?),
        json!({ "version": Case::version_of(&source), "dsl_content": source }),
    ))
}

pub async fn get(call: Call, CaseId { case_id, project_id }: CaseId) -> Result<Value> {
    with_text(&call, call.service.case(project_id, case_id).await?).await
}

pub async fn create(
    call: Call,
    NewCase { project_id, name, description, dsl_content, execution_mode }: NewCase,
) -> Result<Value> {
    let change =
        CaseChange { name: Some(name), description, execution_mode, source: dsl_content, ..CaseChange::default() };
    Ok(json!(call.service.save_case(Some(project_id), None, change).await?))
}

pub async fn update(
    call: Call,
    Change { case_id, version, name, description, dsl_content, execution_mode }: Change,
) -> Result<Value> {
    call.service.case(None, case_id.clone()).await?;
    let change = CaseChange { name, description, execution_mode, source: dsl_content, version, template_id: None };
    call.service.save_case(None, Some(case_id.clone()), change).await?;
    get(call, CaseId { case_id, project_id: None }).await
}

pub async fn delete(call: Call, CaseId { case_id, project_id }: CaseId) -> Result<Value> {
    let case = call.service.summary(call.service.case(project_id.clone(), case_id.clone()).await?).await?;
    call.service.store(move |storage| storage.library.delete_case(project_id.as_deref(), &case_id)).await?;
    Ok(json!({ "id": case.id, "name": case.name, "message": "The case is deleted" }))
}

pub async fn delete_many(call: Call, CaseIds { case_ids }: CaseIds) -> Result<Value> {
    let (mut deleted, mut not_found) = (Vec::new(), Vec::new());
    for case_id in case_ids {
        match delete(call.clone(), CaseId { case_id: case_id.clone(), project_id: None }).await {
            Ok(_) => deleted.push(case_id),
            Err(Error::NotFound(_)) => not_found.push(case_id),
            Err(other) => return Err(other),
        }
    }
    Ok(json!({ "message": format!("{} deleted", deleted.len()), "deleted": deleted, "not_found": not_found }))
}

/// The one verdict on a text, which each validating tool and route reshapes.
async fn verdict(call: Call, source: String, folder: Option<std::path::PathBuf>) -> Result<Value> {
    const MAX_LISTED: usize = 100;
    let loaded = call.service.validate(source, folder).await?;
    let problems = &loaded.as_ref().map_or_else(|findings| findings, |file| &file.warnings).problems;
    let (errors, warnings): (Vec<&Problem>, Vec<&Problem>) =
        problems.iter().take(MAX_LISTED).partition(|problem| problem.is_error());
    let lines = |problems: &[&Problem]| problems.iter().map(ToString::to_string).collect::<Vec<_>>();
    let document = loaded.as_ref().ok().map(|file| &file.document);
    Ok(json!({
        "valid": loaded.is_ok(),
        "case_name": document.and_then(|document| document.name()),
        "step_count": document.map_or(0, |document| document.steps.len()),
        "variables": document.into_iter().flat_map(|document| document.vars.keys()).collect::<Vec<_>>(),
        "errors": lines(&errors), "warnings": lines(&warnings), "error_details": errors, "warning_details": warnings,
    }))
}

pub async fn validate(call: Call, Yaml { dsl_yaml }: Yaml) -> Result<Value> {
    verdict(call, dsl_yaml, None).await
}

pub async fn lint(call: Call, Content { case_id, dsl_content }: Content) -> Result<Value> {
    let folder = match case_id {
        Some(id) => Some(call.service.case(None, id).await?.path.with_file_name("")),
        None => None,
    };
    verdict(call, dsl_content, folder).await
}

pub async fn parse(call: Call, Yaml { dsl_yaml }: Yaml) -> Result<Value> {
    let stage = if dsl_yaml.trim().is_empty() {
        "empty_input"
    } else {
        rehearse_lang::yaml::parse(&dsl_yaml).map_or("yaml_syntax", |_| "dsl_schema")
    };
    let verdict = validate(call, Yaml { dsl_yaml }).await?;
    let Some(errors @ [first, ..]) = verdict["error_details"].as_array().map(Vec::as_slice) else {
        let details = pick(&verdict, "case_name step_count variables");
        return Ok(
            json!({ "valid": true, "message": "The test is valid", "error_type": null, "details": details, "line": null, "hint": null }),
        );
    };
    let detail = |error: &Value| json!({ "field": format!("{}:{}", error["line"], error["column"]), "error": error["message"], "type": stage });
    Ok(json!({
        "valid": false, "message": verdict["errors"][0], "error_type": stage, "details": errors.iter().map(detail).collect::<Vec<_>>(),
        "line": first["line"].as_u64().map(|line| line.saturating_sub(1)), "hint": first["fix"],
    }))
}
