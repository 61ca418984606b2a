//! The operations of the REST routes, some of which tools share.

pub mod ask;
pub mod cases;
pub mod config;
pub mod debugging;
pub mod executions;
pub mod logs;
mod machine;
pub mod metrics;
pub mod projects;
pub mod runs;
pub mod sessions;
pub mod settings;
pub mod system;
pub mod templates;
pub mod traces;
pub mod views;
