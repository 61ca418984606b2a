//! A trace's timeline: for each step, what changed on the page and what it requested.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use chrono::{DateTime, Utc};
use rehearse_base::secrets::Secrets;
use rehearse_base::text::clip;
use rehearse_browser::{Page, Snapshot};
use serde::{Deserialize, Serialize};

const FILE: &str = "timeline.jsonl";
const CHANGE_BYTES: usize = 8000;
const MAX_REQUESTS: usize = 200;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    /// That of its step's record.
    pub timestamp: DateTime<Utc>,
    pub url: String,
    /// The name that its picture has, if there is one.
    pub picture: String,
    /// Lines that begin with `+` or `-`, or the outline of a new document.
    pub changes: String,
    pub is_new_page: bool,
    /// The method, URL and status of each.
    pub requests: Vec<(String, String, Option<u16>)>,
}

#[derive(Default)]
pub(super) struct Timeline {
    seen: Snapshot,
    last_request: String,
}

impl Timeline {
    /// What has happened since the last call.
    pub fn advance(&mut self, now: Option<Snapshot>, page: Option<&Page>) -> Moment {
        let requests = page.into_iter().flat_map(|page| page.requests_after(&mut self.last_request)).take(MAX_REQUESTS);
        let requests = requests.map(|(method, url, status)| (method, clip(&url, 500).into(), status)).collect();
        let Some(now) = now else { return Moment { requests, ..Moment::default() } };
        let is_new_page = !now.is_same_document(&self.seen);
        let changes = if is_new_page { now.render(0, CHANGE_BYTES) } else { now.diff(&self.seen, CHANGE_BYTES) };
        self.seen = now;
        Moment { changes, is_new_page, requests, ..Moment::default() }
    }
}

impl Moment {
    pub(super) fn append(&self, trace: &Path, secrets: &Secrets) -> io::Result<()> {
        let mut json = serde_json::json!(self);
        ["url", "changes"].into_iter().for_each(|field| secrets.mask_json(&mut json[field]));
        File::options().append(true).create(true).open(trace.join(FILE))?.write_all(format!("{json}\n").as_bytes())
    }

    pub fn read_all(trace: &Path) -> Vec<Self> {
        let lines = std::fs::read_to_string(trace.join(FILE)).unwrap_or_default();
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}
