//! Every filter. To add one, add a row to [`FILTERS`], write its function, and list it in docs/templates.md.

mod dates;
mod lists;
mod numbers;
mod queries;
mod text;

use std::borrow::Cow;

use minijinja::Value;

pub use self::lists::Path;
use super::args::{Args, Signature};
use super::lower::{Lowered, Lowering};
use super::tree::Expr;
use super::{Diagnostic, jinja};
use crate::extract::scope::{Context, Scope};
use crate::extract::{ValueError, content, data};

/// Unless its row says otherwise, a filter gives null, without running, if its input or an argument is null.
pub static FILTERS: &[Filter] = &[
    // Queries and conversions. Those that are also steps of a value run the same code as the step.
    compiled("css(query)", queries::css::<false>),
    compiled("css_all(query)", queries::css::<true>),
    compiled("xpath(query)", queries::xpath::<false>),
    compiled("xpath_all(query)", queries::xpath::<true>),
    compiled("json(query=)", queries::json),
    compiled("re(pattern)", queries::re::<false>),
    compiled("re_all(pattern)", queries::re::<true>),
    compiled("re_groups(pattern)", queries::re_groups),
    compiled("re_sub(pattern, with)", queries::re_sub),
    compiled("to(type, date_format=, locale=, timezone=, decimal_mark=, year=)", queries::to)
        .reading_page()
        .taking_null(),
    filter("table", queries::table),
    filter("markdown", |call| content::markdown_of(&call.input, call.context)).reading_page(),
    filter("find_key(name)", queries::find_key),
    // Links
    compiled("urljoin(base=)", queries::urljoin).reading_page(),
    filter("query_param(name)", queries::query_param),
    filter("with_query(*tables, **parameters)", queries::with_query).reading_page().taking_null(),
    filter("urlencode", text::urlencode).encoding(),
    filter("urldecode", text::urldecode),
    filter("safe", text::in_jinja).encoding(),
    // Text
    filter("b64decode", text::b64decode),
    filter("b64encode", text::b64encode),
    filter("capitalize", text::in_jinja),
    filter("center(width=)", text::center),
    filter("e", text::escape),
    filter("escape", text::escape),
    filter("format(*values, **named)", text::format),
    filter("indent(width=, first=, blank=)", text::in_jinja),
    filter("lines", text::in_jinja),
    filter("lower", |call| Ok(call.text()?.to_lowercase().into())),
    filter("md5", text::md5),
    filter("replace(old, new, count=)", text::in_jinja),
    filter("sha1", text::sha1),
    filter("sha256", text::sha256),
    filter("split(sep=, maxsplit=)", text::in_jinja).taking_null(),
    filter("string", text::string),
    filter("striptags", text::in_jinja),
    filter("title", text::in_jinja),
    filter("tojson(indent=)", text::tojson),
    filter("trim(chars=)", text::in_jinja).taking_null(),
    filter("truncate(length=, killwords=, end=, leeway=)", text::truncate),
    filter("unescape", text::unescape),
    filter("upper", |call| Ok(call.text()?.to_uppercase().into())),
    filter("urlize", text::urlize),
    filter("wordcount", text::wordcount),
    filter("wordwrap(width=, break_long_words=, wrapstring=, break_on_hyphens=)", text::wordwrap),
    // Numbers and dates
    filter("abs", in_jinja),
    filter("bool", in_jinja),
    filter("ceil", numbers::ceil),
    filter("filesizeformat(binary=)", in_jinja),
    filter("float(default=)", numbers::float).running_on_null(),
    filter("floor", numbers::floor),
    filter("int(default=, base=)", numbers::int).running_on_null(),
    filter("round(precision=, method=)", numbers::round),
    filter("date_add(days=, months=, years=, hours=, minutes=)", dates::date_add),
    filter("strftime(format)", dates::strftime),
    // Lists and tables
    filter("batch(linecount, fill_with=)", lists::in_jinja).taking_null(),
    filter("chain(*others)", lists::chain),
    filter("count", lists::length),
    filter("dictsort(case_sensitive=, by=, reverse=)", lists::dictsort),
    filter("first", lists::first),
    filter("groupby(attribute, default=, case_sensitive=)", lists::groupby).taking_null(),
    filter("items", lists::items),
    filter("join(d=, attribute=)", lists::join),
    filter("last", lists::last),
    filter("length", lists::length),
    filter("list", lists::list),
    filter("max(case_sensitive=, attribute=)", lists::max),
    filter("min(case_sensitive=, attribute=)", lists::min),
    filter("random", lists::random).varying(),
    filter("reject(test=, *arguments)", lists::select::<false>).taking_null(),
    filter("rejectattr(attribute, test=, *arguments)", lists::select::<false>).taking_null(),
    filter("reverse", lists::reverse),
    filter("select(test=, *arguments)", lists::select::<true>).taking_null(),
    filter("selectattr(attribute, test=, *arguments)", lists::select::<true>).taking_null(),
    filter("slice(slices, fill_with=)", lists::in_jinja).taking_null(),
    filter("sort(reverse=, case_sensitive=, attribute=)", lists::sort),
    filter("sum(attribute=, start=)", lists::sum),
    filter("unique(case_sensitive=, attribute=)", lists::unique),
    filter("zip(*others)", lists::zip),
    // These decide what is evaluated, so they become nodes of the tree.
    special("attr(name)", |_, input, args| Ok(super::lower_calls::attr(input, args))),
    special("d(default_value=, boolean=)", |_, input, args| Ok(Expr::Default(Box::new(input), args))),
    special("default(default_value=, boolean=)", |_, input, args| Ok(Expr::Default(Box::new(input), args))),
    special("map(*filter, **options)", |lowering, input, args| lowering.map(input, args)),
];

