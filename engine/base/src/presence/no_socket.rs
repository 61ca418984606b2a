//! Without Unix domain sockets, processes see only each other's history.

use std::io::{self, ErrorKind};

use uuid::Uuid;

use crate::settings::Settings;

pub async fn connect(_: &Settings, _: Uuid) -> io::Result<tokio::net::TcpStream> {
    Err(ErrorKind::Unsupported.into())
}

pub async fn request(_: &Settings, _: Uuid, _: &str, _: &str, _: Vec<u8>) -> io::Result<reqwest::Response> {
    Err(ErrorKind::Unsupported.into())
}
