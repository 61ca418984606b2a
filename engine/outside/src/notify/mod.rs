//! The channels that carry notifications out of the process.

mod desktop;
mod posthog;
mod sentry;
mod slack;

use std::time::Duration;

use rehearse_base::http;
use rehearse_base::retry::{self, Repeat, Reply, Unreachable};
use rehearse_base::settings::notify::Level;
use rehearse_base::text::{clip, one_line};
use reqwest::RequestBuilder;
use serde::Serialize;
use url::Url;

pub use self::desktop::to_desktop;
pub use self::posthog::{Measure, PostHog};
pub use self::sentry::Sentry;
pub use self::slack::to_slack;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notification {
    pub level: Level,
    pub title: &'static str,
    pub message: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Undelivered {
    #[error("it cannot be reached: {0}")]
    Unreachable(#[from] Unreachable),
    #[error("{0}")]
    Refused(String),
}

type Delivery = Result<(), Undelivered>;

async fn post(
    url: &Url,
    repeat: Repeat,
    fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Reply, Unreachable> {
    retry::send(fill(http::client_for(url, false)?.post(url.clone())), repeat, PATIENCE).await
}

fn refusal(reply: &Reply) -> Undelivered {
    let said = one_line(&String::from_utf8_lossy(&reply.body));
    Undelivered::Refused(format!("it answered {}: {}", reply.status.as_u16(), clip(&said, 200)))
}

fn accepted(reply: &Reply) -> Delivery {
    if reply.status.is_success() { Ok(()) } else { Err(refusal(reply)) }
}

/// For Slack and for Linux desktops, which both read these three as markup.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
