//! An agent's session: runs its code, tells it what changed, and records what worked.

mod code;
mod dataflow;
mod observer;
mod reply;
mod script;
mod url_api;

use std::sync::Arc;

use rehearse_base::env::Env;
use rehearse_base::settings::Hook;
use rehearse_base::settings::plugins::Trigger;
use rehearse_base::text::{clip, count, of_json};
use rehearse_base::time::Seconds;
use rehearse_browser::observed::Loss;
use rehearse_browser::{Page, Snapshot};
use rehearse_lang::Action;
use rehearse_lang::load::TestFile;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub(crate) use self::dataflow::Dependency;
use self::observer::PrecedingEvent;
pub use self::reply::{Effect, Look, Reply};
pub use self::script::signatures;
use crate::executor::{Ahead, Executor};
use crate::failure::Outcome;
use crate::plugins::{self, Cue, Subject};
use crate::recorder::{EditError, Grab, LoginFile, PausedTest, Recording, RecordingEdit, StepEffects};
use crate::screen::{Deed, Screen};
use crate::{BrowserRequest, Cause, Failure, Hooks, Host, RunOptions};

const MAX_RETURNED_CHARS: usize = 20_000;

pub struct Explorer {
    executor: Executor,
    recording: Recording,
    /// Set on the page of a paused test.
    paused_test: Option<PausedTest>,
    /// Whether the caller has been shown the page since the last step, and so has paused.
    has_paused: bool,
    /// The page as the agent last saw it.
    seen: Snapshot,
    journal_cursor: u64,
    has_acted: bool,
}

/// What a session is asked to do.
pub enum Program {
    Code(String),
    /// Steps as JSON, with a file that has what they call. The reply does not show the page.
    Steps(Vec<Value>, Option<Arc<TestFile>>),
    /// Restores or makes the shared login of `account`. `file` is `logins` as the executor runs it.
    Login {
        account: String,
        logins: LoginFile,
        file: Arc<TestFile>,
    },
}

/// A step to run and to record.
#[derive(Default)]
struct StepRequest {
    json: Value,
    /// Inside `tryTo`.
    is_optional: bool,
    /// Inside an attempt of `retryTo` that is not the last.
    will_retry: bool,
    /// The indexes in the recording of the grabs that its arguments may come from.
    input_grabs: Vec<usize>,
    /// Whether JavaScript makes a decision from the value that it reads.
    is_used_in_logic: bool,
}

/// What one `run_code` has done so far.
#[derive(Default)]
struct CallSummary {
    passed: Vec<(String, Effect)>,
    /// Whether a step acted on the page, so that it is worth saying if nothing changed.
    acted: bool,
    failure: Option<Box<Failure>>,
    returned: Option<String>,
    lines: Vec<String>,
    /// How many steps a person has taken since the last call.
    by_person: usize,
}

impl CallSummary {
    /// The first failure is the one that counts, even if the code catches it.
    fn fail(&mut self, failure: Box<Failure>) {
        self.failure.get_or_insert(failure);
    }
}

impl Explorer {
    /// A session that has no page yet.
    pub fn new(id: Uuid, host: Box<dyn Host>, options: &RunOptions) -> Self {
        let mut executor = Executor::new(id, host, options, None);
        let mut chosen = options.settings.plugins.clone();
        // A session has no verdict to wait for.
        chosen.screencast.iter_mut().for_each(|screencast| screencast.on = Trigger::Test);
        executor.plugins = plugins::start(&chosen, Subject { name: "MCP Session".into(), file: String::new() });
        Self::visiting(executor, None)
    }

    /// A session on a paused test's page.
    pub(crate) fn visiting(mut executor: Executor, paused_test: Option<PausedTest>) -> Self {
        if let Some(page) = &mut executor.page {
            page.options_mut().recording = true;
        }
        Self {
            journal_cursor: executor.journal_cursor,
            executor,
            recording: Recording::default(),
            paused_test,
            has_paused: false,
            seen: Snapshot::default(),
            has_acted: false,
        }
    }

    /// Gives the executor back, and says whether any step could have changed the page.
    pub(crate) fn leave(mut self) -> (Executor, bool) {
        self.executor.screen.iter().for_each(|screen| screen.hold(false));
        self.take_in_deeds();
        if let Some(page) = &mut self.executor.page {
            page.options_mut().recording = false;
        }
        let is_touched = self.executor.screen.as_ref().is_some_and(Screen::take_touch);
        (self.executor, self.has_acted || is_touched)
    }

