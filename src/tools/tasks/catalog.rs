//! Searching sessions, tests and runs, and running tests.

use rehearse_actors::tasks::RunTests;
use rehearse_actors::{Error, Result};
use rehearse_base::text::{clip, count};
use rehearse_outside::hosted::{RunSearch, Search, Session};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{promptly, to_its_end};
use crate::operation::{Call, Output, pick, with};

#[derive(Deserialize, JsonSchema)]
pub struct Page {
    /// Default 10.
    limit: Option<u32>,
    offset: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct SessionQuery {
    /// A part of the task, URL or status.
    query: Option<String>,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize, JsonSchema)]
pub struct TestQuery {
    #[serde(rename = "testId")]
    test_id: Option<String>,
    query: Option<String>,
    self_only: Option<bool>,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize, JsonSchema)]
pub struct Batch {
    test_ids: Vec<String>,
    app_config_id: Option<String>,
    /// Hosted only: your own Playwright server.
    ws_url: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunQuery {
    test_id: Option<String>,
    run_id: Option<String>,
    #[serde(flatten)]
    page: Page,
}

impl Page {
    fn search(self, query: Option<String>) -> Result<Search> {
        let limit = crate::api::executions::page_size(self.limit.map(i64::from), 10)?.into();
        Ok(Search { limit, offset: self.offset.unwrap_or(0), query })
    }
}

fn paging(Search { limit, offset, .. }: &Search, shown: usize) -> Value {
    let note = if shown < *limit as usize {
        "There are no more.".into()
    } else {
        format!("There may be more from offset {}.", offset.saturating_add(*limit))
    };
    json!({ "displayed": shown, "limit": limit, "offset": offset, "note": note })
}

fn session_summary(session: &Session) -> Value {
    let data = &session.data;
    let activity =
        data.last_done.as_ref().map_or("No result yet".into(), |done| format!("Has a result: {}", done.status));
    json!({
        "id": session.id, "status": session.status, "createdAt": session.created_at, "source": session.source,
        "note": "monitor_session has the details",
        "data": {
            "status": session.status(), "url": data.liveview_url.as_ref().or(data.page_url.as_ref()), "task": clip(session.task(), 300),
            "test_id": data.test_id, "agent_id": data.agent_id, "liveview_url": data.liveview_url,
            "hasPendingInput": data.pending_user_input.is_some(), "lastActivity": activity,
            "historyCount": data.history.len(), "blocksCount": data.blocks.len(),
        },
    })
}

fn test_summary(test: &Value) -> Value {
    let mut summary = pick(test, "id name description url task status created_at dependency_test_ids");
    for field in ["description", "task"] {
        summary[field] = test[field].as_str().map(|text| clip(text, 60).replace('…', "...")).into();
    }
    with(summary, json!({ "note": "Give its testId for all of it" }))
}

pub async fn sessions(call: Call, SessionQuery { query, page }: SessionQuery) -> Result<Value> {
    let search = page.search(query)?;
    let found: Vec<_> =
        call.service.backend().await?.sessions(search.clone()).await?.iter().map(session_summary).collect();
    Ok(with(
        json!({ "sessions": found, "query": search.query.as_deref().unwrap_or("none") }),
        paging(&search, found.len()),
    ))
}

pub async fn tests(call: Call, TestQuery { test_id, query, self_only, page }: TestQuery) -> Result<String> {
    let (backend, self_only) = (call.service.backend().await?, self_only == Some(true));
    if let Some(id) = test_id {
        return Ok(format!("Found the test:\n{:#}", backend.test(&id, self_only).await?));
    }
    let found: Vec<_> = backend.tests(page.search(query)?, self_only).await?.iter().map(test_summary).collect();
    Ok(match &found[..] {
        [] => "No automated tests were found. start_automated_session saves one when its check holds.".into(),
        [only] => format!("Found 1 test:\n{only:#}"),
        several => format!("Found {}:\n{:#}", count(several.len(), "test"), json!(several)),
    })
}

pub async fn run(call: Call, Batch { test_ids, app_config_id, ws_url }: Batch) -> Result<Output> {
    let (service, request) =
        (call.service.clone(), RunTests { test_ids: test_ids.clone(), app_config_id: app_config_id.clone(), ws_url });
    let started = async move {
        if request.test_ids.is_empty() {
            return Err(Error::invalid("`test_ids` is empty"));
        }
        service.backend().await?.run(request).await
    };
    Ok(match to_its_end(&call, "search_automated_test_runs will list the runs.", started).await {
        Ok(started) => {
            let own = json!({ "success": true, "message": "The tests have started", "test_ids": test_ids, "app_config_id": app_config_id });
            with(with(own, started), json!({ "note": "search_automated_test_runs has the results, by run_id" })).into()
        }
        Err(error) => {
            let text = json!({ "success": false, "message": error.to_string(), "test_ids": test_ids }).to_string();
            Output::Text { text, is_error: true, picture: None }
        }
    })
}

pub async fn runs(call: Call, RunQuery { test_id, run_id, page }: RunQuery) -> Result<Value> {
    let filters =
        json!({ "test_id": test_id.as_deref().unwrap_or("none"), "run_id": run_id.as_deref().unwrap_or("none") });
    let (backend, page) = (call.service.backend().await?, page.search(None)?);
    let found = promptly(&call, backend.runs(RunSearch { test_id, run_id, page: page.clone() })).await?;
    Ok(with(json!({ "test_runs": found, "filters": filters }), paging(&page, found.len())))
}
