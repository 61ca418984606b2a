//! Rehearse's actors, their supervisor, and [`Service`], the handle through which every way in reaches them.

mod api_client;
mod browser_host;
mod browser_session;
pub mod census;
mod error;
pub mod events;
mod execution;
mod heartbeat;
mod lifecycle;
mod link;
pub mod mcp;
pub mod notifier;
mod offer;
mod registry;
mod relay;
pub mod review;
mod scheduler;
mod service;
mod spares;
mod store;
mod supervisor;
mod switchboard;
pub mod tasks;
#[cfg(test)]
mod tests;
mod tunnel;
pub mod watch;

pub use self::error::{Error, Result};
pub use self::offer::Pulse;
pub use self::registry::SessionInfo;
pub use self::scheduler::{Policy, Watch};
pub use self::service::*;
use self::tunnel::Gateway;
pub use self::tunnel::{TunnelRequest, TunnelState};
