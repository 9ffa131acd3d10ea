//! The keys of a request from `method` on, computed as far ahead as they can be.

use std::sync::{Arc, OnceLock};

use url::Url;

use super::{Draft, count_null};
use crate::extract::literal::Literal;
use crate::extract::query_string::{self, Params};
use crate::extract::record::Record;
use crate::extract::scope::{Scope, Site};
use crate::model::{Request, RequestOptions};

pub struct Options {
    /// The keys whose values are known at load.
    pub fixed: Draft,
    /// The others, each under its site's name.
    pub computed: Vec<(Site, Literal)>,
    /// Whether the fields that the page's request carried pass on.
    passes_fields: bool,
    /// What every page shares, if nothing is computed or inherited.
    shared: OnceLock<Prepared>,
}

/// All of a request but its URL.
#[derive(Clone)]
pub struct Prepared {
    pub(super) details: Arc<RequestOptions>,
    pub(super) priority: i32,
    /// A form sent by GET, which replaces the URL's query.
    pub(super) form_query: Option<String>,
    pub(super) query: Params,
}

impl Options {
    pub fn new(fixed: Draft, computed: Vec<(Site, Literal)>, passes_fields: bool) -> Self {
        Self { fixed, computed, passes_fields, shared: OnceLock::new() }
    }

    pub fn computes(&self, key: &str) -> bool {
        self.computed.iter().any(|(site, _)| *site.name == *key)
    }

    pub fn may_render(&self) -> bool {
        self.fixed.details.render.is_some() || self.computes("render")
    }

    /// `scope` is one that `record` has bound. `None`, once counted, if a null or an error means no request.
    pub fn prepare(&self, record: &Record, site: &Site, scope: &Scope) -> Option<Prepared> {
        let parent = scope.context.request;
        let inherits = parent.is_some_and(|parent| Draft::inherits_from(&parent.details, self.passes_fields));
        if !inherits && self.computed.is_empty() && !self.fixed.has_null && record.fields().next().is_none() {
            return Some(self.shared.get_or_init(|| self.fixed.clone().finish(None, false)).clone());
        }
        Some(self.draft(record, site, scope)?.finish(parent, self.passes_fields))
    }

    pub(super) fn draft(&self, record: &Record, site: &Site, scope: &Scope) -> Option<Draft> {
        let mut draft = self.fixed.clone();
        for (key, literal) in &self.computed {
            let set = || key.check(scope.context, literal.render(scope).and_then(|one| draft.set(&key.name, &one)));
            let (set, is_doubtful) = scope.context.doubting(set);
            set?;
            if let Some(meta) = draft.details.meta.as_ref().filter(|_| is_doubtful && *key.name == *"meta") {
                let nulls = meta.iter().filter(|(_, value)| value.is_null());
                draft.details.unknown_meta = nulls.map(|(name, _)| format!("meta.{name}").into()).collect();
            }
            // `set` has taken all of `meta` for partial if any of it is, but a table that is written out tells which.
            if let (Literal::Table(members), "meta", false) = (literal, &*key.name, draft.details.partial.is_empty()) {
                let partial = members.iter().filter(|(_, member)| member.render(scope).is_ok_and(|one| one.has_null));
                draft.details.partial = partial.map(|(name, _)| format!("meta.{name}").into()).collect();
                scope.context.take_deferred_errors();
            }
        }
        if draft.has_null {
            count_null(site, scope.context);
            return None;
        }
        draft.details.fields = record.export(scope, None);
        let fields = record.fields().map(|field| &field.name);
        draft.details.partial.extend(fields.filter(|name| scope.partial.contains(name)).cloned());
        Some(draft)
    }
}

impl Prepared {
    pub fn callback(&self) -> Option<&crate::model::Name> {
        self.details.callback.as_ref()
    }

    pub fn is_submission(&self) -> bool {
        self.details.method.as_deref().is_some_and(|method| method != "HEAD")
    }

    pub fn renders(&self) -> bool {
        self.details.render.is_some()
    }

    /// A request for `url`, one level below `parent`.
    pub fn request(&self, mut url: Url, parent: Option<&Request>) -> Request {
        if let Some(form) = &self.form_query {
            query_string::replace(&mut url, form);
        }
        query_string::set_in_url(&mut url, &self.query);
        let depth = parent.map_or(0, |parent| parent.depth.saturating_add(1));
        Request { depth, priority: self.priority, ..Request::new(url, self.details.clone()) }
    }
}