    /// Records what a person has done meanwhile, and returns how many steps that is.
    fn take_in_deeds(&mut self) -> usize {
        let deeds = self.executor.screen.as_ref().map(Screen::take_deeds).unwrap_or_default();
        let number = deeds.len();
        for Deed { step, password } in deeds {
            self.recording.push_step(step, StepEffects { is_password: password.is_some(), ..StepEffects::default() });
        }
        number
    }

    /// Opens the page, and runs the hook that comes before each test.
    pub async fn open(&mut self, request: BrowserRequest, hooks: &Hooks, cancel: &CancellationToken) -> Outcome {
        cancel.run_until_cancelled(self.executor.open_page(request)).await.ok_or_else(Failure::cancelled)??;
        self.executor.run_hook(hooks, Hook::BeforeTest, cancel).await?;
        self.executor.page().await?.options_mut().recording = true;
        Ok(())
    }

    /// Runs the hook that comes after each test, and has the plugins finish their files.
    pub async fn close(mut self, host: Box<dyn Host>, hooks: &Hooks) -> Outcome {
        self.executor.interrupt(Failure::cancelled());
        self.executor.restart(host, None);
        self.executor.page.take_if(|page| page.lost().is_some());
        self.executor.cue(Cue::Ended(None)).await;
        let outcome = self.executor.run_hook(hooks, Hook::AfterTest, &CancellationToken::new()).await;
        self.executor.stop_commands().await;
        self.executor.page = None;
        self.executor.cue(Cue::Closed(None)).await;
        outcome
    }

    pub fn lost(&self) -> Option<Loss> {
        self.executor.page.as_ref().and_then(Page::lost)
    }

    pub fn on_loss(&self) -> Option<impl Future<Output = Loss> + use<>> {
        self.executor.page.as_ref().map(Page::on_loss)
    }

    /// Runs `program` with a new `host` and environment, until it ends, `limit` passes or it is cancelled.
    pub async fn run_code(
        &mut self,
        program: Program,
        host: Box<dyn Host>,
        env: Arc<Env>,
        limit: Seconds,
        cancel: &CancellationToken,
    ) -> Reply {
        self.executor.restart(host, Some(env));
        if let Some(screen) = &self.executor.screen
            && cancel.run_until_cancelled(screen.handed_back()).await.is_none()
        {
            return Failure::new(Cause::Cancelled, "the call was cancelled while a person had the page").into();
        }
        let activity = self.executor.page.as_ref().map(Page::get_traffic_count);
        let (mut summary, shows_page) = (CallSummary::default(), !matches!(program, Program::Steps(..)));
        self.recording.start_call();
        summary.by_person = self.take_in_deeds();
        let cut_short = match cancel.run_until_cancelled(timeout(limit.0, self.follow(program, &mut summary))).await {
            Some(Ok(())) => None,
            Some(Err(_)) => Some(Failure::new(Cause::TimedOut, format!("the code did not end within {limit}"))),
            None => Some(Failure::new(Cause::Cancelled, "the call was cancelled")),
        };
        let is_over = cut_short.is_some();
        summary.failure = cut_short.map(|failure| self.executor.interrupt(failure)).or(summary.failure);

        self.executor.use_file(None);
        let secrets = self.executor.secrets().clone();
        summary.failure.iter_mut().for_each(|failure| failure.seal(&secrets));
        let mut lines = vec![match (&summary.failure, summary.passed.len()) {
            (None, passed) => format!("Done: {}.", count(passed, "step")),
            (Some(failure), 0) => failure.to_string(),
            (Some(failure), passed) => format!("{failure}\n{} passed.", count(passed, "other step")),
        }];
        lines.extend(
            (summary.by_person > 0)
                .then(|| format!("A person took {} on this page.", count(summary.by_person, "step"))),
        );
        lines.extend(summary.lines.iter().map(|line| clip(&secrets.mask(line), 500).into_owned()));
        lines.extend(
            summary.returned.map(|value| format!("Returned: {}", clip(&secrets.mask(&value), MAX_RETURNED_CHARS))),
        );
        if shows_page && !is_over && self.executor.begun > 0 {
            self.has_paused = true;
            let expects_effect = activity.filter(|_| summary.acted && summary.failure.is_none());
            lines.extend(cancel.run_until_cancelled(self.changes(expects_effect)).await);
        }
        let url = self.executor.page.as_ref().map(Page::url);
        Reply {
            text: lines.join("\n").trim_end().into(),
            failure: summary.failure,
            picture: None,
            steps: summary.passed,
            url,
            secrets,
        }
    }

