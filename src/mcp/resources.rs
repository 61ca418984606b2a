//! Runs as MCP resources, which a client can read and subscribe to; their traces; and the schema of a test file.

use std::collections::HashMap;

use base64::Engine;
use futures::stream::{self, Stream, StreamExt};
use rehearse_actors::events::{self, Topic};
use rehearse_actors::{Error, Service};
use rehearse_store::HistoryPage;
use rmcp::model::{
    ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource, ResourceContents, ResourceTemplate,
    ResourceUpdatedNotification, ResourceUpdatedNotificationParam,
};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::guides;
use crate::api::traces;
use crate::api::views::run_view;
use crate::operation::File;

const RUNS: &str = "rehearse://executions/";
const SCHEMA: &str = "rehearse://schema";
const JSON: &str = "application/json";

/// The subscriptions of a client from before 2026-07-28. Each ends when it is removed or its session ends.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<String, DropGuard>>);

fn protocol_error(error: Error) -> ErrorData {
    match error {
        Error::NotFound(message) => ErrorData::resource_not_found(message, None),
        Error::Invalid(message) => ErrorData::invalid_params(message, None),
        other => ErrorData::internal_error(other.to_string(), None),
    }
}

pub fn run_id(uri: &str) -> Result<Uuid, ErrorData> {
    let id = uri.strip_prefix(RUNS).and_then(|id| id.parse().ok());
    id.ok_or_else(|| ErrorData::resource_not_found(format!("there is no resource {uri}"), None))
}

pub fn templates() -> ListResourceTemplatesResult {
    let runs = ResourceTemplate::new(format!("{RUNS}{{execution_id}}"), "execution")
        .with_description("The state of a run")
        .with_mime_type(JSON);
    let trace =
        |(path, name, about)| ResourceTemplate::new(format!("{}{path}", traces::URI), name).with_description(about);
    let traces = [
        ("{id}", "trace", "How many files of each kind an execution or session recorded"),
        (
            "{id}/{kind}",
            "trace files",
            "Their names. Kinds: aria, html, screenshot, console, requests, storage, summary, picture, video, subtitles",
        ),
        ("{id}/{kind}/{index}", "trace file", "One file: first, last, a number from 0, or a negative one from the end"),
    ];
    ListResourceTemplatesResult::with_all_items([runs].into_iter().chain(traces.map(trace)).collect())
}

/// The schema, the latest runs and the guides.
pub async fn list(service: &Service) -> Result<ListResourcesResult, ErrorData> {
    let latest =
        service.store(|storage| storage.history.page(&HistoryPage { project_id: None, before: None, limit: 20 }));
    let runs = latest
        .await
        .map_err(protocol_error)?
        .into_iter()
        .map(|record| Resource::new(format!("{RUNS}{}", record.execution_id), record.name));
    let schema = Resource::new(SCHEMA, "schema").with_description("The JSON Schema of a test file");
    Ok(ListResourcesResult::with_all_items(
        [schema].into_iter().chain(runs).map(|it| it.with_mime_type(JSON)).chain(guides::resources()).collect(),
    ))
}

pub async fn read(service: &Service, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    if let Some(guide) = guides::read(uri) {
        return Ok(ReadResourceResult::new(vec![ResourceContents::text(guide, uri).with_mime_type(guides::MARKDOWN)]));
    }
    let in_trace: Vec<_> = uri.strip_prefix(traces::URI).iter().flat_map(|path| path.split('/')).collect();
    let json = match in_trace[..] {
        [id] => traces::overview(service, id).map_err(protocol_error)?,
        [id, kind] => traces::listing(service, id, kind).map_err(protocol_error)?,
        [id, kind, index] => {
            let File { mime, bytes } = traces::file(service, id, kind, index).await.map_err(protocol_error)?;
            let contents = match mime.starts_with("text/") || mime == JSON {
                true => ResourceContents::text(String::from_utf8_lossy(&bytes), uri),
                false => ResourceContents::blob(base64::engine::general_purpose::STANDARD.encode(bytes), uri),
            };
            return Ok(ReadResourceResult::new(vec![contents.with_mime_type(mime)]));
        }
        _ if uri == SCHEMA => rehearse_lang::schema().to_value(),
        _ => run_view(&service.find_run(run_id(uri)?).await.map_err(protocol_error)?),
    };
    Ok(ReadResourceResult::new(vec![ResourceContents::text(json.to_string(), uri).with_mime_type(JSON)]))
}

/// The resource's name whenever it has changed. Changes that come together count as one.
async fn changes(
    service: &Service,
    uri: String,
) -> Result<impl Stream<Item = ResourceUpdatedNotificationParam> + Unpin + use<>, ErrorData> {
    let (id, (feed, mut events)) = (run_id(&uri)?, events::feed());
    service.subscribe(vec![Topic::Id(id)], None, feed).await.map_err(protocol_error)?;
    // A run that ended just before the subscription would otherwise never be heard of.
    let is_over = service.find_run(id).await.map_err(protocol_error)?.status().is_final();
    let later = stream::poll_fn(move |cx| events.poll_recv(cx)).ready_chunks(1000).map(drop);
    Ok(stream::iter(is_over.then_some(())).chain(later).map(move |()| ResourceUpdatedNotificationParam::new(&uri)))
}

impl Subscriptions {
    pub async fn add(&self, service: &Service, uri: String, peer: Peer<RoleServer>) -> Result<(), ErrorData> {
        let (mut changes, ended) = (changes(service, uri.clone()).await?, CancellationToken::new());
        self.0.lock().await.insert(uri, ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            while let Some(change) = changes.next().await
                && peer.notify_resource_updated(change).await.is_ok()
            {}
        }));
        Ok(())
    }

    pub async fn remove(&self, uri: &str) {
        self.0.lock().await.remove(uri);
    }
}

/// Serves one `subscriptions/listen` stream until the client ends it.
pub async fn listen(service: &Service, context: SubscriptionContext) -> Result<(), ErrorData> {
    let mut all = stream::SelectAll::new();
    for uri in context.accepted().resource_subscriptions.clone().unwrap_or_default() {
        all.push(changes(service, uri).await?);
    }
    let mut all = std::pin::pin!(all.chain(stream::pending()).take_until(context.cancelled()));
    while let Some(change) = all.next().await
        && context.sink().send(ResourceUpdatedNotification::new(change).into()).await.is_ok()
    {}
    Ok(())
}
