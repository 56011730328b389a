//! A server that runs as the gateway's child.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use memchr::memmem;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::router::Router;
use super::{Failure, Program};
use crate::limits;
use crate::lines::{Line, Lines};
use crate::message::Message;

pub(super) struct Child {
    input: mpsc::Sender<Vec<u8>>,
    stop: CancellationToken,
    gone: CancellationToken,
    cause: Arc<OnceLock<String>>,
}

impl Child {
    pub(super) fn spawn(program: &Program, router: Arc<Router>) -> Result<Self, Failure> {
        let unstarted =
            |error: io::Error| Failure::NotSent(format!("its program could not be started: {error}"));
        let mut command = program.command();
        let stderr = if program.shares_stderr { Stdio::inherit() } else { Stdio::null() };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).kill_on_drop(true);
        let mut group = Group::around(&mut command).map_err(unstarted)?;
        let mut process = command.spawn().map_err(unstarted)?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (stdin, stdout) = pipes.ok_or_else(|| unstarted(io::ErrorKind::BrokenPipe.into()))?;
        let (input, queued) = mpsc::channel(16);
        let (stop, gone, cause) = Default::default();
        let child = Self { input, stop, gone, cause };
        let (stop, gone, cause) = (child.stop.clone(), child.gone.clone(), Arc::clone(&child.cause));
        tokio::spawn(async move {
            let mut reading = tokio::spawn(read(stdout, router));
            let too_long = tokio::select! {
                too_long = &mut reading => too_long.unwrap_or(false),
                // What it started may hold its output open.
                _ = process.wait() => false,
                () = write(stdin, queued) => false,
                () = stop.cancelled() => false,
            };
            stop.cancel();
            // Its input is closed by now, which is how a server is asked to end.
            let status = timeout(limits::STOP_STEP, process.wait()).await.ok().and_then(Result::ok);
            _ = cause.set(match status {
                _ if too_long => format!("it sent a message of over {} bytes", limits::SERVER_MESSAGE_BYTES),
                Some(status) => format!("its program ended, with {status}"),
                None => "its program was stopped".into(),
            });
            group.terminate().await;
            _ = timeout(limits::STOP_STEP, process.wait()).await;
            group.kill().await;
            _ = process.kill().await;
            if !reading.is_finished() && timeout(limits::STOP_STEP, &mut reading).await.is_err() {
                reading.abort();
            }
            gone.cancel();
        });
        Ok(child)
    }

    pub(super) fn is_running(&self) -> bool {
        !self.stop.is_cancelled()
    }

    pub(super) async fn send(&self, message: &Message) -> Result<(), Failure> {
        if self.input.send(message.framed("", "\n")).await.is_err() {
            return Err(Failure::NotSent(self.ended().await));
        }
        Ok(())
    }

    /// Says why, once it has ended and all that it wrote has been routed.
    pub(super) async fn ended(&self) -> String {
        self.gone.cancelled().await;
        self.cause.get().cloned().unwrap_or_default()
    }

    pub(super) async fn close(&self) {
        self.stop.cancel();
        self.gone.cancelled().await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

async fn write(mut stdin: ChildStdin, mut queued: mpsc::Receiver<Vec<u8>>) {
    while let Some(line) = queued.recv().await {
        if stdin.write_all(&line).await.is_err() {
            return;
        }
    }
}

/// Gives whether it stopped at a line that was too long.
async fn read(stdout: ChildStdout, router: Arc<Router>) -> bool {
    let mut lines = Lines::new(stdout, limits::SERVER_MESSAGE_BYTES);
    while let Some(line) = lines.next().await {
        let Line::Whole(line) = line else { return true };
        let messages = Message::from_server(&line);
        if let Some(id) = messages.is_empty().then(|| answered_id(&line)).flatten() {
            router.doubt(id);
        }
        for message in messages {
            router.route(message, None).await;
        }
    }
    false
}

/// The id of what looks like a response and is not JSON, such as one with a `NaN` in it or a log's words
/// before it. A response's own id stands before its result, or after all of that.
fn answered_id(line: &[u8]) -> Option<u64> {
    const ID: &[u8] = br#""id":"#;
    let find = |words: &[u8]| memmem::find(line, words);
    let outcome =
        find(br#""jsonrpc""#).and(find(br#""result""#).into_iter().chain(find(br#""error""#)).min())?;
    let at = find(ID).filter(|at| *at < outcome).or_else(|| memmem::rfind(line, ID))?;
    let digits = line.get(at + ID.len()..)?.trim_ascii_start().split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// The program and all that it starts. Launchers such as `npx` leave the real server behind when
/// they are killed, and nothing of the gateway's runs if it is itself killed.
///
/// So a shell leads their process group, and reads a pipe from the gateway. A line has it send the
/// group SIGTERM, and the pipe's end SIGKILL.
#[cfg(unix)]
struct Group(tokio::process::Child);

#[cfg(unix)]
impl Group {
    fn around(program: &mut tokio::process::Command) -> io::Result<Self> {
        const LEAD: &str = "trap '' HUP INT TERM; read -r _ && kill -TERM 0 && read -r _; kill -KILL 0";
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", LEAD]).env_clear().current_dir("/").process_group(0);
        let leader = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        program.process_group(leader.id().ok_or(io::ErrorKind::NotFound)?.cast_signed());
        Ok(Self(leader))
    }

    async fn terminate(&mut self) {
        if let Some(pipe) = &mut self.0.stdin {
            _ = pipe.write_all(b"\n").await;
        }
    }

    async fn kill(mut self) {
        drop(self.0.stdin.take());
        _ = timeout(limits::STOP_STEP, self.0.wait()).await;
    }
}

/// Without process groups, only the program itself is ended.
#[cfg(not(unix))]
struct Group;

#[cfg(not(unix))]
impl Group {
    fn around(_: &mut tokio::process::Command) -> io::Result<Self> {
        Ok(Self)
    }

    async fn terminate(&mut self) {}

    async fn kill(self) {}
}
