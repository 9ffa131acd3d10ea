//! TLS, set up at the first HTTPS connection, since loading the system's roots takes milliseconds.

mod error;
mod files;
mod issuers;
mod signatures;
mod verifier;

use std::sync::{Arc, OnceLock};

use anyhow::Context as _;
use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use tower_service::Service;
use url::Url;

pub use self::error::client_refused;
pub use self::issuers::Issuers;
use self::verifier::Verifier;
use super::Error;
use super::socket::{Opened, Socket, Stream};
use crate::model::FailureKind;
use crate::settings::Settings;

pub struct Tls {
    verifies: bool,
    extra_roots: Vec<CertificateDer<'static>>,
    client_certificate: Option<Arc<CertifiedKey>>,
    pub issuers: Arc<Issuers>,
    verifier: OnceLock<Result<Arc<Verifier>, rustls::Error>>,
    /// One for each [`Offer`]. They share no sessions, so a resumed one never speaks for another identity.
    configs: [OnceLock<Result<Arc<ClientConfig>, rustls::Error>>; 4],
}

/// What a handshake offers the server.
#[derive(Clone, Copy, Default)]
pub struct Offer {
    pub http2: bool,
    pub client_certificate: bool,
}

/// Why no connection came about.
pub struct ConnectError {
    pub error: Error,
    /// Where the server's certificate says that its missing issuer can be fetched.
    pub missing_issuer: Option<Box<Url>>,
}

impl From<Error> for ConnectError {
    fn from(error: Error) -> Self {
        Self { error, missing_issuer: None }
    }
}

impl Tls {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let roots = settings.download_ca_file.as_ref().map(|path| {
            files::read_roots(path).with_context(|| format!("cannot use download_ca_file {}", path.display()))
        });
        Ok(Self {
            verifies: settings.download_verify_certificates,
            extra_roots: roots.transpose()?.unwrap_or_default(),
            client_certificate: files::read_client_certificate(settings, &provider())?.map(Arc::new),
            issuers: Arc::default(),
            verifier: OnceLock::new(),
            configs: Default::default(),
        })
    }

    pub fn has_client_certificate(&self) -> bool {
        self.client_certificate.is_some()
    }

    /// Secures `stream`, and tells whether the server chose HTTP/2.
    pub async fn handshake(&self, stream: Stream, host: &str, offer: Offer) -> Result<(Stream, bool), ConnectError> {
        let slot = &self.configs[usize::from(offer.http2) * 2 + usize::from(offer.client_certificate)];
        let config = slot.get_or_init(|| self.config(offer).map(Arc::new)).clone();
        let config = config.map_err(|error| Error::Fatal(anyhow::anyhow!("cannot set up TLS: {error}")))?;
        let uri = Uri::try_from(format!("https://{}", host.trim_end_matches('.')))
            .map_err(|_| Error::lasting(FailureKind::Tls, "the host name is not valid in TLS"))?;
        let secured = HttpsConnector::from((Opened::new(Socket::new(stream, None)), config)).call(uri).await;
        let failed = |cause: Box<dyn std::error::Error + Send + Sync>| ConnectError {
            error: error::explain(&*cause),
            missing_issuer: issuers::missing_in(&*cause).map(Box::new),
        };
        let MaybeHttpsStream::Https(secured) = secured.map_err(failed)? else { unreachable!("the scheme is https") };
        let secured = secured.into_inner();
        let is_http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(secured), is_http2))
    }

    fn config(&self, offer: Offer) -> Result<ClientConfig, rustls::Error> {
        let provider = Arc::new(provider());
        let verifier = self.verifier.get_or_init(|| self.verifier(&provider)).clone()?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match self.client_certificate.clone().filter(|_| offer.client_certificate) {
            Some(certificate) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certificate))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = offer.http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
        Ok(config)
    }

    fn verifier(&self, provider: &Arc<CryptoProvider>) -> Result<Arc<Verifier>, rustls::Error> {
        Ok(Arc::new(Verifier {
            authorities: self.verifies.then(|| self.authorities(provider)).transpose()?,
            trusted: self.extra_roots.clone(),
            issuers: self.issuers.clone(),
            algorithms: provider.signature_verification_algorithms,
        }))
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
    let mut provider = default_provider();
    provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let algorithms = &mut provider.signature_verification_algorithms;
    algorithms.all = signatures::remembering(algorithms.all);
    provider
}

/// For a client other than the downloader: the usual roots and those of `ca_file`, always verified, and no ALPN.
#[cfg(feature = "s3")]
pub fn tls_config(ca_file: Option<std::path::PathBuf>) -> anyhow::Result<ClientConfig> {
    let mut config =
        Tls::new(&Settings { download_ca_file: ca_file, ..Settings::default() })?.config(Offer::default())?;
    config.alpn_protocols.clear();
    Ok(config)
}
