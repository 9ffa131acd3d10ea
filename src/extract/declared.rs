//! What a spider file promises, as far as that can be told before the crawl.

use super::Extractor;
use super::callback::Callback;

impl Extractor {
    /// Whether a page that is fetched without fault can make an item with fields. An errback's fields do not count, nor
    /// do a program's, which are unknown.
    pub fn declares_fields(&self) -> bool {
        let follows = self.callbacks.iter().flat_map(|callback| &callback.follow);
        let requests =
            self.starts.iter().map(|start| &**start).chain(follows).map(|spec| (&spec.options, &spec.record));
        let mut requests = requests.chain(self.rules.iter().map(|rule| (&rule.options, &rule.record)));
        let mut of_sitemaps = self.sitemaps.iter().flat_map(|sitemaps| &sitemaps.rules);
        let has_fields = |name: Option<&str>, is_carrying: bool| {
            let named = self.callbacks.iter().filter(|callback| name == Some(&*callback.name));
            let mut with_also = named.flat_map(|callback| {
                std::iter::once(callback).chain(callback.also.iter().filter_map(|name| self.callback(name).ok()))
            });
            with_also.any(|callback| makes_fields(callback, is_carrying))
        };
        of_sitemaps.any(|(_, details)| has_fields(details.callback.as_deref(), false))
            || self
                .listed
                .as_ref()
                .is_some_and(|listed| has_fields(listed.prepared.callback().map(|name| &**name), false))
            || requests.any(|(options, record)| {
                let (details, is_carrying) = (&options.fixed.details, record.fields().next().is_some());
                if !options.computes("callback") {
                    return has_fields(details.callback.as_deref(), is_carrying);
                }
                let mut targets = self.callback_names().filter(|name| details.errback.as_deref() != Some(name));
                targets.any(|name| has_fields(Some(name), is_carrying))
            })
    }
}

fn makes_fields(callback: &Callback, is_carrying: bool) -> bool {
    callback.exec.is_none()
        && callback.makes_items(is_carrying)
        && (is_carrying || callback.record.fields().next().is_some())
}
