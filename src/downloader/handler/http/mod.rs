//! One HTTP exchange over a pooled connection. Nothing here knows about spiders.

mod address;
mod body;
mod connect;
mod connection;
mod decompress;
mod dns;
mod error;
mod handler;
mod http1_repair;
mod pool;
mod proxy;
mod sniff;
mod socket;
mod tls;
mod tunnel;
mod verifier;

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, LOCATION, PROXY_AUTHORIZATION, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use url::{Position, Url};

pub use self::body::{SizeLimit, too_large};
use self::connect::Connector;
use self::connection::{Connection, SendError};
pub use self::decompress::ACCEPTED_CODINGS;
pub use self::handler::{HostOverride, HttpHandler, time_limit};
use self::pool::{Pool, Route};
pub use self::proxy::{Proxy, basic_credentials};
#[cfg(feature = "s3")]
pub use self::tls::tls_config;
use super::{Error, Reply};
use crate::model::{BodySink, FailureKind};
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// What to send, and how.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub proxy: Option<&'a Proxy>,
    pub host_override: Option<&'a HostOverride>,
    /// Asked only when a new connection would go to a private address.
    pub may_be_private: &'a (dyn Fn() -> bool + Sync),
    pub timeout: Option<Duration>,
    pub limit: SizeLimit,
    /// Whether the body of a redirect will go unread.
    pub follows_redirects: bool,
}

/// HTTP/1.1 and HTTP/2, direct or through a proxy.
pub struct Transport {
    connector: Connector,
    pool: Pool,
    stats: Arc<Stats>,
}

impl Transport {
    pub fn new(settings: &Settings, stats: Arc<Stats>) -> anyhow::Result<Self> {
        Ok(Self { connector: Connector::new(settings)?, pool: Pool::new(settings), stats })
    }

    /// Sends the request and reads the whole answer. With a `sink`, a 2xx body goes there.
    pub async fn send(&self, exchange: Exchange<'_>, sink: Option<&mut (dyn BodySink + '_)>) -> Result<Reply, Error> {
        address::check_literal(&exchange)?;
        let route = Route::of(exchange.url, exchange.proxy);
        let limit = exchange.timeout.unwrap_or(Duration::MAX);
        let mut exchanging = std::pin::pin!(self.exchange(&exchange, route, sink));
        let timed = tokio::time::timeout(limit, &mut exchanging).await;
        if timed.is_err() && crate::budget::is_waiting() {
            return exchanging.await;
        }
        timed.unwrap_or_else(|_| {
            // A shared HTTP/2 connection that has gone silent would stall every later request too.
            self.pool.forget(route);
            let message = format!("timed out after {} s (download_timeout)", limit.as_secs_f64());
            Err(Error::transient(FailureKind::Timeout, message))
        })
    }

    /// Closes the idle connections.
    pub fn close(&self) {
        self.pool.clear();
    }

    async fn exchange(
        &self,
        exchange: &Exchange<'_>,
        route: Route,
        sink: Option<&mut (dyn BodySink + '_)>,
    ) -> Result<Reply, Error> {
        let started = Instant::now();
        let mut pooled = self.pool.take(route, started);
        let mut is_roomy = !exchange.is_repeatable();
        let (mut connection, response) = loop {
            let is_reused = pooled.is_some();
            let mut connection = match pooled.take() {
                Some(connection) => connection,
                None => Box::pin(self.connector.open(exchange, route, &self.pool, is_roomy)).await?,
            };
            let mut sending = connection.send(wire_request(exchange, connection.is_http2())?);
            let error = match poll_fn(|cx| connection.drive(cx, |cx| sending.poll(cx))).await {
                Ok(response) => break (connection, response),
                Err(error) => error,
            };
            let needs_room = error.cause.is_parse_too_large() && !is_roomy;
            if !needs_room && !self.deserves_another_connection(exchange, route, &connection, is_reused, &error) {
                return Err(error::before_answer(&error.cause, exchange));
            }
            is_roomy |= needs_room;
        };
        let latency = started.elapsed();
        let (head, incoming) = http::Response::<Incoming>::into_parts(response);
        let mut reply = Reply { latency, ..Reply::new(head.status, head.headers, Bytes::new()) };
        self.stats.add(Counter::ResponseBytes, head_size(&reply.headers));
        let sink = sink.filter(|_| reply.status.is_success());
        let is_whole = if exchange.follows_redirects && is_redirect(reply.status, &reply.headers) {
            Box::pin(body::skip(&mut connection, incoming)).await
        } else {
            body::receive(&mut connection, incoming, &mut reply, exchange, sink, &self.stats).await?
        };
        if is_whole {
            self.pool.give_back(route, connection, started + latency);
        }
        Ok(reply)
    }

    /// A kept connection may have been closed meanwhile, and some servers offer an HTTP/2 that does not work.
    /// Neither is the request's fault, so it goes again at once, unless that could repeat its effect.
    fn deserves_another_connection(
        &self,
        exchange: &Exchange<'_>,
        route: Route,
        connection: &Connection,
        is_reused: bool,
        error: &SendError,
    ) -> bool {
        if connection.is_http2() {
            self.pool.forget(route);
            if !is_reused {
                self.connector.avoid_http2(route);
            }
        }
        (is_reused || connection.is_http2()) && (!error.was_sent || exchange.is_repeatable())
    }
}

