//! `rehearse shell`.

use std::io::IsTerminal;
use std::time::Duration;

use rehearse_actors::Service;
use serde_json::json;

use super::prompt::Prompt;
use super::{BrowserFlags, FAILED, Outcome, PluginFlags, interrupted, say, settings};

#[derive(clap::Args)]
pub struct Options {
    /// The page to open first.
    url: Option<String>,
    /// Hides the browser's window, which is otherwise shown where there is a display.
    #[arg(long, conflicts_with = "headed")]
    headless: bool,
    #[command(flatten)]
    browser: BrowserFlags,
    #[command(flatten)]
    plugins: PluginFlags,
}

pub async fn shell(options: Options) -> Outcome {
    let mut flags = options.browser.flags();
    flags.push(("browser.headless", options.headless.to_string()));
    let service = Service::start(options.plugins.apply(&settings(&[], flags)?)?);
    let _present = crate::http::offer_locally(&service, "shell");
    let outcome = converse(&service, options.url).await;
    tokio::select! {
        ended = service.shut_down(Duration::MAX) => ended?,
        _ = interrupted()? => return Err("interrupted, so the hooks were cut off".into()),
    }
    outcome
}

async fn converse(service: &Service, url: Option<String>) -> Outcome {
    let (mut prompt, is_typed) = (Prompt::new(service.clone(), false)?, std::io::stdin().is_terminal());
    let session = tokio::select! {
        session = async { service.start_session(service.settings()).await?.ready().await } => session?,
        _ = interrupted()? => return Ok(FAILED),
    };
    if is_typed {
        say("The browser is ready. Type help for the commands, or exit.")?;
    }
    if let Some(url) = url {
        prompt.call("run_code", json!({ "session": session, "code": format!("I.amOnPage({})", json!(url)) })).await?;
    }
    prompt.converse(session, "> ").await?;
    let hooks = match service.stop_session(Some(session)).await {
        Ok((_, hooks)) => hooks.await,
        Err(_) => Ok(()),
    };
    let folder = service.settings().artifacts_of(session);
    if folder.exists() {
        say(format!("The session's files are in {}", folder.display()))?;
    }
    // A person has seen each failure and gone on. A script has not.
    Ok(if hooks.is_err() || (prompt.has_failed && !is_typed) { FAILED } else { 0 })
}
