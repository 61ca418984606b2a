//! A Jira ticket with its comments, from Cloud's API 3 or Data Center's API 2.

use rehearse_base::settings::{BaseUrl, Settings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::text_of;
use super::{Host, MAX_PAGES, Result, Unchecked};

pub struct Jira {
    host: Host,
    site: BaseUrl,
}

/// Such as `DEV-12`.
#[derive(Clone, Serialize)]
pub struct Key(String);

impl Key {
    pub fn parse(text: &str) -> Option<Self> {
        let (project, number) = text.trim().split_once('-')?;
        let is_project = project.starts_with(|c: char| c.is_ascii_alphabetic())
            && project.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let number = number.parse::<u64>().ok()?;
        is_project.then(|| Self(format!("{}-{number}", project.to_uppercase())))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Serialize)]
pub struct Ticket {
    pub key: Key,
    pub summary: String,
    pub description: String,
    pub status: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Serialize)]
pub struct Comment {
    pub author: String,
    pub body: String,
    pub created: String,
}

#[derive(Deserialize)]
struct Page {
    comments: Vec<Value>,
    total: usize,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Jira {
    pub fn new(settings: &Settings) -> Result<Self> {
        let jira = settings.jira.clone();
        let off =
            || Unchecked::NotConfigured("Set JIRA_BASE_URL, JIRA_EMAIL and JIRA_API_TOKEN to check tickets.".into());
        let site = jira.url.ok_or_else(off)?;
        settings.check_trust(&["jira.url"], &["jira.token"])?;
        let (headers, host) = (&[("accept", "application/json")], Host::new("Jira", site.url(), settings));
        Ok(Self { host: Host { user: jira.email, token: jira.token, headers, ..host }, site })
    }

    async fn issue(&self, rest: String) -> Result<Value> {
        let version = if self.host.user.is_some() { 3 } else { 2 };
        let url =
            self.site.join(&format!("rest/api/{version}/issue/{rest}")).map_err(|error| self.host.fault(error))?;
        let hint = if self.host.user.is_none() { " Jira Cloud needs JIRA_EMAIL too." } else { "" };
        match self.host.read(url, None).await {
            Ok(reply) => Ok(reply.json),
            Err(Unchecked::Unreachable(why)) => Err(Unchecked::Unreachable(why + hint)),
            Err(other) => Err(other),
        }
    }

    pub async fn ticket(&self, key: &Key) -> Result<Ticket> {
        let fields = &self.issue(format!("{key}?fields=summary,description,status,issuetype")).await?["fields"];
        Ok(Ticket {
            key: key.clone(),
            summary: self.host.decode(fields["summary"].clone())?,
            description: text_of(&fields["description"]),
            status: text(&fields["status"]["name"]),
            kind: text(&fields["issuetype"]["name"]),
        })
    }

    /// Oldest first.
    pub async fn comments(&self, key: &Key) -> Result<Vec<Comment>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            // The server may send fewer than were asked for.
            let page =
                self.issue(format!("{key}/comment?startAt={}&maxResults=100&orderBy=created", all.len())).await?;
            let Page { comments, total } = self.host.decode(page)?;
            all.extend(comments.iter().map(|comment| Comment {
                author: text(&comment["author"]["displayName"]),
                body: text_of(&comment["body"]),
                created: text(&comment["created"]),
            }));
            if comments.is_empty() || all.len() >= total {
                return Ok(all);
            }
        }
        Err(self.host.endless())
    }
}
