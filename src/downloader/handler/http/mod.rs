//! One HTTP exchange over a pooled connection. Nothing here knows about spiders.

mod address;
mod body;
mod connect;
mod connection;
mod dns;
mod error;
mod handler;
pub mod http1_repair;
mod pool;
mod proxy;
mod silence;
mod socket;
mod tls;
mod tunnel;

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, HOST, LOCATION, PROXY_AUTHORIZATION, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use url::{Position, Url};

pub use self::body::{SizeLimit, decode_page, too_large};
use self::connect::Connector;
use self::connection::{Connection, Refusal};
pub use self::handler::{HostOverride, HttpHandler, time_limit};
pub use self::pool::Pool;
use self::pool::{Found, Route};
pub use self::proxy::{InvalidProxy, Proxy, basic_credentials};
use self::tls::ConnectError;
#[cfg(feature = "s3")]
pub use self::tls::tls_config;
use super::{Error, Reply};
use crate::downloader::middleware::redirect;
use crate::model::{BodySink, Failure, FailureKind, Fingerprint};
pub use crate::parse::compression::ACCEPTED_CODINGS;
use crate::settings::Settings;
use crate::stats::{Counter, Stats};

/// After a server has turned one request away this often, it gets HTTP/1.1.
const MAX_HTTP2_REFUSALS: usize = 8;
const MAX_MISSING_ISSUERS: usize = 4;
const MAX_ISSUER_REDIRECTS: usize = 3;
const MAX_ISSUER_SIZE: u64 = 64 << 10;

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
    pub may_be_private: &'a (dyn Fn(&Url) -> bool + Sync),
    /// Asked only if there is a client certificate.
    pub gets_credentials: &'a (dyn Fn() -> bool + Sync),
    pub timeout: Option<Duration>,
    pub limit: SizeLimit,
    /// Whether the body of a redirect will go unread.
    pub follows_redirects: bool,
}

/// HTTP/1.1 and HTTP/2, direct or through a proxy.
pub struct Transport {
    connector: Connector,
    pool: Arc<Pool>,
    /// If the pool is shared, a digest of the settings that a connection is opened under.
    shared_under: Option<Fingerprint>,
    stats: Arc<Stats>,
}

impl Transport {
    pub fn new(settings: &Settings, stats: Arc<Stats>, shared_pool: Option<Arc<Pool>>) -> anyhow::Result<Self> {
        let files = (&settings.download_ca_file, &settings.download_client_cert, &settings.download_client_key);
        let rules = format!("{:?}", (settings.download_verify_certificates, settings.http2_enabled, files));
        let shared_under = shared_pool.is_some().then(|| Fingerprint::of(rules.as_bytes()));
        let pool = shared_pool.unwrap_or_else(|| Arc::new(Pool::new(settings)));
        Ok(Self { connector: Connector::new(settings)?, pool, shared_under, stats })
    }

