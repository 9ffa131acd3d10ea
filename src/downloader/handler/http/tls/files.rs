//! The PEM files that the settings name.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::settings::Settings;

pub fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let roots = read_certificates(path)?;
    let mut store = RootCertStore::empty();
    roots.iter().try_for_each(|root| store.add(root.clone()))?;
    Ok(roots)
}

pub fn read_client_certificate(settings: &Settings, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let Some(path) = &settings.download_client_cert else {
        ensure!(settings.download_client_key.is_none(), "download_client_key needs its download_client_cert");
        return Ok(None);
    };
    let key_path = settings.download_client_key.as_ref().unwrap_or(path);
    let chain =
        read_certificates(path).with_context(|| format!("cannot use download_client_cert {}", path.display()))?;
    let unusable_key = || format!("cannot use the client certificate's key in {}", key_path.display());
    let key = read_key(key_path).with_context(unusable_key)?;
    let certified = CertifiedKey::from_der(chain, key, provider).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            anyhow!("it is not the key of the first certificate in {}", path.display())
        }
        other => other.into(),
    });
    certified.map(Some).with_context(unusable_key)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>()?;
    ensure!(
        !certificates.is_empty(),
        "it holds no PEM certificate (`openssl x509 -inform der` converts DER, and `openssl pkcs12 -nodes` a .p12 or .pfx)"
    );
    Ok(certificates)
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let text = read(path)?;
    if memchr::memmem::find(&text, b"ENCRYPTED").is_some() {
        bail!("it is encrypted (`openssl pkey` takes the password off)");
    }
    PrivateKeyDer::from_pem_slice(&text)
        .map_err(|_| anyhow!("it holds no PEM private key (download_client_key names another file)"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let text = std::fs::read(path)?;
    Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec())
}
