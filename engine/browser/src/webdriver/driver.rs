//! Each primitive as WebDriver commands. WebDriver has no events, so what is observed is asked for: with each script,
//! and in the pauses between commands.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use rehearse_lang::Button;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::actions::actions;
use super::session::{Fault, Remote};
use crate::observed::{Dialog, Navigation, Observed, Request, Stage, Tab};
use crate::{
    BrowserError, Cookie, Destination, Driver, Emulation, Frame, Handle, Hop, Input, LIBRARY, Observation, Point,
    Result, Rule, Size,
};

const POLL: Duration = Duration::from_millis(25);
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const STATE: &str = "return { url: location.href, document: String(performance.timeOrigin), ready: document.readyState, \
    status: performance.getEntriesByType('navigation')[0]?.responseStatus || null, requests: [...(window.rehearseTraffic ?? [])], \
    is_error: /^(about:(net|cert)error|about:blocked|chrome-error:)/.test(document.documentURI), has_library: !!window.rehearse?.call }";

pub struct WebDriver {
    shared: Arc<Shared>,
    _poller: DropGuard,
}

struct Shared {
    observed: watch::Sender<Observed>,
    /// A session has one current window and frame, so a primitive holds this from its switch to its last command.
    cursor: Mutex<Cursor>,
}

struct Cursor {
    remote: Remote,
    window: String,
    /// `None` while it is uncertain.
    frame: Option<Frame>,
    document: String,
    last_used: Instant,
}

#[derive(Deserialize)]
struct State {
    url: String,
    document: String,
    ready: String,
    status: Option<u16>,
    requests: Vec<(u64, (String, String))>,
    is_error: bool,
    has_library: bool,
}

impl Cursor {
    async fn go_to(&mut self, window: &str, frame: &Frame) -> Result<(), Fault> {
        if self.window != window {
            self.frame = None;
            self.remote.post("window", json!({ "handle": window })).await?;
            self.window = window.into();
        }
        if self.frame.take().as_ref() != Some(frame) {
            self.remote.post("frame", json!({ "id": null })).await?;
            for hop in &frame.0 {
                let iframe = self.element(hop.owner).await?;
                self.remote.post("frame", json!({ "id": iframe })).await?;
            }
        }
        // A frame may be gone by the next command.
        self.frame = frame.0.is_empty().then(Frame::default);
        Ok(())
    }

    async fn script(&self, script: &str, args: Value) -> Result<Value, Fault> {
        self.remote.post("execute/sync", json!({ "script": script, "args": args })).await
    }

    async fn element(&self, handle: Handle) -> Result<Value, Fault> {
        let element = self.script("return window.rehearse?.element(arguments[0])", json!([handle])).await?;
        if element.is_null() { Err(Fault::Other(BrowserError::Gone)) } else { Ok(element) }
    }

    async fn install(&self) -> Result<(), Fault> {
        let script =
            format!("{LIBRARY};{}; window.rehearseTraffic ??= followTraffic()", include_str!("../../js/traffic.js"));
        self.script(&script, json!([])).await.map(drop)
    }
}

impl Shared {
    /// Runs commands in a frame of the current tab, and turns what goes wrong into what is observed.
    async fn within<T>(&self, frame: &Frame, work: impl AsyncFnOnce(&mut Cursor) -> Result<T, Fault>) -> Result<T> {
        let mut cursor = self.cursor.lock().await;
        let window = self.observed.borrow().current.clone();
        let done = async { cursor.go_to(&window, frame).await.map(|()| &mut *cursor) }.await;
        let done = match done {
            Ok(cursor) => work(cursor).await,
            Err(fault) => Err(fault),
        };
        cursor.last_used = Instant::now();
        match done {
            Ok(value) => Ok(value),
            Err(fault) => Err(self.explain(&mut cursor, fault).await),
        }
    }

    async fn explain(&self, cursor: &mut Cursor, fault: Fault) -> BrowserError {
        match fault {
            Fault::DialogOpen => {
                let Ok(Value::String(message)) = cursor.remote.get("alert/text").await else {
                    return BrowserError::Gone;
                };
                let dialog = Dialog { kind: "page's".into(), message };
                self.change_tab(|tab| tab.dialog = Some(dialog.clone()));
                BrowserError::Blocked(dialog)
            }
            Fault::WindowClosed | Fault::NoDialog => {
                cursor.frame = None;
                let _ = self.list_tabs(cursor).await;
                BrowserError::Gone
            }
            Fault::Other(BrowserError::Lost(loss)) => {
                self.observed.send_modify(|seen| seen.lost = seen.lost.or(Some(loss)));
                loss.into()
            }
            Fault::Other(error) => error,
        }
    }

