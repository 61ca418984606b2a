//! Timed frames on disk: a folder of pictures, and `frames.json` to say how long each is shown.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rehearse_base::paths::{self, Writing};
use serde::{Deserialize, Serialize};

use super::Stage;
use crate::artifacts::free_path;
use crate::failure::millis;
use crate::record::ArtifactKind;

const INDEX: &str = "frames.json";
/// Five minutes of constant movement. Later frames are left out.
const MAX_FRAMES: usize = 4000;

#[derive(Default, Serialize, Deserialize)]
pub struct Reel {
    pub frames: Vec<Frame>,
    /// Whether it plays without being asked to.
    pub autoplay: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Frame {
    pub file: String,
    pub ms: u64,
    /// The step in progress.
    pub caption: String,
}

impl Reel {
    pub fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(folder.join(INDEX))?)?)
    }
}

/// Frames that are being collected. They are removed unless they are published.
pub struct Spool {
    name: &'static str,
    folder: Option<PathBuf>,
    pub reel: Reel,
}

impl Spool {
    pub fn new(name: &'static str) -> Self {
        Self { name, folder: None, reel: Reel::default() }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub fn add(&mut self, stage: &Stage, shown: Duration, caption: &str, png: &[u8]) -> io::Result<()> {
        if self.reel.frames.len() < MAX_FRAMES {
            let file = format!("{:04}.png", self.reel.frames.len());
            let folder = self.folder.get_or_insert_with(|| free_path(&stage.folder, self.name, ""));
            paths::write(&folder.join(&file), png, Writing::NewPrivate)?;
            self.reel.frames.push(Frame { file, ms: millis(shown), caption: caption.into() });
        }
        Ok(())
    }

    pub fn publish(&mut self, stage: &mut Stage, autoplay: bool) -> io::Result<()> {
        let Some(folder) = self.folder.take() else { return Ok(()) };
        self.reel.autoplay = autoplay;
        self.reel.frames.iter_mut().for_each(|frame| frame.caption = stage.secrets.mask(&frame.caption));
        paths::write(&folder.join(INDEX), &serde_json::to_vec(&self.reel)?, Writing::NewPrivate)?;
        stage.announce(ArtifactKind::Frames, folder);
        Ok(())
    }

    pub fn discard(&mut self) {
        self.reel.frames.clear();
        if let Some(folder) = self.folder.take() {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.discard();
    }
}
