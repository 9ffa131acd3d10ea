//! A login that needs what real ones need: a hidden token that matches a cookie, and then a session cookie.

use std::sync::LazyLock;

use bytes::Bytes;
use http::header::{COOKIE, LOCATION, SET_COOKIE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use minijinja::context;

use super::catalogue::{BOOKS, for_template};
use super::site::{parameter, with_status};
use super::templates::page;

const USER: &str = "reader";
const PASSWORD: &str = "practice";

static SESSION: LazyLock<String> = LazyLock::new(random_token);

pub(super) fn form(request: &Request<Bytes>) -> Response<Bytes> {
    let field = |name| parameter(request.body(), name).unwrap_or_default();
    let error = if request.method() != Method::POST {
        None
    } else if cookie(request, "csrf") != Some(&field("csrf_token")) {
        Some("The form's token does not match the cookie that came with it.")
    } else if field("username") != USER || field("password") != PASSWORD {
        Some("The user name or the password is wrong.")
    } else {
        return with_cookie("session", &SESSION, redirect("/account"));
    };
    let token = random_token();
    let values = context! { title => "Log in", user => USER, password => PASSWORD, token => token.as_str(), error };
    let status = if error.is_some() { StatusCode::FORBIDDEN } else { StatusCode::OK };
    with_cookie("csrf", &token, with_status(status, page("login.html", values)))
}

pub(super) fn account(request: &Request<Bytes>) -> Response<Bytes> {
    if cookie(request, "session") != Some(&SESSION) {
        return redirect("/login");
    }
    page("account.html", context! { title => "Your orders", books => for_template(BOOKS.iter().step_by(40)) })
}

fn random_token() -> String {
    format!("{:032x}", fastrand::u128(..))
}

fn cookie<'r>(request: &'r Request<Bytes>, name: &str) -> Option<&'r str> {
    let mut cookies = request.headers().get(COOKIE)?.to_str().ok()?.split(';');
    cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

fn with_cookie(name: &str, value: &str, mut response: Response<Bytes>) -> Response<Bytes> {
    let cookie = HeaderValue::try_from(format!("{name}={value}; Path=/; HttpOnly"));
    response.headers_mut().extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
    response
}

fn redirect(path: &'static str) -> Response<Bytes> {
    let mut response = with_status(StatusCode::SEE_OTHER, Response::default());
    response.headers_mut().insert(LOCATION, HeaderValue::from_static(path));
    response
}
