//! Projects.

use rehearse_actors::{Error, Result};
use rehearse_store::{DEFAULT_PROJECT, Library, Project, StoreError, TargetType};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::operation::{Call, NoArguments, pick, with};

#[derive(Deserialize, JsonSchema)]
pub struct ProjectId {
    pub project_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct NewProject {
    name: String,
    target_type: TargetType,
    prd_content: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ProjectChange {
    project_id: String,
    name: Option<String>,
    prd_content: Option<String>,
}

fn view(library: &Library, project: &Project) -> Result<Value, StoreError> {
    let counts = json!({ "case_count": library.cases(project)?.len(), "group_count": 0, "path": project.folder });
    Ok(with(pick(project, "id name target_type created_at updated_at prd_content"), counts))
}

/// The default project is listed once it has tests.
pub async fn list(call: Call, _: NoArguments) -> Result<Value> {
    let all: Vec<_> = call
        .service
        .store(|storage| storage.library.projects()?.iter().map(|it| view(&storage.library, it)).collect())
        .await?;
    Ok(all.into_iter().filter(|project| project["id"] != DEFAULT_PROJECT || project["case_count"] != 0).collect())
}

pub async fn get(call: Call, ProjectId { project_id }: ProjectId) -> Result<Value> {
    call.service.store(move |storage| view(&storage.library, &storage.library.project(&project_id)?)).await
}

pub async fn create(call: Call, NewProject { name, target_type, prd_content }: NewProject) -> Result<Value> {
    if name.trim().is_empty() {
        return Err(Error::invalid("the name is empty"));
    }
    let mut project = Project::new(name, target_type);
    project.prd_content = prd_content;
    call.service.store(move |storage| view(&storage.library, &storage.library.create_project(project)?)).await
}

pub async fn update(call: Call, ProjectChange { project_id, name, prd_content }: ProjectChange) -> Result<Value> {
    call.service
        .store(move |storage| view(&storage.library, &storage.library.update_project(&project_id, name, prd_content)?))
        .await
}

pub async fn delete(call: Call, ProjectId { project_id }: ProjectId) -> Result<Value> {
    let id = project_id.clone();
    let has_leftovers = call.service.store(move |storage| storage.library.delete_project(&id)).await?;
    let kept = if has_leftovers { "; files that Rehearse did not create are still in its folder" } else { "" };
    Ok(json!({ "id": project_id, "message": format!("The project is deleted{kept}") }))
}
