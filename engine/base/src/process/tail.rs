//! The latest output of a process that runs in the background.

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;

/// At least this much of the output is kept, and at most twice as much.
const KEPT_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Default)]
pub struct Tail(watch::Sender<Kept>);

#[derive(Debug, Default)]
struct Kept {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Tail {
    /// Reads `stream` to its end, so that the process never blocks on a full pipe.
    pub fn follow(&self, stream: Option<impl AsyncRead + Send + Unpin + 'static>) -> tokio::task::JoinHandle<()> {
        let tail = self.0.clone();
        tokio::spawn(async move {
            let Some(mut stream) = stream else { return };
            let mut chunk = vec![0; 16 << 10];
            while let Ok(read @ 1..) = stream.read(&mut chunk).await {
                tail.send_modify(|Kept { bytes: kept, is_cut }| {
                    kept.extend_from_slice(&chunk[..read]);
                    if kept.len() > 2 * KEPT_BYTES {
                        kept.drain(..kept.len() - KEPT_BYTES);
                        *is_cut = true;
                    }
                });
            }
        })
    }

    /// Resolves when more output has come.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut output = self.0.subscribe();
        async move { drop(output.changed().await) }
    }

    /// Whether some output is no longer kept.
    pub fn is_cut(&self) -> bool {
        self.0.borrow().is_cut
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.borrow().bytes).into()
    }

    pub fn last_lines(&self, count: usize) -> String {
        let text = self.text();
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}
