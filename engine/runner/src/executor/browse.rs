//! The steps that act on the page.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rehearse_base::paths;
use rehearse_browser::{Choice, ClickOptions, Cookie, Destination, Emulation, Point, Size, Target, Typing};
use rehearse_lang::selector::Selector;
use rehearse_lang::vars::Binding;
use rehearse_lang::{Action, Click, Expr, Launch, Offset, OptionalExpr, Select, Type, Viewport};
use serde_json::{Map, Value};

use super::step::{Current, Notes};
use super::{BrowserRequest, Executor};
use crate::failure::Outcome;
use crate::{Cause, Failure};

impl Executor {
    pub(super) async fn browse(&mut self, current: Current<'_>, notes: &mut Notes) -> Outcome {
        match &current.step.action {
            Action::Click(Click { ai_locator: Some(locator), .. })
            | Action::Type(Type { ai_locator: Some(locator), .. }) => {
                self.act_with_agent(locator, current, notes).await
            }
            action => {
                let selector = self.evaluate_selector(action.selector())?;
                self.act_on(selector.as_ref(), current, notes).await
            }
        }
    }

    /// Carries out the step with `selector` as its element.
    pub(super) async fn act_on(
        &mut self,
        selector: Option<&Selector>,
        current: Current<'_>,
        notes: &mut Notes,
    ) -> Outcome {
        let timeout = current.limit.unwrap_or(self.element_timeout());
        let outcome = match selector {
            Some(selector) => self.act_on_element(Target { selector, timeout }, current, notes).await,
            None => self.act_on_page(current, timeout, notes).await,
        };
        self.explain(outcome, selector).await
    }

    /// Adds to a failed wait what the page was still loading, and the controls that the selector nearly names.
    pub(super) async fn explain<T>(&mut self, mut outcome: Outcome<T>, selector: Option<&Selector>) -> Outcome<T> {
        if let (Err(failure), Some(page)) = (&mut outcome, &mut self.page)
            && failure.is_false()
        {
            failure.clues.extend(page.pending().iter().map(|request| format!("still loading: {request}")));
            if let Some(selector) = selector.filter(|_| failure.cause == Cause::Missing) {
                failure.clues.extend(page.lookalikes(selector).await.iter().map(|like| format!("similar: {like}")));
            }
        }
        outcome
    }

    async fn act_on_element(&mut self, target: Target<'_>, current: Current<'_>, notes: &mut Notes) -> Outcome {
        let vars = &self.vars;
        match &current.step.action {
            Action::Click(click) if click.force => self.page().await?.force_click(target).await?,
            Action::Click(click) => {
                let count = click.count.eval(vars)?.map_or(1, u16::from);
                let how = ClickOptions {
                    button: click.button,
                    count,
                    modifiers: click.modifiers.0.clone(),
                    offset: self.offset(&click.position)?,
                };
                self.page().await?.click(target, &how).await?;
            }
            Action::Hover { position, .. } => {
                let offset = self.offset(position)?;
                self.page().await?.hover(target, offset).await?;
            }
            Action::Type(typing) => {
                let (text, how) = (
                    typing.text.eval(vars)?.unwrap_or_default(),
                    Typing { keep: typing.clear.eval(vars)? == Some(false), ime: typing.ime },
                );
                if self.page().await?.fill(target, &text, how).await? {
                    notes.set("password", true);
                    self.has_signed_in = true;
                }
            }
            Action::Press { key, .. } => {
                let chord = key.eval(vars)?;
                self.page().await?.press(Some(target), &chord).await?;
            }
            Action::Select(select) => {
                let choices = self.choices(select)?;
                self.page().await?.select(target, &choices).await?;
            }
            Action::Check { .. } => self.page().await?.set_checked(target, true).await?,
            Action::Uncheck { .. } => self.page().await?.set_checked(target, false).await?,
            Action::Drag { to, .. } => {
                let to = to.eval(vars)?;
                self.page().await?.drag(target, Target { selector: &to, ..target }).await?;
            }
            Action::Scroll { x, y, .. } => {
                let by = self.point(x.as_ref(), y.as_ref())?;
                self.page().await?.scroll(Some(target), by).await?;
            }
            Action::Upload { files, .. } => {
                if self
                    .settings
                    .browser
                    .webdriver
                    .as_ref()
                    .is_some_and(|url| !url.url().host_str().is_some_and(rehearse_base::http::is_loopback))
                {
                    return Err(rehearse_browser::BrowserError::Unsupported("upload files to another machine").into());
                }
                let files: Vec<_> =
                    files.eval(vars)?.iter().map(|file| self.upload_path(file)).collect::<Result<_, _>>()?;
                self.page().await?.upload(target, &files).await?;
            }
            Action::SwitchFrame { .. } => self.page().await?.switch_frame(Some(target)).await?,
            other => return Err(Failure::error(format!("`{}` takes no selector", other.name()))),
        }
        Ok(())
    }

