//! `exec` and `launch`.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join_all, select_all};
use rehearse_base::process::{self, ProcessTree, Tail};
use rehearse_base::secrets::is_secret_name;
use rehearse_base::time::Seconds;
use rehearse_lang::vars::{ExpandError, Piece};
use rehearse_lang::{Exec, Launch, OptionalExpr, Stream, Text};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{sleep, timeout};

use super::step::{Current, Notes};
use super::{Executor, quoting};
use crate::failure::Outcome;
use crate::{Cause, Failure};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// For each stream. Cutting output short instead would let a check for absence pass.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// A launched command that lasts this long has started.
const STARTUP: Duration = Duration::from_millis(500);
/// How long a finished command's pipes may stay open, held by something that it left running.
const LINGER: Duration = Duration::from_millis(100);
const STOP_GRACE: Duration = Duration::from_secs(2);

/// The commands of one test.
#[derive(Default)]
pub(super) struct Shell {
    pub last: Option<Finished>,
    /// The failure that the last exit code amounts to, unless something checks it.
    unchecked: Option<Box<Failure>>,
    launched: Vec<(ProcessTree, Tail)>,
    /// Commands that have ended and left something running.
    leftovers: Vec<ProcessTree>,
}

pub(super) struct Finished {
    code: i32,
    stdout: Option<String>,
    stderr: Option<String>,
}

impl Shell {
    pub fn has_run(&self) -> bool {
        self.last.is_some() || !self.launched.is_empty()
    }

    fn last(&self) -> Outcome<&Finished> {
        self.last.as_ref().ok_or_else(|| Failure::error("no command has finished, so there is nothing to check"))
    }

    pub fn check_exit_code(&mut self) -> Outcome<i32> {
        self.unchecked = None;
        Ok(self.last()?.code)
    }

    pub fn take_unchecked(&mut self) -> Outcome {
        self.unchecked.take().map_or(Ok(()), Err)
    }

    pub fn stream(&self, stream: Stream) -> Outcome<&str> {
        let last = self.last()?;
        let kept = if stream == Stream::Stderr { &last.stderr } else { &last.stdout };
        kept.as_deref().ok_or_else(|| {
            Failure::error("the command's `capture` leaves this stream out, so there is nothing to check")
        })
    }

    /// The output of the last command and of every launched one.
    pub fn all_output(&self) -> Outcome<String> {
        let last = if self.launched.is_empty() { Some(self.last()?) } else { self.last.as_ref() };
        let finished = last.into_iter().flat_map(|last| [last.stdout.clone(), last.stderr.clone()]).flatten();
        Ok(finished
            .chain(self.launched.iter().map(|(_, output)| output.text()))
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n"))
    }

    /// Waits until the output holds `needle`, or nothing is left running that could write it.
    pub async fn await_output(&mut self, needle: &str, limit: Duration) {
        let appeared = async {
            loop {
                let mut changes: Vec<_> = self.launched.iter().map(|(_, output)| output.changed().boxed()).collect();
                let is_over =
                    self.launched.iter_mut().all(|(tree, _)| tree.exit_status().is_some() && !tree.has_survivors());
                if changes.is_empty() || self.all_output().is_ok_and(|output| output.contains(needle)) {
                    return;
                }
                changes.push(sleep(LINGER).map(|()| ()).boxed());
                let (_, woken_by, rest) = select_all(changes).await;
                if is_over && woken_by == rest.len() {
                    return;
                }
            }
        };
        let _ = timeout(limit, appeared).await;
    }

    /// Fails if a launched command has failed by itself. One that was asked to end, or killed, was probably meant to be.
    fn check_launched(&mut self) -> Outcome {
        let failed = |(tree, _): &mut (ProcessTree, Tail)| {
            tree.exit_status()
                .map(process::exit_code)
                .filter(|code| ![0, 1, 2, 9, 15].map(|signal| [-signal, 128 + signal]).as_flattened().contains(code))
        };
        let Some((index, code)) =
            self.launched.iter_mut().map(failed).enumerate().find_map(|(index, code)| Some((index, code?)))
        else {
            return Ok(());
        };
        let (_, output) = self.launched.remove(index);
        Err(Failure::new(Cause::Unmet, format!("a launched command ended with exit code {code}"))
            .seeing(output.last_lines(5)))
    }

    pub fn has_lost_output(&self) -> bool {
        self.launched.iter().any(|(_, output)| output.is_cut())
    }

    pub async fn stop_all(&mut self) {
        let trees = self.launched.drain(..).map(|(tree, _)| tree).chain(self.leftovers.drain(..));
        join_all(trees.map(|tree| tree.stop(STOP_GRACE))).await;
    }
}

impl Executor {
    /// OpenTester looks at a launched command only as it starts.
    pub(super) fn check_launched(&mut self) -> Outcome {
        if self.is_lax() { Ok(()) } else { self.shell.check_launched() }
    }

