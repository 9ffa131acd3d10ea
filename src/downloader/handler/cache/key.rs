//! What an entry is found by. Caches on users' disks depend on every byte that is hashed here.

use http::header::RANGE;

use crate::model::{Fingerprint, Request};

#[derive(Clone, Copy)]
pub struct Key {
    pub whole: Fingerprint,
    /// Version 0.1 left most of a request's own headers out of its keys. This is the key that it gave, if that differs.
    pub older: Option<Fingerprint>,
}

impl Key {
    /// The request's fingerprint, with whatever else the spider uses to get different pages from one URL.
    pub fn of(request: &Request) -> Self {
        let details = &request.details;
        let (selectors, others): (Vec<_>, Vec<_>) = details.headers.iter().partition(|(name, _)| is_selector(name));
        // A page changes with a login, and with a redirect that sets a cookie and comes back.
        let earlier_hops = request.redirected_from.iter().filter(|&url| *url == request.url).count();
        let history = (request.forms_sent, details.hop_of, earlier_hops);
        let render = details.render.as_ref().map(crate::model::Render::without_places);
        let base = digest(request.fingerprint(), &(&details.cookiejar, render, selectors, history));
        if others.is_empty() && details.cookies.is_empty() {
            return Self { whole: base, older: None };
        }
        let mut others: Vec<_> = others.iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
        others.sort();
        Self { whole: digest(base, &(others, &details.cookies)), older: Some(base) }
    }
}

fn is_selector(name: &str) -> bool {
    name.eq_ignore_ascii_case(RANGE.as_str()) || name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("accept"))
}

fn digest(start: Fingerprint, more: &impl serde::Serialize) -> Fingerprint {
    Fingerprint::of(&[&start.0[..], &serde_json::to_vec(more).expect("it is plain data")].concat())
}
