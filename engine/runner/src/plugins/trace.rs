//! The `aiTrace` plugin: the page after each step, as files, with `trace.md` to lead through them.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rehearse_base::paths::{self, Writing};
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::plugins::{self, TraceOptions, Trigger};
use rehearse_browser::observed::{Entry, Topic};
use rehearse_browser::{Page, Snapshot};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::moments::{Moment, Timeline};
use super::{Cue, PATIENCE, Plugin, Stage, Subject};
use crate::artifacts::{SUMMARY, TRACE};
use crate::record::{ArtifactKind, StepRecord};
use crate::{Failure, Origin};

/// Each kind of file that a step leaves, and how its name ends.
pub const KINDS: [(&str, &str); 6] = [
    ("aria", "_aria.txt"),
    ("html", "_page.html"),
    ("screenshot", "_screenshot.png"),
    ("console", "_console.json"),
    ("requests", "_requests.json"),
    ("storage", "_storage.json"),
];
/// Past this only failed steps are captured.
const MAX_CAPTURES: usize = 2000;

pub struct Trace {
    on: Trigger,
    options: TraceOptions,
    subject: Subject,
    /// The number of the next capture, once the folder exists. A retry goes on from its first try's last.
    next: Option<usize>,
    journal_cursor: u64,
    timeline: Timeline,
    secrets_known: usize,
    latest: Option<(Origin, StepRecord)>,
}

