//! The one table of REST routes. A handler's arguments come from the path, the query and the JSON body.

use actix_web::http::{Method, StatusCode};

use crate::api::{
    ask, cases, config, debugging, executions, logs, metrics, projects, runs, sessions, settings, system, templates,
    traces,
};
use crate::operation::Operation;
use crate::tools::{browser, recording, tasks};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub status: StatusCode,
    pub summary: &'static str,
    pub operation: Operation,
}

/// `line` is the method and path, and then the status if it is not 200.
fn route(line: &'static str, operation: Operation, summary: &'static str) -> Route {
    let mut words = line.split(' ');
    let (method, path) =
        (words.next().and_then(|it| it.parse().ok()).unwrap_or_default(), words.next().unwrap_or_default());
    Route { method, path, status: words.next().and_then(|it| it.parse().ok()).unwrap_or_default(), summary, operation }
}

/// Where two paths could match, the earlier wins.
pub fn table() -> Vec<Route> {
    use Operation as Op;
    vec![
        route("GET /api/projects", Op::new(projects::list), "The projects, newest first"),
        route("POST /api/projects 201", Op::new(projects::create), "Creates a project"),
        route("GET /api/projects/{project_id}", Op::new(projects::get), "A project"),
        route("PUT /api/projects/{project_id}", Op::new(projects::update), "Changes a project"),
        route(
            "DELETE /api/projects/{project_id} 204",
            Op::new(projects::delete),
            "Deletes a project and the cases that Rehearse created in it",
        ),
        route("GET /api/cases/project/{project_id}", Op::new(cases::list), "A project's cases, newest first"),
        route("POST /api/cases/project/{project_id}", Op::new(cases::create), "Creates a case"),
        route("POST /api/cases/batch-delete", Op::new(cases::delete_many), "Deletes several cases"),
        route("POST /api/cases/validate-dsl", Op::new(cases::lint), "Every mistake in a test's text"),
        route("GET /api/cases/{case_id}", Op::new(cases::get), "A case with its text"),
        route("PUT /api/cases/{case_id}", Op::new(cases::update), "Changes a case"),
        route("DELETE /api/cases/{case_id}", Op::new(cases::delete), "Deletes a case"),
        route(
            "POST /api/parser/validate",
            Op::new(cases::parse),
            "The same verdict as validate-dsl, in the parser's shape",
        ),
        route("POST /api/execution/run", Op::new(executions::run_case), "Starts a case"),
        route("POST /api/execution/stop/{execution_id}", Op::new(executions::stop), "Stops a run"),
        route("GET /api/execution/status/{execution_id}", Op::new(executions::status), "A run's state"),
        route("GET /api/execution/history", Op::new(executions::history), "A page of history, newest first"),
        route(
            "GET /api/execution/project/{project_id}/history",
            Op::new(executions::history),
            "A page of one project's history",
        ),
        route("GET /api/execution/paused/list", Op::new(executions::paused), "The runs that wait for a selector"),
        route("POST /api/execution/batch/run", Op::new(executions::run_batch), "Runs cases one after another"),
        route(
            "GET /api/execution/batch/{batch_id}",
            Op::new(executions::batch),
            "A batch's state; `completed` only if all passed",
        ),
        route("GET /api/execution/{execution_id}/results", Op::new(executions::results), "Every step of a run"),
        route(
            "GET /api/execution/{execution_id}/diagnostics",
            Op::new(executions::diagnostics),
            "Console messages, page errors and failed requests",
        ),
        route(
            "GET /api/execution/{execution_id}/ai-pending-state",
            Op::new(executions::question),
            "What a paused run is looking for",
        ),
        route(
            "POST /api/execution/{execution_id}/submit-selector",
            Op::new(executions::submit),
            "Gives a paused run its selector",
        ),
        route(
            "POST /api/execution/test",
            Op::new(debugging::run),
            "Runs a test file or folder, with plugins and a pause",
        ),
        route("POST /api/execution/{execution_id}/continue", Op::new(debugging::resume), "Lets a paused test go on"),
        route(
            "POST /api/execution/{execution_id}/repair",
            Op::new(debugging::repair),
            "Applies a failure's repair, if a replay passes",
        ),
        route(
            "GET /api/traces/{id}",
            Op::new(traces::get),
            "How many files of each kind an execution or session recorded",
        ),
        route("GET /api/traces/{id}/{kind}", Op::new(traces::list), "The names of a trace's files of one kind"),
        route("GET /api/traces/{id}/{kind}/{index}", Op::new(traces::read), "One file of a trace"),
        route("GET /api/templates", Op::new(templates::list), "The templates, most used first"),
        route("POST /api/templates 201", Op::new(templates::create), "Creates a template"),
        route("GET /api/templates/categories/list", Op::new(templates::categories), "The usual categories"),
        route(
            "POST /api/templates/from-case/{project_id}/{case_id}",
            Op::new(templates::from_case),
            "Makes a template of a case",
        ),
        route("GET /api/templates/{template_id}", Op::new(templates::get), "A template"),
        route("PUT /api/templates/{template_id}", Op::new(templates::update), "Changes a template"),
        route("DELETE /api/templates/{template_id} 204", Op::new(templates::delete), "Deletes a template"),
        route(
            "POST /api/templates/{template_id}/instantiate",
            Op::new(templates::instantiate),
            "Creates a case from a template",
        ),
        route("GET /api/settings", Op::new(settings::get), "The settings that a client may change"),
        route("POST /api/settings", Op::new(settings::change), "Merges changes into the settings"),
        route("POST /api/settings/reset", Op::new(settings::reset), "Drops the changes to one section, or all"),
        route("GET /api/config", Op::new(config::get), "Every setting in effect, with secrets as ***"),
        route("PUT /api/config", Op::new(config::change), "Changes settings, all or none"),
        route(
            "GET /api/config/fields",
            Op::new(config::fields),
            "Each setting's help, default and value, and whether it needs a restart",
        ),
        route(
            "PUT /api/config/{key}",
            Op::new(config::change_one),
            "Changes one setting or, without a value, resets it",
        ),
        route("GET /api/runs", Op::new(runs::list), "The runs of every project on the data folder, newest first"),
        route("POST /api/runs", Op::new(runs::start), "Starts test files, with a trace"),
        route("GET /api/runs/suites", Op::new(runs::suites), "The projects and suites that have runs"),
        route("GET /api/runs/{id}", Op::new(runs::get), "A run with its timeline"),
        route("GET /api/runs/{id}/file", Op::new(runs::file), "A picture or video that a timeline names"),
        route(
            "POST /api/run-tests",
            Op::new(runs::run_suites),
            "Runs suites, or what files affect, and answers with their results",
        ),
        route("GET /api/test-results", Op::new(runs::suite_results), "The latest 100 results of suites"),
        route("GET /api/metrics", Op::new(metrics::get), "What the history adds up to"),
        route("POST /api/metrics/complexity", Op::new(metrics::measure), "Measures the whole project's complexity"),
        route("GET /api/sessions", Op::new(sessions::list), "The open sessions, and the pages of running tests"),
        route("POST /api/sessions", Op::new(browser::start), "Opens a session; the message begins with its id"),
        route("DELETE /api/sessions/{session}", Op::new(browser::stop), "Ends a session"),
        route(
            "POST /api/sessions/{session}/save",
            Op::new(recording::save_case),
            "Saves a session's steps as a test, and replays it",
        ),
        route("POST /api/sessions/{sessionId}/interact", Op::new(tasks::interact), "Answers, pauses or closes a task"),
        route("GET /api/sessions/{id}/picture", Op::new(sessions::picture), "The page as it is now"),
        route("GET /api/sessions/{id}/selector", Op::new(sessions::selector), "A selector for the control at a point"),
        route("POST /api/sessions/{id}/hold", Op::new(sessions::hold), "Takes the page over, or hands it back"),
        route(
            "POST /api/sessions/{id}/input",
            Op::new(sessions::input),
            "Acts on a page that is taken over, and records it",
        ),
        route("GET /api/processes", Op::new(system::processes), "The processes on the data folder"),
        route("GET /api/status", Op::new(system::status), "The watcher, tunnel, heartbeat, actors and machine"),
        route("POST /api/agent/{action}", Op::new(system::steer_watcher), "Starts, stops or restarts the watcher"),
        route("POST /api/tunnel/{action}", Op::new(system::steer_tunnel), "Starts, stops or restarts the tunnel"),
        route(
            "POST /api/heartbeat/{action}",
            Op::new(system::steer_heartbeat),
            "Starts, stops or restarts the heartbeat",
        ),
        route("GET /api/logs", Op::new(logs::list), "The log of all processes, oldest first"),
        route("DELETE /api/logs", Op::new(logs::clear), "Empties the log"),
        route("POST /api/prompt", Op::new(ask::answer), "Carries out a request in plain English"),
    ]
}
