//! Browser automation. [`Page`] holds all locating, waiting and snapshot logic; a [`Driver`] supplies the primitives.

mod cdp;
pub mod chromium;
mod driver;
mod error;
pub mod observed;
mod page;
mod rules;
pub mod webdriver;

pub use self::cdp::{Browser, Unused};
pub use self::driver::*;
pub use self::error::*;
pub use self::page::*;
pub use self::rules::*;

/// The page library, as one script that defines `rehearse` and nothing else.
const LIBRARY: &str = concat!(
    "(() => { 'use strict';\nif (window.rehearse?.call) return;\n",
    include_str!("../js/dom.js"),
    include_str!("../js/timing.js"),
    include_str!("../js/aria.js"),
    include_str!("../js/query.js"),
    include_str!("../js/fuzzy.js"),
    include_str!("../js/stability.js"),
    include_str!("../js/describe.js"),
    include_str!("../js/rows.js"),
    include_str!("../js/changes.js"),
    include_str!("../js/regions.js"),
    include_str!("../js/recorder.js"),
    include_str!("../js/combobox.js"),
    include_str!("../js/pointer.js"),
    include_str!("../js/forms.js"),
    include_str!("../js/checks.js"),
    include_str!("../js/snapshot.js"),
    include_str!("../js/inventory.js"),
    include_str!("../js/storage.js"),
    include_str!("../js/memory.js"),
    include_str!("../js/markup.js"),
    include_str!("../js/remote.js"),
    include_str!("../js/main.js"),
    "})()",
);
