//! One local task: its browser session, its state as clients see it, and its end.

use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use rehearse_base::paths;
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::{BaseUrl, Settings};
use rehearse_base::text::clip;
use rehearse_lang::english;
use rehearse_outside::hosted::{Done, HistoryItem, Interaction, Question, Session, SessionData, State, TaskRequest};
use rehearse_runner::explore::{Effect, Look, Program};
use rehearse_runner::{Cause, Failure};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::board::Handle;
use super::{local, prelude};
use crate::registry::Kind;
use crate::{Error, Result, Service, Starting};

const MAX_TASK_BYTES: usize = 100_000;
const MAX_PAGE_CHARS: usize = 4000;

pub struct Task {
    pub id: Uuid,
    pub service: Service,
    pub(super) settings: Arc<Settings>,
    /// With each password replaced by a variable.
    pub(super) text: String,
    pub(super) secrets: Secrets,
    /// Whether a check has held, and nothing has been done or has failed since.
    pub(super) is_proved: bool,
    pub(super) is_automated: bool,
    pub(super) starting: Starting,
    pub(super) prelude: Vec<Value>,
    /// A test file, relative to the tests folder.
    pub(super) dependency: Option<String>,
    /// Where the task's relative URLs lead, if that is not the base URL.
    pub(super) site: Option<BaseUrl>,
    /// The checks that have held.
    pub(super) evidence: Vec<String>,
    /// The checks that did not, when a model or an answer tried them.
    pub(super) doubts: Vec<String>,
    pub(super) skipped: Vec<String>,
    /// Not masked.
    pub(super) session: Session,
    state: watch::Sender<Session>,
    pub(super) inbox: mpsc::UnboundedReceiver<(Interaction, oneshot::Sender<()>)>,
    close: CancellationToken,
    /// Of the steps in progress.
    steps: CancellationToken,
}

/// Why a task ends without success.
pub enum Stop {
    Failed(String),
    /// It was closed, or its session ended.
    Closed(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Closed(error.to_string())
    }
}

/// What a search of sessions looks in.
pub fn words(session: &Session) -> String {
    let verdict = session.data.last_done.as_ref().map_or("", |done| &done.status);
    [session.task(), session.data.page_url.as_deref().unwrap_or_default(), session.status(), verdict].join("\n")
}

/// Its ids and states are left as they are.
pub fn masked(session: &Session, secrets: &Secrets) -> Session {
    let mut json = json!(session);
    for field in ["history", "last_done", "pending_user_input", "page_url", "blocks"] {
        secrets.mask_json(&mut json["data"][field]);
    }
    serde_json::from_value(json).unwrap_or_default()
}

