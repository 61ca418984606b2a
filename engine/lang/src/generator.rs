//! The `${{...}}` placeholders that produce a new value each time they are evaluated.

use std::fmt;

/// The length of `${{unique}}`, which gives 2.5e10 possible values.
pub const UNIQUE_LENGTH: usize = 8;
const MAX_LENGTH: usize = 64;
/// Without vowels and digits, a value cannot contain a word or a number that an assertion looks for.
const CONSONANTS: &[u8] = b"bcdfghjklmnpqrstvwxz";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generator {
    /// The local time.
    Now,
    /// 16 hexadecimal digits.
    Random,
    /// Lowercase letters, which are valid in a name, a slug, an identifier and an email address.
    Unique {
        length: usize,
    },
    /// Decimal digits, of which the first is not 0.
    Digits {
        length: usize,
    },
    Uuid,
}

impl Generator {
    /// Parses the text between `${{` and `}}`. Returns `None` if it names no generator.
    pub fn parse(text: &str) -> Option<Self> {
        let parse_length = |digits: &str| digits.trim().parse().ok().filter(|length| (1..=MAX_LENGTH).contains(length));
        match text.split_once(':') {
            Some(("unique", length)) => Some(Self::Unique { length: parse_length(length)? }),
            Some(("digits", length)) => Some(Self::Digits { length: parse_length(length)? }),
            Some(_) => None,
            None => match text {
                "now" => Some(Self::Now),
                "random" => Some(Self::Random),
                "unique" => Some(Self::Unique { length: UNIQUE_LENGTH }),
                "uuid" => Some(Self::Uuid),
                _ => None,
            },
        }
    }

    pub fn generate_value(self) -> String {
        let choose_consonant = |_| char::from(CONSONANTS[fastrand::usize(..CONSONANTS.len())]);
        let choose_digit = |index| fastrand::char(if index == 0 { '1'..='9' } else { '0'..='9' });
        match self {
            Self::Now => chrono::Local::now().format("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
            Self::Random => format!("{:016x}", fastrand::u64(..)),
            Self::Unique { length } => (0..length).map(choose_consonant).collect(),
            Self::Digits { length } => (0..length).map(choose_digit).collect(),
            Self::Uuid => uuid::Uuid::new_v4().to_string(),
        }
    }
}

/// Formats the placeholder as a test file writes it.
impl fmt::Display for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let expression = match self {
            Self::Now => "now".into(),
            Self::Random => "random".into(),
            Self::Unique { length: UNIQUE_LENGTH } => "unique".into(),
            Self::Unique { length } => format!("unique:{length}"),
            Self::Digits { length } => format!("digits:{length}"),
            Self::Uuid => "uuid".into(),
        };
        write!(f, "${{{{{expression}}}}}")
    }
}
