//! An open connection, in either version of HTTP.
//!
//! An HTTP/1 connection has no task of its own: whoever uses it polls it. That saves two wake-ups between tasks for
//! each request, which would cost more than all the parsing.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};

use super::error::cause;
use super::http1_repair::MAX_HEAD;
use super::socket::Socket;

type Request = http::Request<Full<Bytes>>;
type Response = http::Response<Incoming>;

/// hyper clears room for its limit at every response, which for the larger one costs microseconds.
const USUAL_MAX_HEADERS: usize = 200;
const MAX_HEADERS: usize = 2000;
/// How often a connection that keeps waking itself is polled before other tasks get to run.
const MAX_POLLS: usize = 8;

pub enum Connection {
    Http1(Box<Http1>),
    Http2(Http2),
}

#[derive(Clone)]
pub struct Http2 {
    sender: http2::SendRequest<Full<Bytes>>,
    /// Set once any of its requests has learnt that it is of no more use.
    is_retired: Arc<AtomicBool>,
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

/// What an HTTP/2 server said about a request that it did not answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    /// It has no room for another stream just now.
    Busy,
    /// It is closing the connection in good order, as most do after some number of requests.
    Closing,
    /// It did not process the request, and has a complaint.
    Fault,
}

impl SendError {
    /// `None` if the request may have had its effect (RFC 9113, section 8.7).
    pub fn http2_refusal(&self) -> Option<Refusal> {
        // hyper cancels only requests that were still waiting for a stream.
        if !self.was_sent || self.cause.is_canceled() {
            return Some(Refusal::Closing);
        }
        let error = cause::<h2::Error>(&self.cause).filter(|error| error.is_remote())?;
        match (error.reason()?, error.is_go_away()) {
            (h2::Reason::REFUSED_STREAM, false) => Some(Refusal::Busy),
            (h2::Reason::NO_ERROR, true) => Some(Refusal::Closing),
            // h2 reports a GOAWAY only to the streams past the last one that was processed.
            (h2::Reason::HTTP_1_1_REQUIRED, _) | (_, true) => Some(Refusal::Fault),
            _ => None,
        }
    }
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
            .handshake(TokioIo::new(socket.repairing()))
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
        Ok(Self::Http2(Http2 { sender, is_retired: Arc::default() }))
    }

    pub fn is_http2(&self) -> bool {
        matches!(self, Self::Http2(_))
    }

    /// Another handle on the connection, if it is open and can carry requests side by side.
    pub fn share(&self) -> Option<Self> {
        match self {
            Self::Http2(shared) if !shared.sender.is_closed() && !shared.is_retired.load(Acquire) => {
                Some(Self::Http2(shared.clone()))
            }
            _ => None,
        }
    }

    /// Keeps further requests off a shared connection. Those under way go on.
    pub fn retire(&self) {
        if let Self::Http2(shared) = self {
            shared.is_retired.store(true, Release);
        }
    }

    pub fn send(&mut self, request: Request) -> Sending {
        Sending(match self {
            Self::Http1(connection) => Box::pin(connection.sender.try_send_request(request)),
            Self::Http2(shared) => Box::pin(shared.sender.try_send_request(request)),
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
