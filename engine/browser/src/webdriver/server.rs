//! A local geckodriver or safaridriver. Each serves one session, and is killed with its browser when dropped.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rehearse_base::process::{ProcessTree, Tail};
use rehearse_base::settings::BrowserName;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::chromium::Profile;
use crate::{BrowserError, Result};

const START_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Server {
    tree: ProcessTree,
    _profile: Profile,
}

/// The driver's executable, or how to get it.
pub fn find(name: BrowserName) -> Result<PathBuf> {
    let (program, advice) = match name {
        BrowserName::Safari => ("safaridriver", "it comes with macOS; run `safaridriver --enable` once"),
        _ => ("geckodriver", "install Firefox, and then the driver with `cargo install geckodriver`"),
    };
    which::which(program).map_err(|_| BrowserError::Refused(format!("{program} was not found on the PATH; {advice}")))
}

impl Server {
    pub async fn start(name: BrowserName) -> Result<(Self, Url)> {
        let program = find(name)?;
        let failed = |cause: String| BrowserError::Refused(format!("{} did not start: {cause}", program.display()));
        let spawn = || {
            let (profile, port) = (Profile::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port());
            let mut command = Command::new(&program);
            command
                .args(["--port", &port.to_string()])
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped());
            if name == BrowserName::Firefox {
                command.arg("--profile-root").arg(profile.path()).args(["--websocket-port", "0"]);
            }
            std::io::Result::Ok((Self { tree: ProcessTree::spawn(command)?, _profile: profile }, port))
        };
        let (mut server, port) = spawn().map_err(|error| failed(error.to_string()))?;
        let (output, started) = (Tail::default(), Instant::now());
        output.follow(server.tree.stderr());
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
            if server.tree.exit_status().is_some() || started.elapsed() > START_TIMEOUT {
                return Err(failed(output.last_lines(5)));
            }
            sleep(Duration::from_millis(5)).await;
        }
        Ok((
            server,
            format!("http://127.0.0.1:{port}/").parse().map_err(|_| failed("its address is not a URL".into()))?,
        ))
    }

    pub async fn end(mut self) {
        self.tree.kill().await;
    }
}
