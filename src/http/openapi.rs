//! The OpenAPI document, made from the route table.

use actix_web::http::Method;
use serde_json::{Map, Value, json};

use super::routes::Route;

pub fn document(routes: &[Route]) -> Value {
    let mut paths = json!({ "/health": { "get": { "summary": "Answers without a token", "security": [], "responses": { "200": { "description": "The server is up" } } } } });
    for route in routes {
        paths[route.path][route.method.as_str().to_lowercase()] = describe(route);
    }
    let detail = json!({ "type": "object", "properties": { "detail": {} }, "required": ["detail"] });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Rehearse", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Error": { "description": "What was wrong", "content": { "application/json": { "schema": detail } } } },
        },
        "paths": paths,
    })
}

fn describe(Route { method, path, status, summary, operation }: &Route) -> Value {
    let (mut parameters, mut body) = (Vec::new(), Map::new());
    for (name, schema) in operation.parameters() {
        if path.contains(&format!("{{{name}}}")) {
            parameters.push(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
        } else if [Method::POST, Method::PUT].contains(method) {
            body.insert(name.clone(), schema.clone());
        } else {
            parameters
                .push(json!({ "name": name, "in": "query", "required": operation.requires(name), "schema": schema }));
        }
    }
    let mut described = json!({
        "summary": summary,
        "tags": [path.split('/').nth(2)],
        "parameters": parameters,
        "responses": { status.as_str(): { "description": summary }, "default": { "$ref": "#/components/responses/Error" } },
    });
    if !body.is_empty() {
        let required: Vec<_> = body.keys().filter(|name| operation.requires(name)).collect();
        let schema = json!({ "type": "object", "required": required, "properties": body });
        described["requestBody"] =
            json!({ "required": !required.is_empty(), "content": { "application/json": { "schema": schema } } });
    }
    described
}
