//! Serves a lease. Only a WebSocket upgrade of the secret path gets as far as the local server.

use std::io;
use std::time::Duration;

use futures::future::select_all;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

use super::Lease;

const MAX_HEAD_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(5);
/// A relay that drops each new connection is not asked again sooner than this.
const MIN_LIFE: Duration = Duration::from_millis(250);
/// Finds a relay that has vanished without closing anything.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(4)).with_interval(Duration::from_secs(1));

/// The Playwright server.
pub struct Local<'a> {
    pub port: u16,
    pub path: &'a str,
}

/// Keeps the pool full. Returns why the lease is lost.
pub async fn serve(mut lease: Lease, local: &Local<'_>) -> io::Error {
    let mut first = lease.first.take();
    let keep_open = async |mut open: Option<TcpStream>| loop {
        let opened = Instant::now();
        let mut relay = match open.take() {
            Some(relay) => relay,
            None => match lease.connect().await {
                Ok(relay) => relay,
                Err(lost) => return lost,
            },
        };
        let _ = (relay.set_nodelay(true), SockRef::from(&relay).set_tcp_keepalive(&KEEPALIVE));
        if answer(&mut relay, local).await.is_err() {
            sleep_until(opened + MIN_LIFE).await;
        }
    };
    select_all((0..lease.connections).map(|_| Box::pin(keep_open(first.take())))).await.0
}

/// The bytes so far, once they hold a whole head.
async fn read_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    while !bytes.windows(4).any(|end| end == b"\r\n\r\n") {
        if bytes.len() > MAX_HEAD_BYTES || stream.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
    }
    Ok(bytes)
}

async fn answer(relay: &mut TcpStream, local: &Local<'_>) -> io::Result<()> {
    relay.peek(&mut [0]).await?;
    let head = timeout(PATIENCE, read_head(relay)).await??;
    let request = match forwarded(&head, local.path) {
        Ok(request) => request,
        Err(status) => {
            return relay
                .write_all(format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").as_bytes())
                .await;
        }
    };
    let mut server = TcpStream::connect(("127.0.0.1", local.port)).await?;
    server.set_nodelay(true)?;
    server.write_all(&request).await?;
    let reply = timeout(PATIENCE, read_head(&mut server)).await??;
    relay.write_all(&reply).await?;
    match reply.get(9..12) {
        Some(b"101") => drop(copy_bidirectional(relay, &mut server).await),
        Some(b"428") => {
            let versions = String::from_utf8_lossy(&reply)
                .lines()
                .filter(|line| line.contains(" version: "))
                .map(|line| line.trim_matches(['║', ' ', '-']))
                .collect::<Vec<_>>()
                .join(", ");
            log::warn!(
                "the hosted service speaks another version of Playwright ({versions}); set hosted.playwright to the client's"
            );
        }
        _ => {}
    }
    Ok(())
}

/// The request for the local server, or the status to refuse with. Nothing that follows the head is passed on, as it
/// could be a second request.
fn forwarded(head: &[u8], secret_path: &str) -> Result<Vec<u8>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    let target =
        request.parse(head).ok().filter(httparse::Status::is_complete).and(request.path).ok_or("400 Bad Request")?;
    let is_upgrade = request
        .headers
        .iter()
        .any(|it| it.name.eq_ignore_ascii_case("upgrade") && it.value.eq_ignore_ascii_case(b"websocket"));
    match target.split('?').next() {
        Some(path) if path == secret_path && is_upgrade && request.method == Some("GET") => {}
        // A health check takes this for alive.
        Some("/") => return Err("426 Upgrade Required"),
        _ => return Err("404 Not Found"),
    }
    let mut bytes = format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n").into_bytes();
    let is_dropped =
        |name: &str| ["host", "content-length", "transfer-encoding"].iter().any(|it| name.eq_ignore_ascii_case(it));
    for header in request.headers.iter().filter(|header| !is_dropped(header.name)) {
        bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    bytes.extend(b"\r\n");
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upgrade_of_the_secret_path_is_forwarded() {
        let check = |line: &str, headers: &str| {
            forwarded(
                format!("{line} HTTP/1.1\r\nHost: a.test\r\n{headers}\r\nGET /json HTTP/1.1\r\n\r\n").as_bytes(),
                "/secret",
            )
        };
        let upgrade = "Upgrade: WebSocket\r\n";
        assert_eq!(
            check("GET /secret?a=1", upgrade).unwrap(),
            b"GET /secret?a=1 HTTP/1.1\r\nHost: localhost\r\nUpgrade: WebSocket\r\n\r\n"
        );
        for line in [
            "GET /json",
            "GET /secret/../json",
            "GET /secretx",
            "GET /json?/secret",
            "POST /secret",
            "GET http://a.test/json",
        ] {
            assert_eq!(check(line, upgrade), Err("404 Not Found"), "{line}");
        }
        assert_eq!(check("GET /secret", ""), Err("404 Not Found"));
        assert_eq!(forwarded(b"GET /secret HTTP/1.1\r\nUpgrade: websocket\r\n", "/secret"), Err("400 Bad Request"));
    }

    #[test]
    fn a_damaged_request_is_refused_or_forwarded_alone() {
        let request = "GET /secret?a HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nContent-Length: 9\r\n\r\nGET /json HTTP/1.1\r\n\r\n";
        rehearse_fuzz::fuzz(&[request], |text| {
            let Ok(bytes) = forwarded(text.as_bytes(), "/secret") else { return };
            let mut headers = [httparse::EMPTY_HEADER; 65];
            let mut sent = httparse::Request::new(&mut headers);
            assert_eq!(sent.parse(&bytes), Ok(httparse::Status::Complete(bytes.len())));
            assert_eq!(sent.path.and_then(|path| path.split('?').next()), Some("/secret"));
        });
    }
}
