//! PostHog's batch endpoint. Events are anonymous.

use rehearse_base::retry::Repeat;
use rehearse_base::settings::notify::Tracked;
use rehearse_base::settings::{Distrust, Settings};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::{Delivery, accepted, post};

pub struct PostHog {
    url: Url,
    key: String,
    /// Made anew for each process, so that it says nothing of the person or the project.
    id: Uuid,
}

pub struct Measure {
    pub kind: Tracked,
    pub event: &'static str,
    pub properties: Value,
}

impl PostHog {
    /// `None` if it is not configured.
    pub fn of(settings: &Settings) -> Result<Option<Self>, Distrust> {
        let url = settings.posthog.url.as_ref().and_then(|url| url.join("batch/").ok());
        settings.check_trust(&["posthog.url"], &["posthog.key"])?;
        Ok(url.zip(settings.posthog.key.clone()).map(|(url, key)| Self { url, key, id: Uuid::new_v4() }))
    }

    pub async fn capture(&self, measures: Vec<Measure>) -> Delivery {
        let event = |Measure { event, mut properties, .. }| {
            properties["$process_person_profile"] = false.into();
            properties["$geoip_disable"] = true.into();
            // PostHog drops a second event with the same uuid and time, which makes a repeat safe.
            json!({ "event": event, "distinct_id": self.id, "properties": properties, "uuid": Uuid::new_v4(), "timestamp": chrono::Utc::now() })
        };
        let body = json!({ "api_key": self.key, "batch": Vec::from_iter(measures.into_iter().map(event)) });
        accepted(&post(&self.url, Repeat::Polite, |request| request.json(&body)).await?)
    }
}
