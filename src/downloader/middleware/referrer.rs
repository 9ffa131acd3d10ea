//! How much of a page's URL its links tell the next site (W3C Referrer Policy).

use std::sync::Arc;

use http::HeaderValue;
use http::header::{REFERER, REFERRER_POLICY};
use url::{Position, Url};

use super::origins::origin;
use crate::model::{Action, Outgoing, Request, RequestMiddleware, Response, holds_secret};
use crate::settings::ReferrerPolicy;
use crate::settings::Settings;

/// Browsers send only the origin of a longer URL, since servers refuse long headers.
const MAX_LENGTH: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Extent {
    Nothing,
    Origin,
    Full,
}

pub struct Referrers {
    /// `None` sends none, whatever a page says.
    policy: Option<ReferrerPolicy>,
}

impl Referrers {
    pub fn new(settings: &Settings) -> Self {
        let policy = settings.referrer_policy;
        Self { policy: (settings.referer_enabled && policy != ReferrerPolicy::NoReferrer).then_some(policy) }
    }

    pub fn set(&self, parent: &Response, children: &mut [Request]) {
        let Some(configured) = self.policy.filter(|_| !children.is_empty()) else { return };
        let page = parent.url();
        if !matches!(page.scheme(), "http" | "https") {
            return;
        }
        let stated = parent.headers.get_all(REFERRER_POLICY).iter().filter_map(|value| value.to_str().ok());
        let mut stated =
            stated.flat_map(|value| value.split(',')).filter_map(|word| ReferrerPolicy::from_word(word.trim()));
        let policy = stated.next_back().unwrap_or(configured);

        let (page_origin, path) = (origin(page), &page[Position::BeforePath..Position::AfterQuery]);
        // A page may ask for any policy, but that does not hand a key in its URL to other sites.
        let is_secret = holds_secret(path.as_bytes());
        let (mut full, mut short): (Option<Arc<str>>, Option<Arc<str>>) = (None, None);
        for child in children {
            let is_same_origin = origin(&child.url) == page_origin;
            child.referrer = match extent(policy, is_same_origin, is_downgrade(page, &child.url)) {
                Extent::Nothing => None,
                Extent::Full if page.as_str().len() <= MAX_LENGTH && (is_same_origin || !is_secret) => {
                    Some(full.get_or_insert_with(|| [&page_origin, path].concat().into()).clone())
                }
                _ => Some(short.get_or_insert_with(|| [&page_origin, "/"].concat().into()).clone()),
            };
        }
    }
}

fn is_downgrade(from: &Url, to: &Url) -> bool {
    from.scheme() == "https" && to.scheme() != "https"
}

fn extent(policy: ReferrerPolicy, is_same_origin: bool, is_downgrade: bool) -> Extent {
    use ReferrerPolicy::*;
    match policy {
        NoReferrerWhenDowngrade | StrictOrigin | StrictOriginWhenCrossOrigin if is_downgrade => Extent::Nothing,
        SameOrigin | OriginWhenCrossOrigin | StrictOriginWhenCrossOrigin if is_same_origin => Extent::Full,
        NoReferrerWhenDowngrade | UnsafeUrl => Extent::Full,
        Origin | StrictOrigin | OriginWhenCrossOrigin | StrictOriginWhenCrossOrigin => Extent::Origin,
        NoReferrer | SameOrigin => Extent::Nothing,
    }
}

impl RequestMiddleware for Referrers {
    fn name(&self) -> &str {
        "referrer"
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        if let Some(Ok(referrer)) = outgoing.request.referrer.as_deref().map(HeaderValue::from_str) {
            outgoing.headers.entry(REFERER).or_insert(referrer);
        }
        Action::Continue
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn referrers(stated: Option<&'static str>) -> [String; 3] {
        let get = |url: &str| Request::get(url.parse().unwrap());
        let mut page = Response::saved(get("https://u:p@a.test/p?q#f"), "");
        page.headers.extend(stated.map(|policy| (REFERRER_POLICY, HeaderValue::from_static(policy))));
        let mut children = ["https://a.test/", "https://b.test/", "http://a.test/"].map(get);
        Referrers::new(&Settings::default()).set(&page, &mut children);
        children.map(|child| child.referrer.as_deref().unwrap_or_default().to_owned())
    }

    #[test]
    fn by_default_other_sites_learn_only_the_origin() {
        assert_eq!(referrers(None), ["https://a.test/p?q", "https://a.test/", ""]);
    }

    #[test]
    fn the_last_known_policy_of_the_page_wins() {
        assert_eq!(referrers(Some("origin, same-origin, unknown")), ["https://a.test/p?q", "", ""]);
        assert_eq!(referrers(Some("origin")), ["https://a.test/"; 3]);
    }
}