impl Task {
    pub async fn new(service: Service, request: TaskRequest) -> Result<(Self, Handle)> {
        let TaskRequest { task, url, dependency, headless, is_automated } = request;
        if task.len() > MAX_TASK_BYTES || (is_automated && english::sentences(&task).is_empty()) {
            return Err(Error::Invalid(format!("`task` is empty, or longer than the limit of {MAX_TASK_BYTES} bytes")));
        }
        let text = service.without_passwords(&task)?;
        let (mut settings, app) = local::app_settings(&service)?;
        settings.browser.headless = headless;
        let dependency = match dependency {
            Some(id) => Some(service.case(None, id).await?.path),
            None => None,
        };
        let dependency =
            dependency.map(|path| paths::display(&settings.tests.canonicalize().unwrap_or_default(), &path));

        let is_inside = |url: &&String| {
            settings
                .base_url
                .as_ref()
                .is_some_and(|base| url.starts_with(base.prefix()) && base.relative(&format!("{url}/")).is_some())
        };
        let mut site = url.iter().find(|url| !is_inside(url)).and_then(|url| BaseUrl::origin_of(&url.parse().ok()?));
        settings.base_url = settings.base_url.or_else(|| site.take());
        let opens_a_page = is_automated
            && english::sentences(&text)
                .first()
                .and_then(|it| english::lower(it))
                .is_some_and(|it| it[0]["action"] == "navigate");
        let url = url.or((settings.base_url.is_some() && dependency.is_none() && !opens_a_page).then(|| "/".into()));
        // The app's account is for the app alone.
        let app = if site.is_some() {
            rehearse_base::settings::app::AppConfig { vp_type: app.vp_type, ..Default::default() }
        } else {
            app
        };
        let prelude = prelude::steps(&app, &text, url.as_deref(), dependency.as_deref());

        let settings = Arc::new(settings);
        let starting =
            service.open_session(settings.clone(), if is_automated { Kind::Automated } else { Kind::Dev }).await?;
        let history = vec![HistoryItem { task: text.clone(), status: "in_progress".into(), ..HistoryItem::default() }];
        let session = Session {
            id: starting.id.to_string(),
            status: "active".into(),
            source: "mcp".into(),
            created_at: Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true),
            data: SessionData {
                agent_id: Some(starting.id.to_string()),
                page_url: url,
                history,
                ..SessionData::default()
            },
        };
        let ((state, watched), (inbox, queue), close) =
            (watch::channel(Session::default()), mpsc::unbounded_channel(), CancellationToken::new());
        let mut task = Self {
            id: starting.id,
            secrets: service.secrets(),
            service,
            settings,
            text,
            is_proved: false,

            is_automated,
            starting,
            prelude,
            dependency,
            site,
            evidence: Vec::new(),
            doubts: Vec::new(),
            skipped: Vec::new(),
            session,
            state,
            inbox: queue,
            close: close.clone(),
            steps: CancellationToken::new(),
        };
        task.publish(State::Pending);
        Ok((task, Handle { state: watched, inbox, close, is_automated }))
    }

    pub async fn live(mut self) {
        let (close, ended) = (self.close.clone(), self.starting.ended.clone());
        let outcome = tokio::select! {
            biased;
            () = close.cancelled() => Err(Stop::Closed("It was closed.".into())),
            outcome = self.work() => outcome,
            () = ended.cancelled() => Err(Stop::Closed(String::new())),
        };
        self.cancel_steps();
        let is_open = !ended.is_cancelled();
        let (status, message) = match outcome {
            Ok(()) => ("success", self.save().await),
            Err(Stop::Closed(_)) if !self.is_automated && self.is_proved && is_open => ("success", self.save().await),
            Err(Stop::Failed(why)) => ("failure", why),
            Err(Stop::Closed(why)) => {
                let why = if is_open { why } else { format!("It ended: {}.", self.starting.reason()) };
                (if self.is_automated { "failure" } else { "" }, format!("{why} Nothing was proved or saved."))
            }
        };
        let hooks = match self.service.end_session(self.id, "its task is over").await {
            Ok(closed) => closed.await,
            Err(_) => Ok(()),
        };
        let (status, message) = hooks.map_or_else(
            |failure| ("failure", format!("A hook failed: {failure}\n{message}")),
            |()| (status, message.clone()),
        );
        self.session.data.history[0].status = if status == "failure" { "failed" } else { "completed" }.into();
        self.session.data.last_done = Some(Done { status: status.into(), message, ..Done::default() });
        self.session.data.status = Some(State::Closed.name().into());
        // It is in the history before anyone hears that it is over.
        let closed = masked(&self.session, &self.secrets);
        if let Err(error) = self
            .service
            .store(move |it| it.history.save_task(&closed.id, &closed.created_at, &words(&closed), &closed))
            .await
        {
            log::error!("task {} could not be recorded: {error}", self.id);
        }
        self.publish(State::Closed);
    }

    pub(super) fn publish(&mut self, state: State) {
        self.session.data.status = Some(state.name().into());
        self.session.data.pending_user_input.take_if(|_| state != State::NeedUserInput);
        self.state.send_replace(masked(&self.session, &self.secrets));
    }

    /// Runs steps in the session, and returns the failure.
    pub(super) async fn perform(&mut self, mut program: Program) -> Result<Option<Box<Failure>>, Stop> {
        if let (Program::Steps(steps, _), Some(site)) = (&mut program, &self.site) {
            for step in steps {
                let pointer = if step["assertion"]["type"] == "url_equals" { "/assertion/expected" } else { "/url" };
                if let Some(Value::String(url)) =
                    step.pointer_mut(pointer).filter(|url| url.as_str().is_some_and(|url| url.starts_with('/')))
                {
                    url.insert_str(0, site.prefix());
                }
            }
        }
        let reply = self.service.run_program(self.id, program, self.steps.clone()).await?;
        reply.secrets.values().iter().for_each(|secret| self.secrets.add(secret));
        self.session.data.page_url = reply.url.or(self.session.data.page_url.take());
        for (description, effect) in reply.steps {
            self.evidence.extend((effect == Effect::Checks).then(|| format!("Held: {description}")));
            self.is_proved = effect == Effect::Checks || (self.is_proved && effect == Effect::Reads);
            self.session.data.blocks.push(json!({ "name": description }));
            self.session
                .data
                .history
                .last_mut()
                .into_iter()
                .for_each(|item| item.intents.push(json!({ "intent": { "short_name": description } })));
        }
        self.is_proved &= reply.failure.is_none();
        let refuted = reply.failure.iter().filter(|failure| failure.is_false() && failure.expected.is_some());
        self.doubts.extend(refuted.map(|failure| format!("Failed on the way: {}", failure.headline())));
        self.publish(State::Running);
        match reply.failure {
            Some(failure) if failure.cause == Cause::BrowserLost => Err(Stop::Failed(failure.to_string())),
            failure => Ok(failure),
        }
    }

    pub(super) fn cancel_steps(&mut self) {
        std::mem::take(&mut self.steps).cancel();
    }

    pub(super) async fn ask(&mut self, question: &str) -> Result<String, Stop> {
        let page = self.service.snapshot(Some(self.id), Look::default()).await?.text;
        let reasoning = clip(&page, MAX_PAGE_CHARS).into();
        self.session.data.pending_user_input =
            Some(Question { question: question.into(), priority: "medium".into(), reasoning });
        self.wait(State::NeedUserInput).await
    }

    /// The next message. A question stays open through a pause.
    pub(super) async fn wait(&mut self, mut state: State) -> Result<String, Stop> {
        loop {
            self.publish(state);
            let (interaction, taken) = self.inbox.recv().await.ok_or(Error::Crashed)?;
            if let Interaction::Respond(message) = interaction {
                self.publish(State::Running);
                let _ = taken.send(());
                return Ok(message);
            }
            state = if state == State::NeedUserInput { state } else { State::Paused };
            self.publish(state);
            let _ = taken.send(());
        }
    }
}
