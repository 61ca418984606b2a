//! The `screenshot` plugin. Whatever its trigger, a failure gets a picture.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use rehearse_base::settings::plugins::{self, ScreenshotOptions, Trigger};

use super::frames::Spool;
use super::{Cue, Plugin, Stage};
use crate::Cause;
use crate::artifacts::save_picture;
use crate::record::ArtifactKind;

/// How long each slide is shown when they play by themselves.
const SLIDE: Duration = Duration::from_secs(1);

pub struct Screenshots {
    on: Trigger,
    options: ScreenshotOptions,
    taken: u32,
    slides: Spool,
    files: Vec<PathBuf>,
    secrets_known: usize,
}

impl Screenshots {
    pub fn new(plugins::Plugin { on, options }: plugins::Plugin<ScreenshotOptions>) -> Self {
        let on = if options.slides && on == Trigger::Fail { Trigger::Step } else { on };
        Self { on, options, taken: 0, slides: Spool::new("slides"), files: Vec::new(), secrets_known: 0 }
    }

    async fn take(&mut self, name: &str, kind: ArtifactKind, stage: &mut Stage<'_>) -> io::Result<()> {
        if let Some(picture) = stage.picture(self.options.full_page_screenshots).await {
            let path = save_picture(&stage.folder, name, &picture.png)?;
            self.files.push(path.clone());
            stage.announce(kind, path);
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Plugin for Screenshots {
    async fn hear(&mut self, cue: Cue<'_>, stage: &mut Stage<'_>) -> io::Result<()> {
        let is_taking_steps = matches!(cue, Cue::Finished(..)) && !matches!(self.on, Trigger::Fail | Trigger::Test);
        if is_taking_steps && stage.shows_new_secret(&mut self.secrets_known).await {
            self.slides.discard();
            self.files.drain(..).try_for_each(std::fs::remove_file)?;
        }
        match cue {
            Cue::Finished(step, _)
                if self.on != Trigger::Fail
                    && cue.is_selected_by(&self.on, &stage.url())
                    && !self.options.ignore_steps.match_any(&step.description) =>
            {
                self.taken += 1;
                if !self.options.slides {
                    let name =
                        format!("{}-{}", if matches!(self.on, Trigger::Url(_)) { "url" } else { "step" }, self.taken);
                    return self.take(&name, ArtifactKind::Screenshot, stage).await;
                }
                let Some(picture) = stage.picture(self.options.full_page_screenshots).await else { return Ok(()) };
                self.slides.add(stage, SLIDE, &step.description, &picture.png)
            }
            Cue::Ended(Some(failure)) if failure.cause != Cause::Cancelled => {
                self.take("failure", ArtifactKind::Failure, stage).await
            }
            Cue::Ended(None) if self.on == Trigger::Test => self.take("test", ArtifactKind::Screenshot, stage).await,
            Cue::Closed(failure) if failure.is_some() || self.options.delete_successful == Some(false) => {
                self.slides.publish(stage, self.options.animate_slides != Some(false))
            }
            _ => Ok(()),
        }
    }
}
