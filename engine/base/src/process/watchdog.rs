//! Ends child process groups even if this process dies of SIGKILL.
//!
//! One shell is told the live groups on each change. Its input closes when this process ends, however that happens.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use nix::sys::signal::killpg;
use nix::unistd::Pid;

const SCRIPT: &str = "while read -r line; do groups=$line; done; for group in $groups; do kill -KILL -$group; done";

static WATCHDOG: Mutex<(Option<Child>, BTreeSet<u32>)> = Mutex::new((None, BTreeSet::new()));

/// A process group that is watched until this is dropped.
#[derive(Debug)]
pub struct Watched(u32);

impl Watched {
    pub fn new(group: u32) -> io::Result<Self> {
        tell(|groups| groups.insert(group)).map(|()| Self(group))
    }

    pub fn exists(&self) -> bool {
        killpg(Pid::from_raw(self.0.cast_signed()), None).is_ok()
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = tell(|groups| groups.remove(&self.0));
    }
}

fn tell(change: impl FnOnce(&mut BTreeSet<u32>) -> bool) -> io::Result<()> {
    let (shell, groups) = &mut *WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    change(groups);
    let line = groups.iter().map(|group| format!("{group} ")).collect::<String>() + "\n";
    let write = |shell: &mut Child| shell.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes());
    if shell.as_mut().is_some_and(|shell| write(shell).is_ok()) {
        return Ok(());
    }
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    write(shell.insert(command.spawn()?))
}
