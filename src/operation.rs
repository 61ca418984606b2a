//! A typed handler behind an untyped door. The tool table and the route table are both made of these.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use rehearse_actors::events::Feed;
use rehearse_actors::mcp::Remark;
use rehearse_actors::{Error, Job, Result, Service};
use rehearse_base::text::count;
use rehearse_runner::explore::Reply;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

/// No call blocks past 25 seconds, as clients give up. This leaves time to write the reply.
const PATIENCE: Duration = Duration::from_secs(24);

pub type Arguments = Map<String, Value>;

/// One request.
#[derive(Clone)]
pub struct Call {
    pub service: Service,
    pub cancel: CancellationToken,
    /// Where the events go that the client wants as progress.
    pub feed: Option<Feed>,
    /// Whether other clients use this server too, so that "the only session" may be someone else's.
    pub is_shared: bool,
    pub deadline: Instant,
    pub remarks: Option<mpsc::Sender<Remark>>,
    /// The key of an [`Output::Asking`] that this call repeats, and the user's answer to it.
    pub answer: Option<(String, String)>,
}

impl Call {
    pub fn new(service: Service, is_shared: bool) -> Self {
        Self {
            service,
            cancel: CancellationToken::new(),
            feed: None,
            is_shared,
            deadline: Instant::now() + PATIENCE,
            remarks: None,
            answer: None,
        }
    }

    /// Tells the client, if it is listening.
    pub fn remark(&self, logger: &'static str, data: Value) {
        self.remarks.iter().for_each(|remarks| drop(remarks.try_send(Remark { logger, data: data.clone() })));
    }

    /// A call by a person at a terminal, who waits for as long as it takes.
    pub fn unhurried(service: Service) -> Self {
        Self { deadline: Instant::now() + Duration::from_secs(u32::MAX.into()), ..Self::new(service, false) }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The execution that the call names, or `None` for "mine" where that is safe.
    pub fn execution(&self, id: Option<String>) -> Result<Option<uuid::Uuid>> {
        match id {
            None if self.is_shared => Err(Error::invalid("Over HTTP, `execution_id` is required.")),
            id => id.map(|id| uuid("execution", &id)).transpose(),
        }
    }

    /// Waits, until the call's deadline, for work that queues behind a session's earlier calls.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let busy =
            |_| Error::Unavailable("The session is still busy with an earlier call. Wait for it, or cancel it.".into());
        timeout_at(self.deadline, work).await.map_err(busy)?
    }

    /// A job's reply or, at the call's deadline, how to get it later. A client that cancels the call cancels the job.
    pub async fn await_job(&self, mut job: Job) -> Result<Reply> {
        match self.cancel.run_until_cancelled(timeout_at(self.deadline, &mut job.reply)).await {
            Some(Ok(reply)) => reply.map_err(|_| Error::Crashed),
            Some(Err(_)) => {
                self.service.keep(&job);
                let passed = count(self.service.execution(job.id).await?.current_step, "step");
                let advice = "Call get_execution_status with wait: true for the outcome, or cancel.";
                Ok(Reply {
                    text: format!("Still running, after {passed}. execution_id: {}\n{advice}", job.id),
                    ..Reply::default()
                })
            }
            None => {
                job.cancel.cancel();
                Err(Error::Unavailable("The call was cancelled.".into()))
            }
        }
    }
}

pub enum Output {
    Json(Value),
    Text {
        text: String,
        is_error: bool,
        picture: Option<Vec<u8>>,
    },
    File(File),
    /// `text` is the reply where the user cannot be asked `question`, or will not answer.
    Asking {
        text: String,
        key: String,
        question: String,
    },
}

pub struct File {
    pub mime: &'static str,
    pub bytes: Vec<u8>,
}

