//! Each primitive as protocol commands.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use futures::future::try_join_all;
use rehearse_base::usage::Usage;
use rehearse_lang::Button;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::connection::Session;
use super::context::{Context, World};
use super::events::{Exception, RemoteObject};
use super::input::Held;
use crate::observed::{Loss, Observed};
use crate::{
    Browser, BrowserError, Cookie, Destination, Driver, Emulation, Film, Frame, Handle, Hop, Input, Observation, Point,
    Result, Rule,
};

pub struct CdpDriver {
    pub(super) context: Arc<Context>,
    /// A browser lasts for as long as one of its contexts does.
    _browser: Browser,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evaluated {
    result: RemoteObject,
    exception_details: Option<Exception>,
}

impl Evaluated {
    fn into_result(self) -> Result<RemoteObject> {
        self.exception_details.map_or(Ok(self.result), |thrown| Err(BrowserError::Script(thrown.into_text())))
    }
}

impl CdpDriver {
    pub fn new(context: Arc<Context>, browser: Browser) -> Self {
        Self { context, _browser: browser }
    }

    async fn library(&self, frame: &Frame, function: &str, argument: Value) -> Result<(Session, RemoteObject)> {
        let (session, world) = self.context.world(frame, World::Isolated).await?;
        let call = json!({
            "functionDeclaration": function, "arguments": [{ "value": argument }], "uniqueContextId": world, "awaitPromise": true,
        });
        let evaluated: Evaluated = session.call("Runtime.callFunctionOn", call).await?;
        Ok((session, evaluated.into_result()?))
    }

    /// The protocol's id for an element, and the session that it is valid in.
    async fn object(&self, frame: &Frame, handle: Handle) -> Result<(Session, String)> {
        let (session, element) = self.library(frame, "handle => rehearse.element(handle)", handle.into()).await?;
        Ok((session, element.object_id.ok_or(BrowserError::Gone)?))
    }
}

impl Drop for CdpDriver {
    fn drop(&mut self) {
        self.context.lose(Loss::Closed);
        if self.context.id.is_some() {
            self.context.root.post("Target.disposeBrowserContext", self.context.scoped(json!({})));
        } else {
            let observed = self.context.observed.borrow();
            observed
                .tabs
                .iter()
                .for_each(|tab| self.context.root.post("Target.closeTarget", json!({ "targetId": tab.id })));
        }
    }
}

#[async_trait]
impl Driver for CdpDriver {
    fn observed(&self) -> &watch::Sender<Observed> {
        &self.context.observed
    }

    async fn navigate(&self, to: &Destination) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Navigated {
            error_text: Option<String>,
            #[serde(default)]
            is_download: bool,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct History {
            current_index: i64,
            entries: Vec<Value>,
        }

        let tab = self.context.tab()?;
        match to {
            Destination::Url(url) => match tab.call("Page.navigate", json!({ "url": url })).await? {
                // Any other error brings up an error page, which is how the caller learns of it.
                Navigated { error_text: Some(error), is_download: false } if error == "net::ERR_ABORTED" => {
                    let cause = "no page came of it, or another navigation interrupted it".into();
                    Err(BrowserError::Navigation { url: url.to_string(), cause })
                }
                _ => Ok(()),
            },
            Destination::Reload => tab.run("Page.reload", json!({})).await,
            Destination::History(steps) => {
                let History { current_index, entries } = tab.call("Page.getNavigationHistory", json!({})).await?;
                let entry = usize::try_from(current_index + steps).ok().and_then(|index| entries.get(index));
                let entry =
                    entry.ok_or_else(|| BrowserError::Refused("the history has no page in that direction".into()))?;
                tab.run("Page.navigateToHistoryEntry", json!({ "entryId": entry["id"] })).await
            }
        }
    }

    async fn call(&self, frame: &Frame, request: String) -> Result<String> {
        let (_, answer) = self.library(frame, "request => rehearse.call(request)", request.into()).await?;
        Ok(answer.into_text())
    }

    async fn evaluate(&self, frame: &Frame, expression: &str, as_console: bool) -> Result<Value> {
        let (session, world) = self.context.world(frame, World::Main).await?;
        let call = json!({
            "expression": expression, "uniqueContextId": world, "awaitPromise": true, "returnByValue": true, "userGesture": !as_console,
            "includeCommandLineAPI": as_console,
        });
        let evaluated: Evaluated = session.call("Runtime.evaluate", call).await?;
        Ok(evaluated.into_result()?.value.unwrap_or_default())
    }

    async fn enter(&self, parent: &Frame, owner: Handle) -> Result<Frame> {
        let (session, object) = self.object(parent, owner).await?;
        let described = session.call::<Value>("DOM.describeNode", json!({ "objectId": object }));
        session.post("Runtime.releaseObject", json!({ "objectId": object }));
        let id = described.await?["node"]["frameId"].as_str().ok_or(BrowserError::Gone)?.into();
        Ok(parent.child(Hop { owner, id }))
    }

    async fn input(&self, _: &Frame, events: &[Input]) -> Result<()> {
        let (tab, mut held) = (self.context.tab()?, Held::default());
        let sent: Vec<_> =
            events.iter().map(|event| held.command(event)).map(|(method, params)| tab.run(method, params)).collect();
        try_join_all(sent).await.map(drop)
    }