pub struct Filter {
    pub signature: Signature,
    pub run: Run,
    pub takes_null: bool,
    pub runs_on_null: bool,
    pub reads_page: bool,
    pub encodes: bool,
    pub varies: bool,
}

#[derive(Clone, Copy)]
pub enum Run {
    Direct(fn(&Call) -> Result<Value, ValueError>),
    /// Has a selector or a regex to compile. With constant arguments that is done once, at load.
    Compiled(fn(&Args<Value>) -> Result<Compiled, Diagnostic>),
    Special(fn(&mut Lowering, Expr, Args) -> Lowered<Expr>),
}

/// One use of a filter. Each argument is under its parameter's name, however it was written.
pub struct Call<'a> {
    pub signature: Signature,
    pub input: Value,
    pub args: &'a Args<Value>,
    pub context: &'a Context<'a>,
}

type Apply = dyn Fn(&Value, &Scope) -> Result<Value, ValueError> + Send + Sync;

/// A filter together with its arguments.
pub struct Compiled {
    pub apply: Box<Apply>,
    pub role: Role,
}

/// What the evaluator must know of a compiled filter.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// As a condition, it asks whether there is a match, even one with no text.
    Selects,
    /// On a whole page, it reads the source, and needs no tree.
    ReadsJson,
    /// Text into which a null was inserted would make a wrong URL, so it gives null.
    MakesUrl,
}

const fn filter(signature: &'static str, run: fn(&Call) -> Result<Value, ValueError>) -> Filter {
    Filter::new(signature, Run::Direct(run))
}

const fn compiled(signature: &'static str, compile: fn(&Args<Value>) -> Result<Compiled, Diagnostic>) -> Filter {
    Filter::new(signature, Run::Compiled(compile))
}

const fn special(signature: &'static str, lower: fn(&mut Lowering, Expr, Args) -> Lowered<Expr>) -> Filter {
    Filter::new(signature, Run::Special(lower))
}

impl Filter {
    pub fn named(name: &str) -> Option<&'static Self> {
        FILTERS.iter().find(|filter| filter.signature.name() == name)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        FILTERS.iter().map(|filter| filter.signature.name())
    }

    const fn new(signature: &'static str, run: Run) -> Self {
        let signature = Signature(signature);
        Self {
            signature,
            run,
            takes_null: false,
            runs_on_null: false,
            reads_page: false,
            encodes: false,
            varies: false,
        }
    }

    /// Null is a proper argument, as in `trim(none)`.
    const fn taking_null(self) -> Self {
        Self { takes_null: true, ..self }
    }

    /// It also runs on a null input.
    const fn running_on_null(self) -> Self {
        Self { runs_on_null: true, takes_null: true, ..self }
    }

    /// Its result depends on the page, whose URL it may resolve links against.
    const fn reading_page(self) -> Self {
        Self { reads_page: true, ..self }
    }

    /// Its result goes into a URL as it is, with no further percent-encoding.
    const fn encoding(self) -> Self {
        Self { encodes: true, ..self }
    }

    /// The same input may give another result.
    const fn varying(self) -> Self {
        Self { varies: true, ..self }
    }

    pub fn accepts(&self, args: &Args<Value>) -> bool {
        self.takes_null || !args.all().any(Value::is_none)
    }
}

impl Compiled {
    fn new(role: Role, apply: impl Fn(&Value, &Scope) -> Result<Value, ValueError> + Send + Sync + 'static) -> Self {
        Self { apply: Box::new(apply), role }
    }
}

impl Call<'_> {
    /// The input as text, which a list or a table is not.
    pub fn text(&self) -> Result<Cow<'_, str>, ValueError> {
        data::scalar_text(&self.input).map_err(|why| {
            let name = self.signature.name();
            ValueError::invalid(format!("`{name}`: {why}; for each element of a list, write `map('{name}')`"))
        })
    }

    /// Runs minijinja's filter of the same name on `input`, with the arguments in the order of the signature.
    fn in_jinja(&self, input: Value) -> Result<Value, ValueError> {
        let mut args = Vec::new();
        if !self.args.named.is_empty() {
            args.extend(
                self.signature.parameter_names().map(|name| self.args.named(name).cloned().unwrap_or_default()),
            );
        }
        jinja::filter(self.signature.name(), input, &Args::positional(args))
    }
}

fn in_jinja(call: &Call) -> Result<Value, ValueError> {
    call.in_jinja(data::plain(call.input.clone()))
}
