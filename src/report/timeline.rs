//! A run as the dashboard and the HTML report show it.

use std::collections::HashMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use rehearse_runner::record::{Artifact, ArtifactKind, Record, StepRecord};
use rehearse_runner::{Failure, Moment, Reel};
use serde_json::{Value, json};

use super::outcome;
use crate::operation::{pick, with};

const MAX_FRAMES: usize = 300;

/// Makes the address of a picture or video.
pub type Link<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// What a list shows of a run.
pub fn row(record: &Record) -> Value {
    let fields = "execution_id run_id project_id case_id name file status current_step total_steps start_time duration_ms error_message assisted";
    with(pick(&record.summary(), fields), json!({ "outcome": outcome(record) }))
}

pub fn timeline(record: &Record, link: Link) -> Value {
    let link = &|path: &Path| path.is_file().then(|| link(path)).flatten();
    let trace = record.artifacts.iter().find(|it| it.kind == ArtifactKind::Trace).map(|it| it.path.as_path());
    let moments = trace.into_iter().flat_map(Moment::read_all).map(|moment| (moment.timestamp, moment)).collect();
    let mut steps = Steps { rows: Vec::new(), moments, trace: trace.unwrap_or(Path::new("")), link };
    record.results.iter().for_each(|step| steps.add(step, step.step_index, 0));

    let failure = |failure: &Failure| {
        let comparison = failure.comparison.iter().filter_map(|(name, path)| Some((name, link(path)?)));
        // These are shown, not told.
        let mut told = failure.clone();
        (told.screenshot, told.repair) = (None, None);
        told.clues.retain(|clue| !failure.comparison.iter().any(|(name, _)| clue.starts_with(&format!("{name}: "))));
        json!({
            "text": told.to_string(), "picture": failure.screenshot.as_deref().and_then(link), "repair": failure.repair,
            "comparison": Vec::from_iter(comparison),
        })
    };
    let paused_at = record.pause.as_ref().and_then(|pause| pause.failure.as_ref());
    let console = record.diagnostics.iter().map(|event| pick(event, "step_index event_type severity message"));
    let more = json!({
        "steps": steps.rows, "console": Vec::from_iter(console), "has_trace": trace.is_some(),
        "failure": record.failure.as_deref().or(paused_at).map(failure),
        "earlier_failures": Vec::from_iter(record.earlier_failures.iter().map(failure)),
        "recordings": Vec::from_iter(record.artifacts.iter().filter_map(|artifact| recording(artifact, link))),
        "output": record.output,
        "question": record.ai_pending_state.as_ref().map(|question| &question.description),
    });
    with(row(record), more)
}

struct Steps<'a> {
    rows: Vec<Value>,
    moments: HashMap<DateTime<Utc>, Moment>,
    trace: &'a Path,
    link: Link<'a>,
}

impl Steps<'_> {
    /// `top` is the index of the top-level step that this is, or is part of.
    fn add(&mut self, step: &StepRecord, top: usize, depth: usize) {
        let (text, moment) =
            (|key: &str| step.data.get(key).and_then(Value::as_str), self.moments.remove(&step.timestamp));
        let picture = text("path").map(Into::into).or(moment.as_ref().map(|moment| self.trace.join(&moment.picture)));
        self.rows.push(json!({
            "top": top, "depth": depth, "status": step.status, "file": text("file"), "line": step.line,
            "label": step.name.as_ref().unwrap_or(&step.description), "message": step.message, "ms": step.duration_ms,
            "output": (["stdout", "stderr", "body"].into_iter().filter_map(text).collect::<String>()),
            "picture": picture.as_deref().and_then(self.link),
            "page": moment.map(|moment| pick(&moment, "url changes is_new_page requests")),
        }));
        step.children.iter().for_each(|child| self.add(child, top, depth + 1));
    }
}

/// A video, or frames with how long each is shown. A picture is one frame.
fn recording(Artifact { kind, path }: &Artifact, link: Link) -> Option<Value> {
    Some(match kind {
        ArtifactKind::Video => json!({ "video": link(path)? }),
        ArtifactKind::Screenshot => {
            json!({ "frames": [{ "picture": link(path)?, "ms": 0, "caption": path.file_stem()?.to_str() }] })
        }
        ArtifactKind::Frames => {
            let Reel { frames, autoplay } = Reel::read(path).ok()?;
            // A long reel is thinned out, and keeps its length.
            let stretches = frames.chunks(frames.len().div_ceil(MAX_FRAMES).max(1)).filter_map(|stretch| {
                let (last, ms) = (stretch.last()?, stretch.iter().map(|frame| frame.ms).sum::<u64>());
                Some(json!({ "picture": link(&path.join(&last.file))?, "ms": ms, "caption": last.caption }))
            });
            json!({ "frames": Vec::from_iter(stretches), "autoplay": autoplay })
        }
        _ => return None,
    })
}
