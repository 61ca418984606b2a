//! The API of each process on its private socket, and requests that are passed on to another's.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse};
use futures::future::join_all;
use rehearse_actors::{Error, Result, Service};
use rehearse_base::presence::{self, Announcement};
use serde_json::Value;

use crate::operation::uuid;

/// In the query of any REST route, it names the process that should answer.
pub const PARAMETER: &str = "process";
/// Longer than any call takes, with the start of an app. A process that is suspended never answers.
const PATIENCE: Duration = Duration::from_secs(120);

/// Lets dashboards find this process until the result is dropped. It works all the same if they cannot.
pub fn offer_locally(service: &Service, command: &str) -> Option<Announcement> {
    let offer = || {
        let announcement = presence::announce(&service.settings(), command)?;
        #[cfg(unix)]
        {
            let (wanted, service) = (presence::listen(&service.settings())?, service.clone());
            let listener = async { wanted.await.map(super::Listener::Local) };
            actix::spawn(async { super::serve(service, [].into(), super::Guard::default(), listener.await?)?.await });
        }
        std::io::Result::Ok(announcement)
    };
    offer().inspect_err(|error| log::info!("dashboards will not see this process: {error}")).ok()
}

/// The process that a request is for, unless it is this one.
pub fn addressee(request: &HttpRequest) -> Option<String> {
    let (_, id) = url::form_urlencoded::parse(request.query_string().as_bytes()).find(|(name, _)| name == PARAMETER)?;
    Some(id.into_owned()).filter(|id| !id.is_empty() && id.parse() != Ok(presence::own_id()))
}

/// The replies of the project's other processes that do what is asked, and soon.
pub async fn ask_others(service: &Service, method: &str, path: &str) -> Vec<Value> {
    let settings = service.settings();
    let ask = async |id| {
        let reply = presence::request(&settings, id, method, path, Vec::new()).await.ok()?.error_for_status().ok()?;
        serde_json::from_slice(&reply.bytes().await.ok()?).ok()
    };
    let others = presence::list(&settings)
        .into_iter()
        .filter(|it| it.id != presence::own_id() && it.project == settings.project);
    let replies = join_all(others.map(|it| tokio::time::timeout(Duration::from_secs(5), ask(it.id)))).await;
    replies.into_iter().flatten().flatten().collect()
}

pub async fn forward(service: &Service, process: &str, request: &HttpRequest, body: Vec<u8>) -> Result<HttpResponse> {
    let (id, settings, path) = (uuid("process", process)?, service.settings(), request.uri().to_string());
    let exchange = async {
        let reply = presence::request(&settings, id, request.method().as_str(), &path, body).await.ok()?;
        let mut response = HttpResponse::build(StatusCode::from_u16(reply.status().as_u16()).ok()?);
        reply.headers().get("content-type").map(|kind| response.content_type(kind.as_bytes()));
        Some(response.body(reply.bytes().await.ok()?))
    };
    let answer = tokio::time::timeout(PATIENCE, exchange).await;
    answer.ok().flatten().ok_or_else(|| Error::NotFound(format!("the process {id} has ended, or does not answer")))
}
