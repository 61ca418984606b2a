//! Reading what plugins recorded, for clients that cannot reach the files.

use std::path::{Path, PathBuf};

use rehearse_actors::{Error, Result, Service};
use rehearse_base::text::advise;
use rehearse_runner::artifacts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::operation::{Call, File, uuid};

pub const URI: &str = "rehearse://traces/";

#[derive(Deserialize, JsonSchema)]
pub struct TraceId {
    /// An execution's or a session's.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct TraceKind {
    id: String,
    /// aria, html, screenshot, console, requests, storage, summary, picture, video or subtitles.
    kind: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct TraceFile {
    id: String,
    kind: String,
    /// first, last, or a number from 0. A negative one counts from the end.
    index: String,
}

fn files(service: &Service, id: &str, kind: &str) -> Result<Vec<PathBuf>> {
    artifacts::list(&service.settings().artifacts_of(uuid("trace", id)?), kind).ok_or_else(|| {
        let kinds: Vec<_> = artifacts::kinds().map(|(kind, ..)| kind).collect();
        Error::NotFound(format!("a trace has nothing called `{kind}`; {}", advise(kind, &kinds)))
    })
}

/// How many files there are of each kind.
pub fn overview(service: &Service, id: &str) -> Result<Value> {
    let counts = artifacts::kinds().map(|(kind, ..)| Ok((kind.into(), files(service, id, kind)?.len().into())));
    Ok(json!({ "id": id, "counts": counts.collect::<Result<Map<_, _>>>()? }))
}

pub fn listing(service: &Service, id: &str, kind: &str) -> Result<Value> {
    let files = files(service, id, kind)?;
    let names: Vec<_> = files.iter().filter_map(|path| path.file_name()?.to_str()).collect();
    Ok(json!({ "kind": kind, "count": names.len(), "files": names }))
}

pub async fn file(service: &Service, id: &str, kind: &str, index: &str) -> Result<File> {
    let files = files(service, id, kind)?;
    let nth: isize = match index {
        "first" => 0,
        "last" => -1,
        number => number
            .parse()
            .map_err(|_| Error::Invalid(format!("the index `{number}` is not first, last or a number")))?,
    };
    let path =
        usize::try_from(nth).ok().or(files.len().checked_add_signed(nth)).and_then(|at| files.get(at)).ok_or_else(
            || {
                let hint =
                    if files.is_empty() { "; the aiTrace, screenshot and screencast plugins record them" } else { "" };
                Error::NotFound(format!("{id} has {} of the kind `{kind}`, so none is at {index}{hint}", files.len()))
            },
        )?;
    load(path).await
}

pub fn mime(path: &Path) -> &'static str {
    match path.extension().and_then(|it| it.to_str()) {
        Some("png") => "image/png",
        Some("webm") => "video/webm",
        Some("json") => "application/json",
        Some("md") => "text/markdown; charset=utf-8",
        // A captured page is never served as one.
        _ => "text/plain; charset=utf-8",
    }
}

pub async fn load(path: &Path) -> Result<File> {
    let bytes = tokio::fs::read(path).await;
    Ok(File {
        mime: mime(path),
        bytes: bytes.map_err(|error| Error::NotFound(format!("cannot read {}: {error}", path.display())))?,
    })
}

pub async fn get(call: Call, TraceId { id }: TraceId) -> Result<Value> {
    overview(&call.service, &id)
}

pub async fn list(call: Call, TraceKind { id, kind }: TraceKind) -> Result<Value> {
    listing(&call.service, &id, &kind)
}

pub async fn read(call: Call, TraceFile { id, kind, index }: TraceFile) -> Result<File> {
    file(&call.service, &id, &kind, &index).await
}
