//! An open connection, in either version of HTTP.
//!
//! An HTTP/1 connection has no task of its own: whoever uses it polls it. That saves two wake-ups between tasks for
//! each request, which would cost more than all the parsing.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};

use super::http1_repair::MAX_HEAD;
use super::socket::Socket;

type Request = http::Request<Full<Bytes>>;
type Response = http::Response<Incoming>;

/// hyper clears room for its limit at every response, which for the larger one costs microseconds.
const USUAL_MAX_HEADERS: usize = 200;
const MAX_HEADERS: usize = 2000;
/// How often a connection that keeps waking itself is polled before other tasks get a turn.
const MAX_POLLS: usize = 8;

pub enum Connection {
    Http1(Box<Http1>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

pub struct Http1 {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once it has ended. Dropping it is what tells a waiting request.
    connection: Option<http1::Connection<TokioIo<Socket>, Full<Bytes>>>,
    relay: Arc<Relay>,
    /// Wakes `relay`.
    waker: Waker,
}

/// A request that is on its way.
pub struct Sending(Pin<Box<dyn Future<Output = Result<Response, TrySendError<Request>>> + Send>>);

pub struct SendError {
    pub cause: hyper::Error,
    /// False if the server certainly saw nothing of the request.
    pub was_sent: bool,
}

impl Sending {
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Response, SendError>> {
        let polled = self.0.as_mut().poll(cx);
        polled.map_err(|mut error| SendError { was_sent: error.take_message().is_none(), cause: error.into_error() })
    }
}

impl Connection {
    /// A roomy connection takes responses with very many headers.
    pub async fn http1(socket: Socket, is_roomy: bool) -> hyper::Result<Self> {
        let (sender, connection) = http1::Builder::new()
            .title_case_headers(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .max_headers(if is_roomy { MAX_HEADERS } else { USUAL_MAX_HEADERS })
            .max_buf_size(MAX_HEAD)
            .handshake(TokioIo::new(socket.mending()))
            .await?;
        let relay = Arc::<Relay>::default();
        Ok(Self::Http1(Box::new(Http1 { sender, connection: Some(connection), waker: relay.clone().into(), relay })))
    }

    pub async fn http2(socket: Socket) -> hyper::Result<Self> {
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .max_header_list_size(MAX_HEAD as u32)
            .handshake(TokioIo::new(socket))
            .await?;
        // Its errors reach the requests that they affect.
        tokio::spawn(connection);
        Ok(Self::Http2(sender))
    }

    pub fn is_http2(&self) -> bool {
        matches!(self, Self::Http2(_))
    }

    /// Another handle on the connection, if it is open and can carry requests side by side.
    pub fn share(&self) -> Option<Self> {
        match self {
            Self::Http2(sender) if !sender.is_closed() => Some(Self::Http2(sender.clone())),
            _ => None,
        }
    }

    pub fn send(&mut self, request: Request) -> Sending {
        Sending(match self {
            Self::Http1(connection) => Box::pin(connection.sender.try_send_request(request)),
            Self::Http2(sender) => Box::pin(sender.try_send_request(request)),
        })
    }

    /// Polls `target`, which waits for something from this connection, and moves the connection along for it.
    pub fn drive<T>(&mut self, cx: &mut Context<'_>, mut target: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        let Self::Http1(connection) = self else { return target(cx) };
        for _ in 0..MAX_POLLS {
            connection.relay.state.swap(POLLING, AcqRel);
            if let ready @ Poll::Ready(_) = target(&mut Context::from_waker(&connection.waker)) {
                return ready;
            }
            connection.poll_connection();
            if connection.relay.state.load(Acquire) == POLLING {
                connection.relay.task.register(cx.waker());
                if connection.relay.state.compare_exchange(POLLING, WAITING, AcqRel, Acquire).is_ok() {
                    return Poll::Pending;
                }
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Ends an exchange, and tells whether the connection is free for one other request.
    pub fn release(&mut self) -> bool {
        let Self::Http1(connection) = self else { return false };
        if !connection.sender.is_ready() {
            connection.poll_connection();
        }
        connection.relay.task.take();
        connection.connection.is_some() && connection.sender.is_ready()
    }
}

impl Http1 {
    fn poll_connection(&mut self) {
        let mut cx = Context::from_waker(&self.waker);
        if self.connection.as_mut().is_some_and(|connection| Pin::new(connection).poll(&mut cx).is_ready()) {
            self.connection = None;
        }
    }
}

const WOKEN: u8 = 0;
const POLLING: u8 = 1;
const WAITING: u8 = 2;

/// Passes a wake-up on to the task only if that is waiting. The two halves of a connection wake each other all the
/// time, and a task that wakes itself goes through the scheduler and rouses another thread.
#[derive(Default)]
struct Relay {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, AcqRel) == WAITING {
            self.task.wake();
        }
    }
}
