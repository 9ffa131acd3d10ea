//! The names that a template may use where it stands, and what is said when it uses another.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;

use super::Files;
use crate::model::{Name, nearest};

/// How far a request has got where a template runs. Each stage sees all that the earlier ones see.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// There is no request: arguments, settings, starts and pipelines.
    Load,
    /// `request` and `meta`.
    Request,
    /// `response`, and the page as the record.
    Response,
}

/// What a template can see.
#[derive(Clone)]
pub struct Vocabulary {
    pub args: Value,
    pub files: Arc<Files>,
    /// Whether arguments and the environment may be incomplete, as when a spider is only checked.
    pub lenient: bool,
    pub stage: Phase,
    /// Whether `this` is something other than the page.
    pub has_record: bool,
    /// Whether the callback reads XML, whose tags may have any name.
    pub reads_xml: bool,
    /// Names that this place provides, such as `value` or `link`.
    pub given: Vec<&'static str>,
    /// The `let`s and fields so far.
    pub bound: Vec<Name>,
    /// The keys of `page`.
    pub page: Vec<Name>,
    pub filters: Arc<[NamedFilter]>,
}

/// An entry of `[filters]`.
#[derive(Clone)]
pub struct NamedFilter {
    pub name: Name,
    pub source: Arc<str>,
}

impl Vocabulary {
    /// Only `args`, `env` and the generators.
    pub fn new(args: Value, files: Arc<Files>, lenient: bool) -> Self {
        let (given, bound, page, filters) = Default::default();
        Self {
            args,
            files,
            lenient,
            stage: Phase::Load,
            has_record: false,
            reads_xml: false,
            given,
            bound,
            page,
            filters,
        }
    }

    /// The same at another stage.
    pub fn at(&self, stage: Phase) -> Self {
        Self { stage, ..self.clone() }
    }

    /// The same, with further given names.
    pub fn giving(&self, names: &[&'static str]) -> Self {
        Self { given: [&self.given, names].concat(), ..self.clone() }
    }

    /// Whether there is a `this`.
    pub fn has_this(&self) -> bool {
        self.has_record || self.stage == Phase::Response
    }

    /// Whether there is a `let` or a field of that name.
    pub fn binds(&self, name: &str) -> bool {
        self.bound.iter().any(|bound| **bound == *name)
    }

    pub(super) fn unknown_name(&self, name: &str) -> Diagnostic {
        let place = match name {
            "response" => "once a page has been downloaded",
            "request" | "meta" => "where there is a request",
            "this" | "index" => "where there is a record, as under `each`",
            "item" => "where there are fields",
            "page" => "in a callback that has a `page` table",
            "value" => "in `then`, `process_value` and [filters]",
            "base" => "in a definition that replaces one of the file that the spider `extends`",
            "records" => "in `follow`",
            "items" => "in `follow` and in middlewares on `output`",
            "requests" => "in middlewares on `output`",
            "link" => "in a rule",
            "entry" => "in `sitemap_filter`",
            "error" => "in a callback that is some request's `errback`",
            _ => {
                let fixed = ["args", "env", "this", "index", "item", "request", "response", "meta", "page"];
                let known = self.bound.iter().map(|name| &**name).chain(self.given.iter().copied()).chain(fixed);
                let fallback = "text needs quotes, and a field can use only the `let`s and fields above it";
                return Diagnostic::unknown("name", name, known).or_hint(fallback);
            }
        };
        Diagnostic::new(format!("there is no `{name}` here")).hint(format!("`{name}` exists only {place}")).at(name)
    }
}

/// Why a template, selector or pattern does not compile.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub hint: Option<String>,
    /// The offending text, to point at.
    pub culprit: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, culprit: None }
    }

    /// An unknown `what`, with the nearest of the `known` ones.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = nearest(name, known).map(|near| format!("did you mean `{near}`?"));
        Self { hint, ..Self::new(format!("unknown {what} `{name}`")).at(name) }
    }

    /// The same, listing the `known` ones if none is near.
    pub fn not_among(what: &str, name: &str, known: &[&str]) -> Self {
        let listing = match known {
            [] => "there are none".to_owned(),
            _ => format!("expected one of: {}", known.join(", ")),
        };
        Self::unknown(what, name, known.iter().copied()).or_hint(listing)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn or_hint(self, hint: impl Into<String>) -> Self {
        if self.hint.is_some() { self } else { self.hint(hint) }
    }

    pub fn at(self, culprit: &str) -> Self {
        Self { culprit: Some(culprit.to_owned()), ..self }
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

impl From<Diagnostic> for String {
    fn from(diagnostic: Diagnostic) -> Self {
        diagnostic.to_string()
    }
}
