//! The DevTools protocol over a pair of pipes: JSON messages, each ended by a NUL.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};

use crate::downloader::handler::Error;
use crate::model::FailureKind;

/// Why a command has no result.
#[derive(Debug)]
pub enum Fault {
    /// The browser or the tab is gone.
    Gone,
    /// The browser's own words.
    Refused(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let message = match fault {
            Fault::Gone => "the browser crashed".to_owned(),
            Fault::Refused(why) => format!("the browser failed: {why}"),
        };
        Self::transient(FailureKind::Connect, message)
    }
}

/// A result, or an event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    id: Option<u64>,
    session_id: String,
    result: Value,
    error: Value,
    pub method: String,
    pub params: Value,
}

pub type Events = mpsc::UnboundedReceiver<Message>;

#[derive(Default)]
struct Listeners {
    results: HashMap<u64, oneshot::Sender<Message>>,
    sessions: HashMap<String, mpsc::UnboundedSender<Message>>,
}

pub struct DevTools {
    commands: mpsc::UnboundedSender<Vec<u8>>,
    next_id: AtomicU64,
    /// `None` once the browser has closed its end.
    listeners: Arc<Mutex<Option<Listeners>>>,
}

impl DevTools {
    pub fn over(input: ChildStdin, output: ChildStdout) -> Arc<Self> {
        let (commands, queue) = mpsc::unbounded_channel();
        let listeners = Arc::new(Mutex::new(Some(Listeners::default())));
        tokio::spawn(write(queue, input));
        tokio::spawn(read(output, listeners.clone()));
        Arc::new(Self { commands, next_id: AtomicU64::new(1), listeners })
    }

    pub fn is_open(&self) -> bool {
        self.listeners.lock().is_some()
    }

    /// Runs a command in a tab's session, or with `None` in the browser's own.
    pub async fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value, Fault> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let (sender, answer) = oneshot::channel();
        self.listeners.lock().as_mut().ok_or(Fault::Gone)?.results.insert(id, sender);
        self.send(id, session, method, params);
        let answer = answer.await.map_err(|_| Fault::Gone)?;
        answer.error["message"].as_str().map_or(Ok(answer.result), |why| Err(Fault::Refused(why.to_owned())))
    }

    /// Runs a command whose result does not matter.
    pub fn tell(&self, session: Option<&str>, method: &str, params: Value) {
        self.send(self.next_id.fetch_add(1, Relaxed), session, method, params);
    }

    pub fn listen(&self, session: &str) -> Events {
        let (sender, events) = mpsc::unbounded_channel();
        if let Some(listeners) = &mut *self.listeners.lock() {
            listeners.sessions.retain(|_, sender| !sender.is_closed());
            listeners.results.retain(|_, sender| !sender.is_closed());
            listeners.sessions.insert(session.to_owned(), sender);
        }
        events
    }

    fn send(&self, id: u64, session: Option<&str>, method: &str, params: Value) {
        let mut command = json!({ "id": id, "method": method });
        command["params"] = params;
        if let Some(session) = session {
            command["sessionId"] = session.into();
        }
        let mut bytes = command.to_string().into_bytes();
        bytes.push(0);
        // If the browser is gone, the reader tells whoever waits.
        self.commands.send(bytes).ok();
    }
}

async fn write(mut queue: mpsc::UnboundedReceiver<Vec<u8>>, mut input: ChildStdin) {
    while let Some(command) = queue.recv().await
        && input.write_all(&command).await.is_ok()
    {}
}

async fn read(output: ChildStdout, listeners: Arc<Mutex<Option<Listeners>>>) {
    let mut texts = BufReader::with_capacity(64 << 10, output).split(0);
    while let Ok(Some(text)) = texts.next_segment().await {
        let Ok(message) = serde_json::from_str::<Message>(&String::from_utf8_lossy(&text)) else {
            log::debug!("The browser sent a message that is not valid JSON");
            continue;
        };
        let Some(listeners) = &mut *listeners.lock() else { return };
        // Whoever asked may have timed out since.
        match message.id {
            Some(id) => _ = listeners.results.remove(&id).map(|sender| sender.send(message).is_ok()),
            None => _ = listeners.sessions.get(&message.session_id).map(|sender| sender.send(message).is_ok()),
        }
    }
    *listeners.lock() = None;
}
