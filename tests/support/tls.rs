//! Throwaway certificate authorities, and HTTPS sites under them.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::Site;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// Where the certificates that it signs say that its own can be fetched.
    address: Option<String>,
}

impl Authority {
    pub fn new() -> Self {
        let issuer =
            CertifiedIssuer::self_signed(authority_params("test authority", None), KeyPair::generate().unwrap());
        Self { issuer: issuer.unwrap(), address: None }
    }

    /// An intermediate under this one.
    pub fn below(&self, name: &str) -> Self {
        let params = authority_params(name, self.address.as_deref());
        Self {
            issuer: CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), &self.issuer).unwrap(),
            address: None,
        }
    }

    pub fn published_at(self, url: String) -> Self {
        Self { address: Some(url), ..self }
    }

    /// The contents of a `download_ca_file` that trusts it.
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn der(&self) -> Vec<u8> {
        self.issuer.der().to_vec()
    }

    /// A certificate for `name`, and its key.
    pub fn issue(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let (mut params, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.custom_extensions.extend(self.address.as_deref().map(issuer_access));
        (params.signed_by(&key, &self.issuer).unwrap(), key)
    }

    /// A server with a certificate for `name`, which offers `protocols` and sends no intermediates.
    pub fn server_config(&self, name: &str, protocols: &[&str]) -> Arc<ServerConfig> {
        self.config(name, protocols, WebPkiClientVerifier::no_client_auth())
    }

    /// An HTTPS site on 127.0.0.1 whose certificate is for `name`.
    pub fn site(&self, name: &str) -> Site {
        serve(self.server_config(name, &[]))
    }

    /// An HTTPS site on 127.0.0.1 that admits only clients with a certificate of this authority.
    pub fn site_for_clients(&self) -> Site {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from(self.der())).unwrap();
        #[allow(deprecated, reason = "ring is the provider that the project links")]
        serve(self.config("127.0.0.1", &[], WebPkiClientVerifier::builder(roots.into()).build().unwrap()))
    }

    fn config(&self, name: &str, protocols: &[&str], clients: Arc<dyn ClientCertVerifier>) -> Arc<ServerConfig> {
        let (certificate, key) = self.issue(name);
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "ring is the provider that the project links")]
        let builder = ServerConfig::builder().with_client_cert_verifier(clients);
        let mut config = builder.with_single_cert(vec![certificate.into()], key).unwrap();
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        Arc::new(config)
    }
}

fn serve(config: Arc<ServerConfig>) -> Site {
    Site::with_connections("127.0.0.1", "https", move |routes, mut stream| {
        let served = routes.serve(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), &stream));
        // Closing with unread data would reset the connection, and could take an alert with it.
        stream.shutdown(std::net::Shutdown::Write)?;
        std::io::copy(&mut stream, &mut std::io::sink()).and(served)
    })
}

fn authority_params(name: &str, issuer_address: Option<&str>) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    params.custom_extensions.extend(issuer_address.map(issuer_access));
    params
}

/// The extension Authority Information Access, with one `caIssuers` address.
fn issuer_access(url: &str) -> CustomExtension {
    let entry = [der(0x06, &[0x2b, 6, 1, 5, 5, 7, 48, 2]), der(0x86, url.as_bytes())].concat();
    CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 1], der(0x30, &der(0x30, &entry)))
}

/// One DER element, of up to 64 KiB.
pub fn der(tag: u8, contents: &[u8]) -> Vec<u8> {
    let head = match u16::try_from(contents.len()).unwrap().to_be_bytes() {
        [0, length @ ..128] => vec![tag, length],
        [0, length] => vec![tag, 0x81, length],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&head, contents].concat()
}