    async fn act_on_page(&mut self, current: Current<'_>, timeout: Duration, notes: &mut Notes) -> Outcome {
        let vars = &self.vars;
        match &current.step.action {
            Action::Navigate { url, status } => {
                let declared = status.eval(vars)?.map(u16::from);
                let url = self.page_url(url)?;
                self.navigate(Destination::Url(url), declared, current, notes).await?;
            }
            Action::Reload => self.navigate(Destination::Reload, None, current, notes).await?,
            Action::Back => self.navigate(Destination::History(-1), None, current, notes).await?,
            Action::Forward => self.navigate(Destination::History(1), None, current, notes).await?,
            Action::Keys { text, delay } => {
                let (text, delay) = (text.eval(vars)?, delay.eval(vars)?.map(|seconds| seconds.0).unwrap_or_default());
                if self.page().await?.type_keys(&text, delay).await? {
                    notes.set("password", true);
                    self.has_signed_in = true;
                }
            }
            Action::Press { key, .. } => {
                let chord = key.eval(vars)?;
                self.page().await?.press(None, &chord).await?;
            }
            Action::Scroll { x, y, .. } => {
                let by = self.point(x.as_ref(), y.as_ref())?;
                self.page().await?.scroll(None, by).await?;
            }
            Action::Dialog { accept, text } => {
                let (accept, text) = (accept.eval(vars)?.unwrap_or(true), text.eval(vars)?);
                notes.set("message", self.page().await?.expect_dialog(accept, text.as_deref(), timeout).await?.message);
            }
            Action::Resize(viewport) => {
                let viewport = Some(self.size(viewport)?);
                self.page().await?.emulate(&Emulation { viewport, ..Emulation::default() }).await?;
            }
            Action::Emulate(emulate) => self.emulate(emulate).await?,
            Action::Mock(mock) => self.mock(mock).await?,
            Action::Block { url } => self.add_rule(url, &None, None).await?,
            Action::Unmock { url } => self.unmock(url.as_ref()).await?,
            Action::SwitchFrame { .. } => self.page().await?.switch_frame(None).await?,
            Action::OpenTab => self.page().await?.open_tab().await?,
            Action::CloseTab => self.page().await?.close_tab().await?,
            Action::SwitchTab { index, offset, url } => {
                let (index, offset, url) = (index.eval(vars)?, offset.eval(vars)?, url.eval(vars)?);
                let page = self.page().await?;
                let here = page.tabs().1;
                let choose = |urls: &[&str]| match (index, offset, &url) {
                    (Some(index), ..) => Some(usize::from(index.get()) - 1),
                    (_, Some(offset), _) => here.checked_add_signed(offset as isize),
                    (.., Some(part)) => urls.iter().rposition(|url| url.contains(part)),
                    _ => urls.len().checked_sub(1).filter(|newest| *newest != here),
                };
                page.switch_tab(choose, timeout).await?;
            }
            Action::Script { code, args, into } => {
                let args: Vec<_> = args.iter().map(|arg| vars.json(arg)).collect::<Result<_, _>>()?;
                let limit = current.limit.unwrap_or(self.settings.run.navigation_timeout.0);
                let value = self.page().await?.evaluate(code, &args, limit).await?;
                into.iter().for_each(|name| self.vars.set(&name.0, Binding::outside(value.clone())));
                notes.value = Some(value);
            }
            Action::SetCookie { cookie } => self.set_cookie(cookie).await?,
            Action::ClearCookies { cookie } => {
                let name = cookie.eval(vars)?;
                self.page().await?.clear_cookies(name.as_deref()).await?;
            }
            Action::Screenshot { full_page } => {
                let (full_page, name) =
                    (full_page.eval(vars)?.unwrap_or(false), current.step.name.eval(vars)?.unwrap_or_default());
                let page = self.page().await?;
                page.rest().await?;
                let png = page.screenshot(full_page).await?.png;
                let path = self.save_picture(&name, &png)?.display().to_string();
                notes.set("path", path.as_str());
                notes.value = Some(path.into());
            }
            Action::Launch(launch) => self.launch_browser(launch).await?,
            other => return Err(Failure::error(format!("`{}` needs a selector", other.name()))),
        }
        Ok(())
    }