    /// The mouse moves in steps, for libraries that follow it. If that starts a native drag, drag events finish it.
    async fn drag(&self, from: Point, to: Point) -> Result<()> {
        const STEPS: u8 = 5;
        let (tab, mut held) = (self.context.tab()?, Held::default());
        let mut send = |event: Input| {
            let (method, params) = held.command(&event);
            tab.run(method, params)
        };
        self.context.wiring.send_modify(|wiring| wiring.drag = None);
        tab.run("Input.setInterceptDrags", json!({ "enabled": true })).await?;
        tokio::try_join!(send(Input::Move(from)), send(Input::Down { at: from, button: Button::Left, count: 1 }))?;
        let dragged = || self.context.wiring.borrow().drag.clone();
        for share in (1..=STEPS).chain([STEPS]).map(|step| f64::from(step) / f64::from(STEPS)) {
            if dragged().is_none() {
                send(Input::Move(Point { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share }))
                    .await?;
            }
        }
        if let Some(data) = dragged() {
            for kind in ["dragEnter", "dragOver", "drop"] {
                tab.run("Input.dispatchDragEvent", json!({ "type": kind, "x": to.x, "y": to.y, "data": data })).await?;
            }
        }
        send(Input::Up { at: to, button: Button::Left, count: 1 }).await?;
        tab.run("Input.setInterceptDrags", json!({ "enabled": false })).await
    }

    async fn set_files(&self, frame: &Frame, input: Handle, files: &[PathBuf]) -> Result<()> {
        let (session, object) = self.object(frame, input).await?;
        session.run("DOM.setFileInputFiles", json!({ "objectId": object, "files": files })).await
    }

    async fn choose_files(&self, click: &[Input], files: &[PathBuf]) -> Result<()> {
        self.context.wiring.send_modify(|wiring| wiring.chooser = None);
        let sessions = self.context.wiring.borrow().sessions();
        try_join_all(
            sessions.iter().map(|it| it.run("Page.setInterceptFileChooserDialog", json!({ "enabled": true }))),
        )
        .await?;
        self.input(&Frame::default(), click).await?;
        let mut wiring = self.context.wiring.subscribe();
        let opened =
            wiring.wait_for(|wiring| wiring.chooser.is_some()).await.ok().and_then(|wiring| wiring.chooser.clone());
        let (session, input) = opened.ok_or(Loss::Browser)?;
        session.run("DOM.setFileInputFiles", json!({ "backendNodeId": input, "files": files })).await
    }

    async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<()> {
        let answer = text.map_or(json!({ "accept": accept }), |text| json!({ "accept": accept, "promptText": text }));
        self.context.tab()?.run("Page.handleJavaScriptDialog", answer).await
    }

    async fn screenshot(&self, full_page: bool) -> Result<Vec<u8>> {
        /// Past this, Chromium's picture repeats or goes blank.
        const MAX_SIDE: f64 = 16_384.0;
        #[derive(Deserialize)]
        struct Picture {
            data: String,
        }

        let tab = self.context.tab()?;
        let mut request = json!({ "format": "png", "optimizeForSpeed": true, "captureBeyondViewport": full_page });
        if full_page {
            let metrics: Value = tab.call("Page.getLayoutMetrics", json!({})).await?;
            let side = |name: &str| metrics["cssContentSize"][name].as_f64().unwrap_or(1.0).min(MAX_SIDE);
            request["clip"] = json!({ "x": 0, "y": 0, "width": side("width"), "height": side("height"), "scale": 1 });
        }
        let method = "Page.captureScreenshot";
        let Picture { data } = tab.call(method, request).await?;
        let decoded = base64::engine::general_purpose::STANDARD.decode(data);
        decoded.map_err(|error| BrowserError::Protocol { method, message: error.to_string() })
    }

    async fn confine(&self, origins: &[String]) -> Result<()> {
        self.context.confine(origins).await
    }

    async fn film(&self, film: Film) -> Result<()> {
        self.context.film(film)
    }

    async fn add_usage(&self, usage: &mut Usage) -> Result<()> {
        self.context.add_usage(usage).await;
        Ok(())
    }

    async fn emulate(&self, emulation: &Emulation) -> Result<()> {
        self.context.emulate(emulation).await
    }

    async fn route(&self, rules: &[Rule]) -> Result<()> {
        self.context.route(rules).await
    }

    fn require(&self, what: Observation) -> Result<()> {
        let is_elsewhere = what == Observation::Downloads && self.context.downloads.get().is_none();
        if is_elsewhere { Err(BrowserError::Unsupported("receive downloads")) } else { Ok(()) }
    }

    async fn cookies(&self) -> Result<Vec<Cookie>> {
        #[derive(Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }

        Ok(self.context.root.call::<Jar>("Storage.getCookies", self.context.scoped(json!({}))).await?.cookies)
    }

    async fn set_cookies(&self, cookies: &[Cookie]) -> Result<()> {
        self.context.root.run("Storage.setCookies", self.context.scoped(json!({ "cookies": cookies }))).await
    }

    async fn open_tab(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }

        let Created { target_id } = self
            .context
            .root
            .call(
                "Target.createTarget",
                self.context.scoped(json!({ "url": "about:blank", "background": self.context.id.is_none() })),
            )
            .await?;
        if self.context.id.is_none() {
            // The router took it for one of the user's own tabs, and let it go.
            self.context.wiring.send_modify(|wiring| wiring.claimed = Some(target_id.clone()));
            self.context.root.run("Target.attachToTarget", json!({ "targetId": target_id, "flatten": true })).await?;
        }
        self.context.set_up(&target_id).await.map(|()| target_id)
    }

    async fn show_tab(&self) -> Result<()> {
        self.context.tab()?.run("Page.bringToFront", json!({})).await
    }

    async fn close_tab(&self) -> Result<()> {
        let tab = self.context.observed.borrow().current.clone();
        self.context.root.run("Target.closeTarget", json!({ "targetId": tab })).await?;
        let _ = self.context.observed.subscribe().wait_for(|seen| seen.current != tab || seen.lost.is_some()).await;
        Ok(())
    }
}
