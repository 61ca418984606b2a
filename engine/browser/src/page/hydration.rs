//! Waits, within a bound, until a server-rendered control has its script.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{GRACE, Page};
use crate::{BrowserError, Frame, Point, Result};

const PATIENCE: Duration = Duration::from_secs(3);
/// A listener is added without any event.
const POLL: Duration = Duration::from_millis(20);
const PROBE: &str = include_str!("../../js/hydration.js");

impl Page {
    /// For the control at `point` of the frame, or else the focused one. Returns whether it had to wait.
    pub(super) async fn await_hydration(&mut self, frame: &Frame, point: Option<Point>) -> Result<bool> {
        let probe = format!(
            "(helper => {{ {PROBE}; return isDehydrated({}, helper) }})(typeof getEventListeners === 'function' ? getEventListeners : undefined)",
            json!(point)
        );
        let (started, mut has_waited) = (Instant::now(), false);
        while started.elapsed() < PATIENCE {
            match self.guarded(GRACE, self.driver.evaluate(frame, &probe, true)).await {
                Ok(is_dehydrated) if is_dehydrated == true => sleep(POLL).await,
                // A page that has broken the built-ins cannot be asked.
                Ok(_) | Err(BrowserError::Script(_)) => break,
                Err(BrowserError::Gone) => return Ok(true),
                Err(other) => return Err(other),
            }
            has_waited = true;
        }
        Ok(has_waited)
    }
}
