//! What a test's pages fetched and ran.

use std::collections::{BTreeMap, BTreeSet};

/// Whether each function of a script ran, by its start and end in UTF-16 units.
pub type Functions = BTreeMap<(u32, u32), bool>;

#[derive(Debug, Default)]
pub struct Usage {
    /// The URLs of GET requests.
    pub fetched: BTreeSet<String>,
    /// By URL.
    pub scripts: BTreeMap<String, Functions>,
    /// Whether some counts may have gone with a tab or process, so that any function may have run.
    pub has_gaps: bool,
}
