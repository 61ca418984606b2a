//! A tab's pictures as it draws them.

use std::time::Duration;

use base64::Engine;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::connection::Session;
use super::context::Context;
use crate::{Film, Result};

/// The browser keeps two or three frames in flight, so answering each this late makes about a dozen a second.
const PACE: Duration = Duration::from_millis(200);

impl Context {
    pub fn film(&self, film: Film) -> Result<()> {
        let (tab, mut filmed) = (self.tab()?, None);
        self.wiring.send_modify(|wiring| filmed = wiring.film.replace((film, tab.clone())).map(|(_, tab)| tab));
        if filmed.as_ref().is_none_or(|filmed| filmed.id() != tab.id()) {
            filmed.iter().for_each(|filmed| filmed.post("Page.stopScreencast", json!({})));
            tab.post("Page.startScreencast", json!({ "format": "png" }));
        }
        Ok(())
    }

    pub fn take_frame(&self, session: &Session, data: &str, number: u64) {
        let Some((film, tab)) = self.wiring.borrow().film.clone().filter(|(_, tab)| tab.id() == session.id()) else {
            return;
        };
        if film.is_closed() {
            self.wiring.send_modify(|wiring| wiring.film = None);
            return tab.post("Page.stopScreencast", json!({}));
        }
        if let Ok(png) = base64::engine::general_purpose::STANDARD.decode(data) {
            let _ = film.try_send((Instant::now(), png));
        }
        tokio::spawn(async move {
            sleep(PACE).await;
            tab.post("Page.screencastFrameAck", json!({ "sessionId": number }));
        });
    }
}
