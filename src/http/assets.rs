//! Serves the dashboard's files. They hold no data, and need no token.

use actix_web::{HttpResponse, web};

use crate::dashboard::{FILES, PAGE};

/// Pictures and videos need the token, so they are fetched and shown as blobs.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const FOLDER: &str = "/assets/";

pub fn has(path: &str) -> bool {
    path == "/" || path.strip_prefix(FOLDER).is_some_and(|wanted| FILES.iter().any(|(name, _)| *name == wanted))
}

pub fn configure(config: &mut web::ServiceConfig) {
    for (path, text) in FILES.iter().map(|(name, text)| (format!("{FOLDER}{name}"), *text)).chain([("/".into(), PAGE)])
    {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let serve = move || async move {
            let mut response = HttpResponse::Ok();
            response.content_type(kind).insert_header(("content-security-policy", POLICY));
            response
                .insert_header(("referrer-policy", "no-referrer"))
                .insert_header(("cache-control", "no-cache"))
                .body(text)
        };
        config.route(&path, web::get().to(serve));
    }
}
