//! Work that may outlast its call, and can then be watched and cancelled like a test.

use std::panic::AssertUnwindSafe;

use chrono::Utc;
use futures::FutureExt;
use rehearse_runner::explore::Reply;
use rehearse_runner::record::{Progress, Record, Verdict};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Service;
use crate::events::{Feed, Topic};
use crate::lifecycle::crashed;
use crate::scheduler::{Keep, Report, Track};
use crate::{Error, Result};

/// It goes on if this is dropped.
pub struct Job {
    pub id: Uuid,
    pub cancel: CancellationToken,
    pub reply: JoinHandle<Reply>,
}

impl Service {
    pub async fn start_job<F: Future<Output = Reply> + Send + 'static>(
        &self,
        name: &str,
        feed: Option<Feed>,
        work: impl FnOnce(Uuid, CancellationToken) -> F,
    ) -> Result<Job> {
        let (id, cancel) = (Uuid::new_v4(), CancellationToken::new());
        if let Some(feed) = feed {
            self.subscribe(vec![Topic::Id(id)], None, feed).await?;
        }
        let record =
            Record { execution_id: id, run_id: id, name: name.into(), start_time: Utc::now(), ..Record::default() };
        self.scheduler.do_send(Track(watch::Sender::new(record), cancel.clone()));
        let (scheduler, work) = (self.scheduler.clone(), work(id, cancel.clone()));
        let reply = tokio::spawn(async move {
            let crashed = |_| Reply { text: Error::Crashed.to_string(), failure: Some(crashed()), ..Reply::default() };
            let reply = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(crashed);
            scheduler.do_send(Report(id, Progress::Output(reply.text.clone())));
            scheduler.do_send(Report(
                id,
                Progress::Finished(reply.failure.clone().map_or(Verdict::Passed, Verdict::Failed)),
            ));
            reply
        });
        Ok(Job { id, cancel, reply })
    }

    /// Has a job's outcome recorded, for a caller who will come back for it.
    pub fn keep(&self, job: &Job) {
        self.scheduler.do_send(Keep(job.id));
    }
}