    async fn navigate(
        &mut self,
        to: Destination,
        declared: Option<u16>,
        current: Current<'_>,
        notes: &mut Notes,
    ) -> Outcome {
        let page = self.page().await?;
        let status = page.navigate(&to, current.limit).await?;
        let url = page.url();
        notes.set("url", url.as_str());
        notes.set("status_code", status);
        match (status, declared) {
            (status, Some(declared)) if status != Some(declared) => {
                let seen = status.map_or("no response".into(), |status| status.to_string());
                Err(Failure::new(Cause::Unmet, format!("{url} has another status"))
                    .expecting(Some(declared.to_string()))
                    .seeing(seen))
            }
            (Some(status @ 400..), None) if !self.is_lax() => Err(Failure::new(
                Cause::Unmet,
                format!("{url} answered {status}; if that is intended, declare `status: {status}`"),
            )),
            _ => Ok(()),
        }
    }

    async fn launch_browser(&mut self, launch: &Launch) -> Outcome {
        let mut request = BrowserRequest::from(&*self.settings);
        if let Some(name) = launch.browser.eval(&self.vars)? {
            let unknown = |_| Failure::error(format!("there is no driver for {name}; use chromium, firefox or safari"));
            request.name = serde_json::from_value(name.as_str().into()).map_err(unknown)?;
        }
        request.headless &= launch.headless.eval(&self.vars)?.unwrap_or(true);
        if let Some(viewport) = &launch.viewport {
            request.context.viewport = self.size(viewport)?;
        }
        self.open_page(request).await.map(drop)
    }

    async fn set_cookie(&mut self, fields: &Map<String, Value>) -> Outcome {
        let mut fields = self.vars.json(&Value::Object(fields.clone()))?;
        fields["value"] = self.vars.dialect.text(&fields["value"]).into();
        let mut cookie: Cookie =
            serde_json::from_value(fields).map_err(|error| Failure::error(format!("this is not a cookie: {error}")))?;
        self.note_cookie(&cookie);
        if !cookie.attributes.contains_key("domain") && !cookie.attributes.contains_key("url") {
            let here = Some(self.page().await?.url()).filter(|url| url.starts_with("http"));
            let url = here.or(self.base_url.as_ref().map(|base| base.url().to_string()));
            cookie.attributes.insert(
                "url".into(),
                url.ok_or_else(|| Failure::error("the cookie needs a `url` or `domain`"))?.into(),
            );
            cookie.attributes.entry("path").or_insert("/".into());
        }
        Ok(self.page().await?.set_cookies(&[cookie]).await?)
    }

    /// Treats a cookie that looks like a login as a secret.
    pub(super) fn note_cookie(&self, cookie: &Cookie) {
        if cookie.value.len() >= 8 && (cookie.is_private() || rehearse_base::secrets::is_login_name(&cookie.name)) {
            self.secrets().add(&cookie.value);
        }
    }

    fn choices(&self, select: &Select) -> Outcome<Vec<Choice>> {
        let (mut values, labels) = (select.value.eval(&self.vars)?, select.label.eval(&self.vars)?);
        values.retain(|value| !value.is_empty() || labels.is_empty());
        // Given both, the value decides.
        let labels = labels.into_iter().filter(|_| values.is_empty()).map(Choice::Label).collect::<Vec<_>>();
        let either = select.option.eval(&self.vars)?.into_iter().map(Choice::Either);
        Ok(values.into_iter().map(Choice::Value).chain(labels).chain(either).collect())
    }

    fn upload_path(&self, file: &str) -> Outcome<PathBuf> {
        let path = paths::confine(&self.vars.root, Path::new(file)).map_err(Failure::error)?;
        if path.is_file() { Ok(path) } else { Err(Failure::error(format!("there is no file {}", path.display()))) }
    }

    fn offset(&self, offset: &Option<Offset>) -> Outcome<Option<Point>> {
        offset.as_ref().map(|Offset { x, y }| self.point(Some(x), Some(y))).transpose()
    }

    fn point(&self, x: Option<&Expr<i32>>, y: Option<&Expr<i32>>) -> Outcome<Point> {
        let pixels = |expr: Option<&Expr<i32>>| expr.map_or(Ok(0), |expr| expr.eval(&self.vars)).map(f64::from);
        Ok(Point { x: pixels(x)?, y: pixels(y)? })
    }

    fn size(&self, Viewport { width, height }: &Viewport) -> Outcome<Size> {
        Ok(Size { width: width.eval(&self.vars)?.get(), height: height.eval(&self.vars)?.get() })
    }
}
