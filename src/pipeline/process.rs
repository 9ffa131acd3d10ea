//! A long-lived program that answers each line with a line, in order, while later lines are already on their way.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::model::excerpt;
use crate::settings::Settings;

const QUEUED_LINES: usize = 256;
const MAX_ANSWER: u64 = 256 << 20;
const MAX_LOG_LINE: u64 = 4 << 10;
/// How long a program that has failed gets to show why.
const GRACE: Duration = Duration::from_secs(2);

type Waiter = oneshot::Sender<String>;

/// How a program broke the protocol. Each reads on from the program's name.
#[derive(Clone, Debug, thiserror::Error)]
enum Fault {
    #[error("did not end its answer with a line break")]
    NoLineBreak,
    #[error("wrote an answer that cannot be read: {0}")]
    Unreadable(String),
    #[error("wrote a line of more than {} MiB", MAX_ANSWER >> 20)]
    TooLong,
    #[error("wrote more lines than it was given: {0}; other output goes to standard error")]
    Unasked(String),
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("was lost: {0}")]
    Lost(String),
    #[error("did not exit when its input ended")]
    NoExit,
    #[error(
        "answered only after its input was closed, {0} s on: it must end each answer with a line break and flush it \
         (if it is just slow, raise exec_timeout)"
    )]
    Buffered(f64),
    #[error("gave no answer in {0} s: it must write one line for each that it reads (see exec_timeout)")]
    Silent(f64),
    /// With the last line of its standard error.
    #[error("{0}; it last said: {1}")]
    Explained(Box<Fault>, String),
}

/// A running `exec` program.
pub struct Process {
    name: String,
    calls: Mutex<Option<mpsc::Sender<(String, Waiter)>>>,
    outcome: watch::Receiver<Option<Result<(), Fault>>>,
}

impl Process {
    /// Starts `command` in `folder`. What it writes to standard error goes to the log.
    pub fn spawn(command: &[String], folder: &Path, settings: &Settings) -> anyhow::Result<Self> {
        let (program, arguments) = command.split_first().context("an `exec` command is empty")?;
        // Later arguments may be secrets.
        let name = command.iter().take(2).map(String::as_str).collect::<Vec<_>>().join(" ");
        let folder = std::path::absolute(Path::new(".").join(folder))?;
        let mut child = Command::new(if program.contains('/') { folder.join(program) } else { program.into() })
            .args(arguments)
            .current_dir(folder)
            .env("PYTHONUNBUFFERED", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C is for the crawl, which still needs the program for the items under way.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start `{name}`"))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the program has no pipes")?;

        let supervisor = Supervisor {
            child,
            stdout: BufReader::with_capacity(64 << 10, stdout),
            last_complaint: tokio::spawn(log_lines(stderr, name.clone())),
            patience: settings.exec_timeout.limit().unwrap_or(Duration::MAX),
        };
        let (calls, queue) = mpsc::channel(QUEUED_LINES);
        let (report, outcome) = watch::channel(None);
        tokio::spawn(async move { report.send_replace(Some(supervisor.run(stdin, queue).await)) });
        Ok(Self { name, calls: Mutex::new(Some(calls)), outcome })
    }

    /// The start of its command line, for messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sends `line`, which holds no line break, and waits for its answer.
    pub async fn call(&self, line: String) -> anyhow::Result<String> {
        let (waiter, answer) = oneshot::channel();
        let calls = self.calls.lock().clone();
        if let Some(calls) = calls {
            calls.send((line, waiter)).await.ok();
        } else {
            drop(waiter);
        }
        match answer.await {
            Ok(answer) => Ok(answer),
            Err(_) => self.ended().await.and(Err(anyhow!("`{}` ended before it had answered every line", self.name))),
        }
    }

    /// Ends the program's input, and waits for it to exit.
    pub async fn close(&self) -> anyhow::Result<()> {
        self.calls.lock().take();
        self.ended().await
    }

    async fn ended(&self) -> anyhow::Result<()> {
        let outcome = self.outcome.clone().wait_for(Option::is_some).await?.clone();
        outcome.unwrap_or(Ok(())).map_err(|fault| anyhow!("`{}` {fault}", self.name))
    }
}

struct Supervisor {
    child: Child,
    stdout: BufReader<ChildStdout>,
    /// Gives the last line of standard error, once that is closed.
    last_complaint: JoinHandle<String>,
    patience: Duration,
}

/// Why no more answers are read.
enum Stop {
    NoMoreCalls,
    OutputClosed,
    Silent,
    Fault(Fault),
}

