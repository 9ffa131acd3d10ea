//! Links made absolute as a browser makes them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use url::{Position, Url};

use crate::model::without_login;

/// Why a link leads to no request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotALink {
    /// It is `mailto:`, `javascript:` or the like.
    OtherScheme,
    /// It is no URL at all.
    Invalid,
}

/// What a page's links are relative to.
#[derive(Clone, Debug)]
pub struct LinkBase {
    page: Url,
    /// What `<base href>` says.
    declared: Option<Url>,
    encoding: &'static Encoding,
}

impl LinkBase {
    /// The base of the page at `page`, which was written in `encoding`. Links can become items, so they get no login.
    pub fn new(page: &Url, base_href: Option<&str>, encoding: &'static Encoding) -> Self {
        let mut base = Self { page: without_login(page), declared: None, encoding: encoding.output_encoding() };
        base.declared = base_href.and_then(|href| base.resolve(href)).filter(|url| !url.cannot_be_a_base());
        base
    }

    /// The URL that relative links start from.
    pub fn url(&self) -> &Url {
        self.declared.as_ref().unwrap_or(&self.page)
    }

    pub(super) fn page(&self) -> &Url {
        &self.page
    }

    pub(super) fn encoding(&self) -> &'static Encoding {
        self.encoding
    }

    /// The absolute form of `link`, whatever its scheme.
    pub fn resolve(&self, link: &str) -> Option<Url> {
        let base = self.url();
        // Parsing a host costs more than all the rest, and most absolute links have the page's own.
        let link = match link.strip_prefix(&base[..Position::BeforePath]) {
            Some(path) if base.has_host() && is_plain_path(path) => path,
            _ => link,
        };
        if self.encoding == UTF_8 || link.is_ascii() {
            return base.join(link).ok();
        }
        let encode: &dyn Fn(&str) -> Cow<'_, [u8]> = &|query| encode_query(query, self.encoding).into();
        Url::options().base_url(Some(base)).encoding_override(Some(encode)).parse(link).ok()
    }

    /// The absolute form of `link`, if it can be requested.
    pub fn link(&self, link: &str) -> Result<Url, NotALink> {
        match self.resolve(link) {
            Some(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Some(_) => Err(NotALink::OtherScheme),
            None => Err(NotALink::Invalid),
        }
    }
}

/// Whether `path` starts with one slash, so that on its own it cannot be taken for `//host`.
fn is_plain_path(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/'] | [b'/', b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'?', ..])
}

/// A character that the encoding lacks goes as an escaped character reference, so that it cannot split the query.
fn encode_query(query: &str, encoding: &'static Encoding) -> Vec<u8> {
    if let (bytes, _, false) = encoding.encode(query) {
        return bytes.into_owned();
    }
    let encode = |c: char| match encoding.encode(c.encode_utf8(&mut [0; 4])) {
        (bytes, _, false) => bytes.into_owned(),
        _ => format!("%26%23{}%3B", u32::from(c)).into_bytes(),
    };
    query.chars().flat_map(encode).collect()
}

#[cfg(test)]
mod tests {
    use encoding_rs::{UTF_8, UTF_16LE, WINDOWS_1252};
    use url::Url;

    use super::super::testing::soup;
    use super::{LinkBase, NotALink};

    #[test]
    fn follows_the_base_element_and_the_pages_encoding() {
        let page = Url::parse("http://shop.test/a/b").unwrap();
        let link = |href, encoding, link| LinkBase::new(&page, href, encoding).link(link).map(String::from);
        assert_eq!(link(Some("/x/"), UTF_8, " y\n").unwrap(), "http://shop.test/x/y");
        assert_eq!(link(Some("javascript:;"), UTF_8, "y").unwrap(), "http://shop.test/a/y");
        assert_eq!(link(None, WINDOWS_1252, "é?é=ő").unwrap(), "http://shop.test/a/%C3%A9?%E9=%26%23337%3B");
        assert_eq!(link(None, UTF_16LE, "?é").unwrap(), "http://shop.test/a/b?%C3%A9");
        assert_eq!(link(None, UTF_8, "mailto:a@shop.test"), Err(NotALink::OtherScheme));
        assert_eq!(link(None, UTF_8, "http://["), Err(NotALink::Invalid));
    }

    #[test]
    fn agrees_with_the_general_parser() {
        let mut rng = fastrand::Rng::with_seed(7);
        let pieces =
            ["/", "/", "a", "b.html", ".", "..", "%2e", "?", "#", ":", "@", "\\", "\t", " ", "é", "'", "0", "="];
        for page in ["http://shop.test/a/b/c?q#f", "https://u:p@shop.test:8443/", "http://127.0.0.1:81/a//"] {
            let page = Url::parse(page).unwrap();
            let base = LinkBase::new(&page, None, UTF_8);
            for _ in 0..10_000 {
                let origin = if rng.bool() { &page[..url::Position::BeforePath] } else { "" };
                let link = origin.to_owned() + &soup(&mut rng, &pieces, 7);
                assert_eq!(base.resolve(&link), base.page().join(&link).ok(), "{link:?}");
            }
        }
    }
}
