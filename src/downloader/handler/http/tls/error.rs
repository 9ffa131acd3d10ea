//! TLS errors in plain words, each with what to do about it.

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError};

use super::issuers::MissingIssuer;
use crate::downloader::handler::Error;
use crate::downloader::handler::http::error::{cause, plain_words};
use crate::model::FailureKind;

const NO_COMMON_CIPHER: &str = "the server refused the TLS handshake: it wants a client certificate \
    (download_client_cert), or has only what crawl does not speak (TLS 1.0 or 1.1, CBC ciphers, RSA key exchange); \
    reach such a server through a proxy that makes its own TLS connection, such as mitmproxy";

/// The error of a handshake that failed.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> Error {
    let message = match cause::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(problem)) => format!(
            "the TLS certificate {} (download_verify_certificates = false skips the check)",
            certificate_problem(problem)
        ),
        Some(rustls::Error::InvalidMessage(_)) => "the server does not speak TLS; try http://".to_owned(),
        Some(
            rustls::Error::PeerIncompatible(_)
            | rustls::Error::AlertReceived(
                AlertDescription::ProtocolVersion
                | AlertDescription::HandshakeFailure
                | AlertDescription::InsufficientSecurity,
            ),
        ) => NO_COMMON_CIPHER.to_owned(),
        _ => {
            let other =
                || Error::transient(FailureKind::Tls, format!("the TLS handshake failed: {}", plain_words(error)));
            return client_refused(error).unwrap_or_else(other);
        }
    };
    Error::lasting(FailureKind::Tls, message)
}

/// The error of a server that turns us away for our own certificate. In TLS 1.3 that comes after the handshake.
pub fn client_refused(error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    use AlertDescription::*;
    let message = match cause::<rustls::Error>(error)? {
        rustls::Error::AlertReceived(CertificateRequired) => {
            "the server wants a client certificate (download_client_cert, which goes only where credentials do)"
        }
        rustls::Error::AlertReceived(
            BadCertificate | UnknownCA | CertificateExpired | CertificateRevoked | CertificateUnknown | AccessDenied,
        ) => "the server refused the client certificate (download_client_cert)",
        _ => return None,
    };
    Some(Error::lasting(FailureKind::Tls, message))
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
        Other(other) if other.0.is::<MissingIssuer>() => "comes without its issuer's certificate".to_owned(),
        Other(other) if other.to_string().contains("CaUsedAsEndEntity") => {
            "is self-signed; download_ca_file can trust it".to_owned()
        }
        Revoked => "was revoked".to_owned(),
        other => format!("is not valid: {other}"),
    }
}
