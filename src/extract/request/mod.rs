//! Making requests: the one schema of `[[start]]` and `follow`.

mod draft;
mod keys;
mod options;
pub mod render;

use std::sync::Arc;

use minijinja::Value;
use url::Url;

pub use self::draft::{Draft, callback, cookies, headers};
pub use self::options::{Options, Prepared};
use super::data::{self, Element};
use super::literal::Literal;
use super::record::{self, Record};
use super::scope::{Context, Scope, Site};
use super::value::ValueSpec;
use super::{environment, steps};
use crate::document::{Node, Query};
use crate::extract::ValueError;
use crate::model::{Request, redact};
use crate::parse::{self, Click, LinkBase, NotALink};
use crate::stats::{Counter, Stats};
use crate::template::Rendered;

pub struct RequestSpec {
    pub site: Site,
    pub each: Option<ValueSpec>,
    pub record: Record,
    pub target: Target,
    pub options: Options,
}

/// Where the requests go.
pub enum Target {
    Links(ValueSpec),
    Url(Literal),
    /// `action` replaces the form's own.
    Form {
        form: Query,
        button: Button,
        action: Option<Literal>,
    },
}

/// The button that submits a form.
pub enum Button {
    First,
    Nothing,
    Selected(Query),
}

impl RequestSpec {
    /// Adds the requests of a `follow`.
    pub fn follow(&self, page: &Scope, out: &mut Vec<Request>) {
        let Some(each) = &self.each else { return self.make(page, None, out) };
        let records = record::records(each, page);
        let among = page.among(&records);
        for (index, this) in data::stream(records).enumerate() {
            self.make(&among, Some((this, index)), out);
        }
    }

    /// The requests of a `[[start]]`, each made only when it is asked for.
    pub fn start(
        self: Arc<Self>,
        stats: Arc<Stats>,
        now: Option<jiff::Timestamp>,
    ) -> impl Iterator<Item = Request> + Send {
        let records: Box<dyn Iterator<Item = _> + Send> = match &self.each {
            Some(each) => {
                let mut context = Context::new(&stats);
                context.fixed_now = now;
                let records = each.eval(&Scope::new(&context));
                if !records.is_true() {
                    let reason = "starts that gave no request, as their list was empty or null";
                    stats.skip(Counter::NullRequests, reason, self.site.shown());
                }
                Box::new(data::stream(records).enumerate().map(|(index, this)| Some((this, index))))
            }
            None => Box::new(std::iter::once(None)),
        };
        records.flat_map(move |record| {
            let mut requests = Vec::new();
            let mut context = Context::new(&stats);
            context.fixed_now = now;
            self.make(&Scope::new(&context), record, &mut requests);
            requests
        })
    }

    fn make(&self, outer: &Scope, record: Option<(Value, usize)>, out: &mut Vec<Request>) {
        let (scope, true) = self.record.bind(outer, record) else { return };
        let made = match &self.target {
            Target::Links(links) => self.request_links(links.eval(&scope), false, &scope, out),
            Target::Url(url) => self.request_url(url, &scope, out),
            Target::Form { form, button, action } => {
                self.submit(form, button, action.as_ref(), &scope).map(|request| out.extend(request))
            }
        };
        self.site.check(scope.context, made);
    }

    fn request_url(&self, url: &Literal, scope: &Scope, out: &mut Vec<Request>) -> Result<(), ValueError> {
        self.render_url(url, scope)?.map_or(Ok(()), |url| self.request_links(url, true, scope, out))
    }

    /// `None`, which is counted, if a null means that there is no request.
    fn render_url(&self, url: &Literal, scope: &Scope) -> Result<Option<Value>, ValueError> {
        let Rendered { value, has_null } = match url {
            Literal::Template(template) => template.render_url(scope)?,
            other => other.render(scope)?,
        };
        if has_null || is_no_link(&value) {
            count_null(&self.site, scope.context);
            return Ok(None);
        }
        Ok(Some(value))
    }

    fn request_links(
        &self,
        links: Value,
        is_url: bool,
        scope: &Scope,
        out: &mut Vec<Request>,
    ) -> Result<(), ValueError> {
        let mut links = data::one_or_many(links)?.filter(|link| !is_no_link(link)).peekable();
        if links.peek().is_none() {
            return Ok(());
        }
        let Some(prepared) = self.options.prepare(&self.record, &self.site, scope) else { return Ok(()) };
        let context = scope.context;
        for link in links {
            let text = match Element::of(&link).filter(|_| !is_url).map(steps::element_link) {
                Some(Some(text)) => text,
                Some(None) => {
                    let reason = format!("elements with no href, selected as links at {}", self.site.shown());
                    context.stats.skip(Counter::NoHref, &reason, context.shown_url());
                    continue;
                }
                None => steps::link_text(&link)?,
            };
            // Only a browser, or a spider that spells one out, has any use for a fragment.
            let text = if is_url || prepared.renders() { &text } else { without_fragment(&text) };
            let url = match context.page {
                Some(page) => resolve(page.base(), text, context),
                None => self.site.check(context, absolute(text, context.request.map(|request| &request.url))),
            };
            out.extend(url.map(|url| prepared.request(url, context.request)));
        }
        Ok(())
    }

