//! Clients of outside services. None is called unless the user has configured it.

pub mod hosted;
pub mod model;
pub mod notify;
pub mod playwright;
pub mod review;
pub mod tunnel;

use rehearse_base::text::{clip, of_json};
use serde_json::Value;

/// What a refusal says: its `message`, its `detail`, OpenAI's and Anthropic's `error.message`, or Jira's `errorMessages`.
fn complaint(reply: &rehearse_base::retry::Reply, secrets: &rehearse_base::secrets::Secrets) -> String {
    let field = |problem: &Value| {
        let place: Vec<_> = problem["loc"].as_array().into_iter().flatten().map(of_json).collect();
        format!("{}: {}", place.join("."), of_json(&problem["msg"]))
    };
    let said = ["/message", "/detail", "/error/message", "/error", "/errorMessages/0"]
        .into_iter()
        .filter_map(|path| reply.json.pointer(path));
    let text = said.filter(|said| !said.is_null()).map(|said| match said.as_array() {
        Some(problems) => problems.iter().map(field).collect::<Vec<_>>().join("; "),
        None => of_json(said),
    });
    let text = text.into_iter().next().unwrap_or_else(|| format!("HTTP {}", reply.status));
    clip(&secrets.mask(&text), 500).into()
}
