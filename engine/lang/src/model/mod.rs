//! The typed test. The doc comments here are also the descriptions in the JSON Schema.

mod check;
mod document;
mod params;
mod step;
mod value;

pub use self::check::*;
pub use self::document::*;
pub use self::params::*;
pub use self::step::*;
pub use self::value::*;