/// Text that Markdown shows as it is.
fn fenced(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

impl Trace {
    pub fn new(plugins::Plugin { on, options }: plugins::Plugin<TraceOptions>, subject: Subject) -> Self {
        Self {
            on,
            options,
            subject,
            next: None,
            journal_cursor: 0,
            timeline: Timeline::default(),
            secrets_known: 0,
            latest: None,
        }
    }

    /// Makes the folder if need be, and returns the number for a capture.
    fn open(&mut self, stage: &mut Stage) -> io::Result<usize> {
        if let Some(next) = self.next {
            return Ok(next);
        }
        let folder = stage.folder.join(TRACE);
        if !folder.exists() {
            let Subject { name, file } = &self.subject;
            let name = stage.secrets.mask(name).replace(char::is_control, " ");
            let header = format!("file: {file}\nname: {name}\ntime: {}\n\n---\n", chrono::Utc::now().to_rfc3339());
            paths::write(&folder.join(SUMMARY), header.as_bytes(), Writing::NewPrivate)?;
        }
        let numbers = files(&folder).filter_map(|path| path.file_name()?.to_str()?.get(..4)?.parse::<usize>().ok());
        let next = numbers.max().map_or(0, |last| last + 1);
        stage.announce(ArtifactKind::Trace, folder);
        Ok(*self.next.insert(next))
    }

    async fn capture(&mut self, step: &Origin, record: &StepRecord, stage: &mut Stage<'_>) -> io::Result<()> {
        let number = self.open(stage)?;
        if number >= MAX_CAPTURES && record.message.is_empty() {
            return Ok(());
        }
        self.next = Some(number + 1);
        let picture = stage.picture(self.options.full_page_screenshots).await.map(|picture| picture.png.clone());
        let (secrets, url) = (stage.secrets, stage.url());
        let entries = stage.page.as_ref().map(|page| page.journal(&mut self.journal_cursor));
        let (snapshot, [html, storage]) = match stage.rested().await {
            Some(page) => timeout(PATIENCE, self.read(page, secrets)).await.unwrap_or_default(),
            None => Default::default(),
        };
        let aria = snapshot.as_ref().map(|snapshot| snapshot.render(0, usize::MAX));
        let journal = |is_wanted: Option<bool>, topics: &[Topic]| {
            let line = |entry: &Entry| json!({ "type": entry.level, "text": entry.text });
            let entries = entries.as_ref().filter(|_| is_wanted != Some(false))?;
            Some(format!("{:#}\n", entries.iter().filter(|it| topics.contains(&it.topic)).map(line).collect::<Value>()))
        };
        let console = journal(self.options.capture_browser_logs, &[Topic::Console, Topic::PageError]);
        let requests = journal(self.options.capture_http, &[Topic::RequestFailed]);
        let masked = |text: Option<String>| text.map(|text| secrets.mask(&text).into_bytes());
        let contents = [masked(aria), masked(html), picture, masked(console), masked(requests), masked(storage)];

        let place = if step.line == 0 { String::new() } else { format!("{}:{}, ", step.file, step.line) };
        let mut section = format!("\n### Step {}: {}\n\n", step.number, step.description.replace('<', "&lt;"));
        let _ = writeln!(
            section,
            "- {place}{}, {} ms",
            rehearse_base::text::of_json(&json!(record.status)),
            record.duration_ms
        );
        if !url.is_empty() {
            let _ = writeln!(
                section,
                "- URL: `{}`",
                rehearse_base::text::clip(&secrets.mask(&url), 300).replace('`', "%60")
            );
        }
        let (folder, slug) = (stage.folder.join(TRACE), paths::slug(&step.description));
        let stem = format!("{number:04}_{}", slug.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let page = stage.page.as_deref().filter(|_| self.options.capture_http != Some(false));
        let picture = format!("{stem}{}", KINDS[2].1);
        let moment = Moment { timestamp: record.timestamp, url, picture, ..self.timeline.advance(snapshot, page) };
        moment.append(&folder, secrets)?;
        for ((kind, ending), bytes) in KINDS.iter().zip(contents) {
            if let Some(bytes) = bytes {
                paths::write(&folder.join(format!("{stem}{ending}")), &bytes, Writing::NewPrivate)?;
                let _ = writeln!(section, "- [{kind}]({stem}{ending})");
            }
        }
        let output =
            ["stdout", "stderr", "body"].into_iter().filter(|_| self.options.capture_debug_output != Some(false));
        for text in output
            .filter_map(|key| record.data.get(key)?.as_str())
            .chain([&*record.message])
            .filter(|it| !it.is_empty())
        {
            let _ = write!(section, "\nOutput:\n\n{}", fenced(&rehearse_base::text::clip(text, 2000)));
        }
        fs::File::options().append(true).open(folder.join(SUMMARY))?.write_all(section.as_bytes())
    }

    /// The ARIA snapshot, the HTML and the storage.
    async fn read(&self, page: &mut Page, secrets: &Secrets) -> (Option<Snapshot>, [Option<String>; 2]) {
        let (mut aria, mut html) = (None, None);
        if self.options.capture_aria != Some(false) {
            aria = page.snapshot(None).await.ok();
        }
        if self.options.capture_html != Some(false) {
            html = page.readable_html().await.ok();
        }
        let (cookies, storage) =
            (page.cookies().await.unwrap_or_default(), page.web_storage().await.unwrap_or_default());
        let items = |items: &[(String, String)]| {
            items
                .iter()
                .map(|(name, value)| json!({ "name": name, "value": secrets.mask_stored(name, value) }))
                .collect::<Value>()
        };
        let cookies = cookies.into_iter().map(|mut cookie| {
            let name = if cookie.is_private() { "secret" } else { &cookie.name };
            cookie.value = secrets.mask_stored(name, &cookie.value);
            json!(cookie)
        });
        let origin = json!({ "origin": storage.origin, "localStorage": items(&storage.local), "sessionStorage": items(&storage.session) });
        (aria, [html, Some(format!("{:#}\n", json!({ "cookies": cookies.collect::<Value>(), "origins": [origin] })))])
    }

    /// A value can turn out to be a secret after it has been written down. The pictures that showed it are removed.
    fn mask_again(&mut self, stage: &Stage) -> io::Result<()> {
        if std::mem::replace(&mut self.secrets_known, stage.secrets.count()) == self.secrets_known {
            return Ok(());
        }
        for path in files(&stage.folder.join(TRACE)).filter(|path| path.extension().is_some_and(|it| it != "png")) {
            let text = fs::read_to_string(&path)?;
            let masked = stage.secrets.mask(&text);
            if masked != text {
                paths::write(&path, masked.as_bytes(), Writing::ReplacePrivate)?;
                let stem =
                    path.to_str().and_then(|path| KINDS[..2].iter().find_map(|(_, ending)| path.strip_suffix(ending)));
                stem.into_iter().for_each(|stem| drop(fs::remove_file(format!("{stem}{}", KINDS[2].1))));
            }
        }
        Ok(())
    }

    fn close(&mut self, failure: Option<&Failure>, stage: &mut Stage) -> io::Result<()> {
        let folder = stage.folder.join(TRACE);
        match failure {
            Some(failure) => {
                self.open(stage)?;
                let summary = fs::read_to_string(folder.join(SUMMARY))?;
                let error = format!("\n---\n\n## Error\n\n{}", fenced(&stage.secrets.mask(&failure.to_string())));
                paths::write(
                    &folder.join(SUMMARY),
                    summary.replacen("\n---\n", &error, 1).as_bytes(),
                    Writing::ReplacePrivate,
                )?;
            }
            None if self.next.is_none() => return Ok(()),
            // The trace of an earlier try that failed is worth keeping.
            None if self.options.delete_successful
                && !fs::read_to_string(folder.join(SUMMARY))?.contains("\n## Error\n") =>
            {
                return fs::remove_dir_all(folder);
            }
            None => {}
        }
        let Some(output) = &self.options.output else { return Ok(()) };
        let id = stage.folder.file_name().unwrap_or_default().to_string_lossy();
        let name = format!("trace_{}_{id:.8}", paths::slug(&stage.secrets.mask(&self.subject.name)));
        let copy = paths::confine(stage.project, &output.join(name)).map_err(io::Error::other)?;
        files(&folder).try_for_each(|path| {
            paths::write(&copy.join(path.file_name().unwrap_or_default()), &fs::read(&path)?, Writing::Replace)
        })
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect::<Vec<_>>().into_iter()
}

#[async_trait(?Send)]
impl Plugin for Trace {
    async fn hear(&mut self, cue: Cue<'_>, stage: &mut Stage<'_>) -> io::Result<()> {
        match cue {
            Cue::Starting(_) => return Ok(()),
            Cue::Finished(step, _) if self.options.ignore_steps.match_any(&step.description) => {}
            Cue::Finished(step, record) if self.on == Trigger::Test => {
                self.latest = Some((step.clone(), record.clone()))
            }
            Cue::Finished(step, record) if cue.is_selected_by(&self.on, &stage.url()) => {
                self.capture(step, record, stage).await?
            }
            Cue::Finished(..) => {}
            Cue::Ended(_) => {
                if let Some((step, record)) = self.latest.take() {
                    self.capture(&step, &record, stage).await?;
                }
            }
            Cue::Closed(failure) => {
                self.mask_again(stage)?;
                return self.close(failure, stage);
            }
        }
        self.mask_again(stage)
    }
}
