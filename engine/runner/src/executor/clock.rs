//! Deadlines that stand still while a test is paused.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// Whether it is stopped.
#[derive(Clone, Default)]
pub struct Clock(watch::Sender<bool>);

/// The clock goes on when this is dropped.
pub struct Stopped(Clock);

impl Clock {
    pub fn stop(&self) -> Stopped {
        self.0.send_replace(true);
        Stopped(self.clone())
    }

    /// `None` if the work takes more than `limit` of running time.
    pub async fn within<T>(self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut state, mut left) = (self.0.subscribe(), limit);
        let expiry = async {
            while state.wait_for(|is_stopped| !is_stopped).await.is_ok() {
                let started = Instant::now();
                if timeout(left, state.wait_for(|is_stopped| *is_stopped)).await.is_err() {
                    break;
                }
                left = left.saturating_sub(started.elapsed());
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = expiry => None,
        }
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        self.0.0.send_replace(false);
    }
}
