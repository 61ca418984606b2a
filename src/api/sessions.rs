//! Sessions, and the pages of running tests, for a person to watch and use.

use rehearse_actors::{Error, Result};
use rehearse_browser::Point;
use rehearse_runner::record::Record;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::operation::{Call, File, NoArguments, pick, uuid, with};

#[derive(Deserialize, JsonSchema)]
pub struct Id {
    /// A session's or an execution's.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct At {
    id: String,
    /// In pixels of the picture.
    x: f64,
    y: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Hold {
    id: String,
    /// While it is held, an agent's steps wait.
    held: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    id: String,
    /// `action` is move, click or check with `at: {x, y}`; drag with `at` and `to`; scroll with `at` and `by`; select
    /// with `at` and `option`; type with `text`; press with `key`; navigate with `url`; or dialog with `accept`.
    input: Map<String, Value>,
}

pub async fn list(call: Call, _: NoArguments) -> Result<Value> {
    let service = &call.service;
    let (open, screens, tasks, runs, (used, max)) = tokio::try_join!(
        service.sessions(),
        service.screens(),
        service.open_tasks(),
        service.open_runs(),
        service.slots()
    )?;
    let page = |id| json!({ "page": screens.get(&id).and_then(|screen| screen.state()) });
    let of_test = |record: &Record| {
        let question = record.ai_pending_state.as_ref().map(|it| pick(it, "description context rejected"));
        json!({ "id": record.execution_id, "name": record.name, "locator": question })
    };
    let tests = Vec::from_iter(runs.records.iter().map(|it| it.borrow()).map(|it| (it.execution_id, of_test(&it))));
    let sessions = open.iter().map(|session| {
        let task = tasks.iter().find(|task| task.id == session.id.to_string());
        let task = task.map(|it| json!({ "name": it.task(), "state": it.status(), "question": it.data.pending_user_input.as_ref().map(|it| &it.question) }));
        let test = tests.iter().find(|(id, _)| *id == session.id).map(|(_, test)| test.clone());
        with(with(json!(session), task.or(test).unwrap_or_default()), page(session.id))
    });
    let running =
        tests.iter().filter(|(id, _)| screens.contains_key(id) && open.iter().all(|session| session.id != *id));
    let running = running.map(|(id, test)| with(with(json!({ "kind": "test" }), test.clone()), page(*id)));
    Ok(json!({ "max": max, "used": used, "sessions": Vec::from_iter(sessions), "tests": Vec::from_iter(running) }))
}

pub async fn picture(call: Call, Id { id }: Id) -> Result<File> {
    let png = call.service.screen(uuid("session", &id)?).await?.picture().await;
    Ok(File { mime: "image/png", bytes: png.map_err(|failure| Error::Unavailable(failure.message))? })
}

pub async fn selector(call: Call, At { id, x, y }: At) -> Result<Value> {
    let selector = call.service.screen(uuid("session", &id)?).await?.selector_at(Point { x, y }).await;
    Ok(json!({ "selector": selector.map_err(Error::invalid)? }))
}

pub async fn hold(call: Call, Hold { id, held }: Hold) -> Result<Value> {
    call.service.screen_to_use(uuid("session", &id)?).await?.hold(held);
    Ok(json!({ "held": held }))
}

pub async fn input(call: Call, Input { id, input }: Input) -> Result<Value> {
    let act = serde_json::from_value(input.into()).map_err(|error| Error::Invalid(format!("`input`: {error}")))?;
    let screen = call.service.screen_to_use(uuid("session", &id)?).await?;
    let options = screen.act(act).await.map_err(Error::invalid)?;
    Ok(json!({ "options": options, "page": screen.state() }))
}
