//! Runs steps: those of a test file, and those that an agent's `I.*` calls lower to.

pub mod app;
pub mod artifacts;
pub mod diagnosis;
mod executor;
pub mod explore;
mod failure;
mod hooks;
mod pictures;
pub mod plan;
mod plugins;
pub mod record;
pub mod recorder;
pub mod screen;

pub use self::executor::{Answer, BrowserRequest, Fixture, Host, PauseAt, Pausing, RunOptions, Verification, run_case};
pub use self::failure::{Cause, Failure, Origin, Outcome, also};
pub use self::hooks::Hooks;
pub use self::plugins::usage::UsageSink;
pub use self::plugins::{Moment, Reel};
