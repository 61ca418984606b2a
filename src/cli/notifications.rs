//! Notifications on the console, and `rehearse test-notifications`.

use std::sync::Arc;

use rehearse_actors::events::{Level, Notification};
use rehearse_actors::notifier::Channel;
use rehearse_base::settings::notify::Tracked;
use rehearse_base::text::{count, printable};
use rehearse_outside::notify::{Measure, PostHog, Undelivered};

use super::project::ProjectFlags;
use super::{FAILED, Outcome, say};

pub fn line(Notification { title, message, .. }: &Notification) -> String {
    format!("{title}: {}", message.replace('\n', "\n  "))
}

pub async fn send_samples(project: ProjectFlags) -> Outcome {
    let settings = Arc::new(project.settings(Vec::new())?);
    let samples = |least| {
        let levels = [Level::Info, Level::Success, Level::Warning, Level::Error].into_iter().filter(|it| *it >= least);
        let message = |level| format!("This is how the level {level:?} looks.");
        Vec::from_iter(levels.map(|level| Notification { level, title: "Test notification", message: message(level) }))
    };
    let (secrets, mut code) = (settings.known_secrets(), 0);
    let mut report = |name: &str, number, delivery: Result<(), Undelivered>| {
        code = code.max(if delivery.is_ok() { 0 } else { FAILED });
        let outcome =
            delivery.map_or_else(|why| format!("FAILED, as {why}"), |()| format!("sent {}", count(number, "sample")));
        say(printable(&secrets.mask(&format!("{name}: {outcome}"))))
    };
    samples(settings.notifications.console).iter().try_for_each(|sample| say(line(sample)).map(drop))?;
    for (mut channel, least) in Channel::all(&settings) {
        let samples = samples(least);
        report(channel.name(), samples.len(), channel.send(&samples).await)?;
    }
    if let Some(posthog) = PostHog::of(&settings)? {
        let sample = Measure { kind: Tracked::Usage, event: "test_notification", properties: serde_json::json!({}) };
        report("PostHog", 1, posthog.capture(vec![sample]).await)?;
    }
    Ok(code)
}
