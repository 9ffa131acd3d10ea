//! Intermediate certificates that a server leaves out, and that browsers fetch from the address in its certificate.
//!
//! What is fetched only ever stands between the server's certificate and a root that was trusted before.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::OnceCell;
use url::Url;
use x509_cert::Certificate;
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::{Decode, Reader, SliceReader};
use x509_cert::ext::pkix::AuthorityInfoAccessSyntax;
use x509_cert::ext::pkix::name::GeneralName;

use crate::downloader::handler::Error;
use crate::downloader::handler::http::error::cause;
use crate::model::{Failure, FailureKind};

const CA_ISSUERS: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.48.2");
const MAX_ADDRESSES: usize = 1000;
/// The most certificates of one chain that are looked at.
const MAX_CHAIN: usize = 16;

type Chain = Vec<CertificateDer<'static>>;

/// What each issuer's address gave.
#[derive(Debug, Default)]
pub struct Issuers(Mutex<HashMap<Url, Fetched>>);

type Fetched = Arc<OnceCell<Result<Chain, Failure>>>;

/// Carries the address of a missing issuer out of the verifier, which cannot wait for the network.
#[derive(Debug, thiserror::Error)]
#[error("an issuer's certificate is missing")]
pub struct MissingIssuer(pub Url);

/// The address to fetch, if that is why a handshake failed.
pub fn missing_in(error: &(dyn std::error::Error + 'static)) -> Option<Url> {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = cause(error)? else { return None };
    other.0.downcast_ref().map(|MissingIssuer(url)| url.clone())
}

impl Issuers {
    /// Keeps what `download` gives as the certificates at `url`, unless known. Only a passing fault is retried.
    pub async fn fetch(
        &self,
        url: &Url,
        download: impl Future<Output = Result<bytes::Bytes, Error>>,
    ) -> Result<(), Error> {
        let cell = {
            let mut known = self.0.lock();
            if known.len() >= MAX_ADDRESSES && !known.contains_key(url) {
                known.clear();
            }
            known.entry(url.clone()).or_default().clone()
        };
        let explain = |cause: &dyn std::fmt::Display| {
            let message = format!(
                "the server sends no intermediate certificate, and fetching it failed: {cause} \
                 (download_ca_file can supply it)"
            );
            Failure::new(FailureKind::Tls, message)
        };
        let fetched = cell.get_or_try_init(|| async {
            match download.await.map(|body| read_certificates(&body)) {
                Ok(chain) if chain.is_empty() => Ok(Err(explain(&"its address holds no certificate"))),
                Ok(chain) => Ok(Ok(chain)),
                Err(Error::Lasting(failure)) => Ok(Err(explain(&failure))),
                Err(Error::Transient(failure) | Error::Proxy(failure)) => Err(Error::Transient(explain(&failure))),
                Err(other) => Err(other),
            }
        });
        fetched.await?.as_ref().map(drop).map_err(|failure| Error::Lasting(failure.clone()))
    }

    /// The intermediates that were `sent`, with the fetched ones that they lack, and the next address to fetch.
    pub fn complete(&self, leaf: &CertificateDer<'_>, sent: &[CertificateDer<'_>]) -> (Chain, Option<Url>) {
        let mut chain: Chain =
            sent.iter().take(MAX_CHAIN).map(|certificate| certificate.clone().into_owned()).collect();
        let parse = |certificate: &CertificateDer<'_>| Certificate::from_der(certificate).ok();
        let mut parsed: Vec<_> = parse(leaf).into_iter().chain(chain.iter().filter_map(parse)).collect();
        let mut unfetched = None;
        for at in 0..MAX_CHAIN {
            let Some(certificate) = parsed.get(at) else { break };
            let issuer = certificate.tbs_certificate().issuer();
            let has_issuer = parsed.iter().any(|other| other.tbs_certificate().subject() == issuer);
            let Some(url) = issuer_address(certificate).filter(|_| !has_issuer) else { continue };
            match self.0.lock().get(&url).and_then(|cell| cell.get()) {
                Some(Ok(fetched)) => {
                    parsed.extend(fetched.iter().filter_map(parse));
                    chain.extend(fetched.iter().cloned());
                }
                _ => unfetched = unfetched.or(Some(url)),
            }
        }
        (chain, unfetched)
    }
}

/// Authorities must publish over plain HTTP, since checking an HTTPS server could need the same certificate.
fn issuer_address(certificate: &Certificate) -> Option<Url> {
    let (_, access) = certificate.tbs_certificate().get_extension::<AuthorityInfoAccessSyntax>().ok()??;
    access.0.iter().filter(|entry| entry.access_method == CA_ISSUERS).find_map(|entry| match &entry.access_location {
        GeneralName::UniformResourceIdentifier(text) => {
            Url::parse(text.as_str()).ok().filter(|url| url.scheme() == "http")
        }
        _ => None,
    })
}

/// Authorities publish one certificate in DER, a PKCS #7 bundle, or now and then PEM.
fn read_certificates(body: &[u8]) -> Chain {
    let candidates = bundled(body).unwrap_or_default().into_iter().chain([body]).map(|der| der.to_vec().into());
    let candidates = candidates.chain(CertificateDer::pem_slice_iter(body).map_while(Result::ok));
    candidates.filter(|der: &CertificateDer<'_>| Certificate::from_der(der).is_ok()).take(MAX_CHAIN).collect()
}

/// The path is `ContentInfo.content`, then `SignedData.certificates` (RFC 2315).
fn bundled(body: &[u8]) -> Option<Vec<&[u8]>> {
    [1, 0, 3].into_iter().try_fold(elements(body)?, |siblings, index| elements(siblings.get(index)?))
}

/// The encoded elements inside a DER value.
fn elements(value: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = SliceReader::new(AnyRef::from_der(value).ok()?.value()).ok()?;
    Some(std::iter::from_fn(|| reader.tlv_bytes().ok()).collect())
}
