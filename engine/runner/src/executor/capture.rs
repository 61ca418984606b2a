//! Reads a value from the page, the last command or the last HTTP reply.

use std::time::Duration;

use rehearse_browser::observed::{Observed, Topic};
use rehearse_browser::{Observation, Patience, Reading, Target, Unmet};
use rehearse_lang::vars::Binding;
use rehearse_lang::{Capture, OptionalExpr, Origin, Stream};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Executor;
use super::claims::select;
use super::step::{Current, Notes};
use crate::failure::Outcome;
use crate::{Cause, Failure};

/// The pause before the page is read again when the `pattern` of a capture does not match yet.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

impl Executor {
    pub(super) async fn capture(&mut self, capture: &Capture, current: Current<'_>, notes: &mut Notes) -> Outcome {
        notes.set("variable", capture.into.0.as_str());
        let selector = self.evaluate_selector(capture.selector.as_ref())?;
        let timeout = current.limit.unwrap_or(self.element_timeout());
        let target = selector.as_ref().map(|selector| Target { selector, timeout });
        let deadline = Instant::now() + timeout;
        let can_change =
            matches!(capture.from, Origin::Text | Origin::Value | Origin::Attribute | Origin::Url | Origin::Title);
        let value = loop {
            let read = self.read(capture, target).await;
            let whole_value = self.explain(read, selector.as_ref()).await?;
            match self.extract_part(capture, whole_value) {
                Err(failure) if can_change && failure.is_false() && Instant::now() < deadline => {
                    sleep(POLL_INTERVAL).await
                }
                extracted => break extracted?,
            }
        };
        self.vars.set(&capture.into.0, Binding::outside(value.clone()));
        notes.set("value", value.clone());
        notes.value = Some(value);
        Ok(())
    }

    /// Applies the `path` and the `pattern` of `capture` to `value`.
    fn extract_part(&self, capture: &Capture, mut value: Value) -> Outcome<Value> {
        let create_failure =
            |key: &str, text: &str| Failure::new(Cause::Unmet, format!("the {key} matches nothing")).seeing(text);
        if let Some(path) = capture.path.eval(&self.vars)? {
            let text = self.vars.dialect.text(&value);
            value = select(&text, &path)?.ok_or_else(|| create_failure("path", &text))?;
        }
        if let Some(pattern) = capture.pattern.eval(&self.vars)? {
            let text = self.vars.dialect.text(&value);
            value = pattern.find(&text)?.ok_or_else(|| create_failure("pattern", &text))?.into();
        }
        Ok(value)
    }

    async fn read(&mut self, capture: &Capture, target: Option<Target<'_>>) -> Outcome<Value> {
        let key = capture.key.eval(&self.vars)?;
        let line = |text: &str| Value::from(text.trim_end_matches(['\r', '\n']));
        let element = || target.ok_or_else(|| Failure::error("`selector` is missing"));
        let reading = match capture.from {
            Origin::Text => Reading::Text,
            Origin::Value => Reading::Value,
            Origin::Html => Reading::Html,
            Origin::Attribute => Reading::Attribute(key.unwrap_or_default()),
            Origin::Count => return Ok(self.page().await?.count(element()?).await?.into()),
            Origin::Url => return Ok(self.page().await?.location().await?.into()),
            Origin::Title => return Ok(self.page().await?.title().await?.into()),
            Origin::Source => return Ok(self.page().await?.source().await?.into()),
            Origin::Aria => {
                let page = self.page().await?;
                page.rest().await?;
                return Ok(page.snapshot(target).await?.render(0, usize::MAX).into());
            }
            Origin::Console => {
                self.page().await?.observe(Observation::Console, Duration::ZERO, |_| Ok(())).await?;
                let entries =
                    self.page().await?.journal(&mut 0).into_iter().filter(|entry| entry.topic != Topic::Notice);
                return Ok(entries.map(|entry| json!({ "type": entry.level, "text": entry.text })).collect());
            }
            Origin::Download => {
                let (limit, page) = (self.element_timeout(), self.opened_page()?);
                page.settle(Patience::Brief).await?;
                let latest = |seen: &Observed| {
                    seen.downloads
                        .last()
                        .and_then(|it| it.outcome.clone()?.ok())
                        .ok_or(Unmet::because("nothing has been downloaded"))
                };
                return Ok(page.observe(Observation::Downloads, limit, latest).await?.display().to_string().into());
            }
            Origin::Cookie => return self.read_cookie(key, capture.all).await,
            Origin::Stdout => return self.shell.stream(Stream::Stdout).map(line),
            Origin::Stderr => return self.shell.stream(Stream::Stderr).map(line),
            Origin::ExitCode => return self.shell.check_exit_code().map(Value::from),
            Origin::Status => return self.http.check_status().map(Value::from),
            Origin::Body => return Ok(self.http.last()?.body.as_str().into()),
            Origin::Header => {
                let name = key.unwrap_or_default();
                let value = self.http.last()?.header(&name);
                return value
                    .map(Value::from)
                    .ok_or_else(|| Failure::new(Cause::Unmet, format!("the reply has no header {name}")));
            }
        };
        let page = self.page().await?;
        Ok(if capture.all {
            json!(page.read_all(element()?, &reading).await?)
        } else {
            json!(page.read(element()?, &reading).await?)
        })
    }

    /// The named cookie's value or, with `whole` or no name, a list of cookies.
    async fn read_cookie(&mut self, name: Option<String>, whole: bool) -> Outcome<Value> {
        let mut cookies = self.page().await?.cookies().await?;
        cookies.iter().for_each(|cookie| self.note_cookie(cookie));
        cookies.retain(|cookie| name.as_ref().is_none_or(|name| cookie.name == *name));
        match name.filter(|_| !whole) {
            Some(name) => Ok(cookies
                .pop()
                .ok_or_else(|| Failure::new(Cause::Unmet, format!("there is no cookie {name}")))?
                .value
                .into()),
            None => Ok(json!(cookies)),
        }
    }
}
