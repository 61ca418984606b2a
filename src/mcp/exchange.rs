//! One tool call, from its request to its reply.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use rehearse_actors::Result;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::{Context, elicitation, is_stateless};
use crate::operation::{Call, Output};
use crate::tools::Tool;

pub struct Exchange {
    pub tools: Arc<[Tool]>,
    pub index: usize,
    pub request: CallToolRequestParams,
    pub context: Context,
    pub asked: Asked,
}

/// The keys of the questions that a client has been asked. None is asked twice.
pub type Asked = Arc<Mutex<HashSet<String>>>;

impl Exchange {
    async fn call(&self, call: Call) -> Result<Output> {
        self.tools[self.index].call(call, self.request.arguments.clone().unwrap_or_default()).await
    }

    pub async fn finish(self, call: Call) -> CallToolResponse {
        let responses = self.request.input_responses.clone().unwrap_or_default();
        let output = self.call(Call { answer: elicitation::carried(&responses), ..call.clone() }).await;
        let (key, form) = match &output {
            Ok(Output::Asking { key, question, .. })
                if elicitation::is_offered(&self.context) && !responses.contains_key(key) =>
            {
                (key.clone(), elicitation::form(question))
            }
            _ => return result(output).into(),
        };
        let is_new = self.asked.lock().await.insert(key.clone());
        match form.filter(|_| is_new) {
            Some(form) if is_stateless(&self.context) => elicitation::input_required(key, form).into(),
            // An answer that comes after the call has replied is still passed on.
            Some(form) => {
                let deadline = call.deadline + Duration::from_millis(700);
                let answered = tokio::spawn(async move {
                    let answer =
                        Some((key, elicitation::answer(self.context.peer.create_elicitation(form).await.ok()?)?));
                    let deadline = call.deadline.max(Instant::now() + Duration::from_millis(500));
                    Some(self.call(Call { answer, deadline, ..call }).await)
                });
                result(timeout_at(deadline, answered).await.ok().and_then(|joined| joined.ok()?).unwrap_or(output))
                    .into()
            }
            None => result(output).into(),
        }
    }
}

/// Content only: some clients drop the text of a result that also has `structuredContent`.
pub fn result(output: Result<Output>) -> CallToolResult {
    let (text, is_error, picture) = match output {
        Ok(Output::Json(json)) => (json.to_string(), false, None),
        Ok(Output::Text { text, is_error, picture }) => (text, is_error, picture),
        Ok(Output::Asking { text, .. }) => (text, false, None),
        Ok(Output::File(file)) => (String::from_utf8_lossy_owned(file.bytes), false, None),
        Err(error) => (error.to_string(), true, None),
    };
    let picture =
        picture.map(|png| ContentBlock::image(base64::engine::general_purpose::STANDARD.encode(png), "image/png"));
    let content = [ContentBlock::text(text)].into_iter().chain(picture).collect();
    if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}
