//! The open pages, for a person who watches or takes over.

use rehearse_outside::hosted::Session;
use rehearse_runner::screen::Screen;
use uuid::Uuid;

use super::Service;
use crate::registry::{Screens, Slots};
use crate::{Error, Result};

impl Service {
    /// Those of sessions and of running tests, by their ids.
    pub async fn screens(&self) -> Result<std::collections::HashMap<Uuid, Screen>> {
        Ok(self.peers.registry.send(Screens).await?)
    }

    /// How many are taken, and how many there are.
    pub async fn slots(&self) -> Result<(usize, usize)> {
        Ok(self.peers.registry.send(Slots).await?)
    }

    pub async fn screen(&self, id: Uuid) -> Result<Screen> {
        self.screens()
            .await?
            .remove(&id)
            .ok_or_else(|| Error::NotFound(format!("{id} has no page that can be shown live")))
    }

    /// The page of a session or a paused test, whose time this renews. A running test's would pass on another's work.
    pub async fn screen_to_use(&self, id: Uuid) -> Result<Screen> {
        let _lease = self.borrow(Some(id)).await?;
        self.screen(id).await
    }

    /// The open local tasks. Unlike asking for one, this renews none.
    pub async fn open_tasks(&self) -> Result<Vec<Session>> {
        Ok(self
            .tasks
            .send(crate::tasks::Find(None))
            .await?
            .iter()
            .map(|handle| handle.state.borrow().clone())
            .collect())
    }
}