    fn submit(
        &self,
        form: &Query,
        button: &Button,
        action: Option<&Literal>,
        scope: &Scope,
    ) -> Result<Option<Request>, ValueError> {
        let context = scope.context;
        let Some(page) = context.page.filter(|page| !page.root().is_none()) else { return Ok(None) };
        let first =
            |query, within: &Value| steps::gather(false, |take| steps::select(query, within, true, context, take));
        let found = find_form(form, page.root(), scope)?;
        let inside = Element::of(&found).ok_or("`from_form` matches no element")?;
        let form = std::iter::once(inside.node()).chain(inside.node().ancestors()).find(|node| node.name() == "form");
        let form = form.ok_or("`from_form` matches an element that is no form, nor inside one")?;
        let clicked;
        let click = match button {
            Button::First => Click::First,
            Button::Nothing => Click::Nothing,
            Button::Selected(query) => {
                // A button may stand outside its form, and name it in a `form` attribute.
                let record = scope.subject().filter(|record| !scope.is_page() && Element::of(record).is_some());
                let places =
                    record.cloned().into_iter().chain([inside.at(form), inside.at(inside.document.whole().root())]);
                let found =
                    places.map(|place| first(query, &place)).find(|found| !found.as_ref().is_ok_and(Value::is_none));
                clicked = found.transpose()?.unwrap_or_else(data::null);
                if ends_postbacks(&clicked, context) {
                    return Ok(None);
                }
                Click::Element(Element::of(&clicked).ok_or("`click` matches no button")?.node())
            }
        };
        let Some(mut draft) = self.options.draft(&self.record, &self.site, scope) else { return Ok(None) };
        let mut submission = parse::submit_form(form, click, &draft.take_form(), page.base())?;
        if let Some(action) = action {
            let Some(action) = self.render_url(action, scope)? else { return Ok(None) };
            let Some(mut url) = resolve(page.base(), &steps::link_text(&action)?, context) else { return Ok(None) };
            if submission.method == http::Method::GET {
                url.set_query(submission.url.query());
            }
            submission.url = url;
        }
        let url = draft.submit(submission)?;
        Ok(Some(draft.finish(context.request, true).request(url, context.request)))
    }
}

/// Whether this is the last page of a list that postbacks turn, on which the link to the next is gone or disabled.
fn ends_postbacks(clicked: &Value, context: &Context) -> bool {
    let is_idle =
        |link: Node| matches!(link.name(), "a" | "span") && link.attr("href").or(link.attr("onclick")).is_none();
    let fields = context.request.into_iter().flat_map(|request| url::form_urlencoded::parse(&request.details.body));
    Element::of(clicked)
        .is_none_or(|link| is_idle(link.node()) && !link.node().ancestors().any(|outer| outer.attr("href").is_some()))
        && { fields }.any(|(name, value)| name == parse::EVENT_TARGET && !value.is_empty())
}

/// The match in the record; or else the page's match around the record, or its first.
fn find_form(form: &Query, page: &Value, scope: &Scope) -> Result<Value, ValueError> {
    let select =
        |all, within: &Value| steps::gather(all, |take| steps::select(form, within, true, scope.context, take));
    let in_record = |record: &Value| match Element::of(record).is_some()
        || record.as_str().is_some_and(|text| text.contains('<'))
    {
        true => select(false, record),
        false => Ok(data::null()),
    };
    if let Some(own) = scope.own(&format!("form {form:p}"), in_record)? {
        return Ok(own);
    }
    let forms = select(true, page)?;
    let record = scope.subject().and_then(Element::of);
    let is_around =
        |form: &Value| Element::of(form).zip(record).is_some_and(|(form, record)| form.node().contains(record.node()));
    Ok(data::stream(forms.clone()).find(is_around).unwrap_or_else(|| data::get(&forms, &0.into())))
}

/// APIs end their pages with `null`, `""` or `false`.
fn is_no_link(value: &Value) -> bool {
    value.is_none()
        || value.as_str().is_some_and(|text| text.trim().is_empty())
        || value.kind() == minijinja::value::ValueKind::Bool
}

pub fn without_fragment(link: &str) -> &str {
    memchr::memchr(b'#', link.as_bytes()).map_or(link, |at| &link[..at])
}

/// The URL of a link on a page. One that cannot be requested is counted.
pub fn resolve(base: &LinkBase, link: &str, context: &Context) -> Option<Url> {
    match base.link(link) {
        Ok(url) => return Some(url),
        Err(NotALink::OtherScheme) => super::rules::skip_other_scheme(link, context.stats),
        Err(NotALink::Invalid) => {
            let example = std::fmt::from_fn(|f| write!(f, "{} on {}", data::quote(&redact(link)), context.shown_url()));
            context.stats.skip(Counter::InvalidLinks, "links with an invalid URL", example)
        }
    };
    None
}

/// A URL that has no page to be resolved against.
pub fn absolute(text: &str, base: Option<&Url>) -> Result<Url, ValueError> {
    let shown = || data::quote(&redact(&environment::hide_secrets(text)));
    match Url::options().base_url(base).parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(ValueError::invalid(format!("{} must start with http:// or https://", shown())))
        }
        Err(why) => Err(ValueError::invalid(format!("{} is not a valid URL: {why}", shown()))),
    }
}

fn count_null(site: &Site, context: &Context) {
    let reason = format!("requests not made because a value was null at {}", site.shown());
    let example = if context.request.is_some() { context.shown_url() } else { "a start request".into() };
    context.stats.skip(Counter::NullRequests, &reason, example);
}
