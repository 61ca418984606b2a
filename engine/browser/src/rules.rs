//! Which requests are answered, blocked or allowed.

use url::{Position, Url};
use wildmatch::WildMatchPattern;

/// Only `*` is special, since `?` begins a query.
type Glob = WildMatchPattern<'*', '\0'>;

#[derive(Clone, Debug)]
pub struct Rule {
    pub requests: RequestPattern,
    /// `None` blocks the request.
    pub reply: Option<MockReply>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestPattern {
    /// A whole URL, or a path that starts with `/`. Without a `?` the query is not compared.
    pub url: String,
    pub method: Option<String>,
}

#[derive(Clone, Debug)]
pub struct MockReply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl RequestPattern {
    pub fn matches(&self, method: &str, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let start = if self.url.starts_with('/') { Position::BeforePath } else { Position::BeforeScheme };
        let end = if self.url.contains('?') { Position::AfterQuery } else { Position::AfterPath };
        self.method.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
            && is_like(&url[start..end], &self.url)
    }
}

/// Whether `text` fits a pattern in which `*` stands for any text.
pub fn is_like(text: &str, pattern: &str) -> bool {
    Glob::new(pattern).matches(text)
}

/// Whether a document may be loaded from `url`. An empty list allows everything.
pub fn is_allowed(url: &str, origins: &[String]) -> bool {
    let origin = Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    origins.is_empty() || origins.iter().any(|allowed| is_like(&origin, allowed.trim_end_matches('/')))
}
