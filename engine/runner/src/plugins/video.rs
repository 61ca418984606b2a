//! Frames as WebM, through ffmpeg; and their captions as SubRip.

use std::fmt::Write;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rehearse_base::process::{ProcessTree, Tail};
use rehearse_base::settings::plugins::{Dimensions, ScreencastOptions};
use tokio::process::Command;
use tokio::time::timeout;

use super::Frame;
use crate::artifacts::png_size;

const PATIENCE: Duration = Duration::from_secs(300);

/// A cue for each step.
pub fn subtitles(frames: &[Frame]) -> String {
    let time =
        |ms: u64| format!("{:02}:{:02}:{:02},{:03}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000);
    let (mut cues, mut start) = (String::new(), 0);
    for (step, number) in frames.chunk_by(|a, b| a.caption == b.caption).zip(1..) {
        let end = start + step.iter().map(|frame| frame.ms).sum::<u64>();
        // Players read <b>, {\an8} and \N as formatting, unless a word joiner breaks them up.
        let text: String = step[0]
            .caption
            .chars()
            .flat_map(|c| [Some(c), "<{\\".contains(c).then_some('\u{2060}')])
            .flatten()
            .collect();
        let _ = write!(cues, "{number}\n{} --> {}\n{text}\n\n", time(start), time(end));
        start = end;
    }
    cues
}

/// Fails with `NotFound` where there is no ffmpeg.
pub async fn encode(folder: &Path, frames: &[Frame], options: &ScreencastOptions, video: &Path) -> io::Result<()> {
    let last = frames.last().ok_or(io::ErrorKind::NotFound)?;
    let own = png_size(&std::fs::read(folder.join(&last.file))?).ok_or(io::ErrorKind::InvalidData)?;
    let (width, height) =
        options.size.map_or(own, |Dimensions(width, height)| (width.get().into(), height.get().into()));
    // The last entry's duration counts only if another follows it.
    let list: String =
        frames.iter().chain([last]).map(|it| format!("file {}\nduration {}ms\n", it.file, it.ms.max(1))).collect();
    std::fs::write(folder.join("list.txt"), list)?;
    let mut filters = format!("scale={width}:{height}:force_original_aspect_ratio=decrease,pad={width}:{height}:-1:-1");
    if options.captions != Some(false) {
        std::fs::write(folder.join("captions.srt"), subtitles(frames))?;
        filters += ",subtitles=captions.srt:force_style='FontSize=10,BorderStyle=3,Outline=2'";
    }
    let crf = 63 - u32::from(options.quality.unwrap_or(80).min(100)) * 59 / 100;

    let mut command = Command::new("ffmpeg");
    command.args(["-v", "error", "-f", "concat", "-i", "list.txt", "-vf", &filters, "-vsync", "vfr", "-c:v", "libvpx"]);
    command.args([
        "-crf",
        &crf.to_string(),
        "-b:v",
        "4M",
        "-deadline",
        "realtime",
        "-pix_fmt",
        "yuv420p",
        "video.webm",
    ]);
    command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut ffmpeg, complaints) = (ProcessTree::spawn(command)?, Tail::default());
    let heard = complaints.follow(ffmpeg.stderr());
    if !timeout(PATIENCE, ffmpeg.exited()).await??.success() {
        let _ = heard.await;
        return Err(io::Error::other(complaints.last_lines(2)));
    }
    std::fs::rename(folder.join("video.webm"), video)
}