    fn change_tab(&self, change: impl FnOnce(&mut Tab)) {
        self.observed.send_modify(|seen| {
            let current = seen.current.clone();
            let Some(tab) = seen.tab_mut(&current) else { return };
            let before = (tab.documents, tab.stage, tab.requests.keys().max().cloned(), tab.requests.len());
            change(tab);
            let is_changed =
                before != (tab.documents, tab.stage, tab.requests.keys().max().cloned(), tab.requests.len());
            seen.activity += u64::from(is_changed);
        });
    }

    async fn list_tabs(&self, cursor: &Cursor) -> Result<(), Fault> {
        let handles: Vec<String> =
            serde_json::from_value(cursor.remote.get("window/handles").await?).unwrap_or_default();
        self.observed.send_modify(|seen| {
            let known: Vec<_> = seen.tabs.iter().map(|tab| tab.id.clone()).collect();
            for id in handles.iter().filter(|id| !known.contains(id)) {
                seen.add_tab(Tab { id: id.clone(), opener: Some(seen.current.clone()), ..Tab::default() });
            }
            known.iter().filter(|id| !handles.contains(id)).for_each(|id| seen.remove_tab(id));
        });
        Ok(())
    }

    /// Reads the state of the top document, which the cursor must be in.
    async fn refresh(&self, cursor: &mut Cursor) -> Result<(), Fault> {
        let Ok(state) = serde_json::from_value::<State>(cursor.script(STATE, json!([])).await?) else {
            return Err(Fault::DialogOpen);
        };
        if !state.has_library && !state.is_error {
            cursor.install().await?;
        }
        let is_new = std::mem::replace(&mut cursor.document, state.document.clone()) != state.document;
        self.change_tab(|tab| {
            tab.documents += u64::from(is_new);
            (tab.url, tab.status, tab.dialog) = (state.url, state.status, None);
            tab.failure = (state.is_error && state.status.is_none_or(|status| status < 400))
                .then(|| "the browser shows an error page".into());
            tab.stage = [("loading", Stage::Parsing), ("interactive", Stage::Parsed)]
                .into_iter()
                .find(|(name, _)| *name == state.ready && !state.is_error)
                .map_or(Stage::Loaded, |(_, stage)| stage);
            let mut earlier = std::mem::take(&mut tab.requests);
            for (id, (method, url)) in state.requests {
                let id = format!("{}/{id:012}", state.document);
                let request = earlier.remove(&id).unwrap_or(Request {
                    method,
                    url,
                    is_script: false,
                    started: Instant::now(),
                    answered: None,
                });
                tab.requests.insert(id, request);
            }
        });
        Ok(())
    }

    async fn look(&self) -> Result<()> {
        self.within(&Frame::default(), async |cursor| {
            self.list_tabs(cursor).await?;
            self.refresh(cursor).await
        })
        .await
    }

    async fn poll(self: Arc<Self>) {
        while self.observed.borrow().lost.is_none() {
            tokio::time::sleep(POLL).await;
            if self.cursor.try_lock().is_ok_and(|cursor| cursor.last_used.elapsed() >= POLL) {
                let _ = self.look().await;
            }
        }
    }
}

impl WebDriver {
    pub async fn start(remote: Remote, viewport: Size) -> Result<Self> {
        let Ok(Value::String(window)) = remote.get("window").await else {
            return Err(crate::observed::Loss::Browser.into());
        };
        let mut observed = Observed::default();
        observed.add_tab(Tab { id: window.clone(), ..Tab::default() });
        let cursor =
            Mutex::new(Cursor { remote, window, frame: None, document: String::new(), last_used: Instant::now() });
        let (shared, stop) =
            (Arc::new(Shared { observed: watch::Sender::new(observed), cursor }), CancellationToken::new());
        let driver = Self { shared: shared.clone(), _poller: stop.clone().drop_guard() };
        // A browser's own start page may be closed to scripts.
        driver.top(async |cursor| cursor.remote.post("url", json!({ "url": "about:blank" })).await).await?;
        driver.emulate(&Emulation { viewport: Some(viewport), ..Emulation::default() }).await?;
        tokio::spawn(stop.run_until_cancelled_owned(shared.poll()));
        Ok(driver)
    }

    async fn top<T>(&self, work: impl AsyncFnOnce(&mut Cursor) -> Result<T, Fault>) -> Result<T> {
        self.shared.within(&Frame::default(), work).await
    }

    /// Sends a command that may change the page, and then looks at what became of it.
    async fn act(&self, frame: &Frame, path: &str, body: Value) -> Result<()> {
        let sent = self.shared.within(frame, async |cursor| cursor.remote.post(path, body).await).await;
        let looked = self.shared.look().await;
        sent.and(looked)
    }
}

