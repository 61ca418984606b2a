//! Downloads. The browser names each file by an id, and it gets its own name, made safe, when it is whole.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::Context;
use super::events::Event;
use crate::observed::{Download, Level, Topic};

impl Context {
    pub fn receive_downloads(&self, folder: PathBuf) {
        let folder = self.downloads.get_or_init(|| folder);
        let behavior = json!({ "behavior": "allowAndName", "downloadPath": folder, "eventsEnabled": true });
        self.root.post("Browser.setDownloadBehavior", self.scoped(behavior));
    }

    /// Every context hears of every download, and picks out its own.
    pub fn track_download(&self, event: &Event) {
        let Some(folder) = self.downloads.get() else { return };
        match event {
            Event::DownloadStarted { frame_id, guid, suggested_filename }
                if self.wiring.borrow().has_frame(frame_id) =>
            {
                self.observed.send_modify(|seen| {
                    seen.activity += 1;
                    seen.downloads.push(Download {
                        id: guid.clone(),
                        name: safe_name(suggested_filename),
                        outcome: None,
                    });
                });
            }
            Event::DownloadProgress { guid, state } if state != "inProgress" => self.observed.send_modify(|seen| {
                let Some(download) = seen.downloads.iter_mut().find(|it| it.id == *guid && it.outcome.is_none()) else {
                    return;
                };
                let placed = if state == "completed" {
                    place(folder, download).map_err(|error| error.to_string())
                } else {
                    Err(state.clone())
                };
                let name = &download.name;
                match &placed {
                    Ok((path, bytes)) => seen.journal.push(
                        Topic::Notice,
                        Level::Info,
                        format!("Downloaded {name:?}, {bytes} bytes, to {}", path.display()),
                    ),
                    Err(why) => seen.journal.push(
                        Topic::RequestFailed,
                        Level::Error,
                        format!("the download of {name:?} failed: {why}"),
                    ),
                }
                download.outcome = Some(placed.map(|(path, _)| path));
            }),
            _ => {}
        }
    }
}

fn safe_name(suggested: &str) -> String {
    let name: String =
        suggested.chars().map(|c| if c.is_alphanumeric() || " .-_()".contains(c) { c } else { '_' }).collect();
    let name = name.trim_matches(['.', ' ', '-']);
    // The end has the extension.
    let start = name.char_indices().map(|(at, _)| at).find(|at| name.len() - at <= 200);
    start.map_or("download", |start| &name[start..]).into()
}

fn place(folder: &Path, download: &Download) -> std::io::Result<(PathBuf, u64)> {
    let names =
        (1..).map(|copy: u32| if copy == 1 { download.name.clone() } else { format!("{copy}-{}", download.name) });
    let path = names.map(|name| folder.join(name)).find(|path| !path.exists()).unwrap_or_default();
    fs::rename(folder.join(&download.id), &path)?;
    Ok((path.clone(), path.metadata()?.len()))
}
