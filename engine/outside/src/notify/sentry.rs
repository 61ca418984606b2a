//! Sentry's envelope endpoint.

use std::time::Duration;

use rehearse_base::retry::{Repeat, Reply};
use rehearse_base::settings::Settings;
use rehearse_base::settings::notify::{Dsn, SentrySettings};
use rehearse_base::text::clip;
use rehearse_base::time::Seconds;
use serde_json::json;
use tokio::time::Instant;

use super::{Delivery, Notification, Undelivered, accepted, post};

const MAX_CHARS: usize = 1000;

pub struct Sentry {
    dsn: Dsn,
    settings: SentrySettings,
    /// Folders whose names would say who and what this is.
    private: Vec<String>,
    quiet_until: Instant,
}

/// For how long a reply, of any status, forbids error events.
fn limit(reply: &Reply) -> Option<Duration> {
    let Some(limits) = reply.header("x-sentry-rate-limits") else {
        return reply.is_rate_limited().then(|| reply.asked_wait().unwrap_or(Duration::from_secs(60)));
    };
    let seconds = |limit: &str| {
        let mut parts = limit.trim().split(':');
        let (seconds, categories) = (parts.next()?.parse::<Seconds>().ok()?, parts.next().unwrap_or_default());
        categories.split(';').any(|category| matches!(category, "" | "error" | "default")).then_some(seconds.0)
    };
    limits.split(',').filter_map(seconds).max()
}

impl Sentry {
    /// `None` if it is not configured.
    pub fn of(settings: &Settings) -> Option<Self> {
        let folders = [settings.project.clone()].into_iter().chain(std::env::home_dir());
        Some(Self {
            dsn: settings.sentry.dsn.clone()?,
            settings: settings.sentry.clone(),
            private: folders.filter(|it| it.parent().is_some()).map(|it| it.display().to_string()).collect(),
            quiet_until: Instant::now(),
        })
    }

    /// An envelope may hold only one event.
    pub async fn report(&mut self, all: &[Notification]) -> Delivery {
        for notification in all {
            self.report_one(notification).await?;
        }
        Ok(())
    }

    async fn report_one(&mut self, Notification { level, title, message }: &Notification) -> Delivery {
        if Instant::now() < self.quiet_until {
            return Err(Undelivered::Refused("it is limiting events".into()));
        }
        let message = self.private.iter().fold(message.clone(), |text, folder| text.replace(folder, "…"));
        let (id, now) = (uuid::Uuid::new_v4().simple().to_string(), chrono::Utc::now());
        let event = json!({
            "event_id": id, "timestamp": now, "platform": "other", "level": level, "logger": "rehearse",
            "environment": self.settings.environment, "release": self.settings.release,
            "logentry": { "formatted": format!("{title}: {}", clip(&message, MAX_CHARS)) },
        });
        let envelope =
            format!("{}\n{}\n{event}\n", json!({ "event_id": id, "sent_at": now }), json!({ "type": "event" }));
        let client = concat!("rehearse/", env!("CARGO_PKG_VERSION"));
        let auth = format!("Sentry sentry_version=7, sentry_client={client}, sentry_key={}", self.dsn.key);
        let reply = post(&self.dsn.envelopes, Repeat::Never, |request| {
            request.header("x-sentry-auth", auth).header("content-type", "application/x-sentry-envelope").body(envelope)
        })
        .await?;
        self.quiet_until = Instant::now() + limit(&reply).unwrap_or_default().min(Duration::from_secs(24 * 3600));
        accepted(&reply)
    }
}
