//! A branch's pull request and its discussion. Only GraphQL says whether a thread is resolved; the rest is REST.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use rehearse_base::settings::review::Repository;
use rehearse_base::settings::{BaseUrl, Settings};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{Host, MAX_PAGES, Result, Unchecked};

const DEFAULT_URL: &str = "https://api.github.com";
const HEADERS: &[(&str, &str)] = &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")];
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor } nodes { isResolved comments(first: 1) { nodes { id } } }
  } } }
}";

pub struct GitHub {
    host: Host,
    api: BaseUrl,
    /// Where a pull request may be, likeliest first.
    repositories: Vec<Repository>,
    /// Whose branch it may be.
    owners: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

#[derive(Deserialize, Serialize)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    #[serde(rename(serialize = "url"))]
    pub html_url: String,
    /// `None` for a deleted account, here and below.
    #[serde(skip_serializing)]
    pub user: Option<User>,
    #[serde(skip_serializing)]
    pub head: Head,
}

#[derive(Deserialize)]
pub struct Head {
    pub sha: String,
}

/// A comment in the conversation, or a review, which has a `state`.
#[derive(Deserialize)]
pub struct Remark {
    pub user: Option<User>,
    pub body: Option<String>,
    pub state: Option<String>,
    /// `None` for a review that is not yet submitted.
    #[serde(alias = "submitted_at")]
    pub created_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
pub struct InlineComment {
    pub id: u64,
    pub node_id: String,
    pub in_reply_to_id: Option<u64>,
    pub user: Option<User>,
    pub body: String,
    pub path: String,
    /// The commit that the reviewer was looking at, and the lines in it.
    pub original_commit_id: String,
    pub original_start_line: Option<u32>,
    pub original_line: Option<u32>,
    /// `None` once the lines have changed in what was pushed.
    pub line: Option<u32>,
    /// `LEFT` for lines that the pull request removes.
    pub side: Option<String>,
}

pub struct Discussion {
    pub conversation: Vec<Remark>,
    pub reviews: Vec<Remark>,
    pub inline: Vec<InlineComment>,
    /// The `node_id` of the first comment of each resolved thread.
    pub resolved: HashSet<String>,
}

/// The host and repository of a git remote's URL, which may be in scp's form.
fn located(remote: &str) -> Option<(String, Repository)> {
    let as_url = if remote.contains("://") { remote.into() } else { format!("ssh://{}", remote.replacen(':', "/", 1)) };
    let url = Url::parse(&as_url).ok()?;
    let path = url.path().trim_matches('/');
    Some((url.host_str()?.to_lowercase(), path.trim_suffix(".git").parse().ok()?))
}

/// A host without a dot, or such as `github.com-work`, is an alias in the user's ssh settings.
fn is_public(host: &str) -> bool {
    host == "github.com" || host.ends_with(".github.com") || host.starts_with("github.com-") || !host.contains('.')
}

impl GitHub {
    /// `remotes` are the URLs of the git remotes, the likeliest home of a pull request first.
    pub fn new(settings: &Settings, remotes: &[String]) -> Result<Self> {
        let (github, missing) = (&settings.github, |what: &str| Unchecked::NotConfigured(what.into()));
        let token = github.token.clone().ok_or_else(|| missing("Set GITHUB_TOKEN to check pull requests."))?;
        settings.check_trust(&["github.url"], &["github.token"])?;
        let api = github.url.clone().or(DEFAULT_URL.parse().ok()).ok_or_else(|| missing("Set github.url."))?;
        let found = remotes.iter().filter_map(|remote| located(remote));
        let found = found.filter(|(host, _)| api.prefix() != DEFAULT_URL || is_public(host)).map(|(_, it)| it);
        let (mut repositories, mut owners) = (Vec::new(), Vec::new());
        for repository in github.repository.clone().into_iter().chain(found) {
            owners.extend(Some(repository.owner.clone()).filter(|owner| !owners.contains(owner)));
            let is_allowed = github.repository.as_ref().is_none_or(|only| *only == repository);
            repositories.extend(Some(repository).filter(|it| is_allowed && !repositories.contains(it)));
        }
        if repositories.is_empty() {
            return Err(missing(
                "No git remote is on github.com. Set github.url for Enterprise, or github.repository.",
            ));
        }
        let host = Host { token: Some(token), headers: HEADERS, ..Host::new("GitHub", api.url(), settings) };
        Ok(Self { host, api, repositories, owners })
    }

