//! Child processes. Each leads its own process group, and the whole group ends when its handle is dropped.

mod tail;
#[cfg(unix)]
mod watchdog;

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

pub use self::tail::Tail;

/// A command line for the system's shell.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new(if cfg!(unix) { "/bin/sh" } else { "cmd" });
    #[cfg(unix)]
    command.arg("-c").arg(script);
    #[cfg(windows)]
    command.arg("/V:ON").arg("/C").raw_arg(script);
    for name in crate::env::OF_GIT_HOOKS {
        command.env_remove(name);
    }
    command
}

/// The same, followed by arguments that the shell does not read, and with errors on standard output.
pub fn shell_with(script: &str, arguments: &[String]) -> Command {
    let mut command = match (cfg!(unix), arguments) {
        (true, []) => shell(&format!("exec 2>&1\n{script}")),
        (true, _) => shell(&format!("exec 2>&1\n{script} \"$@\"")),
        (false, _) => shell(&format!("2>&1 {script}")),
    };
    command.args(cfg!(unix).then_some("sh")).args(arguments);
    command
}

/// The exit code, or minus the number of the signal that ended the process.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return -signal;
    }
    status.code().unwrap_or(-1)
}

/// A process with all that it starts.
#[derive(Debug)]
pub struct ProcessTree {
    leader: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    group: watchdog::Watched,
}

impl ProcessTree {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let leader = command.spawn()?;
        Ok(Self {
            #[cfg(unix)]
            group: watchdog::Watched::new(leader.id().ok_or(io::ErrorKind::NotFound)?)?,
            leader,
        })
    }

    pub fn stdin(&mut self) -> Option<ChildStdin> {
        self.leader.stdin().take()
    }

    pub fn stdout(&mut self) -> Option<ChildStdout> {
        self.leader.stdout().take()
    }

    pub fn stderr(&mut self) -> Option<ChildStderr> {
        self.leader.stderr().take()
    }

    /// Waits for the process that was started, not for its children.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.leader.inner_mut().wait().await
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.leader.inner_mut().try_wait().ok().flatten()
    }

    /// Whether anything in the tree may still be running.
    pub fn has_survivors(&self) -> bool {
        #[cfg(unix)]
        return self.group.exists();
        #[cfg(windows)]
        true
    }

    /// Kills the whole tree, and waits for its leader.
    pub async fn kill(&mut self) {
        // Fails when nothing is left to kill.
        let _ = self.leader.start_kill();
        let _ = self.exited().await;
    }

    /// Asks the tree to end, and kills what is left of it after `grace`.
    pub async fn stop(mut self, grace: Duration) {
        #[cfg(unix)]
        if self.leader.signal(nix::sys::signal::Signal::SIGTERM as i32).is_ok() {
            let _ = tokio::time::timeout(grace, self.exited()).await;
        }
        self.kill().await;
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = self.leader.start_kill();
    }
}
