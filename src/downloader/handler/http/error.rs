//! Network errors in plain words.

use std::error::Error as StdError;
use std::io;

use super::tls::client_refused;
use super::{Error, Exchange};
use crate::model::FailureKind;

/// The error of a request that was sent and got no response head.
pub fn before_answer(error: &hyper::Error, exchange: &Exchange<'_>) -> Error {
    if let Some(refused) = client_refused(error) {
        return refused;
    }
    let message = if error.is_parse_too_large() {
        "the response's headers are too large".to_owned()
    } else if error.is_parse() {
        format!("the answer is not valid HTTP ({error})")
    } else if error.is_incomplete_message() || error.is_canceled() || error.is_closed() {
        "the connection was closed before any answer".to_owned()
    } else {
        plain_words(error)
    };
    let error = Error::transient(FailureKind::Connect, message);
    match exchange.forwarding_proxy() {
        Some(proxy) if exchange.is_repeatable() => error.at_proxy(proxy.name()),
        _ => error,
    }
}

/// The innermost cause of type `T`, looking inside I/O errors, whose `source` skips what they wrap.
pub fn cause<'e, T: StdError + 'static>(error: &'e (dyn StdError + 'static)) -> Option<&'e T> {
    causes(error).filter_map(|cause| cause.downcast_ref()).last()
}

fn causes<'e>(error: &'e (dyn StdError + 'static)) -> impl Iterator<Item = &'e (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// What went wrong at the bottom of `error`.
pub fn plain_words(error: &(dyn StdError + 'static)) -> String {
    use io::ErrorKind::*;
    if let Some((error, reason)) = cause::<h2::Error>(error).and_then(|error| Some((error, error.reason()?))) {
        return match (error.is_remote(), error.is_go_away()) {
            (true, true) => format!("the server closed the HTTP/2 connection ({reason:?})"),
            (true, false) => format!("the server reset the HTTP/2 stream ({reason:?})"),
            (false, _) => format!("the server broke the rules of HTTP/2 ({reason:?})"),
        };
    }
    let words = match cause::<io::Error>(error).map(io::Error::kind) {
        Some(ConnectionRefused) => "the connection was refused",
        Some(ConnectionReset | ConnectionAborted | BrokenPipe) => "the connection was reset",
        Some(UnexpectedEof) => "the connection was closed early",
        Some(TimedOut) => "the connection timed out",
        Some(HostUnreachable | NetworkUnreachable) => "there is no route to the host",
        _ => return causes(error).last().unwrap_or(error).to_string(),
    };
    words.to_owned()
}
