//! The HTTP client of a bucket. It is apart from the downloader, whose proxies, cache and politeness are for sites.

use std::error::Error;
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse, HttpResponseBody,
    HttpService,
};
use tokio::time::timeout;

use crate::downloader::tls_config;
use crate::settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// S3 closes a connection after 20 idle seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
const SILENCE: Duration = Duration::from_secs(60);
/// In bytes a second. A request is given up if its body goes slower.
const SLOWEST_UPLOAD: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Client(legacy::Client<HttpsConnector<legacy::connect::HttpConnector>, HttpRequestBody>);

impl Client {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut tcp = legacy::connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let ca_file = std::env::var_os("AWS_CA_BUNDLE").map(Into::into).or_else(|| settings.download_ca_file.clone());
        let tls = HttpsConnectorBuilder::new().with_tls_config(tls_config(ca_file)?).https_or_http().enable_http1();
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        Ok(Self(builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).build(tls.wrap_connector(tcp))))
    }
}

impl HttpConnector for Client {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sending = Duration::from_secs((request.body().content_length() / SLOWEST_UPLOAD) as u64);
        let answer = timeout(SILENCE + sending, self.0.request(request)).await.map_err(timed_out)?;
        // The library tries both of these kinds again.
        let response = answer.map_err(|error| {
            HttpError::new(if error.is_connect() { HttpErrorKind::Connect } else { HttpErrorKind::Request }, error)
        })?;
        Ok(response.map(|body| {
            let frames = futures_util::stream::try_unfold(body, async |mut body| {
                let frame = timeout(SILENCE, body.frame()).await.map_err(timed_out)?.transpose();
                Ok(frame.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?.map(|frame| (frame, body)))
            });
            HttpResponseBody::new(http_body_util::StreamBody::new(frames))
        }))
    }
}

fn timed_out(error: impl Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, error)
}