impl From<File> for Output {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

impl From<Reply> for Output {
    fn from(Reply { text, failure, picture, .. }: Reply) -> Self {
        Self::Text { text, is_error: failure.is_some(), picture }
    }
}

impl From<Value> for Output {
    fn from(json: Value) -> Self {
        Self::Json(json)
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::Text { text, is_error: false, picture: None }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

/// An argument that is missing or has the wrong type.
#[derive(Debug, thiserror::Error)]
#[error("{}{problem}", if field.is_empty() { String::new() } else { format!("`{field}`: ") })]
pub struct Malformed {
    pub field: String,
    pub problem: String,
}

type Started = Result<BoxFuture<'static, Result<Output>>, Malformed>;

pub struct Operation {
    /// A plain object schema, without references or unions, which some clients cannot read.
    pub schema: Arguments,
    start: Box<dyn Fn(Call, Arguments) -> Started + Send + Sync>,
}

impl Operation {
    pub fn new<A, O, F>(handler: fn(Call, A) -> F) -> Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        O: Into<Output>,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let generator = SchemaSettings::draft2020_12()
            .with(|it| (it.inline_subschemas, it.meta_schema) = (true, None))
            .into_generator();
        let mut schema = generator.into_root_schema_for::<A>().to_value();
        simplify(&mut schema);
        let mut schema = schema.as_object().cloned().unwrap_or_default();
        schema.shift_remove("description");
        schema.entry("properties").or_insert(json!({}));
        let start = move |call, arguments| {
            let typed = serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| Malformed {
                field: error.path().to_string().trim_start_matches('.').into(),
                problem: error.into_inner().to_string(),
            })?;
            Ok(handler(call, typed).map(|done| done.map(Into::into)).boxed())
        };
        Self { schema, start: Box::new(start) }
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    pub fn requires(&self, name: &str) -> bool {
        self.schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|required| required.iter().any(|it| it == name))
    }

    /// Queries, and some MCP clients, send everything as text; and an empty text means "not given".
    pub fn start(&self, call: Call, mut arguments: Arguments) -> Started {
        arguments.retain(|name, value| !value.is_null() && (value != "" || self.requires(name)));
        for (name, schema) in
            self.parameters().filter(|(_, schema)| schema["type"].as_str().is_some_and(|kind| kind != "string"))
        {
            let parsed = arguments.get(name).and_then(Value::as_str).and_then(|text| serde_json::from_str(text).ok());
            match (parsed, arguments.get_mut(name)) {
                (Some(parsed), Some(value)) => *value = parsed,
                (None, Some(value)) if value.is_string() && schema["type"] == "array" => *value = json!([value]),
                _ => {}
            }
        }
        (self.start)(call, arguments)
    }
}

/// Drops what only costs tokens, and writes "optional" by leaving a field out of `required` rather than by allowing null.
fn simplify(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else {
        *schema = json!({});
        return;
    };
    fields.retain(|key, value| {
        !matches!(key.as_str(), "title" | "format" | "minimum" | "maximum" | "default") && value != true
    });
    if let Some(Value::Object(inner)) = fields.shift_remove("anyOf").and_then(|choices| choices.get(0).cloned()) {
        fields.extend(inner);
        return simplify(schema);
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("type", kind @ Value::Array(_)) => *kind = kind[0].clone(),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify),
            ("items" | "additionalProperties", inner) => simplify(inner),
            _ => {}
        }
    }
}

/// Reads the id of an execution or session. One that is not a UUID names nothing.
pub fn uuid(kind: &str, id: &str) -> Result<uuid::Uuid> {
    id.trim()
        .parse()
        .map_err(|_| Error::NotFound(format!("there is no {kind} with the id `{}`", rehearse_base::text::clip(id, 60))))
}

/// The named fields of a value, in that order.
pub fn pick(value: &impl serde::Serialize, fields: &str) -> Value {
    let mut all = json!(value);
    Value::Object(
        fields
            .split(' ')
            .map(|field| (field.into(), all.get_mut(field).map(Value::take).unwrap_or_default()))
            .collect(),
    )
}

/// `base` with more fields.
pub fn with(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}
