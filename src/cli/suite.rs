//! What `rehearse run` and `rehearse repair` share: choosing tests, starting the app, and following a run to its end.

use std::error::Error;
use std::num::NonZeroU16;
use std::path::PathBuf;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rehearse_actors::{Run, RunRequest, Service, events};
use rehearse_base::settings::Flags;
use rehearse_runner::app::App;
use rehearse_runner::plan::Plan;
use rehearse_runner::record::Record;

use super::prompt::{Leaving, Prompt};
use super::select::{self, Filters};
use super::{BrowserFlags, PluginFlags, interrupted, settings, variable};
use crate::report::Terminal;

#[derive(clap::Args)]
pub struct Suite {
    /// Default: the project's tests folder.
    paths: Vec<PathBuf>,
    /// Tests at a time. Default: one for each processor core.
    #[arg(long, short = 'j', value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Sets a variable, over the test's own.
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    vars: Vec<(String, String)>,
    /// A shell command that starts the app under test.
    #[arg(long, value_name = "COMMAND")]
    start: Option<String>,
    /// Waits until this URL answers. Default, with --start: the base URL.
    #[arg(long, value_name = "URL")]
    wait_for: Option<String>,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(flatten)]
    pub plugins: PluginFlags,
    #[command(flatten)]
    pub filters: Filters,
}

impl Suite {
    pub fn service(&self, more: Flags) -> Result<Service, Box<dyn Error>> {
        let own = [
            ("run.workers", self.workers.map(|it| it.to_string())),
            ("app.command", self.start.clone()),
            ("app.url", self.wait_for.clone()),
        ];
        let flags =
            own.into_iter().filter_map(|(key, value)| Some((key, value?))).chain(self.browser.flags()).chain(more);
        let mut settings = self.plugins.apply(&settings(&self.paths, flags.collect())?)?;
        // This process has no interactive sessions to leave room for.
        settings.sessions.max = NonZeroU16::MAX;
        Ok(Service::start(settings))
    }

    /// A request that nobody attends.
    pub fn request(&self, service: &Service) -> RunRequest {
        let mut request = RunRequest { vars: self.vars.clone(), ..service.run_request() };
        request.policy.has_agent = false;
        request
    }

    /// The chosen tests, with the app up. `None` for a shard that has none.
    pub async fn prepare(&self, service: &Service) -> Result<Option<(Plan, App)>, Box<dyn Error>> {
        let (settings, interrupt) = (service.settings(), interrupted()?);
        let mut loader = service.loader(self.vars.iter().map(|(name, _)| name.clone()).collect());
        let mut plan = Plan::load(&select::files(&self.paths, &settings)?, &mut loader)
            .map_err(|invalid| format!("nothing was run:\n{invalid}"))?;
        self.filters.apply(&mut plan, service).await?;
        if plan.cases.is_empty() {
            return Ok(None);
        }

        // The browser, the app and the history all start at once.
        let browser = plan.needs_browser().then(|| service.launch_browser());
        let prepare = async {
            let browser =
                async { Ok::<_, Box<dyn Error>>(futures::future::OptionFuture::from(browser).await.transpose()?) };
            let app = async {
                Ok(App::start(&settings, &service.env()?, plan.base_url())
                    .await
                    .map_err(|error| service.secrets().mask(&error.to_string()))?)
            };
            tokio::try_join!(browser, app, async { Ok(service.store(|_| Ok(())).await?) })
        };
        let (_, app, ()) = tokio::select! {
            prepared = prepare => prepared?,
            _ = interrupt => return Err("interrupted before any test ran".into()),
        };
        Ok(Some((plan, app)))
    }
}

/// Runs the plan, with a line for each test and a prompt at each pause.
pub async fn follow(
    service: &Service,
    plan: Plan,
    mut request: RunRequest,
    on_stderr: bool,
) -> Result<Vec<Record>, Box<dyn Error>> {
    let ((feed, mut events), mut interrupt) = (events::feed(), Box::pin(interrupted()?));
    let terminal = Terminal::new(plan.cases.len(), on_stderr);
    request.feed = terminal.is_live().then_some(feed);
    let mut run = service.run_plan(plan, request).await?;

    // Verdicts and pauses come from the records, which cannot be dropped. Events only move the progress bar.
    let mut verdicts: FuturesUnordered<_> = run.records.iter().cloned().map(Run::verdict).collect();
    let (mut pauses, mut prompt, mut is_stopping) = (run.pauses(), None, false);
    while !verdicts.is_empty() {
        tokio::select! {
            Some(record) = verdicts.next() => terminal.finished(&record),
            Some(event) = events.recv() => terminal.heard(&event),
            Some(paused) = pauses.next() => {
                terminal.paused(&paused);
                let prompt = match &mut prompt {
                    Some(prompt) => prompt,
                    none => none.insert(Prompt::new(service.clone(), on_stderr)?),
                };
                // Either fails if the pause has expired, and then the verdict says so.
                let _ = match prompt.converse(paused.execution_id, "paused> ").await? {
                    Leaving::Done => service.resume(Some(paused.execution_id), None).await,
                    Leaving::Exit | Leaving::Terminated => service.cancel(None).await,
                };
                interrupt = Box::pin(interrupted()?);
            }
            _ = &mut interrupt => {
                if std::mem::replace(&mut is_stopping, true) {
                    return Err("interrupted again, so teardowns were cut off".into());
                }
                terminal.say("Stopping. Teardowns still run; interrupt again to skip them.");
                interrupt = Box::pin(interrupted()?);
                service.cancel(None).await?;
            }
        }
    }
    Ok(run.finished().await)
}
