//! Turns navigation and network events into a tab's observed state.

use std::collections::HashMap;

use serde_json::json;
use tokio::time::Instant;

use super::events::{Event, PageFrame};
use crate::observed::{Exchange, Journal, Level, Navigation, Observed, Request, Stage, Topic};

const MAX_EXCHANGES: usize = 20_000;
/// The kinds of request whose answer a step may have to wait for.
const SIGNIFICANT: [&str; 5] = ["Document", "Fetch", "XHR", "Script", "Stylesheet"];

/// Every unfinished request of a context, by id.
#[derive(Default)]
pub struct Traffic {
    flights: HashMap<String, Flight>,
    /// How each tab's latest document request went. It applies once the document with that loader is shown.
    arrivals: HashMap<String, Arrival>,
}

struct Flight {
    frame: String,
    loader: String,
    tab: String,
    label: String,
}

impl Flight {
    fn complain(&self, journal: &mut Journal, what: &str, status: Option<u16>) {
        let (method, url) = self.label.split_once(' ').unwrap_or_default();
        let request = json!({ "url": url.get(..2048).map_or(url, |_| "(long)"), "method": method, "error_text": what, "status": status });
        journal.push_detailed(
            Topic::RequestFailed,
            Level::Error,
            format!("{} {what}", self.label),
            json!({ "request": request }),
        );
    }
}

#[derive(Default)]
struct Arrival {
    loader: String,
    status: Option<u16>,
    error: Option<String>,
}