    async fn follow(&mut self, program: Program, summary: &mut CallSummary) {
        match program {
            Program::Code(code) => self.run_script(code, summary).await,
            Program::Steps(steps, file) => self.run_steps(steps, file, summary).await,
            Program::Login { account, logins, file } => {
                self.executor.base_url = self.executor.base_url.take().or(logins.get_base_url());
                let flow = logins.find_account(&account).map(|flows| flows.login_flow);
                self.run_steps(vec![json!({ "action": "call", "flow": flow })], Some(file), summary).await;
                if summary.failure.is_none() {
                    self.recording.mark_shared_login(account);
                }
            }
        }
    }

    async fn run_steps(&mut self, steps: Vec<Value>, file: Option<Arc<TestFile>>, summary: &mut CallSummary) {
        self.executor.use_file(file);
        for json in steps {
            if let Err(failure) = self.run_step(StepRequest { json, ..StepRequest::default() }, summary).await {
                return summary.fail(failure);
            }
        }
    }

    /// Lets documents load only from these origins, until it is called with none.
    pub async fn confine(&mut self, origins: &[String]) -> Outcome {
        Ok(self.executor.page().await?.confine(origins).await?)
    }

    /// Runs a step and records it. Returns the value that it read, masked.
    async fn run_step(&mut self, request: StepRequest, summary: &mut CallSummary) -> Outcome<Value> {
        let StepRequest { mut json, is_optional, will_retry, input_grabs, is_used_in_logic } = request;
        let step = rehearse_lang::parse_step(&json)
            .map_err(|problem| Failure::error(format!("Step {} is wrong: {problem}", self.executor.begun + 1)))?;
        let is_assertion = matches!(step.action, Action::Assert { .. } | Action::Wait { condition: Some(_), .. });
        let effect = match step.action {
            _ if is_assertion && !is_optional => Effect::Checks,
            Action::Capture(_) | Action::Assert { .. } | Action::Wait { .. } | Action::Screenshot { .. } => {
                Effect::Reads
            }
            _ => Effect::Acts,
        };
        self.has_acted |= effect == Effect::Acts;
        if std::mem::take(&mut self.has_paused) {
            self.observe_page(PrecedingEvent::Pause).await;
        } else if effect == Effect::Acts {
            self.observe_page(PrecedingEvent::Step).await;
        }
        self.executor.secrets().add_json_web_tokens(&json.to_string());
        let known_values = self.recording.get_known_values();
        let page = self.executor.page().await?;
        page.take_target_descriptions();
        page.set_known_values(known_values);

        let start_time = Instant::now();
        let notes = self.executor.run_top_level(&step, Ahead::default()).await;
        // The step may have been waiting for them.
        summary.by_person += self.take_in_deeds();
        let description = step.action.describe(|text| self.executor.secrets().mask(text));
        let omission = format!("The assertion `{}` failed and is left out.", description.trim_prefix("assert "));
        if notes.is_ok() {
            self.recording.remove_omission(&omission);
        } else if is_assertion && !will_retry {
            self.recording.record_omission(omission);
        }
        let notes = notes?;
        summary.passed.push((description, effect));
        summary.acted |=
            matches!(step.action, Action::Click(_) | Action::Press { .. } | Action::Drag { .. } | Action::Keys { .. });
        let mut value = notes.value.unwrap_or_default();
        self.executor.secrets().mask_json(&mut value);
        if !value.is_null() {
            summary.returned = Some(of_json(&value));
        }

        let page = self.executor.page().await?;
        summary.lines.extend(page.take_remarks());
        // The steps inside a login or a flow are recorded as they were written.
        let has_inner_steps =
            matches!(step.action, Action::Call { .. }) || step.blocks().iter().any(|block| !block.is_empty());
        let is_grab = matches!(step.action, Action::Capture(_) | Action::Script { .. });
        let effects = StepEffects {
            targets: if has_inner_steps { Vec::new() } else { page.take_target_descriptions() },
            start_time: Some(start_time),
            is_password: notes.data.contains_key("password"),
            grab: is_grab.then(|| Grab { value: value.clone(), is_used_in_logic }),
            input_grabs,
        };
        if is_optional && !matches!(step.action, Action::Capture(_)) {
            json["optional"] = true.into();
        }
        // An id in an assertion may be in a notification that is gone by the next action.
        let may_name_id = is_assertion && json.to_string().contains(|character: char| character.is_ascii_digit());
        self.recording.push_step(json, effects);
        if may_name_id {
            self.observe_page(PrecedingEvent::Assertion).await;
        }
        Ok(value)
    }

    /// Applies `edit` to the recording, and returns its listing.
    pub async fn edit_recording(&mut self, edit: &RecordingEdit) -> Result<String, EditError> {
        self.take_in_deeds();
        self.observe_page(PrecedingEvent::Pause).await;
        self.recording.apply_edit(edit)?;
        Ok(self.recording.format_listing(self.executor.secrets()))
    }
}