#[async_trait]
impl Driver for WebDriver {
    fn observed(&self) -> &watch::Sender<Observed> {
        &self.shared.observed
    }

    async fn navigate(&self, to: &Destination) -> Result<()> {
        let (path, body) = match to {
            Destination::Url(url) => ("url", json!({ "url": url })),
            Destination::Reload => ("refresh", json!({})),
            Destination::History(steps) => (if *steps < 0 { "back" } else { "forward" }, json!({})),
        };
        let arrived = self.act(&Frame::default(), path, body).await;
        self.shared.change_tab(|tab| drop(tab.navigation.take_if(|it| matches!(it, Navigation::Requested(_)))));
        match (arrived, to) {
            (Err(BrowserError::Protocol { message, .. }), Destination::Url(url)) => {
                Err(BrowserError::Navigation { url: url.to_string(), cause: message })
            }
            (arrived, _) => arrived,
        }
    }

    async fn call(&self, frame: &Frame, request: String) -> Result<String> {
        const CALL: &str = "return window.rehearse?.call?.(arguments[0]) ?? false";
        let answer = self.shared.within(frame, async |cursor| {
            let answer = cursor.script(CALL, json!([request])).await?;
            if answer != false {
                return Ok(answer);
            }
            cursor.install().await?;
            cursor.script(CALL, json!([request])).await
        });
        let answer = answer.await?;
        // What the page did meanwhile must be known before the answer is.
        self.top(async |cursor| self.shared.refresh(cursor).await).await?;
        answer.as_str().map(String::from).ok_or(BrowserError::Gone)
    }

    async fn evaluate(&self, frame: &Frame, expression: &str, _: bool) -> Result<Value> {
        self.shared
            .within(frame, async |cursor| cursor.script(&format!("return ({expression}\n)"), json!([])).await)
            .await
    }

    async fn enter(&self, parent: &Frame, owner: Handle) -> Result<Frame> {
        Ok(parent.child(Hop { owner, id: String::new() }))
    }

    /// Firefox does not route input to a frame in another process, so there it is sent in the frame's own coordinates.
    async fn input(&self, frame: &Frame, events: &[Input]) -> Result<()> {
        const CORNER: &str = "return { x: window.mozInnerScreenX, y: window.mozInnerScreenY }";
        let corner =
            async |frame| self.shared.within(frame, async |cursor| cursor.script(CORNER, json!([])).await).await;
        let top = Frame::default();
        if *frame != top
            && let Ok([outer, inner]) =
                serde_json::from_value::<[Point; 2]>(json!([corner(&top).await?, corner(frame).await?]))
        {
            return self
                .act(frame, "actions", actions(events, Point { x: inner.x - outer.x, y: inner.y - outer.y })?)
                .await;
        }
        self.act(&top, "actions", actions(events, Point { x: 0.0, y: 0.0 })?).await
    }

    async fn drag(&self, from: Point, to: Point) -> Result<()> {
        const IS_NATIVE: &str = "return !!document.elementFromPoint(...arguments)?.closest('[draggable=true]')";
        if self.top(async |cursor| cursor.script(IS_NATIVE, json!([from.x, from.y])).await).await? == true {
            return Err(BrowserError::Unsupported("drag and drop natively"));
        }
        let along = |share: f64| {
            Input::Move(Point { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share })
        };
        let press = [Input::Move(from), Input::Down { at: from, button: Button::Left, count: 1 }];
        let release = [Input::Up { at: to, button: Button::Left, count: 1 }];
        self.input(
            &Frame::default(),
            &press.into_iter().chain([0.2, 0.5, 0.8, 1.0, 1.0].map(along)).chain(release).collect::<Vec<_>>(),
        )
        .await
    }

    async fn set_files(&self, frame: &Frame, input: Handle, files: &[PathBuf]) -> Result<()> {
        let paths: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
        let give = async |cursor: &mut Cursor| {
            let element = cursor.element(input).await?;
            let path = format!("element/{}/value", element[ELEMENT].as_str().unwrap_or_default());
            cursor.remote.post(&path, json!({ "text": paths.join("\n") })).await.map(drop)
        };
        self.shared.within(frame, give).await
    }

    async fn choose_files(&self, _: &[Input], _: &[PathBuf]) -> Result<()> {
        Err(BrowserError::Unsupported("answer a file chooser; name the file input instead"))
    }

