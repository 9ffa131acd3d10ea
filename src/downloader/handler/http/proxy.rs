//! A proxy's address and credentials, which are chosen together and never parted.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::model::{Fingerprint, redact};

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Http,
    Https,
    Socks5,
}

/// An HTTP, HTTPS or SOCKS5 proxy.
#[derive(Clone)]
pub struct Proxy {
    protocol: Protocol,
    pub(super) host: Host,
    pub(super) port: u16,
    /// The user name and the password.
    pub(super) login: Option<(Vec<u8>, Vec<u8>)>,
    /// Tells apart the connections of different proxies, and of different users of one.
    pub(super) identity: Fingerprint,
    name: String,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the proxy `{shown}` {why}")]
pub struct InvalidProxy {
    /// Its URL, without credentials.
    shown: String,
    why: &'static str,
}

impl Proxy {
    /// Reads a proxy URL, in which a missing scheme means `http`.
    pub fn parse(text: &str) -> Result<Self, InvalidProxy> {
        let invalid = |why| InvalidProxy { shown: redact(text).into_owned(), why };
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let (protocol, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Https, 443),
            "socks5" | "socks5h" => (Protocol::Socks5, 1080),
            _ => return Err(invalid("must start with http://, https:// or socks5://")),
        };
        // Split by hand, since passwords are often pasted with `@`, `/` or `#` unescaped.
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
        let url = Url::parse(&format!("proxy://{address}")).map_err(|_| invalid("is not a valid URL"))?;
        let host = Host::parse(url.host_str().unwrap_or_default()).map_err(|_| invalid("has no valid host"))?;
        let port = url.port().unwrap_or(default_port);
        let login = login.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (percent_decode_str(user).collect(), percent_decode_str(password).collect())
        });
        let name = format!("{host}:{port}");
        Ok(Self { protocol, host, port, login, identity: Fingerprint::of(text.as_bytes()), name })
    }

    /// Its host and port, as messages show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_socks(&self) -> bool {
        self.protocol == Protocol::Socks5
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.protocol == Protocol::Https
    }

    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        self.login.as_ref().map(|(user, password)| basic_credentials(user, password))
    }
}

/// The header value of Basic authentication.
pub fn basic_credentials(user: &[u8], password: &[u8]) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode([user, b":", password].concat());
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header");
    value.set_sensitive(true);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proxies_are_read_as_people_write_them() {
        let name = |text| Proxy::parse(text).unwrap().name;
        assert_eq!(name("proxy.test:3128"), "proxy.test:3128");
        assert_eq!(name("HTTPS://Proxy.test/"), "proxy.test:443");
        assert_eq!(name("socks5h://[::1]"), "[::1]:1080");
        let login = Proxy::parse("http://us%65r:p@ss/#1@proxy.test:80").unwrap().login.unwrap();
        assert_eq!(login, (b"user".to_vec(), b"p@ss/#1".to_vec()));
    }

    #[test]
    fn errors_hide_the_password() {
        for text in ["ftp://u:hunter2@proxy.test", "http://u:hunter2@proxy.test:port", "u:hunter2@"] {
            assert!(!Proxy::parse(text).err().unwrap().to_string().contains("hunter2"));
        }
    }
}
