//! Which page answers which request.

use bytes::Bytes;
use http::{Request, Response, StatusCode};

pub(super) fn respond(request: &Request<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    match request.uri().path() {
        "/robots.txt" => *response.body_mut() = Bytes::from_static(b"User-agent: *\nDisallow: /admin/\n"),
        _ => *response.status_mut() = StatusCode::NOT_FOUND,
    }
    response
}
