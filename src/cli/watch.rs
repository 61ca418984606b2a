//! `rehearse watch`.

use rehearse_actors::Service;
use rehearse_actors::events::{self, Notice, Topic};
use rehearse_actors::review::Concern;
use rehearse_actors::watch::Project;
use rehearse_base::text::{clip, printable};

use super::project::ProjectFlags;
use super::serve::{GRACE, Listening};
use super::{BrowserFlags, Outcome, interrupted, notifications, say, ui};
use crate::report::cycle::{self, Detail};
use crate::tools::{self, Toolset};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    project: ProjectFlags,
    /// The port for editors. 0 picks a free one. Default: 3456.
    #[arg(long, alias = "cursor-port")]
    port: Option<u16>,
    /// Shows the runners' output, and opens the dashboard on --debug-port.
    #[arg(long)]
    debug: bool,
    #[arg(long, value_name = "PORT", default_value_t = 3001)]
    debug_port: u16,
    /// Shows the runners' output.
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    browser: BrowserFlags,
}

/// Prints the events of watch mode, for as long as it is polled.
async fn narrate(service: &Service, is_verbose: bool) -> rehearse_actors::Result<impl Future<Output = ()> + use<>> {
    let (feed, mut events) = events::feed();
    service.subscribe(vec![Topic::Watch], None, feed).await?;
    let least = service.settings().notifications.console;
    Ok(async move {
        while let Some(event) = events.recv().await {
            let text = match &event.notice {
                Notice::FileChange { files } => format!("\nChanged: {}", clip(&files.join(", "), 200)),
                Notice::SuiteStart { suite, scope } => cycle::scope(suite, scope, Detail::BRIEF),
                Notice::SuiteOutput { line, .. } if is_verbose => format!("  | {line}"),
                Notice::Notification(notification) if notification.level >= least => notifications::line(notification),
                Notice::TestResult(done) => cycle::results(done, Detail::BRIEF),
                _ => continue,
            };
            crate::report::print(&printable(&text), false);
        }
    })
}

/// The checks of `concerns` run beside the watching, which does not wait for them.
pub async fn watch(options: &Options, concerns: &'static [Concern]) -> Outcome {
    let port = options.port.map(|port| ("watch.port", port.to_string()));
    let (interrupted, mut settings) =
        (interrupted()?, options.project.settings(options.browser.flags().into_iter().chain(port).collect())?);
    let editors = match Listening::on("127.0.0.1", settings.watch.port, true, &mut settings) {
        // Another project may be watched already.
        Err(_) if options.port.is_none() => Listening::on("127.0.0.1", 0, true, &mut settings),
        other => other,
    };
    let mut debug =
        options.debug.then(|| Listening::on("127.0.0.1", options.debug_port, true, &mut settings)).transpose()?;
    let link = debug.as_mut().map(Listening::link).transpose()?;
    let (service, tools) = (Service::start(settings), tools::table(&[Toolset::All]).into());
    let _present = crate::http::offer_locally(&service, "watch");
    let narration = narrate(&service, options.verbose || options.debug).await?;
    let project = Project::open(service.clone()).await?;
    let greeting = format!("Watching {} for {}.", project.root.display(), project.suite_names().await?.join(", "));
    service.start_watching(project).await?;
    for listening in [editors?].into_iter().chain(debug) {
        listening.serve(service.clone(), std::sync::Arc::clone(&tools))?;
    }
    say(greeting)?;
    link.iter().for_each(|link| ui::show(link, &service.settings(), true));
    actix::spawn(service.clone().notify_of(concerns));
    tokio::select! {
        () = narration => Err("the output fell too far behind".into()),
        _ = interrupted => Ok(service.shut_down(GRACE).await.map(|()| 0)?),
    }
}
