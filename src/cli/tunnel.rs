//! `rehearse tunnel`.

use std::time::Duration;

use rehearse_actors::{Pulse, Service, TunnelRequest, TunnelState};
use rehearse_base::text::printable;
use rehearse_outside::tunnel;

use super::{BrowserFlags, FAILED, Outcome, interrupted, say, settings};

#[derive(clap::Args)]
pub struct Options {
    /// Shows the browser's window.
    #[arg(long)]
    visible: bool,
    /// The name to ask the relay for. Default: a new one.
    #[arg(long, short, value_name = "NAME", value_parser = subdomain)]
    subdomain: Option<String>,
    /// us, or anything else for the default relay. QA_USE_REGION
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    #[command(flatten)]
    browser: BrowserFlags,
    /// QA-Use lets `tunnel` win over these.
    #[arg(long = "http", alias = "api", hide = true)]
    _http: bool,
    #[arg(long = "port", short = 'p', hide = true)]
    _port: Option<u16>,
}

fn subdomain(name: &str) -> Result<String, &'static str> {
    tunnel::is_name(name).then(|| name.into()).ok_or("use 4 to 63 of a-z, 0-9 and inner hyphens")
}

fn status(line: &str) {
    let _ = say(format!("{} {}", chrono::Local::now().format("%H:%M:%S"), printable(line)));
}

pub async fn tunnel(options: Options) -> Outcome {
    let flags = options.browser.flags().into_iter().chain(options.region.map(|region| ("hosted.region", region)));
    let (interrupt, service) = (interrupted()?, Service::start(settings(&[], flags.collect())?));
    let _present = crate::http::offer_locally(&service, "tunnel");
    let request = TunnelRequest { headless: !options.visible, subdomain: options.subdomain };
    let code = tokio::select! {
        Err(error) = offer(&service, request) => {
            eprintln!("error: {}", printable(&error.to_string()));
            FAILED
        }
        _ = interrupt => {
            status("Stopping the heartbeat, the tunnel and the browser");
            0
        }
    };
    service.shut_down(Duration::from_secs(5)).await?;
    Ok(code)
}

async fn offer(
    service: &Service,
    request: TunnelRequest,
) -> Result<std::convert::Infallible, Box<dyn std::error::Error>> {
    let settings = service.settings();
    let key = settings.source("hosted.api_key").ok_or("a tunnel needs the hosted service's key; set QA_USE_API_KEY")?;
    if settings.hosted.force_headless && !request.headless {
        return Err("QA_USE_FORCE_HEADLESS is set, so there can be no window".into());
    }
    let api = service.backend().await?.url().unwrap_or_default();
    let relay = service.secrets().mask(tunnel::relay(&settings.hosted)?.prefix());
    status(&format!("Starting, with the key from {}, the API at {api} and the relay at {relay}", key.place));
    let mut pulse = service.offer_browser(request).await?;
    let mut state = service.tunnel().await?.ok_or("the tunnel was stopped")?;
    state.mark_changed();
    loop {
        tokio::select! {
            biased;
            Ok(()) = state.changed() => match &*state.borrow_and_update() {
                TunnelState::Up { origin, .. } => status(&format!("The tunnel is up at {origin}")),
                TunnelState::Down(why) => status(&format!("The tunnel is down, and is tried again: {why}")),
                TunnelState::Starting => {}
            },
            changed = pulse.changed() => {
                let now = changed.map(|()| pulse.borrow_and_update().clone())?;
                match now {
                    Pulse { running: false, .. } => status("The heartbeat was stopped from the dashboard"),
                    Pulse { failure: Some(failure), beats: 0, .. } => return Err(failure.into()),
                    Pulse { failure: Some(failure), .. } => status(&format!("The heartbeat failed: {failure}")),
                    Pulse { beats, .. } => status(&format!("Heartbeat {beats}: registered")),
                }
                // The dashboard may have started another.
                state = service.tunnel().await?.filter(|new| !new.same_channel(&state)).unwrap_or(state);
            }
        }
    }
}
