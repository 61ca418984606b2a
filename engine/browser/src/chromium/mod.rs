//! Finds and starts Chrome, Chromium or Edge.

mod attach;
mod discover;
mod launch;
mod profile;

pub use self::attach::attach;
pub use self::discover::{INSTALL_ADVICE, find, has_display};
pub use self::launch::{LaunchError, is_root, launch};
pub(crate) use self::launch::{Process, SWITCHES};
pub(crate) use self::profile::Profile;
pub use self::profile::sweep_profiles;
