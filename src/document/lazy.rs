//! A page whose tree is built only as far as it is read.
//!
//! Most fields lie in a page's first half, before its recommendations and its footer. So the tree stops where the
//! earlier pages' queries did, and whatever looks further gets the whole tree, in which every node keeps its id.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use super::html;
use super::links::{Link, scan_links};
use super::node::{Node, NodeId};
use super::query::{Match, Query, QueryError};
use super::reach::Reach;
use super::tag::TagSet;
use super::tree::{Document, TooLarge};

pub struct LazyDocument {
    /// The page's beginning, or all of it.
    parsed: Document,
    rest: Option<Rest>,
    reach: Option<Arc<Reach>>,
}

/// What follows the part that was parsed.
struct Rest {
    /// Where it starts in the source.
    start: usize,
    /// No element with one of these tags is still open, or starts in the rest.
    finished: TagSet,
    whole: OnceLock<Result<Document, TooLarge>>,
}

impl From<Document> for LazyDocument {
    fn from(parsed: Document) -> Self {
        Self { parsed, rest: None, reach: None }
    }
}

impl LazyDocument {
    /// Parses as much HTML as `reach` expects to be read, and tells it how much then is.
    pub fn html(source: Arc<str>, reach: &Arc<Reach>) -> Result<Self, TooLarge> {
        let Some(stop) = reach.next_stop(&source) else { return Document::html(source).map(Self::from) };
        let (tree, end) = html::parse_until(&source, Some(stop))?;
        let rest = end.map(|start| Rest { start, finished: stop.finished, whole: OnceLock::new() });
        rest.iter().for_each(|_| reach.count_stop());
        Ok(Self { parsed: Document::new(source, tree, false), rest, reach: Some(reach.clone()) })
    }

    /// The whole page, unless it turns out too large, which [`LazyDocument::failure`] then tells.
    pub fn whole(&self) -> &Document {
        let Some(rest) = &self.rest else { return &self.parsed };
        let whole = rest.whole.get_or_init(|| {
            self.reach.iter().for_each(|reach| reach.count_miss());
            Document::html(self.parsed.source.clone())
        });
        whole.as_ref().unwrap_or(&self.parsed)
    }

    pub fn failure(&self) -> Option<TooLarge> {
        self.rest.as_ref()?.whole.get()?.as_ref().err().copied()
    }

    /// As much of the page as has been parsed, which includes every node that has been found.
    pub fn so_far(&self) -> &Document {
        let whole = self.rest.as_ref().and_then(|rest| rest.whole.get()?.as_ref().ok());
        whole.unwrap_or(&self.parsed)
    }

    pub fn is_whole(&self) -> bool {
        self.unread().is_none()
    }

    /// A node with all that is inside it, but perhaps not what follows it.
    pub fn subtree(&self, id: NodeId) -> Node<'_> {
        let node = self.so_far().node(id);
        if self.is_whole() || has_ended(node) { node } else { self.whole().node(id) }
    }

    /// The `href` of the page's first `base` that has one. No `base` is ever left in the rest.
    pub fn base_href(&self) -> Option<Cow<'_, str>> {
        self.parsed.base_href()
    }

    /// Like [`scan_links`], which it uses only for what has no tree yet.
    pub fn links<'d>(&'d self, tags: &[String], attrs: &[String], mut visit: impl FnMut(Link<'d>)) {
        self.so_far().root().links(tags, attrs, |_, link| visit(link));
        if let Some(rest) = self.unread() {
            scan_links(&self.parsed.source[rest.start..], tags, attrs, visit);
        }
    }

    /// Like [`Query::for_each`] on the whole page. A node that it gives may be read as a [`LazyDocument::subtree`].
    pub fn select<'d>(
        &'d self,
        query: &Query,
        context: NodeId,
        mut visit: impl FnMut(Match<'d>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        let Some((reach, extent)) = self.reach.as_ref().zip(query.extent()) else {
            return query.for_each(self.whole().node(context), visit);
        };
        let mut visit = |node: Node<'d>, found| visit(found).map_break(|()| reach.extend_to(node));
        let (mut given, mut flow) = (0_usize, ControlFlow::Continue(()));
        if let Some(rest) = self.unread() {
            let (context, mut is_cut_off) = (self.parsed.node(context), false);
            query.run(context, &mut |node, found| {
                is_cut_off = !has_ended(node);
                if is_cut_off {
                    return ControlFlow::Break(());
                }
                given += 1;
                flow = visit(node, found);
                flow
            })?;
            let has_no_more = extent.stays_inside && has_ended(context)
                || extent.containers.is_some_and(|containers| containers.is_subset(rest.finished));
            if flow.is_break() || has_no_more && !is_cut_off {
                return Ok(());
            }
        }
        let context = self.whole().node(context);
        query.run(context, &mut |node, found| {
            match given.checked_sub(1) {
                Some(left) => given = left,
                None => flow = visit(node, found),
            }
            flow
        })?;
        if flow.is_continue() && (context.parent().is_none() || !extent.stays_inside) {
            extent.containers.into_iter().for_each(|containers| reach.include_all(containers));
        }
        Ok(())
    }

    fn unread(&self) -> Option<&Rest> {
        self.rest.as_ref().filter(|rest| rest.whole.get().is_none())
    }
}

/// Whether a node of a page's beginning is followed by another, so that nothing more goes into it.
fn has_ended(node: Node<'_>) -> bool {
    (node.slot().end as usize) < node.document.tree.slots.len()
}