    fn url(&self, path: &str) -> Result<Url> {
        self.api.join(path).map_err(|error| self.host.fault(error))
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<T>> {
        let (mut url, mut all) = (self.url(path)?, Vec::new());
        url.query_pairs_mut().extend_pairs(query).append_pair("per_page", "100");
        for _ in 0..MAX_PAGES {
            let reply = self.host.read(url.clone(), None).await?;
            let next = reply.header("link").into_iter().flat_map(|links| links.split('<')).find_map(|link| {
                link.split_once('>').filter(|(_, about)| about.contains("rel=\"next\"")).map(|(to, _)| url.join(to))
            });
            all.append(&mut self.host.decode(reply.json)?);
            let Some(next) = next else { return Ok(all) };
            url = next.map_err(|error| self.host.fault(error))?;
        }
        Err(self.host.endless())
    }

    /// The open pull request from `branch`: in one of the remotes, or else in what one of them is a fork of.
    pub async fn find(&self, branch: &str) -> Result<Option<(Repository, PullRequest)>> {
        for repository in &self.repositories {
            if let Some(found) = self.find_in(repository, branch).await? {
                return Ok(Some(found));
            }
        }
        for repository in &self.repositories {
            let about = self.host.read(self.url(&format!("repos/{repository}"))?, None).await?.json;
            let parent = about["parent"]["full_name"].as_str().and_then(|name| name.parse().ok());
            if let Some(parent) = parent.filter(|parent| !self.repositories.contains(parent))
                && let Some(found) = self.find_in(&parent, branch).await?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn find_in(&self, repository: &Repository, branch: &str) -> Result<Option<(Repository, PullRequest)>> {
        for owner in self.owners.iter().rev() {
            let (path, head) = (format!("repos/{repository}/pulls"), format!("{owner}:{branch}"));
            if let Some(pull) = self.list(&path, &[("head", &head), ("state", "open")]).await?.into_iter().next() {
                return Ok(Some((repository.clone(), pull)));
            }
        }
        Ok(None)
    }

    pub async fn discussion(&self, repository: &Repository, number: u64) -> Result<Discussion> {
        let path = |kind, part| format!("repos/{repository}/{kind}/{number}/{part}");
        // In turn, as GitHub counts concurrent requests towards a limit of their own.
        Ok(Discussion {
            conversation: self.list(&path("issues", "comments"), &[]).await?,
            reviews: self.list(&path("pulls", "reviews"), &[]).await?,
            inline: self.list(&path("pulls", "comments"), &[]).await?,
            resolved: self.resolved(repository, number).await?,
        })
    }

    async fn resolved(&self, Repository { owner, name }: &Repository, number: u64) -> Result<HashSet<String>> {
        let url = self.url(if self.api.prefix().ends_with("/api/v3") { "../graphql" } else { "graphql" })?;
        let mut query = json!({ "query": THREADS, "variables": { "owner": owner, "name": name, "number": number } });
        let mut resolved = HashSet::new();
        for _ in 0..MAX_PAGES {
            let reply = self.host.read(url.clone(), Some(&query)).await?.json;
            let threads = &reply["data"]["repository"]["pullRequest"]["reviewThreads"];
            // An error, even a rate limit, comes with 200 and perhaps with part of the data.
            let (None, Some(nodes)) = (reply["errors"].get(0), threads["nodes"].as_array()) else {
                let said = reply["errors"][0]["message"].as_str().unwrap_or("it sent none");
                return Err(self.host.fault(format!("did not list the review threads: {said}")));
            };
            let firsts = nodes.iter().filter(|it| it["isResolved"] == true).map(|it| &it["comments"]["nodes"][0]["id"]);
            resolved.extend(firsts.filter_map(|id| Some(id.as_str()?.to_string())));
            if threads["pageInfo"]["hasNextPage"] != true {
                return Ok(resolved);
            }
            query["variables"]["after"] = threads["pageInfo"]["endCursor"].clone();
        }
        Err(self.host.endless())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_remote_is_read() {
        let ends = ["https://x:t@github.com/o/a.b.git", "git@github.com:o/a.b.git", "ssh://git@github.com:22/o/a.b/"];
        for remote in ends {
            assert_eq!(super::located(remote), Some(("github.com".into(), "o/a.b".parse().unwrap())), "{remote}");
        }
        for remote in ["/srv/git/a.git", "../o/a", "https://gitlab.com/group/sub/a"] {
            assert_eq!(super::located(remote).filter(|(host, _)| super::is_public(host)), None, "{remote}");
        }
    }
}
