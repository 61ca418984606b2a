//! The driver for Chromium, over the DevTools protocol.

mod browser;
mod connection;
mod context;
mod control;
mod downloads;
mod driver;
mod events;
mod film;
mod input;
mod tracking;
mod usage;

pub use self::browser::{Browser, Unused};
