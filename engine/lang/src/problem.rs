//! Mistakes in a test file, with their place and likely fix.

use std::fmt::{self, Write};

use rehearse_base::secrets::{Secrets, is_secret_name};
use rehearse_base::text;
use serde::{Deserialize, Serialize};

/// A line and a column, both counted from 1. Zero means that the step is not from a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub at: Place,
    pub severity: Severity,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Problem {
    pub fn error(at: Place, message: impl Into<String>) -> Self {
        Self { at, severity: Severity::Error, message: message.into(), fix: None }
    }

    pub fn warning(at: Place, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(at, message) }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The problem as a compiler would print it. A source line that may hold a secret is left out.
    pub fn render(&self, file: &str, line: Option<&str>, secrets: &Secrets) -> String {
        let Place { line: number, column } = self.at;
        let kind = if self.is_error() { "" } else { "warning: " };
        let mut out = match number {
            0 => format!("{file}: {kind}{}", self.message),
            _ => format!("{file}:{number}:{column}: {kind}{}", self.message),
        };
        let harmless = |line: &&str| line.len() <= 200 && !is_secret_name(line) && !line.contains("text");
        match (line.filter(harmless), self.fix.as_deref()) {
            (Some(line), fix) => {
                let (gutter, indent) = (" ".repeat(number.to_string().len()), " ".repeat(column.saturating_sub(1)));
                let _ = write!(out, "\n  {number} | {line}\n  {gutter} | {indent}^ {}", fix.unwrap_or_default());
            }
            (None, Some(fix)) => out += &format!("\n  {fix}"),
            (None, None) => {}
        }
        text::printable(&secrets.mask(out.trim_end()))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.at.line > 0 {
            write!(f, "{}:{}: ", self.at.line, self.at.column)?;
        }
        f.write_str(&self.message)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Problem {}
