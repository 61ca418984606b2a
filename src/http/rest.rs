//! Serves the route table.

use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use rehearse_actors::{Error, Service};
use serde_json::{Value, json};

use super::routes::Route;
use super::{MAX_BODY_BYTES, local};
use crate::operation::{Arguments, Call, Malformed, Output};

pub fn configure(config: &mut web::ServiceConfig, routes: &Arc<Vec<Route>>) {
    for (index, route) in routes.iter().enumerate() {
        let routes = routes.clone();
        let handler = move |service, request, body| {
            let routes = routes.clone();
            async move { respond(&routes[index], service, request, body).await }
        };
        config.route(route.path, web::method(route.method.clone()).to(handler));
    }
}

async fn respond(route: &Route, service: web::Data<Service>, request: HttpRequest, body: web::Payload) -> HttpResponse {
    let Ok(Ok(body)) = body.to_bytes_limited(MAX_BODY_BYTES).await else {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is cut off, or larger than the limit of {} MiB", MAX_BODY_BYTES >> 20).into(),
        );
    };
    if let Some(process) = local::addressee(&request) {
        return local::forward(&service, &process, &request, body.into()).await.unwrap_or_else(failed);
    }
    let call = Call::new(Service::clone(&service), true);
    let work = match arguments(&request, &body).and_then(|arguments| route.operation.start(call, arguments)) {
        Ok(work) => work,
        Err(Malformed { field, problem }) => {
            return refuse(
                StatusCode::UNPROCESSABLE_ENTITY,
                json!([{ "loc": ["body", field], "msg": problem, "type": "value_error" }]),
            );
        }
    };
    // In a task of its own, so that a client that hangs up leaves nothing half done.
    match tokio::spawn(work).await.unwrap_or(Err(Error::Crashed)) {
        Ok(_) if route.status == StatusCode::NO_CONTENT => HttpResponse::NoContent().finish(),
        Ok(Output::Json(json)) => HttpResponse::build(route.status).json(json),
        Ok(Output::Text { text, is_error: true, .. }) => refuse(StatusCode::CONFLICT, text.into()),
        Ok(Output::Text { text, .. } | Output::Asking { text, .. }) => {
            HttpResponse::build(route.status).json(json!({ "message": text }))
        }
        Ok(Output::File(file)) => HttpResponse::Ok().content_type(file.mime).body(file.bytes),
        Err(error) => failed(error),
    }
}

fn refuse(status: StatusCode, detail: Value) -> HttpResponse {
    HttpResponse::build(status).json(json!({ "detail": detail }))
}

fn failed(error: Error) -> HttpResponse {
    let status = match error {
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::Conflict(_) => StatusCode::CONFLICT,
        Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        Error::Crashed => StatusCode::INTERNAL_SERVER_ERROR,
    };
    refuse(status, error.to_string().into())
}

/// The body's fields, overridden by the query's and then the path's.
fn arguments(request: &HttpRequest, body: &[u8]) -> Result<Arguments, Malformed> {
    let mut arguments = match body.trim_ascii() {
        [] => Arguments::new(),
        json => serde_json::from_slice(json).map_err(|error| Malformed {
            field: String::new(),
            problem: format!("the body is not a JSON object: {error}"),
        })?,
    };
    arguments.extend(
        url::form_urlencoded::parse(request.query_string().as_bytes()).map(|(name, value)| (name.into(), value.into())),
    );
    arguments.extend(request.match_info().iter().map(|(name, value)| (name.into(), value.into())));
    arguments.shift_remove(local::PARAMETER);
    Ok(arguments)
}
