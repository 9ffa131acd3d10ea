//! What one response or one redirect shows, with no memory of others.

use std::sync::LazyLock;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::document::{self, Document, Syntax};
use crate::model::{Fingerprint, Request, Response};

/// The headers with which Cloudflare and AWS WAF say that they answered in the site's place.
const CHALLENGE_HEADERS: [&str; 2] = ["cf-mitigated", "x-amzn-waf-action"];
/// Single sign-on wraps one return address in another, and each wrapping encodes it again.
const MAX_ENCODINGS: usize = 3;

/// The header that marks a challenge, if there is one.
pub fn challenge_header(headers: &HeaderMap) -> Option<&'static str> {
    CHALLENGE_HEADERS.into_iter().find(|name| headers.contains_key(*name))
}

/// If the page has a password field, a fingerprint of its visible text, which leaves out tokens that vary.
pub fn password_page(response: &Response) -> Option<Fingerprint> {
    static MENTION: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(r#"(?i-u)type\s*=\s*["']?password"#).expect("it is valid"));
    if !MENTION.is_match(&response.body) {
        return None;
    }
    let page = Document::html(document::decode(&response.body, response.content_type(), Syntax::Html).0).ok()?;
    let mut inputs = page.root().descendants().filter(|node| node.name() == "input");
    let has_field = inputs.any(|input| input.attr("type").is_some_and(|kind| kind.eq_ignore_ascii_case("password")));
    has_field.then(|| Fingerprint::of(page.root().text().as_bytes()))
}

/// Whether an address on the way to `hop` has, in its query, a page that was asked for before it.
pub fn carries_asked_page(hop: &Request) -> bool {
    let chain = || hop.redirected_from.iter().chain([&hop.url]);
    chain().enumerate().any(|(at, address)| chain().take(at).any(|asked| carries(address, asked)))
}

fn carries(address: &Url, asked: &Url) -> bool {
    let Some(query) = address.query().map(decoded) else { return false };
    let wanted = match asked.query() {
        _ if address.path() != asked.path() || address.host() != asked.host() => decoded(asked.path()),
        // One script may serve both the page and the sign-in form.
        Some(own_query) => decoded(&format!("{}?{own_query}", asked.path())),
        None => return false,
    };
    let wanted = wanted.trim_end_matches('/');
    let authority = &asked[url::Position::BeforeHost..url::Position::AfterPort];
    ["=", authority].into_iter().any(|before| {
        query.split(&format!("{before}{wanted}")).skip(1).any(|after| {
            let rest = after.strip_prefix('/').or((!wanted.is_empty()).then_some(after));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['?', '&', '#', ';']))
        })
    })
}

fn decoded(text: &str) -> String {
    (0..MAX_ENCODINGS)
        .fold(text.replace('+', " "), |text, _| percent_decode_str(&text).decode_utf8_lossy().replace('+', " "))
}

/// Whether an address that may not be fetched calls itself a sign-in page.
pub fn is_named_sign_in(url: &Url) -> bool {
    static NAME: LazyLock<regex::Regex> = LazyLock::new(|| {
        regex::Regex::new(r"(?i)(^|[-_./])((log|sign)[-_]?(in|on)|sso|auth|authorize)([./;]|$)").expect("it is valid")
    });
    NAME.is_match(&url[url::Position::BeforeHost..url::Position::AfterPath])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carried(address: &str, asked: &str) -> bool {
        let url = |path: &str| Url::parse("https://shop.test/").unwrap().join(path).unwrap();
        carries(&url(address), &url(asked))
    }

    #[test]
    fn a_return_address_is_found_however_it_is_wrapped() {
        for (address, asked) in [
            ("/login?next=/p/3", "/p/3"),
            ("/login?a=1&ReturnUrl=%2Fp%2F3%3Fq%3D1&b=2", "/p/3?q=1"),
            ("/login?next=/p/3/", "/p/3"),
            ("/login?next=/", "/"),
            ("//id.test/?go=%2Fcb%3Fto%3Dhttps%253A%252F%252Fshop.test%252Fcaf%2525C3%2525A9", "/café"),
            ("/index.php?do=login&to=%2Findex.php%3Fid%3D3", "/index.php?id=3"),
        ] {
            assert!(carried(address, asked), "{address}");
        }
    }

    #[test]
    fn a_lookalike_is_not_a_return_address() {
        for (address, asked) in
            [("/login?next=/p/30", "/p/3"), ("/t?next=/a/p/3", "/p/3"), ("/p/3?from=/p/3", "/p/3"), ("/t?a=&b=/c", "/")]
        {
            assert!(!carried(address, asked), "{address}");
        }
    }
}
