//! TLS, set up at the first HTTPS connection, since loading the system's roots takes milliseconds.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use anyhow::{Context as _, ensure};
use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::rt::TokioIo;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tower_service::Service;

use super::Error;
use super::error::{cause, plain_words};
use super::socket::{Socket, Stream};
use super::verifier::Verifier;
use crate::model::FailureKind;
use crate::settings::Settings;

pub struct Tls {
    verifies: bool,
    extra_roots: Vec<CertificateDer<'static>>,
    configs: OnceLock<Result<Configs, rustls::Error>>,
}

struct Configs {
    http1: Arc<ClientConfig>,
    http2: Arc<ClientConfig>,
}

impl Tls {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let extra_roots = match &settings.download_ca_file {
            Some(path) => {
                read_roots(path).with_context(|| format!("cannot use download_ca_file {}", path.display()))?
            }
            None => Vec::new(),
        };
        Ok(Self { verifies: settings.download_verify_certificates, extra_roots, configs: OnceLock::new() })
    }

    /// Secures `stream`, and tells whether the server chose HTTP/2.
    pub async fn handshake(&self, stream: Stream, host: &str, offer_http2: bool) -> Result<(Stream, bool), Error> {
        let configs = self.configs.get_or_init(|| self.configs()).as_ref();
        let configs = configs.map_err(|error| Error::Fatal(anyhow::anyhow!("cannot set up TLS: {error}")))?;
        let config = if offer_http2 { &configs.http2 } else { &configs.http1 };
        let uri = Uri::try_from(format!("https://{}", host.trim_end_matches('.')))
            .map_err(|_| Error::lasting(FailureKind::Tls, "the host name is not valid in TLS"))?;
        let mut connector = HttpsConnector::from((Opened(Some(Socket::new(stream, None))), config.clone()));
        match connector.call(uri).await.map_err(|error| explain(&*error))? {
            MaybeHttpsStream::Https(secured) => {
                let secured = secured.into_inner();
                let is_http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
                Ok((Box::new(secured), is_http2))
            }
            MaybeHttpsStream::Http(_) => unreachable!("the scheme is https"),
        }
    }

    fn configs(&self) -> Result<Configs, rustls::Error> {
        let provider = Arc::new(provider());
        let verifier = self.verifier(&provider)?;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_no_client_auth();
        let offering = |protocols: &[&[u8]]| {
            let mut config = config.clone();
            config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
            Arc::new(config)
        };
        Ok(Configs { http1: offering(&[b"http/1.1"]), http2: offering(&[b"h2", b"http/1.1"]) })
    }

    fn verifier(&self, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, rustls::Error> {
        let authorities = self.verifies.then(|| self.authorities(provider)).transpose()?;
        Ok(Arc::new(Verifier { authorities, trusted: self.extra_roots.clone(), provider: provider.clone() }))
    }

    fn authorities(&self, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, rustls::Error> {
        match rustls_platform_verifier::Verifier::new_with_extra_roots(self.extra_roots.clone(), provider.clone()) {
            Ok(system) => Ok(Arc::new(system)),
            // Slim containers have no certificates of their own.
            Err(_) => {
                let bundled = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
                let verifier = WebPkiServerVerifier::builder_with_provider(bundled.into(), provider.clone()).build();
                Ok(verifier.map_err(|error| rustls::Error::General(error.to_string()))?)
            }
        }
    }
}

/// The first group is the one whose key goes with the hello. Browsers lead with X25519, so servers expect it, and it
/// costs far less than the P-384 that ring's own order starts with.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but every other TLS user here links it")]
fn provider() -> CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};
    CryptoProvider { kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1], ..default_provider() }
}

/// For a client other than the downloader: the usual roots and those of `ca_file`, always verified, and no ALPN.
#[cfg(feature = "s3")]
pub fn tls_config(ca_file: Option<std::path::PathBuf>) -> anyhow::Result<ClientConfig> {
    let tls = Tls::new(&Settings { download_ca_file: ca_file, ..Settings::default() })?;
    let mut config = Arc::unwrap_or_clone(tls.configs()?.http1);
    config.alpn_protocols.clear();
    Ok(config)
}

fn read_roots(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read(path)?;
    let roots = CertificateDer::pem_slice_iter(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
    let roots = roots.collect::<Result<Vec<_>, _>>()?;
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    let mut store = RootCertStore::empty();
    roots.iter().try_for_each(|root| store.add(root.clone()))?;
    Ok(roots)
}

fn explain(error: &(dyn std::error::Error + 'static)) -> Error {
    let lasting = |message: String| Error::lasting(FailureKind::Tls, message);
    match cause::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(problem)) => lasting(format!(
            "the TLS certificate {} (download_verify_certificates = false skips the check)",
            certificate_problem(problem)
        )),
        Some(rustls::Error::InvalidMessage(_)) => lasting("the server does not speak TLS; try http://".to_owned()),
        Some(
            rustls::Error::PeerIncompatible(_)
            | rustls::Error::AlertReceived(
                rustls::AlertDescription::ProtocolVersion | rustls::AlertDescription::HandshakeFailure,
            ),
        ) => lasting("the server accepts none of our TLS versions (1.2 and 1.3) and ciphers".to_owned()),
        _ => Error::transient(FailureKind::Tls, format!("the TLS handshake failed: {}", plain_words(error))),
    }
}

fn certificate_problem(problem: &CertificateError) -> String {
    use CertificateError::*;
    let day = |time: &UnixTime| {
        let time = i64::try_from(time.as_secs()).ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        time.unwrap_or_default().strftime("%F").to_string()
    };
    match problem {
        ExpiredContext { not_after, .. } => format!("expired on {}", day(not_after)),
        Expired => "has expired".to_owned(),
        NotValidYetContext { not_before, .. } => format!("is not valid until {}", day(not_before)),
        NotValidForName | NotValidForNameContext { .. } => "is for another host name".to_owned(),
        UnknownIssuer => "is not signed by a known authority; download_ca_file adds one".to_owned(),
        Other(other) if other.to_string().contains("CaUsedAsEndEntity") => {
            "is self-signed; download_ca_file can trust it".to_owned()
        }
        Revoked => "was revoked".to_owned(),
        other => format!("is not valid: {other}"),
    }
}

/// Hands hyper-rustls a stream that is already open, perhaps through a proxy.
struct Opened(Option<Socket>);

impl Service<Uri> for Opened {
    type Response = TokioIo<Socket>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(Ok(TokioIo::new(self.0.take().expect("each connector is called once"))))
    }
}
