//! Watch mode: choosing the tests that a change affects, running them, and doing so on every save.

mod browser;
mod complexity;
mod coverage;
mod cycle;
mod echo;
mod project;
mod records;
mod vigil;
mod watcher;

pub use self::complexity::{ComplexityReport, ComplexityTotals, FileComplexity};
pub use self::coverage::CoverageView;
pub use self::cycle::Cycle;
pub(crate) use self::cycle::TESTS_FAILED;
pub use self::project::{Choice, Project, Selection, Wanted};
pub use self::vigil::{Order, WatchState};
pub(crate) use self::watcher::Watcher;
