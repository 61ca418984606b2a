//! A process's socket, as a Unix domain one.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use tokio::net::UnixStream;
use uuid::Uuid;

use crate::settings::Settings;

/// The socket's path, which is good for as long as the file is held.
fn address(settings: &Settings, id: Uuid) -> io::Result<(PathBuf, File)> {
    let folder = super::folder(settings);
    let opened = File::open(&folder)?;
    // A socket's path may have only about 100 bytes, which a data folder's alone can pass.
    #[cfg(target_os = "linux")]
    let folder = PathBuf::from(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&opened)));
    Ok((folder.join(format!("{id}.sock")), opened))
}

/// Opens this process's socket. The future resolves when its first caller is waiting, as most never get one.
pub fn listen(settings: &Settings) -> io::Result<impl Future<Output = io::Result<UnixListener>> + use<>> {
    let (path, _folder) = address(settings, super::own_id())?;
    let listener = UnixListener::bind(&path)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    // tokio's listener cannot wait for a caller without accepting it, but a stream on the same socket can.
    let knocks = UnixStream::from_std(OwnedFd::from(listener.try_clone()?).into())?;
    Ok(async move { knocks.readable().await.map(|()| listener) })
}

pub async fn connect(settings: &Settings, id: Uuid) -> io::Result<UnixStream> {
    UnixStream::connect(&address(settings, id)?.0).await
}

/// Sends another process an HTTP request.
pub async fn request(
    settings: &Settings,
    id: Uuid,
    method: &str,
    path: &str,
    body: Vec<u8>,
) -> io::Result<reqwest::Response> {
    let ((socket, _folder), method) = (address(settings, id)?, method.parse().map_err(io::Error::other)?);
    let client = reqwest::Client::builder().unix_socket(socket).tls_certs_only([]).build().map_err(io::Error::other)?;
    client.request(method, format!("http://localhost{path}")).body(body).send().await.map_err(io::Error::other)
}
