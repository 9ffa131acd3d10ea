//! Following redirects, one hop at a time, so that each hop meets every rule again.

use std::sync::Arc;

use http::header::LOCATION;
use http::{HeaderMap, StatusCode};
use percent_encoding::{CONTROLS, percent_encode};
use url::Url;

use super::auth::pass_on_login;
use super::origins::origin;
use super::referrer::Referrers;
use crate::downloader::handler::http::is_redirect;
use crate::model::{Action, Failure, FailureKind, Request, RequestOptions, Response, ResponseMiddleware};
use crate::settings::Settings;

/// Whether `request` follows a redirect, and does so whatever its status.
pub fn follows_all(settings: &Settings, request: &Request) -> bool {
    let is_handled = |status: &u16| (300..400).contains(status);
    follows_any(settings, request) && !request.details.handle_httpstatus_list.iter().any(is_handled)
}

fn follows_any(settings: &Settings, request: &Request) -> bool {
    settings.redirect_enabled && !request.details.dont_redirect
}

/// Whether the status and headers make a redirect that `request` follows.
pub fn is_followed(settings: &Settings, request: &Request, status: StatusCode, headers: &HeaderMap) -> bool {
    is_redirect(status, headers)
        && follows_any(settings, request)
        && !request.details.handle_httpstatus_list.contains(&status.as_u16())
}

/// Where the `Location` of an answer to `from` leads. Raw bytes in it are kept, as escapes.
pub fn location(from: &Url, headers: &HeaderMap) -> Result<Url, Failure> {
    let raw = headers.get(LOCATION).map(|value| value.as_bytes().trim_ascii()).unwrap_or_default();
    let refusal = |message: String| Failure::new(FailureKind::Redirect, message);
    match from.join(&percent_encode(raw, CONTROLS).to_string()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(url) => {
            Err(refusal(format!("it redirects to a {:.20}: URL, and only http and https are followed", url.scheme())))
        }
        Err(error) => Err(refusal(format!("it redirects to an invalid URL ({error})"))),
    }
}

/// Refuses the hop with this number, from 1, if it is one too many.
pub fn check_hops(settings: &Settings, hop: usize) -> Result<(), Failure> {
    let limit = settings.redirect_max_times;
    if hop <= limit as usize {
        return Ok(());
    }
    Err(Failure::new(FailureKind::Redirect, format!("it redirects more than {limit} times (redirect_max_times)"))
        .as_gap())
}

pub struct Redirects {
    settings: Arc<Settings>,
    referrers: Arc<Referrers>,
}

impl Redirects {
    pub fn new(settings: Arc<Settings>, referrers: Arc<Referrers>) -> Self {
        Self { settings, referrers }
    }

    /// The hop from `response` to `target`.
    pub fn follow(&self, response: &Response, mut target: Url, becomes_get: bool) -> Action {
        let previous = &response.request;
        if let Err(failure) = check_hops(&self.settings, previous.redirected_from.len() + 1) {
            return Action::Fail(failure);
        }
        if target.fragment().is_none() {
            target.set_fragment(previous.url.fragment());
        }
        let is_same_origin = origin(&target) == origin(&previous.url);
        pass_on_login(&previous.url, &mut target);

        let mut next = Request { url: target, referrer: None, ..previous.clone() };
        next.priority = next.priority.saturating_add(self.settings.redirect_priority_adjust);
        next.redirected_from.push(previous.url.clone());
        let details = &next.details;
        if !details.cookies.is_empty() || !details.headers.is_empty() || details.method.is_some() {
            carry_over(Arc::make_mut(&mut next.details), is_same_origin, becomes_get);
        }
        if previous.is_submission() {
            Arc::make_mut(&mut next.details).hop_of.get_or_insert(previous.fingerprint().0);
        }
        self.referrers.set(response, std::slice::from_mut(&mut next));
        log::debug!("Redirecting to {} from {}", next.shown_url(), previous.shown_url());
        Action::Redirect(Box::new(next))
    }
}

/// Takes out of `details` whatever must not make the hop.
fn carry_over(details: &mut RequestOptions, is_same_origin: bool, becomes_get: bool) {
    // They are in the jar by now, which knows where they may go.
    details.cookies.clear();
    if becomes_get {
        details.method = None;
        details.body.clear();
    }
    let has_body = !details.body.is_empty();
    details.headers.retain(|(name, value)| {
        let name = name.to_ascii_lowercase();
        if name.starts_with("content-") && (becomes_get || has_body) {
            return has_body;
        }
        is_same_origin
            || value.is_none()
            || name == "user-agent"
            || name == "proxy-authorization"
            || name.starts_with("accept")
    });
}

impl ResponseMiddleware for Redirects {
    fn name(&self) -> &str {
        "redirect"
    }

    fn on_response(&self, response: &mut Response) -> Action {
        if !is_followed(&self.settings, &response.request, response.status, &response.headers) {
            return Action::Continue;
        }
        let becomes_get = match (response.status.as_u16(), response.request.method()) {
            (_, "GET" | "HEAD") => false,
            (301 | 302, "POST") | (303, _) => true,
            _ => false,
        };
        match location(response.url(), &response.headers) {
            Ok(target) => self.follow(response, target, becomes_get),
            Err(failure) => Action::Fail(failure),
        }
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    fn hop(method: &str, status: u16, location: &[u8]) -> Request {
        let headers = ["Content-Type", "X-Key", "Accept"].map(|name| (name.to_owned(), Some("x".to_owned())));
        let details = RequestOptions {
            method: Some(method.into()),
            body: b"a".into(),
            headers: headers.into(),
            ..RequestOptions::default()
        };
        let mut response = Response::saved(Request::new("http://a.test/p#f".parse().unwrap(), details.into()), "");
        response.status = status.try_into().unwrap();
        response.headers.insert(LOCATION, HeaderValue::from_bytes(location).unwrap());
        let settings = Arc::new(Settings::default());
        match Redirects::new(settings.clone(), Referrers::new(&settings).into()).on_response(&mut response) {
            Action::Redirect(next) => *next,
            other => panic!("{other:?}"),
        }
    }

    fn header_names(request: &Request) -> Vec<&str> {
        request.details.headers.iter().map(|(name, _)| name.as_str()).collect()
    }

    #[test]
    fn methods_change_as_in_browsers() {
        for (method, status, expected) in
            [("POST", 301, "GET"), ("PUT", 302, "PUT"), ("PUT", 303, "GET"), ("POST", 308, "POST")]
        {
            let next = hop(method, status, b"/q");
            assert_eq!((next.method(), next.details.body.is_empty()), (expected, expected == "GET"));
        }
    }

    #[test]
    fn own_headers_stay_with_their_origin() {
        assert_eq!(header_names(&hop("POST", 302, b"/q")), ["X-Key", "Accept"]);
        assert_eq!(header_names(&hop("POST", 307, b"//a.test:81/")), ["Content-Type", "Accept"]);
    }

    #[test]
    fn raw_bytes_and_the_fragment_survive() {
        assert_eq!(hop("GET", 302, b"/caf\xe9 x").url.as_str(), "http://a.test/caf%E9%20x#f");
        assert_eq!(hop("GET", 302, "//bücher.test".as_bytes()).host(), "xn--bcher-kva.test");
    }
}
