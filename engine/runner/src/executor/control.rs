//! The steps that change the page's surroundings, and the checks of what the browser observed.

use std::time::Duration;

use rehearse_base::text;
use rehearse_browser::observed::Observed;
use rehearse_browser::{Emulation, MockReply, Observation, Patience, RequestPattern, Rule, Unmet, is_like};
use rehearse_lang::{Check, Claim, Emulate, Mock, OptionalExpr, Text};

use super::Executor;
use crate::failure::Outcome;
use crate::{Cause, Failure};

/// Whether something is so of what was observed, and what was seen.
type Test = Box<dyn Fn(&Observed) -> (bool, String)>;

impl Executor {
    pub(super) async fn emulate(&mut self, emulate: &Emulate) -> Outcome {
        let vars = &self.vars;
        let emulation = Emulation {
            viewport: emulate.viewport.eval(vars)?,
            locale: emulate.locale.eval(vars)?,
            timezone: emulate.timezone.eval(vars)?,
            color_scheme: emulate.color_scheme.eval(vars)?,
            permissions: emulate.permissions.eval(vars)?,
            geolocation: emulate.geolocation,
        };
        Ok(self.page().await?.emulate(&emulation).await?)
    }

    pub(super) async fn mock(&mut self, mock: &Mock) -> Outcome {
        let mut headers = Vec::new();
        for (name, value) in &mock.headers {
            headers.push((name.to_lowercase(), value.eval(&self.vars)?));
        }
        let json = mock.json.as_ref().map(|json| self.vars.json(json)).transpose()?;
        if !headers.iter().any(|(name, _)| name == "content-type") {
            headers.push((
                "content-type".into(),
                if json.is_some() { "application/json" } else { "text/html; charset=utf-8" }.into(),
            ));
        }
        let body = json.map(|json| json.to_string()).or(mock.body.eval(&self.vars)?).unwrap_or_default();
        let reply = MockReply { status: mock.status.eval(&self.vars)?.map_or(200, u16::from), headers, body };
        self.add_rule(&mock.url, &mock.method, Some(reply)).await
    }

    pub(super) async fn add_rule(&mut self, url: &Text, method: &Option<Text>, reply: Option<MockReply>) -> Outcome {
        let rule = Rule { requests: self.requests(url, method)?, reply };
        Ok(self.page().await?.reroute(|rules| rules.push(rule)).await?)
    }

    pub(super) async fn unmock(&mut self, url: Option<&Text>) -> Outcome {
        let url = url.map(|url| self.requests(url, &None)).transpose()?.map(|requests| requests.url);
        Ok(self
            .page()
            .await?
            .reroute(|rules| rules.retain(|rule| url.as_ref().is_some_and(|url| *url != rule.requests.url)))
            .await?)
    }

    /// A pattern that could match nothing would make a mock useless, and a check for absence always pass.
    fn requests(&self, url: &Text, method: &Option<Text>) -> Outcome<RequestPattern> {
        let url = url.eval(&self.vars)?;
        if !url.starts_with(['/', '*']) && !url.contains("://") {
            return Err(Failure::error(format!("`{url}` can match no URL; start it with /, * or http://")));
        }
        Ok(RequestPattern { url, method: method.eval(&self.vars)? })
    }

    /// Decides a check of the console, the requests, the downloads or the dialog. `None` for any other check.
    pub(super) async fn verify_observed(&mut self, check: &Check, limit: Duration) -> Option<Outcome> {
        let (what, test) = match &check.claim {
            Claim::DialogContains { expected } => {
                let verify = async {
                    let (needle, message) =
                        (expected.eval(&self.vars)?.0, self.opened_page()?.await_dialog(limit).await?.message);
                    let unmet = || Failure::new(Cause::Unmet, "the dialog says otherwise").seeing(&message);
                    (message.contains(&needle) != check.not).then_some(()).ok_or_else(unmet)
                };
                return Some(verify.await);
            }
            claim => match self.test_of(claim).transpose()? {
                Ok(found) => found,
                Err(failure) => return Some(Err(failure)),
            },
        };
        // What has been observed stays so, and waiting can only help a check that something has happened.
        let is_about_absence = check.not != (what == Observation::Console);
        let verify = async {
            let page = self.opened_page()?;
            if is_about_absence {
                page.settle(Patience::Full).await?;
            }
            let judge = |seen: &Observed| match test(seen) {
                (holds, _) if holds != check.not => Ok(()),
                (_, seen) => Err(Unmet { seen: Some(seen), ..Unmet::because("it does not hold") }),
            };
            Ok(page.observe(what, if is_about_absence { Duration::ZERO } else { limit }, judge).await?)
        };
        Some(verify.await)
    }

    fn test_of(&self, claim: &Claim) -> Outcome<Option<(Observation, Test)>> {
        let vars = &self.vars;
        Ok(Some(match claim {
            Claim::NoConsoleErrors { ignore } => {
                let ignored = ignore.eval(vars)?;
                let test = move |seen: &Observed| {
                    let errors = seen
                        .journal
                        .errors
                        .iter()
                        .filter(|error| !ignored.iter().any(|needle| error.contains(&needle.0)));
                    let errors: Vec<_> = errors.take(5).map(String::as_str).collect();
                    (errors.is_empty(), errors.join("; "))
                };
                (Observation::Console, Box::new(test))
            }
            Claim::RequestMade { url, method, status } => {
                let (wanted, status) = (self.requests(url, method)?, status.eval(vars)?.map(u16::from));
                let test = move |seen: &Observed| {
                    let newest_first = || seen.exchanges.iter().rev();
                    let found = newest_first()
                        .find(|it| wanted.matches(&it.method, &it.url) && (status.is_none() || it.status == status));
                    let shown = found.into_iter().chain(newest_first().take(if found.is_some() { 0 } else { 5 }));
                    let line = |it: &rehearse_browser::observed::Exchange| {
                        format!("{} {} {}", it.method, it.url, it.status.map_or("pending".into(), |it| it.to_string()))
                    };
                    (found.is_some(), shown.map(line).collect::<Vec<_>>().join("; "))
                };
                (Observation::Requests, Box::new(test))
            }
            Claim::Downloaded { expected, contains } => {
                let (pattern, needle) = (expected.eval(vars)?.unwrap_or_else(|| "*".into()), contains.eval(vars)?);
                let test = move |seen: &Observed| {
                    let has_text = |path: &std::path::Path| {
                        needle.as_ref().is_none_or(|needle| text::read(path).is_ok_and(|text| text.contains(&needle.0)))
                    };
                    let found = seen.downloads.iter().any(
                        |it| matches!(&it.outcome, Some(Ok(path)) if is_like(&it.name, &pattern) && has_text(path)),
                    );
                    (found, seen.downloads.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", "))
                };
                (Observation::Downloads, Box::new(test))
            }
            _ => return Ok(None),
        }))
    }
}
