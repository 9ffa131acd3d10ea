//! The byte stream under a connection, with the bad manners of servers smoothed over.

use std::convert::Infallible;
use std::future::Ready;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tower_service::Service;

use super::http1_repair::Repairer;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// TCP, under any layers of TLS.
pub type Stream = Box<dyn Duplex>;

/// A [`Stream`] as hyper gets it.
pub struct Socket {
    stream: Stream,
    /// At work until the present response needs no more of it.
    repairer: Option<Repairer>,
    /// How many more responses get one.
    to_repair: usize,
    /// Bytes that were read and are still to be handed on.
    ready: Bytes,
    /// Its place among the open connections, given up when it closes.
    _permit: Option<OwnedSemaphorePermit>,
}

impl Socket {
    pub fn new(stream: Stream, permit: Option<OwnedSemaphorePermit>) -> Self {
        Self { stream, repairer: None, to_repair: 0, ready: Bytes::new(), _permit: permit }
    }

    /// Passes the first two responses through a [`Repairer`], since the first is often robots.txt, and all of them once
    /// chunks were sloppy. Others cost nothing: if hyper refuses a head, the request goes again on a new connection.
    pub fn repairing(self) -> Self {
        Self { repairer: Some(Repairer::default()), to_repair: 1, ..self }
    }

    fn poll_stream(&mut self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match ready!(Pin::new(&mut self.stream).poll_read(cx, buffer)) {
            // Many servers skip TLS's closing message. HTTP's own framing still reveals a cut body.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            outcome => Poll::Ready(outcome),
        }
    }

    /// Reads until something is `ready`. `buffer` is only borrowed as space.
    #[cold]
    fn poll_repaired(&mut self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        while self.ready.is_empty() && self.repairer.is_some() {
            ready!(self.poll_stream(cx, buffer))?;
            if let Some(repairer) = &mut self.repairer {
                self.ready = repairer.feed(&buffer.filled()[start..]).into();
                if repairer.has_repaired_chunks {
                    self.to_repair = usize::MAX;
                }
            }
            self.repairer.take_if(|repairer| repairer.is_done());
            buffer.set_filled(start);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.repairer.is_some() {
            ready!(self.poll_repaired(cx, buffer))?;
        }
        if self.ready.is_empty() {
            return self.poll_stream(cx, buffer);
        }
        let length = self.ready.len().min(buffer.remaining());
        buffer.put_slice(&self.ready[..length]);
        self.ready.advance(length);
        if self.ready.is_empty() {
            self.ready = Bytes::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.repairer.take_if(|repairer| repairer.is_past_body()).is_some() {
            self.to_repair = usize::MAX;
        }
        if self.to_repair > 0 && self.repairer.is_none() {
            self.to_repair -= 1;
            self.repairer = Some(Repairer::default());
        }
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl Connection for Socket {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

/// Hands hyper-rustls a stream that is already open, perhaps through a proxy.
pub struct Opened(Option<Socket>);

impl Opened {
    pub fn new(socket: Socket) -> Self {
        Self(Some(socket))
    }
}

impl Service<Uri> for Opened {
    type Response = TokioIo<Socket>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        std::future::ready(Ok(TokioIo::new(self.0.take().expect("each connector is called once"))))
    }
}