impl Traffic {
    pub fn track(&mut self, observed: &mut Observed, tab_id: &str, event: Event) {
        let Observed { tabs, journal, activity, exchanges, .. } = observed;
        let Some(tab) = tabs.iter_mut().find(|tab| tab.id == tab_id) else { return };
        let before = (tab.requests.len(), tab.documents, tab.stage);
        let mut forget = |is_gone: &dyn Fn(&Flight) -> bool| {
            for (id, _) in self.flights.extract_if(|_, flight| flight.tab == tab_id && is_gone(flight)) {
                tab.requests.remove(&id);
            }
        };
        match event {
            Event::NavigationRequested { frame_id, disposition }
                if frame_id == tab_id && disposition == "currentTab" =>
            {
                tab.navigation.get_or_insert(Navigation::Requested(Instant::now()));
            }
            Event::NavigationStarted { frame_id, url } if frame_id == tab_id => {
                tab.navigation = Some(Navigation::Started { url })
            }
            Event::Navigated { frame: PageFrame { id, loader_id, url, url_fragment, unreachable_url } }
                if id == tab_id =>
            {
                forget(&|flight| flight.loader != loader_id);
                let arrival =
                    self.arrivals.remove(tab_id).filter(|arrival| arrival.loader == loader_id).unwrap_or_default();
                // An error status with an empty body also gets the browser's error page.
                let is_unreachable = unreachable_url.is_some() && arrival.status.is_none_or(|status| status < 400);
                tab.failure =
                    is_unreachable.then(|| arrival.error.unwrap_or_else(|| "the browser shows an error page".into()));
                tab.url = unreachable_url.unwrap_or(url + &url_fragment);
                (tab.status, tab.navigation, tab.stage) = (arrival.status, None, Stage::Parsing);
                tab.documents += 1;
            }
            Event::Navigated { frame } => {
                forget(&|flight| flight.frame == frame.id && flight.loader != frame.loader_id)
            }
            Event::FrameDetached { frame_id, reason } if reason == "remove" => {
                forget(&|flight| flight.frame == frame_id)
            }
            Event::UrlChanged { frame_id, url } if frame_id == tab_id => {
                let is_loading_another = self.arrivals.contains_key(tab_id);
                tab.navigation.take_if(|_| !is_loading_another);
                if tab.url.split('?').next() != url.split('?').next() {
                    tab.route_change_time = Some(Instant::now());
                }
                tab.url = url;
            }
            Event::Parsed {} if tab.stage == Stage::Parsing => tab.stage = Stage::Parsed,
            Event::Stopped { frame_id } if frame_id == tab_id => {
                // While a document is on its way, this is the end of the one before it.
                let is_awaited = self.arrivals.get(tab_id).is_some_and(|arrival| arrival.error.is_none());
                tab.navigation.take_if(|navigation| !is_awaited && matches!(navigation, Navigation::Started { .. }));
                tab.stage = Stage::Loaded;
            }

            // A worker's requests have no loader, and end out of this session's sight.
            Event::Request { request_id, loader_id, frame_id: Some(frame), r#type, request }
                if !loader_id.is_empty() =>
            {
                if request_id == loader_id && frame == tab_id {
                    tab.navigation = Some(Navigation::Started { url: request.url.clone() });
                    self.arrivals.insert(tab_id.into(), Arrival { loader: loader_id.clone(), ..Arrival::default() });
                }
                if request.url.starts_with("data:") {
                    return;
                }
                exchanges.drain(..exchanges.len().saturating_sub(MAX_EXCHANGES));
                let (method, url) = (request.method.clone(), request.url.clone());
                exchanges.push_back(Exchange {
                    id: request_id.clone(),
                    method,
                    url,
                    status: None,
                    started: Instant::now(),
                });
                let label = format!("{} {}", request.method, request.url);
                self.flights.insert(request_id.clone(), Flight { frame, loader: loader_id, tab: tab_id.into(), label });
                if r#type.as_deref().is_some_and(|kind| SIGNIFICANT.contains(&kind)) {
                    let request = Request {
                        is_script: r#type.as_deref() == Some("Script"),
                        method: request.method,
                        url: request.url,
                        started: Instant::now(),
                        answered: None,
                    };
                    tab.requests.insert(request_id, request);
                }
            }
            Event::Response { request_id, r#type, response } => {
                exchanges
                    .iter_mut()
                    .rev()
                    .find(|it| it.id == request_id)
                    .into_iter()
                    .for_each(|it| it.status = Some(response.status));
                if let Some(arrival) = self.arrivals.get_mut(tab_id).filter(|arrival| arrival.loader == request_id) {
                    arrival.status = Some(response.status);
                }
                let failed = self
                    .flights
                    .get(&request_id)
                    .filter(|flight| response.status >= 400 && !flight.label.ends_with("/favicon.ico"));
                if let Some(flight) = failed {
                    flight.complain(journal, &format!("answered {}", response.status), Some(response.status));
                }
                if response.mime_type == "text/event-stream" {
                    tab.requests.remove(&request_id);
                } else if let Some(request) = tab.requests.get_mut(&request_id).filter(|_| r#type == "Fetch") {
                    request.answered = Some(Instant::now());
                }
            }
            Event::Data { request_id } => {
                let answered = tab.requests.get_mut(&request_id).and_then(|request| request.answered.as_mut());
                answered.into_iter().for_each(|answered| *answered = Instant::now());
            }
            Event::Finished { request_id } => {
                self.flights.remove(&request_id);
                tab.requests.remove(&request_id);
            }
            Event::Failed { request_id, error_text, canceled } => {
                tab.requests.remove(&request_id);
                if let Some(flight) = self.flights.remove(&request_id).filter(|_| !canceled) {
                    flight.complain(
                        journal,
                        &format!(
                            "failed: {}",
                            if error_text.is_empty() { "the browser blocked it" } else { &error_text }
                        ),
                        None,
                    );
                }
                match self.arrivals.get_mut(tab_id).filter(|arrival| arrival.loader == request_id) {
                    // A download, or a reply without content: the old document stays.
                    Some(_) if canceled => {
                        self.arrivals.remove(tab_id);
                        tab.navigation = None;
                    }
                    Some(arrival) => arrival.error = Some(error_text),
                    None => {}
                }
            }
            Event::WebSocketSent {} => {
                observed.websocket_message_count += 1;
                observed.last_websocket_send = Some(Instant::now());
            }
            Event::WebSocketReceived {} => observed.websocket_message_count += 1,
            _ => {}
        }
        *activity += u64::from(before != (tab.requests.len(), tab.documents, tab.stage));
    }
}
