//! Slack's incoming webhooks.

use rehearse_base::retry::Repeat;
use rehearse_base::settings::notify::{Level, NotificationSettings};
use rehearse_base::text::clip;
use serde_json::json;

use super::{Delivery, Notification, escape, post, refusal};

/// Slack takes 100, and advises no more than this.
const MAX_ATTACHMENTS: usize = 20;
const MAX_CHARS: usize = 2000;

/// One message, with the latest notifications as its attachments.
pub async fn to_slack(settings: &NotificationSettings, all: &[Notification]) -> Delivery {
    let Some(webhook) = &settings.slack_webhook else { return Ok(()) };
    let attachment = |Notification { level, title, message }: &Notification| {
        let color = match level {
            Level::Info => "#36a64f",
            Level::Success => "#2eb886",
            Level::Warning => "#ff9800",
            Level::Error | Level::Off => "#ff5252",
        };
        let (text, now) = (escape(&clip(message, MAX_CHARS)), chrono::Utc::now().timestamp());
        json!({ "color": color, "fallback": title, "title": title, "text": text, "footer": "Rehearse", "ts": now })
    };
    let left_out = all.len().saturating_sub(MAX_ATTACHMENTS);
    let more = if left_out > 0 { format!(" ({left_out} earlier ones are left out)") } else { String::new() };
    let headline = all.last().map_or("", |last| last.title);
    let mut body = json!({ "text": format!("{headline}{more}"), "attachments": Vec::from_iter(all[left_out..].iter().map(attachment)) });
    settings.slack_channel.iter().for_each(|channel| body["channel"] = json!(channel));
    let reply = post(webhook.url(), Repeat::Unsafe, |request| request.json(&body)).await?;
    if reply.status.is_success() && reply.body.trim_ascii() == b"ok" { Ok(()) } else { Err(refusal(&reply)) }
}
