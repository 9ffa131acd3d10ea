//! A throwaway certificate authority, and HTTPS sites under it.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::Site;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// The contents of a `download_ca_file` that trusts it.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A server with a certificate for `name`, which offers `protocols`.
    pub fn server_config(&self, name: &str, protocols: &[&str]) -> Arc<ServerConfig> {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "ring is the provider that the project links")]
        let mut config =
            ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.into()], key).unwrap();
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        Arc::new(config)
    }

    /// An HTTPS site on 127.0.0.1 whose certificate is for `name`.
    pub fn site(&self, name: &str) -> Site {
        let config = self.server_config(name, &[]);
        Site::with_connections("127.0.0.1", "https", move |routes, stream| {
            routes.serve(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream))
        })
    }
}
