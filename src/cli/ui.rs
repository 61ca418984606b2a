//! `rehearse ui`.

use rehearse_actors::Service;
use rehearse_base::paths::{self, Writing};
use rehearse_base::settings::Settings;

use super::project::ProjectFlags;
use super::serve::{GRACE, Listening};
use super::{BrowserFlags, Outcome, interrupted, say};
use crate::tools::{self, Toolset};

#[derive(clap::Args)]
pub struct Options {
    /// Default: a free one.
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Only prints the link.
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    browser: BrowserFlags,
}

/// Prints the dashboard's link, and opens it where there is a display.
pub fn show(link: &str, settings: &Settings, opens: bool) {
    let _ = say(format!("The dashboard is at {link}"));
    // Other users can read a command line, so the browser is given a private file that leads there.
    let (path, page) =
        (settings.data_dir.join("dashboard.html"), format!(r#"<meta http-equiv="refresh" content="0; url={link}">"#));
    if opens && rehearse_browser::chromium::has_display() {
        let opened =
            paths::write(&path, page.as_bytes(), Writing::ReplacePrivate).and_then(|()| open::that_detached(path));
        opened.unwrap_or_else(|error| log::warn!("no browser could be opened: {error}"));
    }
}

pub async fn ui(options: Options) -> Outcome {
    let (interrupted, mut settings) = (interrupted()?, options.project.settings(options.browser.flags())?);
    let mut listening = Listening::on("127.0.0.1", options.port, true, &mut settings)?;
    let (link, service) = (listening.link()?, Service::start(settings));
    let _present = crate::http::offer_locally(&service, "ui");
    let server = listening.serve(service.clone(), tools::table(&[Toolset::All]).into())?;
    show(&link, &service.settings(), !options.no_open);
    tokio::select! {
        ended = server => ended??,
        _ = interrupted => {}
    }
    Ok(service.shut_down(GRACE).await.map(|()| 0)?)
}
