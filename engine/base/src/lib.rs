//! What every other part of Rehearse shares: settings, secrets, paths, deadlines and child processes.

pub mod env;
pub mod http;
pub mod logbook;
pub mod owner;
pub mod paths;
pub mod presence;
pub mod process;
pub mod retry;
pub mod secrets;
pub mod settings;
pub mod text;
pub mod time;
pub mod toml_text;
pub mod usage;
