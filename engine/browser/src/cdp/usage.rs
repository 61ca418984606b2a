//! Which functions of the pages' scripts have run.

use rehearse_base::usage::Usage;
use serde::Deserialize;
use serde_json::json;

use super::connection::Session;
use super::context::Context;

#[derive(Deserialize)]
struct Coverage {
    result: Vec<Script>,
}

#[derive(Deserialize)]
struct Script {
    url: String,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    ranges: Vec<Range>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Range {
    start_offset: u32,
    end_offset: u32,
    count: u32,
}

impl Context {
    pub fn start_counting(&self, session: &Session) {
        if self.options.records_usage {
            session.post("Profiler.enable", json!({}));
            session.post("Profiler.startPreciseCoverage", json!({ "callCount": true, "detailed": false }));
        }
    }

    pub async fn add_usage(&self, usage: &mut Usage) {
        let sessions = self.wiring.borrow().sessions();
        // Another tab or process can end, with its counts, at any time.
        usage.has_gaps |= sessions.len() != 1;
        for session in sessions {
            let taken = session.call::<Coverage>("Profiler.takePreciseCoverage", json!({})).await;
            usage.has_gaps |= taken.is_err();
            for Script { url, functions } in taken.into_iter().flat_map(|it| it.result).filter(|it| !it.url.is_empty())
            {
                let known = usage.scripts.entry(url).or_default();
                for range in functions.iter().filter_map(|function| function.ranges.first()) {
                    *known.entry((range.start_offset, range.end_offset)).or_default() |= range.count > 0;
                }
            }
        }
        let observed = self.observed.borrow();
        usage.fetched.extend(
            observed
                .exchanges
                .iter()
                .filter(|it| it.method == "GET" && it.url.starts_with("http"))
                .map(|it| it.url.clone()),
        );
    }
}
