//! Lengths of time as users write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

const YEAR: f64 = 365.0 * 24.0 * 3600.0;

/// A number of seconds, small enough to add to any instant.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a number of seconds between 0 and a year")]
pub struct BadSeconds(String);

impl TryFrom<f64> for Seconds {
    type Error = BadSeconds;

    fn try_from(seconds: f64) -> Result<Self, BadSeconds> {
        match (0.0..=YEAR).contains(&seconds) {
            true => Ok(Self(Duration::from_secs_f64(seconds.abs()))),
            false => Err(BadSeconds(seconds.to_string())),
        }
    }
}

impl FromStr for Seconds {
    type Err = BadSeconds;

    fn from_str(text: &str) -> Result<Self, BadSeconds> {
        text.trim().parse::<f64>().map_err(|_| BadSeconds(text.into()))?.try_into()
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_millis() {
            millis @ ..1000 => write!(f, "{millis} ms"),
            millis => write!(f, "{} s", (millis / 100) as f64 / 10.0),
        }
    }
}