impl Exchange<'_> {
    /// Whether sending it twice does no more than sending it once.
    pub fn is_repeatable(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "OPTIONS" | "PUT" | "DELETE")
    }

    /// The proxy that reads and forwards this request, as opposed to one that only carries its bytes.
    pub fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.filter(|proxy| !proxy.is_socks() && self.url.scheme() == "http")
    }
}

/// Whether the status and headers make a redirect.
pub fn is_redirect(status: StatusCode, headers: &HeaderMap) -> bool {
    matches!(status.as_u16(), 301..=303 | 307 | 308) && headers.contains_key(LOCATION)
}

/// About how many bytes a start line and these headers take in HTTP/1.1.
pub fn head_size(headers: &HeaderMap) -> u64 {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum::<usize>() as u64 + 19
}

fn wire_request(exchange: &Exchange<'_>, is_http2: bool) -> Result<http::Request<Full<Bytes>>, Error> {
    let unsendable = |what: &str| Error::lasting(FailureKind::Connect, format!("its {what} cannot be sent over HTTP"));
    let url = exchange.url;
    let forwarder = exchange.forwarding_proxy();
    let uri = if is_http2 || forwarder.is_some() {
        Uri::try_from(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]))
    } else {
        Uri::try_from(&url[Position::BeforePath..Position::AfterQuery])
    };

    let mut headers = HeaderMap::with_capacity(exchange.headers.len() + 2);
    if !is_http2 && !exchange.headers.contains_key(HOST) {
        let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
        headers.insert(HOST, host.map_err(|_| unsendable("host name"))?);
    }
    for (name, value) in exchange.headers {
        // Framing is ours to state, and a proxy's credentials are not for the site.
        let is_withheld = name == PROXY_AUTHORIZATION && forwarder.is_none();
        if name != CONTENT_LENGTH && name != TRANSFER_ENCODING && !is_withheld {
            headers.append(name, value.clone());
        }
    }
    if let Some(credentials) = forwarder.and_then(Proxy::authorization) {
        headers.insert(PROXY_AUTHORIZATION, credentials);
    }
    if exchange.body.is_empty() && matches!(exchange.method, "POST" | "PUT" | "PATCH") {
        headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
    }

    let mut request = http::Request::new(Full::new(Bytes::copy_from_slice(exchange.body)));
    *request.method_mut() = Method::from_bytes(exchange.method.as_bytes()).map_err(|_| unsendable("method"))?;
    *request.uri_mut() = uri.map_err(|_| unsendable("URL"))?;
    *request.headers_mut() = headers;
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_and_query_that_a_browser_accepts_can_be_sent() {
        let headers = HeaderMap::new();
        for character in (0..=255u8).map(char::from) {
            let url = Url::parse(&format!("http://e.test/a{character}b?c{character}d")).unwrap();
            let exchange = Exchange {
                method: "GET",
                url: &url,
                headers: &headers,
                body: &[],
                proxy: None,
                host_override: None,
                may_be_private: &|| false,
                timeout: None,
                limit: SizeLimit::refuse_over(0),
                follows_redirects: true,
            };
            assert!(wire_request(&exchange, false).is_ok() && wire_request(&exchange, true).is_ok(), "{url}");
        }
    }
}
