//! `/mcp`, `/health`, `/api`, `/ws` and the dashboard, on one port.

mod assets;
mod editor;
mod guard;
pub mod local;
mod openapi;
mod rest;
mod routes;
mod socket;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use actix_cors::Cors;
use actix_web::dev::{Server, Service as _};
use actix_web::guard::GuardContext;
use actix_web::http::Method;
use actix_web::http::header::{ACCEPT, HeaderValue};
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpResponse, HttpServer, web};
use rehearse_actors::Service;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp_actix_web::transport::StreamableHttpService;
use serde_json::json;

pub use self::guard::{Guard, token_path};
pub use self::local::offer_locally;
use crate::mcp::Handler;
use crate::tools::Tool;

/// A test file of the largest size, with room for its JSON escapes.
const MAX_BODY_BYTES: usize = 2 * rehearse_base::text::MAX_FILE_BYTES;
/// An MCP session holds no browser state, so it is cheap to keep for a client that is merely quiet.
const MCP_SESSION_IDLE: Duration = Duration::from_secs(24 * 3600);
/// For a client whose stream broke, and that resumes it. Each reply holds about 5 KiB meanwhile.
const REPLY_KEPT: Duration = Duration::from_secs(10);

/// A request as curl sends it by default. It is answered by itself, in JSON.
fn is_bare_post(request: &GuardContext) -> bool {
    let head = request.head();
    head.method == Method::POST
        && !head.headers.contains_key("mcp-session-id")
        && head.headers.get(ACCEPT).is_none_or(|accept| accept == "*/*")
}

fn health() -> serde_json::Value {
    let (name, version) = ("rehearse", env!("CARGO_PKG_VERSION"));
    json!({ "status": "ok", "service": name, "name": name, "version": version, "mode": "http-sse", "transport": "StreamableHTTP" })
}

pub enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Local(std::os::unix::net::UnixListener),
}

pub fn serve(service: Service, tools: Arc<[Tool]>, guard: Guard, listener: Listener) -> io::Result<Server> {
    let endpoint = |has_sessions| {
        let (mut sessions, service, tools) = (LocalSessionManager::default(), service.clone(), tools.clone());
        sessions.session_config.keep_alive = Some(MCP_SESSION_IDLE);
        sessions.session_config.completed_cache_ttl = REPLY_KEPT;
        StreamableHttpService::builder()
            .service_factory(Arc::new(move || Ok(Handler::new(service.clone(), tools.clone(), true))))
            .session_manager(Arc::new(sessions))
            .stateful_mode(has_sessions)
            .json_response(!has_sessions)
            .max_request_body_bytes(MAX_BODY_BYTES)
            // The guard has checked these for every route.
            .allowed_hosts(Vec::new())
            .build()
    };
    let (mcp, mcp_for_curl) = (endpoint(true), endpoint(false));
    let (guard, service, routes) = (web::Data::new(guard), web::Data::new(service), Arc::new(routes::table()));
    let description = web::Bytes::from(openapi::document(&routes).to_string());

    let app = move || {
        let (allowed, description) = (guard.clone(), description.clone());
        let cors = Cors::default()
            .allowed_origin_fn(move |origin, _| origin.to_str().is_ok_and(|origin| allowed.lists_origin(origin)))
            .allow_any_method()
            .allow_any_header()
            .expose_headers(["mcp-session-id", "mcp-protocol-version", "www-authenticate"])
            .max_age(600);
        App::new()
            .app_data(guard.clone())
            .app_data(service.clone())
            .wrap(from_fn(guard::check_token))
            .wrap(cors)
            .wrap(from_fn(guard::check_host_and_origin))
            .wrap(
                DefaultHeaders::new()
                    .add(("x-content-type-options", "nosniff"))
                    .add(("content-security-policy", "default-src 'none'; sandbox")),
            )
            .route("/health", web::get().to(async || web::Json(health())))
            .service(
                web::resource("/").guard(actix_web::guard::fn_guard(|it| it.head().upgrade())).get(editor::connect),
            )
            .route(
                "/",
                web::get().guard(actix_web::guard::Header("accept", "application/json")).to(async || {
                    web::Json(json!({ "name": "Rehearse", "version": env!("CARGO_PKG_VERSION"), "docs": "/docs" }))
                }),
            )
            .configure(assets::configure)
            .service(web::resource(["/openapi.json", "/docs"]).get(move || {
                std::future::ready(HttpResponse::Ok().content_type("application/json").body(description.clone()))
            }))
            .route("/ws", web::get().to(socket::stream))
            .route("/console", web::get().to(socket::console))
            .route("/api/execution/ws/{execution_id}", web::get().to(socket::execution))
            .service(
                web::scope("/mcp")
                    .guard(actix_web::guard::fn_guard(is_bare_post))
                    .wrap_fn(|mut request, next| {
                        request
                            .headers_mut()
                            .insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
                        next.call(request)
                    })
                    .service(mcp_for_curl.clone().scope()),
            )
            .service(mcp.clone().scope_with_path("/mcp"))
            .configure(|config| rest::configure(config, &routes))
            .default_service(web::to(async || {
                let detail = "there is no such route; /openapi.json lists them";
                HttpResponse::NotFound().json(json!({ "detail": detail, "error": "Not Found", "message": detail }))
            }))
    };
    // A client that hangs up has cancelled its call, and must be noticed at once.
    let server = HttpServer::new(app).h1_allow_half_closed(false).disable_signals();
    let listening = match listener {
        Listener::Tcp(listener) => server.workers(2).tcp_nodelay(true).listen(listener),
        #[cfg(unix)]
        Listener::Local(listener) => server.workers(1).listen_uds(listener),
    };
    Ok(listening?.run())
}
