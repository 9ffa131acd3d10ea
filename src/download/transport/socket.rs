//! The byte stream under a connection, with the bad manners of servers smoothed over.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;

use super::mend;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// TCP, under any layers of TLS.
pub type Stream = Box<dyn Duplex>;

/// A [`Stream`] as hyper gets it.
pub struct Socket {
    stream: Stream,
    /// The first response head, while it is being collected for mending.
    first_head: Option<Vec<u8>>,
    /// Bytes that were read and are still to be handed on.
    ready: Bytes,
    /// Its place among the open connections, given up when it closes.
    _permit: Option<OwnedSemaphorePermit>,
}

impl Socket {
    pub fn new(stream: Stream, permit: Option<OwnedSemaphorePermit>) -> Self {
        Self { stream, first_head: None, ready: Bytes::new(), _permit: permit }
    }

    /// Passes the first response head through [`mend::head`]. Later ones cost nothing: if hyper refuses one, the
    /// request goes again on a new connection, where its answer is the first.
    pub fn mending(self) -> Self {
        Self { first_head: Some(Vec::new()), ..self }
    }

    fn poll_stream(&mut self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match ready!(Pin::new(&mut self.stream).poll_read(cx, buffer)) {
            // Many servers skip TLS's closing message. HTTP's own framing still reveals a cut body.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            outcome => Poll::Ready(outcome),
        }
    }

    #[cold]
    fn poll_first_head(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut space = [0; 4096];
        loop {
            let mut piece = ReadBuf::new(&mut space);
            ready!(self.poll_stream(cx, &mut piece))?;
            let received = self.first_head.get_or_insert_default();
            received.extend(piece.filled());
            if piece.filled().is_empty() || !mend::needs_more(received) {
                self.ready = mend::head(self.first_head.take().unwrap_or_default()).into();
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.first_head.is_some() {
            ready!(self.poll_first_head(cx))?;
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
