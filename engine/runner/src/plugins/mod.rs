//! Plugins that record a test or session. Each hears its step events in order, while the page holds still.

mod frames;
mod moments;
mod screencast;
mod screenshot;
mod trace;
pub mod usage;
mod video;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::plugins::{Plugins, Trigger};
use rehearse_browser::{Page, Picture, is_like};
use tokio::time::timeout;

pub use self::frames::{Frame, Reel};
pub use self::moments::Moment;
pub use self::trace::KINDS as TRACE_KINDS;
use crate::record::{Artifact, ArtifactKind, StepRecord, StepStatus};
use crate::{Failure, Origin};

/// How long a plugin waits for a page that is busy or loading.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(crate) enum Cue<'a> {
    /// Blocks are heard of through the steps inside them.
    Starting(&'a Origin),
    Finished(&'a Origin, &'a StepRecord),
    /// The steps are over, and the page is as they left it.
    Ended(Option<&'a Failure>),
    /// The teardown is over too.
    Closed(Option<&'a Failure>),
}

impl Cue<'_> {
    /// Whether this is a step that `trigger` is about. `url` is the page's.
    pub fn is_selected_by(self, trigger: &Trigger, url: &str) -> bool {
        let (Self::Starting(step) | Self::Finished(step, _)) = self else { return false };
        match trigger {
            Trigger::Step => true,
            Trigger::Fail => matches!(self, Self::Finished(_, record) if record.status == StepStatus::Failed),
            Trigger::Test => false,
            Trigger::File { path, line } => step.file.contains(path) && line.is_none_or(|line| line == step.line),
            Trigger::Url(pattern) => is_like(url, &format!("*{pattern}*")),
        }
    }
}

/// What a plugin works with.
pub(crate) struct Stage<'a> {
    pub page: Option<&'a mut Page>,
    pub secrets: &'a Secrets,
    pub project: &'a std::path::Path,
    /// For the files of this test or session.
    pub folder: PathBuf,
    pub made: Vec<Artifact>,
    /// Taken once for all plugins: of the viewport, and of the whole page.
    pub pictures: [Option<Arc<Picture>>; 2],
}

impl Stage<'_> {
    fn url(&self) -> String {
        self.page.as_ref().map(|page| page.url()).unwrap_or_default()
    }

    /// The page, once it has shown the effects of the last action. `None` if it is blank or cannot answer.
    async fn rested(&mut self) -> Option<&mut Page> {
        let page = self.page.as_deref_mut().filter(|page| page.has_navigated() && page.dialog().is_none())?;
        // One that is still loading can be looked at all the same.
        let _ = timeout(PATIENCE, page.rest()).await;
        Some(page)
    }

    async fn picture(&mut self, full_page: bool) -> Option<Arc<Picture>> {
        let which = usize::from(full_page);
        if self.pictures[which].is_none() {
            let page = self.rested().await?;
            self.pictures[which] = Some(Arc::new(timeout(PATIENCE, page.screenshot(full_page)).await.ok()?.ok()?));
        }
        self.pictures[which].clone()
    }

    /// Whether the page shows a secret, and more are known than the `known` of the last call. Any earlier picture may show it.
    async fn shows_new_secret(&mut self, known: &mut usize) -> bool {
        let before = std::mem::replace(known, self.secrets.count());
        before < *known && self.picture(false).await.is_some_and(|picture| picture.is_veiled)
    }

    fn announce(&mut self, kind: ArtifactKind, path: PathBuf) {
        self.made.push(Artifact { kind, path });
    }
}

#[async_trait(?Send)]
pub(crate) trait Plugin: Send {
    async fn hear(&mut self, cue: Cue<'_>, stage: &mut Stage<'_>) -> io::Result<()>;
}

/// The test or session that is being recorded.
#[derive(Clone)]
pub(crate) struct Subject {
    pub name: String,
    pub file: String,
}

/// The plugins that are on.
pub(crate) fn start(chosen: &Plugins, subject: Subject) -> Vec<Box<dyn Plugin>> {
    let screenshot = chosen.screenshot.clone().filter(|it| !it.options.disable_screenshots);
    let all: [Option<Box<dyn Plugin>>; 3] = [
        chosen.screencast.clone().map(|it| Box::new(screencast::Screencast::new(it)) as _),
        screenshot.map(|it| Box::new(screenshot::Screenshots::new(it)) as _),
        chosen.ai_trace.clone().map(|it| Box::new(trace::Trace::new(it, subject)) as _),
    ];
    all.into_iter().flatten().collect()
}
