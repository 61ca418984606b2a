//! Puts a tool's question to the user, where the client can: in a request of our own, or from 2026-07-28 in the reply.

use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses,
};
use serde_json::json;

use super::Context;

pub fn is_offered(context: &Context) -> bool {
    context.client_capabilities().and_then(|client| client.elicitation).is_some_and(|it| it.supports_form())
}

pub fn form(question: &str) -> Option<ElicitRequestParams> {
    let answer = json!({ "type": "string", "title": "Answer", "description": "For a password, write ${env.NAME} and not the value" });
    let schema = json!({ "type": "object", "properties": { "answer": answer }, "required": ["answer"] });
    serde_json::from_value(json!({ "mode": "form", "message": question, "requestedSchema": schema })).ok()
}

pub fn input_required(key: String, form: ElicitRequestParams) -> InputRequiredResult {
    InputRequiredResult::from_input_requests([(key, InputRequest::Elicitation(ElicitRequest::new(form)))].into())
}

/// `None` if the user declined.
pub fn answer(result: ElicitResult) -> Option<String> {
    let content = result.content.filter(|_| result.action == ElicitationAction::Accept)?;
    content["answer"].as_str().filter(|text| !text.trim().is_empty()).map(String::from)
}

/// The key and answer that a repeated call carries.
pub fn carried(responses: &InputResponses) -> Option<(String, String)> {
    let (key, response) = responses.first_key_value()?;
    Some((key.clone(), answer(serde_json::from_value(response.clone()).ok()?)?))
}