impl Supervisor {
    async fn run(mut self, stdin: ChildStdin, queue: mpsc::Receiver<(String, Waiter)>) -> Result<(), Fault> {
        let (announce, waiters) = mpsc::unbounded_channel();
        let writing = async {
            write_lines(stdin, queue, announce).await;
            std::future::pending().await
        };
        // Whichever way this ends, the program's input is closed by then.
        let stop = tokio::select! {
            stop = writing => stop,
            stop = self.read_answers(waiters) => stop,
        };
        let outcome = match stop {
            Stop::NoMoreCalls => self.await_exit(self.patience).await,
            Stop::OutputClosed => self.await_exit(GRACE).await,
            Stop::Silent => Err(self.explain_silence().await),
            Stop::Fault(fault) => Err(fault),
        };
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process_group(group, Signal::KILL).ok();
        }
        let complaint = timeout(GRACE, self.last_complaint).await.ok().and_then(Result::ok).unwrap_or_default();
        outcome.map_err(|fault| if complaint.is_empty() { fault } else { Fault::Explained(Box::new(fault), complaint) })
    }

    async fn read_answers(&mut self, mut waiters: mpsc::UnboundedReceiver<Waiter>) -> Stop {
        loop {
            let waiter = tokio::select! {
                biased;
                waiter = waiters.recv() => waiter,
                output = self.stdout.fill_buf() => return unasked(output).map_or(Stop::OutputClosed, Stop::Fault),
            };
            let Some(waiter) = waiter else { return Stop::NoMoreCalls };
            let mut line = String::new();
            match timeout(self.patience, (&mut self.stdout).take(MAX_ANSWER).read_line(&mut line)).await {
                Err(_) if line.is_empty() => return Stop::Silent,
                Err(_) => return Stop::Fault(Fault::NoLineBreak),
                Ok(Err(error)) => return Stop::Fault(Fault::Unreadable(error.to_string())),
                Ok(Ok(length)) if length as u64 == MAX_ANSWER => return Stop::Fault(Fault::TooLong),
                Ok(Ok(0)) => return Stop::OutputClosed,
                Ok(Ok(_)) => line.truncate(line.trim_end().len()),
            }
            waiter.send(line).ok();
        }
    }

    async fn await_exit(&mut self, patience: Duration) -> Result<(), Fault> {
        let exit = async {
            tokio::select! {
                biased;
                Some(fault) = async { unasked(self.stdout.fill_buf().await) } => Err(fault),
                status = self.child.wait() => match status {
                    Ok(status) if status.success() => Ok(()),
                    Ok(status) => Err(Fault::Failed(status)),
                    Err(error) => Err(Fault::Lost(error.to_string())),
                },
            }
        };
        timeout(patience, exit).await.unwrap_or(Err(Fault::NoExit))
    }

    /// A program that buffers its output gives it up once its input has ended.
    async fn explain_silence(&mut self) -> Fault {
        let seconds = self.patience.as_secs_f64();
        match timeout(GRACE, self.stdout.fill_buf()).await {
            Ok(Ok([_, ..])) => Fault::Buffered(seconds),
            _ => Fault::Silent(seconds),
        }
    }
}

/// The fault in `output` that came when no answer was due, unless it is just the end.
fn unasked(output: std::io::Result<&[u8]>) -> Option<Fault> {
    let output = String::from_utf8_lossy(output.ok().filter(|output| !output.is_empty())?);
    Some(Fault::Unasked(excerpt(&output).to_string()))
}

/// A write that fails is not reported here: its waiter gets no answer, and the reader finds out why.
async fn write_lines(
    stdin: ChildStdin,
    mut queue: mpsc::Receiver<(String, Waiter)>,
    announce: mpsc::UnboundedSender<Waiter>,
) -> Option<()> {
    let mut stdin = BufWriter::with_capacity(64 << 10, stdin);
    while let Some((mut line, waiter)) = queue.recv().await {
        announce.send(waiter).ok()?;
        line.push('\n');
        stdin.write_all(line.as_bytes()).await.ok()?;
        if queue.is_empty() {
            stdin.flush().await.ok()?;
        }
    }
    Some(())
}

async fn log_lines(stderr: ChildStderr, name: String) -> String {
    let (mut stderr, mut line, mut last) = (BufReader::new(stderr), Vec::new(), String::new());
    while (&mut stderr).take(MAX_LOG_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        if !line.trim_ascii().is_empty() {
            last = String::from_utf8_lossy(line.trim_ascii_end()).replace(char::is_control, " ");
            log::info!("{name}: {last}");
        }
        line.clear();
    }
    last
}
