//! YAML as a tree that remembers where everything was written, and how.
//!
//! Going straight from text to typed values would stop at the first mistake and turn `text: 007` into 7.

mod block;
mod decode;
mod emit;
mod scalar;
mod sentence;
mod splice;
mod tree;

pub use self::block::format_block;
pub use self::decode::decode;
pub use self::emit::{flow, scalar};
pub use self::scalar::{Dialect, python_text};
pub use self::splice::{SpliceError, extend_map, read_json, splice_list};
pub use self::tree::{Kind, Node, parse};
