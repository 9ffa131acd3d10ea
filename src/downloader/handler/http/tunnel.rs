//! Asking a proxy for a raw connection to a site: HTTP's CONNECT, and SOCKS5 (RFC 1928 and 1929).

use std::io;

use http::{HeaderValue, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Host;

use super::error::plain_words;
use super::socket::Stream;
use super::{Error, Proxy};
use crate::model::FailureKind;

const MAX_ANSWER: usize = 32 << 10;

/// Turns `stream`, which leads to `proxy`, into one that leads to `host`. The proxy resolves the name.
pub async fn open(
    stream: &mut Stream,
    proxy: &Proxy,
    authorization: Option<HeaderValue>,
    host: Host<&str>,
    port: u16,
) -> Result<(), Error> {
    let outcome = if proxy.is_socks() {
        socks5(stream, proxy, host, port).await
    } else {
        connect(stream, authorization, host, port).await
    };
    match outcome {
        Ok(Tunnel::Open) => Ok(()),
        Ok(Tunnel::Unreachable(why)) => {
            Err(Error::transient(FailureKind::Connect, format!("the proxy {} did not connect: {why}", proxy.name())))
        }
        Err(error) => Err(Error::transient(FailureKind::Connect, plain_words(&error)).at_proxy(proxy.name())),
    }
}

enum Tunnel {
    Open,
    /// The proxy works, but not for this site.
    Unreachable(String),
}

async fn connect(
    stream: &mut Stream,
    authorization: Option<HeaderValue>,
    host: Host<&str>,
    port: u16,
) -> io::Result<Tunnel> {
    let mut request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n").into_bytes();
    if let Some(credentials) = authorization {
        request.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
    }
    request.extend(b"\r\n");
    send(stream, &request).await?;

    // The site says nothing until TLS begins, so nothing of its own can be read here by mistake.
    let mut answer = Vec::with_capacity(256);
    while super::http1_repair::head_length(&answer).is_none() && answer.len() < MAX_ANSWER {
        if stream.read_buf(&mut answer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let code = answer.split(u8::is_ascii_whitespace).nth(1).and_then(|code| StatusCode::from_bytes(code).ok());
    match code.ok_or_else(|| io::Error::other("its answer is not HTTP"))? {
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => Err(io::Error::other("it wants other credentials (407)")),
        status if status.is_success() => Ok(Tunnel::Open),
        status => Ok(Tunnel::Unreachable(format!("it answered {status}"))),
    }
}

/// hyper-util's client offers only one way to log in, and its errors do not tell the proxy's fault from the site's.
async fn socks5(stream: &mut Stream, proxy: &Proxy, host: Host<&str>, port: u16) -> io::Result<Tunnel> {
    const VERSION: u8 = 5;
    const NO_LOGIN: u8 = 0;
    const PASSWORD: u8 = 2;
    const CONNECT: u8 = 1;
    const IPV4: u8 = 1;
    const NAME: u8 = 3;
    const IPV6: u8 = 4;

    let greeting: &[u8] =
        if proxy.login.is_some() { &[VERSION, 2, NO_LOGIN, PASSWORD] } else { &[VERSION, 1, NO_LOGIN] };
    send(stream, greeting).await?;
    match (receive(stream).await?, &proxy.login) {
        ([VERSION, NO_LOGIN], _) => {}
        ([VERSION, PASSWORD], Some((user, password))) => {
            send(stream, &[vec![1], with_length(user)?, with_length(password)?].concat()).await?;
            if !matches!(receive(stream).await?, [_, 0]) {
                return Err(io::Error::other("it refused the user name and password"));
            }
        }
        ([VERSION, _], _) => return Err(io::Error::other("it wants other credentials")),
        _ => return Err(io::Error::other("its answer is not SOCKS5")),
    }

    let (kind, address) = match host {
        Host::Ipv4(address) => (IPV4, address.octets().to_vec()),
        Host::Ipv6(address) => (IPV6, address.octets().to_vec()),
        Host::Domain(name) => (NAME, with_length(name.as_bytes())?),
    };
    send(stream, &[&[VERSION, CONNECT, 0, kind], &address[..], &port.to_be_bytes()].concat()).await?;
    let [_, outcome, _, kind] = receive(stream).await?;
    if outcome != 0 {
        let why = match outcome {
            2 => "its rules forbid it",
            3 | 4 => "the host is unreachable",
            5 => "the connection was refused",
            _ => "it reported a failure",
        };
        return Ok(Tunnel::Unreachable(why.to_owned()));
    }
    let bound_address_length = match kind {
        IPV4 => 4,
        IPV6 => 16,
        _ => usize::from(stream.read_u8().await?),
    };
    stream.read_exact(&mut vec![0; bound_address_length + 2]).await?;
    Ok(Tunnel::Open)
}

fn with_length(text: &[u8]) -> io::Result<Vec<u8>> {
    let length = u8::try_from(text.len()).map_err(|_| io::Error::other("SOCKS5 takes names of up to 255 bytes"))?;
    Ok([&[length], text].concat())
}

async fn send(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

async fn receive<const N: usize>(stream: &mut Stream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}
