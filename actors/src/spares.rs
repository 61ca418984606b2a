//! Browser contexts that are made while earlier tests run. Each is new, and goes to one test.

use std::time::Duration;

use rehearse_browser::{ContextOptions, Unused};
use rehearse_runner::Outcome;
use tokio::sync::oneshot::{self, error::TryRecvError};

const MOST: usize = 4;
/// The test that has just begun needs the processor first.
const DELAY: Duration = Duration::from_millis(120);

#[derive(Default)]
pub struct Spares(Vec<(ContextOptions, oneshot::Receiver<Unused>)>);

impl Spares {
    pub fn order(&mut self, options: ContextOptions, make: impl Future<Output = Outcome<Unused>> + 'static) {
        if self.0.len() == MOST {
            return;
        }
        let (sender, receiver) = oneshot::channel();
        self.0.push((options, receiver));
        actix::spawn(async move {
            tokio::time::sleep(DELAY).await;
            if !sender.is_closed()
                && let Ok(made) = make.await
            {
                let _ = sender.send(made);
            }
        });
    }

    /// One that is ready, and has not died meanwhile.
    pub fn take(&mut self, wanted: &ContextOptions) -> Option<Unused> {
        let mut found = None;
        self.0.retain_mut(|(options, receiver)| {
            if found.is_some() || options != wanted {
                return true;
            }
            let state = receiver.try_recv();
            let is_coming = matches!(state, Err(TryRecvError::Empty));
            found = state.ok().filter(Unused::is_alive);
            is_coming
        });
        found
    }
}