    async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<()> {
        let mut cursor = self.shared.cursor.lock().await;
        let answer = async {
            if let Some(text) = text {
                cursor.remote.post("alert/text", json!({ "text": text })).await?;
            }
            cursor.remote.post(if accept { "alert/accept" } else { "alert/dismiss" }, json!({})).await
        };
        let answered = answer.await;
        self.shared.change_tab(|tab| tab.dialog = None);
        match answered {
            Ok(_) => Ok(()),
            Err(fault) => Err(self.shared.explain(&mut cursor, fault).await),
        }
    }

    async fn screenshot(&self, full_page: bool) -> Result<Vec<u8>> {
        let take = async |cursor: &mut Cursor| match (full_page, cursor.remote.capability("browserName")) {
            (false, _) => cursor.remote.get("screenshot").await,
            (true, "firefox") => cursor.remote.get("moz/screenshot/full").await,
            (true, _) => Err(Fault::Other(BrowserError::Unsupported("take a full-page screenshot"))),
        };
        let decoded =
            base64::engine::general_purpose::STANDARD.decode(self.top(take).await?.as_str().unwrap_or_default());
        decoded.map_err(|error| BrowserError::Protocol { method: "a screenshot", message: error.to_string() })
    }

    async fn emulate(&self, emulation: &Emulation) -> Result<()> {
        let (Some(Size { width, height }), true) =
            (emulation.viewport, *emulation == Emulation { viewport: emulation.viewport, ..Emulation::default() })
        else {
            return Err(BrowserError::Unsupported("emulate a locale, time zone, colour scheme, permission or place"));
        };
        self.top(async |cursor| {
            // Only the window can be sized, and how much of it is the viewport shows only afterwards.
            let mut window = [i64::from(width), i64::from(height)];
            for _ in 0..3 {
                cursor.remote.post("window/rect", json!({ "width": window[0], "height": window[1] })).await?;
                let lacking = cursor
                    .script("return [arguments[0] - innerWidth, arguments[1] - innerHeight]", json!([width, height]))
                    .await?;
                if lacking == json!([0, 0]) {
                    return Ok(());
                }
                window = [0, 1].map(|side| (window[side] + lacking[side].as_i64().unwrap_or(0)).max(1));
            }
            Err(Fault::Other(BrowserError::Unsupported("make a viewport of that size")))
        })
        .await
    }

    async fn route(&self, _: &[Rule]) -> Result<()> {
        Err(BrowserError::Unsupported("mock or block requests"))
    }

    fn require(&self, what: Observation) -> Result<()> {
        Err(BrowserError::Unsupported(match what {
            Observation::Console => "read the console",
            Observation::Requests => "list the page's requests",
            Observation::Downloads => "receive downloads",
            Observation::Live => "show the page live",
        }))
    }

    /// Those of the current page only.
    async fn cookies(&self) -> Result<Vec<Cookie>> {
        let mut cookies: Vec<Cookie> =
            serde_json::from_value(self.top(async |cursor| cursor.remote.get("cookie").await).await?)
                .unwrap_or_default();
        for Cookie { attributes, .. } in &mut cookies {
            let expires = attributes.remove("expiry").unwrap_or(json!(-1));
            attributes.insert("expires".into(), expires);
        }
        Ok(cookies)
    }

    async fn set_cookies(&self, cookies: &[Cookie]) -> Result<()> {
        for Cookie { name, value, attributes } in cookies {
            let mut cookie = json!({ "name": name, "value": value });
            // `SameSite=None` is how a cookie without the attribute reads back, and is refused unless it is secure.
            let is_kept = |key: &str, value: &Value| {
                ["path", "secure", "httpOnly"].contains(&key)
                    || (key == "sameSite" && value != "None")
                    || (key == "domain" && value.as_str().is_some_and(|it| it.starts_with('.')))
            };
            attributes
                .iter()
                .filter(|(key, value)| is_kept(key, value))
                .for_each(|(key, value)| cookie[key] = value.clone());
            let expires = attributes.get("expires").and_then(Value::as_f64).filter(|at| *at > 0.0);
            expires.into_iter().for_each(|at| cookie["expiry"] = (at as u64).into());
            self.top(async |cursor| cursor.remote.post("cookie", json!({ "cookie": cookie })).await).await?;
        }
        Ok(())
    }

    async fn open_tab(&self) -> Result<String> {
        let opened = self.top(async |cursor| cursor.remote.post("window/new", json!({ "type": "tab" })).await).await?;
        self.shared.look().await.map(|()| opened["handle"].as_str().unwrap_or_default().into())
    }

    async fn show_tab(&self) -> Result<()> {
        self.shared.look().await
    }

    async fn close_tab(&self) -> Result<()> {
        self.top(async |cursor| {
            cursor.remote.delete("window").await?;
            self.shared.list_tabs(cursor).await
        })
        .await
    }
}
