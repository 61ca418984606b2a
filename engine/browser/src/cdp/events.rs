//! The protocol events that matter here, with only the fields that are read.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
pub enum Event {
    #[serde(rename = "Target.attachedToTarget")]
    Attached { session_id: String, target_info: Target },
    #[serde(rename = "Target.detachedFromTarget")]
    Detached { session_id: String },
    #[serde(rename = "Inspector.targetCrashed")]
    Crashed {},

    #[serde(rename = "Runtime.executionContextCreated")]
    WorldCreated { context: World },
    #[serde(rename = "Runtime.executionContextDestroyed")]
    WorldDestroyed { execution_context_unique_id: String },
    #[serde(rename = "Runtime.executionContextsCleared")]
    WorldsCleared {},
    #[serde(rename = "Runtime.consoleAPICalled")]
    Console { r#type: String, args: Vec<RemoteObject> },
    #[serde(rename = "Runtime.exceptionThrown")]
    Exception { exception_details: Exception },

    #[serde(rename = "Page.frameRequestedNavigation")]
    NavigationRequested { frame_id: String, disposition: String },
    #[serde(rename = "Page.frameStartedNavigating")]
    NavigationStarted { frame_id: String, url: String },
    #[serde(rename = "Page.frameNavigated")]
    Navigated { frame: PageFrame },
    #[serde(rename = "Page.navigatedWithinDocument")]
    UrlChanged { frame_id: String, url: String },
    #[serde(rename = "Page.domContentEventFired")]
    Parsed {},
    #[serde(rename = "Page.frameStoppedLoading")]
    Stopped { frame_id: String },
    #[serde(rename = "Page.frameDetached")]
    FrameDetached { frame_id: String, reason: String },
    #[serde(rename = "Page.javascriptDialogOpening")]
    DialogOpened { r#type: String, message: String },
    #[serde(rename = "Page.javascriptDialogClosed")]
    DialogClosed {},
    #[serde(rename = "Page.fileChooserOpened")]
    ChooserOpened { backend_node_id: u64 },
    #[serde(rename = "Page.screencastFrame")]
    Filmed { data: String, session_id: u64 },
    #[serde(rename = "Input.dragIntercepted")]
    DragStarted { data: Value },

    #[serde(rename = "Browser.downloadWillBegin")]
    DownloadStarted { frame_id: String, guid: String, suggested_filename: String },
    #[serde(rename = "Browser.downloadProgress")]
    DownloadProgress { guid: String, state: String },
    #[serde(rename = "Fetch.requestPaused")]
    RequestPaused { request_id: String, resource_type: String, request: Request },

    #[serde(rename = "Network.requestWillBeSent")]
    Request {
        request_id: String,
        loader_id: String,
        frame_id: Option<String>,
        r#type: Option<String>,
        request: Request,
    },
    #[serde(rename = "Network.responseReceived")]
    Response { request_id: String, r#type: String, response: Response },
    #[serde(rename = "Network.dataReceived")]
    Data { request_id: String },
    #[serde(rename = "Network.loadingFinished")]
    Finished { request_id: String },
    #[serde(rename = "Network.webSocketFrameSent")]
    WebSocketSent {},
    #[serde(rename = "Network.webSocketFrameReceived")]
    WebSocketReceived {},
    #[serde(rename = "Network.loadingFailed")]
    Failed {
        request_id: String,
        error_text: String,
        #[serde(default)]
        canceled: bool,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub target_id: String,
    pub r#type: String,
    pub url: String,
    pub opener_id: Option<String>,
    pub browser_context_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct World {
    pub unique_id: String,
    pub name: String,
    pub aux_data: WorldOwner,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorldOwner {
    pub frame_id: String,
    pub is_default: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageFrame {
    pub id: String,
    pub loader_id: String,
    pub url: String,
    #[serde(default)]
    pub url_fragment: String,
    pub unreachable_url: Option<String>,
}

#[derive(Deserialize)]
pub struct Request {
    pub url: String,
    pub method: String,
    #[serde(default)]
    pub headers: RequestHeaders,
}

#[derive(Default, Deserialize)]
pub struct RequestHeaders {
    #[serde(rename = "Origin")]
    pub origin: Option<String>,
    #[serde(rename = "Access-Control-Request-Method")]
    pub preflight_method: Option<String>,
    #[serde(rename = "Access-Control-Request-Headers")]
    pub preflight_headers: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub status: u16,
    pub mime_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RemoteObject {
    pub r#type: String,
    pub value: Option<Value>,
    pub description: Option<String>,
    pub object_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Exception {
    pub text: String,
    pub exception: Option<RemoteObject>,
}

impl RemoteObject {
    pub fn into_text(self) -> String {
        match (self.value, self.description) {
            (Some(Value::String(text)), _) | (None, Some(text)) => text,
            (Some(value), _) => value.to_string(),
            (None, None) => self.r#type,
        }
    }
}

impl Exception {
    /// The message and the innermost stack frame.
    pub fn into_text(self) -> String {
        let text = self.exception.map_or(self.text, RemoteObject::into_text);
        let end = text.match_indices("\n    at ").nth(1).map_or(text.len(), |(at, _)| at);
        text[..end].replace("\n    at ", " at ")
    }
}
