//! The supervisor's count of each kind of actor in this process.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

/// Each actor that another one owns, with its owner.
const OWNERS: [(&str, &str); 7] = [
    ("BrowserSession", "SessionRegistry"),
    ("Execution", "Scheduler"),
    ("TaskSession", "TaskBoard"),
    ("McpConnection", "Switchboard"),
    ("Notifier", "Watcher"),
    ("Tunnel", "ApiClient"),
    ("Heartbeat", "Offer"),
];

/// It has to outlive every actor, so no actor can hold it.
static KINDS: Mutex<BTreeMap<&'static str, Kind>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Default, Serialize)]
pub struct Kind {
    pub name: &'static str,
    pub owner: Option<&'static str>,
    pub alive: u64,
    pub started: u64,
    pub restarts: u64,
    /// Those that ended in a panic.
    pub crashed: u64,
}

/// One actor, which is counted as alive until this is dropped.
pub(crate) struct Counted(&'static str);

impl Counted {
    pub fn new<A>() -> Self {
        let path = std::any::type_name::<A>().split('<').next().unwrap_or_default();
        let counted = Self(path.rsplit("::").next().unwrap_or(path));
        counted.change(|kind| (kind.alive, kind.started) = (kind.alive + 1, kind.started + 1));
        counted
    }

    pub fn name(&self) -> &'static str {
        self.0
    }

    pub fn change(&self, change: impl FnOnce(&mut Kind)) {
        let (name, owner) = (self.0, OWNERS.iter().find(|(owned, _)| *owned == self.0).map(|(_, owner)| *owner));
        change(KINDS.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_insert(Kind {
            name,
            owner,
            ..Kind::default()
        }));
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.change(|kind| kind.alive -= 1);
    }
}

pub fn all() -> Vec<Kind> {
    KINDS.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
}
