//! The practice site: a small book shop built into the binary, so that the examples run offline.

mod bench;
mod catalogue;
mod cover;
mod login;
mod site;
mod templates;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

/// The host name under which spiders reach the site.
pub const HOST: &str = "demo.crawl.test";

/// The only body that the site reads is its login form's.
const MAX_REQUEST_BODY: usize = 64 * 1024;

/// Where the site listens. The first call starts it, on loopback, for the rest of the process.
pub async fn address() -> io::Result<SocketAddr> {
    static ADDRESS: OnceCell<SocketAddr> = OnceCell::const_new();
    ADDRESS.get_or_try_init(async || start()).await.copied()
}

/// The site has a thread of its own, like the separate server that it stands for, and so outlives any one runtime.
fn start() -> io::Result<SocketAddr> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    std::thread::Builder::new().name("practice-site".into()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        if let Err(error) = runtime.and_then(|runtime| runtime.block_on(serve(listener))) {
            log::error!("the practice site cannot run: {error}");
        }
    })?;
    Ok(address)
}

async fn serve(listener: std::net::TcpListener) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely: wait for a connection to close.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        tokio::spawn(async move {
            stream.set_nodelay(true).ok();
            // A client that hangs up is no concern of the site's.
            http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer)).await.ok();
        });
    }
}

async fn answer(request: http::Request<Incoming>) -> Result<http::Response<Full<bytes::Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_REQUEST_BODY).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    Ok(site::respond(&http::Request::from_parts(head, body)).map(Full::new))
}
