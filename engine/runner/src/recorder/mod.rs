//! Turns what a session did into a test file.
//!
//! A [`Recording`] holds the steps as they ran, with the literal values of the session. [`Drafter`] writes them as a
//! test, with variables for the values that change, and revises that test from the result of each replay.

mod assertions;
mod draft;
mod grabs;
mod identifiers;
mod listing;
mod logins;
mod passwords;
mod patterns;
mod recording;
mod revision;
mod sign_in;
mod substitution;
mod templates;
mod variables;
mod writer;

pub use self::assertions::Relation;
pub(crate) use self::assertions::{AssertedCondition, AssertedValue};
pub use self::draft::{Draft, DraftError, DraftOptions, PausedTest, SessionRecord};
pub use self::listing::{EditError, RecordingEdit};
pub use self::logins::{LoginFile, NewLogin};
pub(crate) use self::recording::{Grab, Recording, SignInOutcome, StepEffects, create_idle_wait};
pub use self::revision::{Drafter, Review};
pub use self::variables::GeneratedValue;
