//! Opening a connection: name, address, proxy, TLS, protocol.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use foldhash::HashSet;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::Host;

use super::connection::Connection;
use super::dns::Resolver;
use super::error::{before_answer, plain_words};
use super::pool::{Pool, Route};
use super::socket::{Socket, Stream};
use super::tls::{ConnectError, Offer, Tls};
use super::{Error, Exchange, HostOverride, Proxy, address, tunnel};
use crate::model::FailureKind;
use crate::settings::Settings;

/// How long one address may keep silent before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// The most addresses of one host that are tried.
const MAX_ADDRESSES: usize = 4;

pub struct Connector {
    resolver: Resolver,
    pub tls: Tls,
    offers_http2: bool,
    broken_http2: Mutex<HashSet<Route>>,
}

impl Connector {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            resolver: Resolver::new(settings.dns_timeout.limit()),
            tls: Tls::new(settings)?,
            offers_http2: settings.http2_enabled,
            broken_http2: Mutex::default(),
        })
    }

    /// Makes later connections on `route` use HTTP/1.1.
    pub fn avoid_http2(&self, route: Route) {
        self.broken_http2.lock().insert(route);
    }

    /// Makes the next connection look up the host again, in case it has moved.
    pub fn forget_address(&self, exchange: &Exchange<'_>) {
        if let Some(Host::Domain(name)) = exchange.proxy.map(|proxy| &proxy.host) {
            self.resolver.forget(name);
        } else if let Some(name) = exchange.url.domain() {
            self.resolver.forget(name);
        }
    }

    pub async fn open(
        &self,
        exchange: &Exchange<'_>,
        route: Route,
        pool: &Pool,
        is_roomy: bool,
    ) -> Result<Connection, ConnectError> {
        let url = exchange.url;
        let (Some(host), Some(port), "http" | "https") = (url.host(), url.port_or_known_default(), url.scheme()) else {
            return Err(Error::lasting(FailureKind::Connect, "only http and https URLs can be fetched").into());
        };
        let permit = pool.make_room().await;
        let reached = match (exchange.host_override, exchange.proxy) {
            (Some(host_override), _) => reach_override(host_override).await,
            (None, Some(proxy)) => self.reach_proxy(proxy).await.map_err(|error| error.at_proxy(proxy.name())),
            (None, None) => dial(address::permitted(self.resolver.resolve(&host).await?, exchange)?, port).await,
        };
        let mut stream = reached.inspect_err(|_| self.forget_address(exchange))?;
        if let (Some(proxy), None) = (exchange.proxy, exchange.forwarding_proxy()) {
            tunnel::open(&mut stream, proxy, exchange.proxy_authorization(), host.clone(), port).await?;
        }
        let mut is_http2 = false;
        if url.scheme() == "https" && exchange.host_override.is_none() {
            let http2 = self.offers_http2 && !self.broken_http2.lock().contains(&route);
            let offer = Offer { http2, client_certificate: route.has_client_certificate };
            (stream, is_http2) = self.tls.handshake(stream, &host.to_string(), offer).await?;
        }
        let socket = Socket::new(stream, permit);
        let connection =
            if is_http2 { Connection::http2(socket).await } else { Connection::http1(socket, is_roomy).await };
        let connection = connection.map_err(|error| before_answer(&error, exchange))?;
        if let Some(shared) = connection.share() {
            pool.share(route, shared);
        }
        Ok(connection)
    }

    /// The user chose the proxy, so it may have any address.
    async fn reach_proxy(&self, proxy: &Proxy) -> Result<Stream, Error> {
        let stream = dial(self.resolver.resolve(&proxy.host).await?, proxy.port).await?;
        if !proxy.uses_tls() {
            return Ok(stream);
        }
        let secured = self.tls.handshake(stream, &proxy.host.to_string(), Offer::default()).await;
        Ok(secured.map_err(|failed| failed.error)?.0)
    }
}

async fn reach_override(HostOverride { host, address }: &HostOverride) -> Result<Stream, Error> {
    let started = address().await;
    let address =
        started.map_err(|error| Error::Fatal(anyhow::anyhow!("cannot start the server of {host}: {error}")))?;
    dial(vec![address.ip()], address.port()).await
}

/// Connects to whichever address answers first.
async fn dial(addresses: Vec<IpAddr>, port: u16) -> Result<Stream, Error> {
    let mut waiting = alternate_families(addresses).into_iter().take(MAX_ADDRESSES);
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::Error::from(io::ErrorKind::HostUnreachable);
    loop {
        attempts.extend(waiting.next().map(|address| TcpStream::connect(SocketAddr::new(address, port))));
        let patience = if waiting.len() > 0 { HEAD_START } else { Duration::MAX };
        match tokio::time::timeout(patience, attempts.next()).await {
            Ok(Some(Ok(stream))) => {
                // It fails only on a connection that is already broken, which the first write reports.
                stream.set_nodelay(true).ok();
                return Ok(Box::new(stream));
            }
            // "Refused" says more than the "unreachable" of an address family that this machine lacks.
            Ok(Some(Err(error))) if last_error.kind() != io::ErrorKind::ConnectionRefused => last_error = error,
            Ok(Some(Err(_))) | Err(_) => {}
            Ok(None) => return Err(Error::transient(FailureKind::Connect, plain_words(&last_error))),
        }
    }
}

/// Keeps the resolver's order, but brings the first address of the other family into second place.
fn alternate_families(mut addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    if let Some(other) = addresses.iter().position(|address| address.is_ipv4() != addresses[0].is_ipv4()) {
        addresses[1..=other].rotate_right(1);
    }
    addresses
}
