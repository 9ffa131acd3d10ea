//! `[[middlewares]]`, as implementations of the three middleware traits.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use minijinja::Value;

use super::literal::{Condition, Literal};
use super::page::Page;
use super::scope::{Context, RequestPart, Scope, Site};
use super::{data, environment, request};
use crate::model::{
    Action, Outgoing, Output, OutputMiddleware, Request, RequestMiddleware, Response, ResponseMiddleware, Secret,
};
use crate::stats::Stats;

pub struct Middleware {
    pub name: String,
    pub stats: Arc<Stats>,
    pub when: Option<Condition>,
    pub log: Option<(Site, Literal)>,
    /// Amounts, each under its counter's name.
    pub counters: Vec<(String, Site, Literal)>,
    /// `headers`, `cookies` and `proxy`, each under its site's name.
    pub changes: Vec<(Site, Literal)>,
    pub action: Option<fn(String) -> Action>,
    pub reason: String,
    /// Whether a template reads the lists `items` or `requests`, which cost a copy.
    pub reads_output: bool,
}

impl Middleware {
    fn holds(&self, scope: &Scope) -> bool {
        self.when.as_ref().is_none_or(|when| when.holds(scope))
    }

    /// Logs and counts if `when` holds, and says whether it did.
    fn applies(&self, scope: &Scope) -> bool {
        if !self.holds(scope) {
            return false;
        }
        if let Some((site, line)) = self.log.as_ref().filter(|_| log::log_enabled!(log::Level::Info)) {
            let line = line.value(scope).and_then(|line| Ok(data::text(&line)?.replace(char::is_control, " ")));
            site.check(scope.context, line).inspect(|line| log::info!("{}", environment::hide_secrets(line)));
        }
        for (counter, site, amount) in &self.counters {
            let amount = amount.value(scope).and_then(|amount| match amount.is_none() {
                true => Ok(0),
                false => u64::try_from(data::integer(&amount)?).map_err(|_| "a counter cannot go down".into()),
            });
            site.check(scope.context, amount).map(|amount| self.stats.add_named(counter, amount));
        }
        true
    }

    /// Makes the changes to a request, if the middleware `applies`.
    fn prepare(&self, outgoing: &mut Outgoing, applies: fn(&Self, &Scope) -> bool) -> Action {
        let rendered: Vec<_> = {
            let context = Context::of_request(&self.stats, &outgoing.request, Some(&outgoing.headers));
            let scope = Scope::new(&context);
            if !applies(self, &scope) {
                return Action::Continue;
            }
            self.changes.iter().map(|(site, literal)| (site, site.check(&context, literal.render(&scope)))).collect()
        };
        // A request must not go out without the header or the proxy that it was meant to have.
        for (site, rendered) in rendered {
            let changed = rendered.filter(|rendered| !rendered.has_null).and_then(|rendered| {
                let changed = change(outgoing, &site.name, &rendered.value);
                site.check(&Context::of_request(&self.stats, &outgoing.request, None), changed)
            });
            if changed.is_none() {
                return Action::Drop(format!("a null or an error in `{}` at {}", site.name, site.shown()));
            }
        }
        self.verdict(true)
    }

    fn verdict(&self, applies: bool) -> Action {
        self.action.filter(|_| applies).map_or(Action::Continue, |action| action(self.reason.clone()))
    }
}

/// Sets one of `headers`, `cookies` and `proxy`.
fn change(outgoing: &mut Outgoing, key: &str, value: &Value) -> Result<(), String> {
    match key {
        "headers" => {
            for (name, value) in request::headers(value)? {
                let name = HeaderName::try_from(name).map_err(|why| why.to_string())?;
                match value {
                    Some(value) => {
                        outgoing.headers.insert(name, HeaderValue::try_from(value).map_err(|why| why.to_string())?)
                    }
                    None => outgoing.headers.remove(name),
                };
            }
        }
        "cookies" => outgoing.cookies.extend(request::cookies(value)?),
        _ => outgoing.proxy = data::optional_text(value)?.map(Secret::new).or(outgoing.proxy.take()),
    }
    Ok(())
}

impl RequestMiddleware for Middleware {
    fn name(&self) -> &str {
        &self.name
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        self.prepare(outgoing, Self::applies)
    }

    fn on_robots_request(&self, outgoing: &mut Outgoing) {
        if !self.changes.is_empty() {
            self.prepare(outgoing, Self::holds);
        }
    }
}

impl ResponseMiddleware for Middleware {
    fn name(&self) -> &str {
        &self.name
    }

    fn on_response(&self, response: &mut Response) -> Action {
        let page = Page::new(response, None);
        self.verdict(self.applies(&Scope::new(&Context::of_page(&self.stats, &page))))
    }
}

impl OutputMiddleware for Middleware {
    fn name(&self) -> &str {
        &self.name
    }

    fn on_output(&self, response: &Response, output: &mut Output) -> Action {
        let page = Page::new(response, None);
        let context = Context::of_page(&self.stats, &page);
        let mut scope = Scope::new(&context);
        if self.reads_output {
            scope.give("items", data::from_items(&output.items));
            let requests = output.requests.clone();
            scope.give("requests", data::Generator::value(requests.len(), move |at| describe(&requests[at])));
        }
        self.verdict(self.applies(&scope))
    }
}

fn describe(request: &Request) -> Value {
    let parts = RequestPart::ALL.map(|(name, part)| (name, part.of(request, None)));
    Value::from_pairs(parts.into_iter().chain([("callback", request.details.callback.clone().into())]))
}
