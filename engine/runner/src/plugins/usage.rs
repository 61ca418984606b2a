//! Collects what a test's pages fetched and ran, for choosing tests after a change.

use std::io;

use async_trait::async_trait;
use rehearse_base::usage::Usage;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{Cue, PATIENCE, Plugin, Stage};

/// Gets each test's id with its usage, unless the browser could not tell.
pub type UsageSink = mpsc::UnboundedSender<(uuid::Uuid, Usage)>;

pub struct Meter {
    id: uuid::Uuid,
    sink: UsageSink,
    usage: Option<Usage>,
    origin: Option<url::Origin>,
}

impl Meter {
    pub fn new(id: uuid::Uuid, sink: UsageSink) -> Self {
        Self { id, sink, usage: Some(Usage::default()), origin: None }
    }
}

#[async_trait(?Send)]
impl Plugin for Meter {
    async fn hear(&mut self, cue: Cue<'_>, stage: &mut Stage<'_>) -> io::Result<()> {
        let (Cue::Finished(..) | Cue::Closed(_), Some(usage)) = (cue, &mut self.usage) else { return Ok(()) };
        // Another site may get another process, and the counts of the old one are lost.
        if let Some(origin) = stage.url().parse::<url::Url>().ok().map(|url| url.origin()).filter(url::Origin::is_tuple)
        {
            usage.has_gaps |= *self.origin.get_or_insert(origin.clone()) != origin;
        }
        if let Some(page) =
            stage.page.as_deref().filter(|page| page.dialog().is_none() || matches!(cue, Cue::Closed(_)))
            && !matches!(timeout(PATIENCE, page.add_usage(usage)).await, Ok(Ok(())))
        {
            self.usage = None;
        }
        if let Some(usage) = self.usage.take_if(|_| matches!(cue, Cue::Closed(_))) {
            let _ = self.sink.send((self.id, usage));
        }
        Ok(())
    }
}
