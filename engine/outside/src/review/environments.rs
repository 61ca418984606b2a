//! A web page that says which branch is deployed where.

use rehearse_base::settings::Settings;
use rehearse_base::text::one_line;
use scraper::{ElementRef, Html};
use serde::Serialize;

use super::{Host, Result, Unchecked};

/// HTML's rules for nesting take time that grows with the square of the depth.
const MAX_TAGS: usize = 50_000;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub name: String,
    /// Empty if the page does not say.
    pub branch: String,
    pub status: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_number: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Up,
    Down,
    Unknown,
}

pub async fn read(settings: &Settings) -> Result<Vec<Environment>> {
    let page = settings.environments.clone();
    let url = page.url.ok_or_else(|| Unchecked::NotConfigured("Set environments.url to check deployments.".into()))?;
    settings.check_trust(&["environments.url"], &["environments.token"])?;
    let host = Host { user: page.user, token: page.token, ..Host::new("The environments page", url.url(), settings) };
    let body = host.read(url.url().clone(), None).await?.body;
    if body.iter().filter(|byte| **byte == b'<').count() > MAX_TAGS {
        return Err(host.fault(format!("has more than the limit of {MAX_TAGS} tags")));
    }
    let found = tokio::task::spawn_blocking(move || parse(&String::from_utf8_lossy(&body))).await.unwrap_or_default();
    Some(found).filter(|found| !found.is_empty()).ok_or_else(|| host.fault("lists no environment; is it a login page?"))
}

fn parse(html: &str) -> Vec<Environment> {
    let page = Html::parse_document(html);
    let elements = || page.root_element().descendent_elements();
    let blocks: Vec<_> = elements().filter_map(block).collect();
    if blocks.is_empty() {
        elements().filter(|it| it.value().name() == "table").flat_map(table).collect()
    } else {
        blocks
    }
}

/// `<div class="environment" data-env-name data-branch data-status>`. The attributes may be on elements inside it.
fn block(element: ElementRef) -> Option<Environment> {
    element.value().classes().find(|class| *class == "environment")?;
    let data = |name| element.descendent_elements().find_map(|it| it.attr(name)).unwrap_or_default();
    describe(element, [data("data-env-name"), data("data-branch"), data("data-status")])
}

/// The rows that mention an environment or a deployment, or all of them under a heading that has a Branch.
fn table(table: ElementRef) -> Vec<Environment> {
    let rows = table.child_elements().flat_map(|part| part.child_elements()).filter(|it| it.value().name() == "tr");
    let (mut columns, mut is_about, mut found) = ([0, 1, 2], false, Vec::new());
    for row in rows {
        let cells: Vec<_> = row.child_elements().map(words).collect();
        let said = format!("{:?} {}", row.value(), cells.join(" ")).to_lowercase();
        let mentions = said.contains("environment") || said.contains("deployment");
        let column = |titles: &[&str]| {
            cells.iter().position(|cell| cell.to_lowercase().split(' ').any(|word| titles.contains(&word)))
        };
        if let Some(branch) = column(&["branch"]).filter(|_| found.is_empty()) {
            let name = column(&["environment", "deployment", "name"]).filter(|name| *name != branch);
            columns = [name.unwrap_or(usize::from(branch == 0)), branch, column(&["status", "state"]).unwrap_or(2)];
            is_about = true;
        } else if (is_about || mentions) && cells.len() > 1 && row.child_elements().any(|it| it.value().name() == "td")
        {
            found.extend(describe(row, columns.map(|at| cells.get(at).map_or("", String::as_str))));
        }
    }
    found
}

fn words(element: ElementRef) -> String {
    one_line(&element.text().collect::<Vec<_>>().join(" "))
}

fn describe(element: ElementRef, [name, branch, status]: [&str; 3]) -> Option<Environment> {
    let mut links = element.descendent_elements().filter_map(|it| it.attr("href"));
    let build = |text: String| Some(text.split_once("Build #")?.1.chars().take_while(char::is_ascii_digit).collect());
    Some(Environment {
        name: Some(one_line(name)).filter(|name| !name.is_empty())?,
        branch: one_line(branch).trim_start_matches("refs/heads/").trim_start_matches("origin/").into(),
        status: match status.trim().to_lowercase().as_str() {
            "up" | "running" | "ready" | "healthy" => State::Up,
            "down" | "stopped" => State::Down,
            _ => State::Unknown,
        },
        url: links.find(|link| link.starts_with("http://") || link.starts_with("https://")).map(String::from),
        build_number: build(words(element)),
    })
}