    pub(super) async fn exec(&mut self, exec: &Exec, current: Current<'_>, notes: &mut Notes) -> Outcome {
        self.shell.last = None;
        self.shell.take_unchecked()?;
        let mut tree = self.spawn(&exec.command, &exec.working_dir, &exec.env, notes)?;
        let keeps = |stream| exec.capture.as_ref().is_none_or(|kept| kept.contains(&stream));
        let (mut stdout, mut stderr) = (tree.stdout(), tree.stderr());
        let (mut out, mut err) = (keeps(Stream::Stdout).then(Vec::new), keeps(Stream::Stderr).then(Vec::new));

        let limit = current.limit.unwrap_or(DEFAULT_TIMEOUT);
        let run = async {
            let read = async { tokio::try_join!(collect(&mut stdout, &mut out), collect(&mut stderr, &mut err)) };
            let mut read = std::pin::pin!(read);
            tokio::select! {
                read = &mut read => drop(read?),
                _ = tree.exited() => drop(timeout(LINGER, read).await.ok().transpose()?),
            }
            tree.exited().await.map_err(Failure::error)
        };
        let ended = timeout(limit, run).await;

        let text = |bytes: Option<Vec<u8>>| bytes.map(String::from_utf8_lossy_owned);
        let (out, err) = (text(out), text(err));
        [("stdout", &out), ("stderr", &err)]
            .into_iter()
            .filter_map(|(name, text)| Some((name, text.as_deref()?)))
            .for_each(|(name, text)| notes.set(name, text));
        let said = [&err, &out]
            .into_iter()
            .flatten()
            .map(|text| text.trim_end())
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        let said = said.lines().rev().take(5).fold(String::new(), |later, line| format!("{line}\n{later}"));
        let timed_out = |_| {
            Failure::new(Cause::TimedOut, format!("the command did not end within {}", Seconds(limit)))
                .seeing(said.trim_end())
        };
        let code = process::exit_code(ended.map_err(timed_out)??);
        notes.set("exit_code", code);

        if tree.has_survivors() {
            let ignored = Tail::default();
            ignored.follow(stdout);
            ignored.follow(stderr);
            self.shell.leftovers.push(tree);
        }
        self.shell.last = Some(Finished { code, stdout: out, stderr: err });
        if code == 0 || self.is_lax() {
            return Ok(());
        }
        let mut failure =
            Failure::new(Cause::Unmet, format!("the command ended with exit code {code}, and nothing checks it"))
                .seeing(said.trim_end());
        if !current.ahead.checks_exit_code {
            return Err(failure);
        }
        (failure.step, failure.is_belated) = (self.running.last().cloned(), true);
        self.shell.unchecked = Some(failure);
        Ok(())
    }

    pub(super) async fn launch_command(&mut self, launch: &Launch, current: Current<'_>, notes: &mut Notes) -> Outcome {
        let Some(command) = &launch.command else { return Ok(()) };
        let mut tree = self.spawn(command, &launch.working_dir, &launch.env, notes)?;
        let output = Tail::default();
        let readers = [output.follow(tree.stdout()), output.follow(tree.stderr())];
        // A `wait` that follows says better than any pause when the command is ready.
        if !current.ahead.waits_next
            && let Ok(Ok(status)) = timeout(STARTUP, tree.exited()).await
        {
            let _ = timeout(LINGER, join_all(readers)).await;
            let code = process::exit_code(status);
            notes.set("exit_code", code);
            return Err(Failure::new(Cause::Unmet, format!("the command ended at once, with exit code {code}"))
                .seeing(output.last_lines(5)));
        }
        self.shell.launched.push((tree, output));
        Ok(())
    }

    fn spawn(
        &self,
        line: &Text,
        folder: &Option<Text>,
        own_env: &BTreeMap<String, Text>,
        notes: &mut Notes,
    ) -> Outcome<ProcessTree> {
        let pieces = self.vars.pieces(line.written())?;
        let shown: String = pieces.iter().map(Piece::text).collect();
        for piece in pieces.iter().filter(|_| !self.is_lax()) {
            if let Piece::Unresolved { name, .. } = piece
                && !(self.vars.env().contains_key(name) || own_env.contains_key(name) || quoting::assigns(&shown, name))
            {
                return Err(ExpandError::Unset(name.clone()).into());
            }
        }
        if shown.trim().is_empty() {
            return Err(Failure::error("the command is empty"));
        }
        notes.set("command", shown);

        let script = quoting::script(pieces).map_err(Failure::error)?;
        let mut command = process::shell(&script.text);
        command.envs(self.vars.env().iter().filter(|(name, _)| std::env::var_os(name).is_none())).envs(script.values);
        for (name, value) in own_env {
            let value = value.eval(&self.vars)?;
            if is_secret_name(name) {
                self.secrets().add(&value);
            }
            command.env(name, value);
        }
        let folder = self.vars.root.join(folder.eval(&self.vars)?.unwrap_or_default());
        command.current_dir(&folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        ProcessTree::spawn(command)
            .map_err(|error| Failure::error(format!("cannot start the command in {}: {error}", folder.display())))
    }
}

/// Reads a stream to its end, into `kept` if it is wanted.
async fn collect(stream: &mut Option<impl AsyncRead + Unpin>, kept: &mut Option<Vec<u8>>) -> Outcome {
    let Some(stream) = stream else { return Ok(()) };
    let Some(kept) = kept else {
        return tokio::io::copy(stream, &mut tokio::io::sink()).await.map(drop).map_err(Failure::error);
    };
    stream.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(kept).await.map_err(Failure::error)?;
    if kept.len() > MAX_OUTPUT_BYTES {
        let limit = MAX_OUTPUT_BYTES >> 20;
        return Err(Failure::error(format!(
            "the command wrote more than the limit of {limit} MiB; redirect it to a file, or set `capture`"
        )));
    }
    Ok(())
}
