//! The `projects` toolset.

use rehearse_actors::Result;
use serde_json::{Value, json};

use super::{Tool, tool};
use crate::api::projects::ProjectId;
use crate::api::{cases, executions, projects, templates};
use crate::operation::{Call, Operation, with};

pub fn tools() -> Vec<Tool> {
    vec![
        tool(
            "list_projects",
            Operation::new(projects::list),
            "Lists the projects, newest first. A project is a folder of tests.",
        ),
        tool("get_project", Operation::new(project_with_cases), "A project and its cases."),
        tool("create_project", Operation::new(projects::create), "Creates a project."),
        tool(
            "delete_project",
            Operation::new(projects::delete),
            "Deletes a project and the cases that Rehearse created in it. Its history stays.",
        ),
        tool("get_case", Operation::new(cases::get), "A case with its YAML."),
        tool("delete_case", Operation::new(cases::delete), "Deletes a case's file."),
        tool(
            "run_case",
            Operation::new(executions::run_case),
            "Starts a case, and replies at once with its execution_id.",
        ),
        tool(
            "run_project",
            Operation::new(executions::run_project),
            "Starts a project's cases in parallel. The reply's execution_id stands for all of them.",
        ),
        tool("stop_execution", Operation::new(executions::stop), "Stops a run and every process that it started."),
        tool(
            "get_execution_log",
            Operation::new(executions::results),
            "Every step of a run, nested ones included, with its output.",
        ),
        tool(
            "get_execution_diagnostics",
            Operation::new(executions::diagnostics),
            "A run's console messages, page errors and failed requests.",
        ),
        tool("list_paused_executions", Operation::new(executions::paused), "The runs that wait for a selector."),
        tool("list_templates", Operation::new(templates::list), "Lists the templates, built-in ones included."),
        tool("get_template", Operation::new(templates::get), "A template with its variables and text."),
        tool("create_template", Operation::new(templates::create), "Creates a template."),
        tool("update_template", Operation::new(templates::update), "Changes the given fields of a template."),
        tool("delete_template", Operation::new(templates::delete), "Deletes a template."),
        tool(
            "instantiate_template",
            Operation::new(templates::instantiate),
            "Creates a case from a template. The project `default` always exists.",
        ),
        tool("create_template_from_case", Operation::new(templates::from_case), "Makes a template of a case."),
    ]
}

async fn project_with_cases(call: Call, ProjectId { project_id }: ProjectId) -> Result<Value> {
    let project = projects::get(call.clone(), ProjectId { project_id: project_id.clone() }).await?;
    Ok(with(project, json!({ "cases": cases::list(call, ProjectId { project_id }).await? })))
}