    /// Sends the request and reads the whole answer. With a `sink`, a 2xx body goes there.
    pub async fn send(&self, exchange: Exchange<'_>, sink: Option<&mut (dyn BodySink + '_)>) -> Result<Reply, Error> {
        address::check_literal(&exchange)?;
        let mut route =
            Route::of(&exchange, self.connector.tls.has_client_certificate() && (exchange.gets_credentials)());
        // One crawl must not get a connection that it would have refused, as unverified or as private.
        route.rules = self.shared_under.map(|rules| (rules, (exchange.may_be_private)(exchange.url)));
        let limit = exchange.timeout.unwrap_or(Duration::MAX);
        let timed = if let Some(sink) = sink {
            let activity = tokio::sync::Notify::new();
            let mut sink = silence::Watched::new(sink, &activity);
            silence::unless_silent(limit, &activity, self.exchange(&exchange, route, Some(&mut sink))).await
        } else {
            let mut exchanging = std::pin::pin!(self.exchange(&exchange, route, None));
            let timed = tokio::time::timeout(limit, &mut exchanging).await;
            if timed.is_err() && crate::budget::is_waiting() {
                return exchanging.await;
            }
            timed
        };
        timed.unwrap_or_else(|_| {
            // A shared HTTP/2 connection that has gone silent would stall every later request too.
            self.pool.forget(route);
            self.connector.forget_address(&exchange);
            let message = format!("timed out after {} s (download_timeout)", limit.as_secs_f64());
            Err(Error::transient(FailureKind::Timeout, message))
        })
    }

    /// Closes the idle connections, unless other crawls may use them.
    pub fn close(&self) {
        if self.shared_under.is_none() {
            self.pool.clear();
        }
    }

    async fn exchange(
        &self,
        exchange: &Exchange<'_>,
        route: Route,
        sink: Option<&mut (dyn BodySink + '_)>,
    ) -> Result<Reply, Error> {
        let started = Instant::now();
        let (mut connection, response) = self.request(exchange, route, started).await?;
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

    /// Sends the request until a response begins.
    ///
    /// A kept connection may have been closed meanwhile, an HTTP/2 server may turn a request away unread, and some
    /// offer an HTTP/2 that does not work. None of that is the request's fault, so it goes again at once, unless that
    /// could repeat its effect.
    async fn request(
        &self,
        exchange: &Exchange<'_>,
        route: Route,
        started: Instant,
    ) -> Result<(Connection, http::Response<Incoming>), Error> {
        let mut is_roomy = !exchange.is_repeatable();
        let (mut may_reuse, mut http2_failures) = (true, 0);
        loop {
            let found = if may_reuse { self.pool.take(route, started).await } else { Found::Nothing(None) };
            let (mut connection, is_reused) = match found {
                Found::Connection(connection) => (connection, true),
                Found::Nothing(_reopening) => (Box::pin(self.open(exchange, route, is_roomy)).await?, false),
            };
            let mut sending = connection.send(wire_request(exchange, connection.is_http2())?);
            let error = match poll_fn(|cx| connection.drive(cx, |cx| sending.poll(cx))).await {
                Ok(response) => return Ok((connection, response)),
                Err(error) => error,
            };
            let goes_again = if connection.is_http2() {
                let refusal = error.http2_refusal();
                if refusal != Some(Refusal::Busy) {
                    connection.retire();
                }
                http2_failures += 1;
                may_reuse = match refusal {
                    Some(Refusal::Busy | Refusal::Closing) => http2_failures < MAX_HTTP2_REFUSALS,
                    Some(Refusal::Fault) | None => is_reused && http2_failures == 1,
                };
                if !may_reuse {
                    self.connector.avoid_http2(route);
                }
                refusal.is_some() || exchange.is_repeatable()
            } else {
                let needs_room = error.cause.is_parse_too_large() && !is_roomy;
                (may_reuse, is_roomy) = (false, is_roomy || needs_room);
                needs_room || is_reused && (!error.was_sent || exchange.is_repeatable())
            };
            if !goes_again {
                return Err(error::before_answer(&error.cause, exchange));
            }
        }
    }

    /// Opens a connection, after fetching any intermediate certificates that the server leaves out.
    async fn open(&self, exchange: &Exchange<'_>, route: Route, is_roomy: bool) -> Result<Connection, Error> {
        let mut fetched = 0;
        loop {
            match self.connector.open(exchange, route, &self.pool, is_roomy).await {
                Err(ConnectError { missing_issuer: Some(url), .. }) if fetched < MAX_MISSING_ISSUERS => {
                    self.connector.tls.issuers.fetch(&url, self.download_issuer(&url, exchange)).await?;
                    fetched += 1;
                }
                outcome => return outcome.map_err(|failed| failed.error),
            }
        }
    }

    /// The server chose this address, so it gets the page's proxy and private-address rule, and none of its secrets.
    fn download_issuer<'a>(&'a self, url: &'a Url, page: &'a Exchange<'a>) -> BoxFuture<'a, Result<Bytes, Error>> {
        Box::pin(async move {
            self.stats.add(Counter::IssuerRequests, 1);
            let shared = page.headers.iter().filter(|(name, _)| [USER_AGENT, PROXY_AUTHORIZATION].contains(name));
            let headers = &shared.map(|(name, value)| (name.clone(), value.clone())).collect();
            let mut url = url.clone();
            for _ in 0..=MAX_ISSUER_REDIRECTS {
                let limit = SizeLimit::refuse_over(MAX_ISSUER_SIZE);
                let exchange =
                    Exchange { method: "GET", url: &url, headers, body: &[], limit, follows_redirects: true, ..*page };
                let Reply { status, headers, body, damage, .. } = self.send(exchange, None).await?;
                let status_failure = || Failure::new(FailureKind::Http, format!("HTTP {status}"));
                match (redirect::location(&url, &headers), damage) {
                    (Ok(next), _) if is_redirect(status, &headers) && next.scheme() == "http" => url = next,
                    _ if status.is_server_error() || status == 429 => return Err(Error::Transient(status_failure())),
                    _ if !status.is_success() => return Err(Error::Lasting(status_failure())),
                    (_, Some(damage)) if damage.kind == FailureKind::TooLarge => {
                        return Err(Error::lasting(damage.kind, "it is too large for a certificate"));
                    }
                    (_, Some(damage)) => return Err(Error::Transient(damage)),
                    (_, None) => return Ok(body),
                }
            }
            Err(Error::lasting(FailureKind::Redirect, "it redirects too often"))
        })
    }
}

impl Exchange<'_> {
    /// Whether sending it twice does no more than sending it once.
    pub fn is_repeatable(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "OPTIONS" | "PUT" | "DELETE")
    }

    /// The login in the proxy's URL, or else the request's own header.
    fn proxy_authorization(&self) -> Option<HeaderValue> {
        self.proxy?.authorization().or_else(|| self.headers.get(PROXY_AUTHORIZATION).cloned())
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
        // HTTP/2 has `:authority` in place of `Host`, and nginx refuses a request with both.
        let own_host = exchange.headers.get(HOST).filter(|_| is_http2).map(HeaderValue::as_bytes);
        let authority = own_host.unwrap_or(url[Position::BeforeHost..Position::AfterPort].as_bytes());
        let target = &url[Position::BeforePath..Position::AfterQuery];
        Uri::builder().scheme(url.scheme()).authority(authority).path_and_query(target).build().ok()
    } else {
        Uri::try_from(&url[Position::BeforePath..Position::AfterQuery]).ok()
    };

    let mut headers = HeaderMap::with_capacity(exchange.headers.len() + 2);
    if !is_http2 && !exchange.headers.contains_key(HOST) {
        let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
        headers.insert(HOST, host.map_err(|_| unsendable("host name"))?);
    }
    for (name, value) in exchange.headers {
        // Framing is ours to state, and a proxy's credentials are not for the site.
        let is_withheld = name == PROXY_AUTHORIZATION || name == HOST && is_http2;
        if name != CONTENT_LENGTH && name != TRANSFER_ENCODING && !is_withheld {
            headers.append(name, value.clone());
        }
    }
    if let Some(credentials) = forwarder.and_then(|_| exchange.proxy_authorization()) {
        headers.insert(PROXY_AUTHORIZATION, credentials);
    }
    if exchange.body.is_empty() && matches!(exchange.method, "POST" | "PUT" | "PATCH") {
        headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
    }

    let mut request = http::Request::new(Full::new(Bytes::copy_from_slice(exchange.body)));
    *request.method_mut() = Method::from_bytes(exchange.method.as_bytes()).map_err(|_| unsendable("method"))?;
    *request.uri_mut() = uri.ok_or_else(|| unsendable("URL or Host header"))?;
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
                may_be_private: &|_| false,
                gets_credentials: &|| false,
                timeout: None,
                limit: SizeLimit::refuse_over(0),
                follows_redirects: true,
            };
            assert!(wire_request(&exchange, false).is_ok() && wire_request(&exchange, true).is_ok(), "{url}");
        }
    }
}
