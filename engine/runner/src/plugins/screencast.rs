//! The `screencast` plugin: what the page drew during each step, and a still of how the step left it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rehearse_base::paths::{self, Writing};
use rehearse_base::settings::plugins::{self, ScreencastOptions, Trigger};
use rehearse_browser::Picture;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::frames::Spool;
use super::{Cue, Plugin, Stage, video};
use crate::artifacts::{free_path, save_picture};
use crate::record::ArtifactKind;

/// Steps take milliseconds, so each one's result is held for long enough to be seen.
const STILL: Duration = Duration::from_millis(600);
const MAX_FRAMES_PER_STEP: usize = 400;

pub struct Screencast {
    on: Trigger,
    options: ScreencastOptions,
    spool: Spool,
    film: Option<mpsc::Receiver<(Instant, Vec<u8>)>>,
    /// The frames that are stills.
    stills: Vec<usize>,
    /// Whether the page showed a secret when it was last looked at.
    shows_secret: bool,
    secrets_known: usize,
}

impl Screencast {
    pub fn new(plugins::Plugin { on, options }: plugins::Plugin<ScreencastOptions>) -> Self {
        Self {
            on,
            options,
            spool: Spool::new("frames"),
            film: None,
            stills: Vec::new(),
            shows_secret: false,
            secrets_known: 0,
        }
    }

    async fn finish_step(&mut self, caption: &str, stage: &mut Stage<'_>) -> io::Result<()> {
        let (still, ended): (Option<Arc<Picture>>, _) = (stage.picture(false).await, Instant::now());
        let drawn: Vec<_> = std::iter::from_fn(|| self.film.as_mut()?.try_recv().ok()).collect();
        let Some(still) = still else { return Ok(()) };
        if stage.shows_new_secret(&mut self.secrets_known).await {
            self.spool.discard();
            self.stills.clear();
        }
        // Live frames cannot be veiled, so a step that begins or ends with a secret in view has only its still.
        if !(std::mem::replace(&mut self.shows_secret, still.is_veiled) || still.is_veiled) {
            let ends = drawn.iter().skip(1).map(|(time, _)| *time).chain([ended]);
            for ((time, png), end) in drawn.iter().zip(ends) {
                self.spool.add(stage, end - *time, caption, png)?;
            }
        }
        self.stills.push(self.spool.reel.frames.len());
        self.spool.add(stage, STILL, caption, &still.png)
    }

    async fn publish(&mut self, stage: &mut Stage<'_>) -> io::Result<()> {
        let Some(folder) = self.spool.folder().map(ToOwned::to_owned) else { return Ok(()) };
        let frames = &mut self.spool.reel.frames;
        frames.iter_mut().for_each(|frame| frame.caption = stage.secrets.mask(&frame.caption));
        let stills =
            self.stills.iter().filter(|_| self.options.save_screenshots).filter_map(|index| frames.get(*index));
        for (frame, number) in stills.zip(1..) {
            let path = save_picture(
                &stage.folder,
                &format!("screencast-{number}"),
                &std::fs::read(folder.join(&frame.file))?,
            )?;
            stage.announce(ArtifactKind::Screenshot, path);
        }
        if self.options.subtitles {
            let path = free_path(&stage.folder, "screencast", ".srt");
            paths::write(&path, video::subtitles(frames).as_bytes(), Writing::NewPrivate)?;
            stage.announce(ArtifactKind::Subtitles, path);
        }
        if self.options.video == Some(false) {
            return Ok(());
        }
        let path = free_path(&stage.folder, "screencast", ".webm");
        match video::encode(&folder, frames, &self.options, &path).await {
            Ok(()) => {
                stage.announce(ArtifactKind::Video, path);
                return Ok(());
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => log::warn!("the screencast is kept as frames, because ffmpeg failed: {error}"),
        }
        frames.iter_mut().filter(|_| self.options.captions == Some(false)).for_each(|frame| frame.caption.clear());
        self.spool.publish(stage, false)
    }
}

#[async_trait(?Send)]
impl Plugin for Screencast {
    async fn hear(&mut self, cue: Cue<'_>, stage: &mut Stage<'_>) -> io::Result<()> {
        match cue {
            Cue::Starting(_) => {
                // A new channel for each step leaves out what was drawn between steps, and follows a change of tab.
                let (film, frames) = mpsc::channel(MAX_FRAMES_PER_STEP);
                if let Some(page) = &stage.page {
                    self.film = page.film(film).await.ok().map(|()| frames);
                }
                Ok(())
            }
            Cue::Finished(step, _) => self.finish_step(&format!("{}. {}", step.number, step.description), stage).await,
            Cue::Closed(failure) if failure.is_some() || self.on == Trigger::Test => self.publish(stage).await,
            _ => Ok(()),
        }
    }
}
