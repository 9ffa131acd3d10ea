//! Lowering filters, tests, functions and methods.

use minijinja::Value;
use minijinja::machinery::ast::{self, CallArg, CallType};

use super::args::Args;
use super::filters::{self, Filter, Path};
use super::functions::{self, Function};
use super::lower::{Lowered, Lowering};
use super::tree::{ELEMENT, Expr, FilterArgs};
use super::{Diagnostic, Phase, jinja, methods};

impl Lowering<'_> {
    pub fn args(&mut self, given: &[CallArg]) -> Lowered<Args> {
        self.args_of("", given)
    }

    /// The arguments of the filter `name`.
    pub fn args_of(&mut self, name: &str, given: &[CallArg]) -> Lowered<Args> {
        let mut args = Args { positional: Vec::new(), named: Vec::new() };
        for arg in given {
            match arg {
                CallArg::Pos(value) => args.positional.push(self.expr(value)?),
                CallArg::KwargSplat(table) if name == "with_query" => args.positional.push(self.expr(table)?),
                CallArg::Kwarg(name, value) => args.named.push((name.to_string().into(), self.expr(value)?)),
                _ => return Err(Diagnostic::new("`*` and `**` arguments are not supported")),
            }
        }
        Ok(args)
    }

    pub fn filter(&mut self, name: &str, input: Expr, args: Args) -> Lowered<Expr> {
        if let Some(body) = self.named_filter(name) {
            if args.all().next().is_some() {
                return Err(Diagnostic::new(format!("`{name}` is one of [filters], which take no arguments")).at(name));
            }
            let within = |inner: Diagnostic| Diagnostic {
                message: format!("in the filter `{name}`: {}", inner.message),
                ..inner
            };
            return Ok(Expr::NamedFilter(Box::new([input, body.map_err(within)?])));
        }
        let named = self.vocabulary.filters.iter().map(|filter| &*filter.name);
        let known = named.chain(Filter::names().map(|name| -> &str { name }));
        let filter = Filter::named(name).ok_or_else(|| Diagnostic::unknown("filter", name, known))?;
        let args = filter.signature.bind(args)?;
        if !filter.signature.takes_any_name() {
            args.named("test").and_then(Expr::constant).and_then(Value::as_str).map(check_test).transpose()?;
        }
        self.is_encoded |= filter.encodes;
        if filter.reads_page {
            self.note_use("response");
        }
        let args = match (filter.run, args.constant()) {
            (filters::Run::Special(lower), _) => return lower(self, input, args),
            (filters::Run::Compiled(compile), Some(args)) if filter.accepts(&args) => {
                FilterArgs::Compiled(compile(&args)?)
            }
            (_, Some(args)) => FilterArgs::Constant(args),
            (_, None) => FilterArgs::Computed(args),
        };
        Ok(Expr::Filter(filter, Box::new(input), args))
    }

    /// `map('filter', ...)` or `map(attribute='name', default=...)`.
    pub fn map(&mut self, input: Expr, mut args: Args) -> Lowered<Expr> {
        let element = Expr::Local(ELEMENT.into());
        let wrong =
            || Diagnostic::new("wrong arguments: write `map('filter', ...)` or `map(attribute='name')`").at("map");
        let mapping = if args.positional.is_empty() {
            let (path, default) = (args.take("attribute"), args.take("default"));
            let path = path.as_ref().and_then(Expr::constant).filter(|_| args.named.is_empty()).ok_or_else(wrong)?;
            let keys = Path::new(&path.to_string()).0.into_iter();
            let value = keys.fold(element, |value, key| Expr::Get(Box::new([value, Expr::Const(key)])));
            match default {
                Some(default) => self.filter("default", value, Args::positional(vec![default]))?,
                None => value,
            }
        } else {
            let filter = args.positional.remove(0);
            self.filter(filter.constant().and_then(Value::as_str).ok_or_else(wrong)?, element, args)?
        };
        Ok(Expr::Each(Box::new([input, mapping])))
    }

    pub fn test(&mut self, test: &ast::Test) -> Lowered<Expr> {
        check_test(test.name)?;
        Ok(Expr::Test(test.name.into(), Box::new(self.expr(&test.expr)?), self.args(&test.args)?))
    }

    pub fn call(&mut self, call: &ast::Call) -> Lowered<Expr> {
        let args = self.args(&call.args)?;
        match call.identify_call() {
            CallType::Function(name) => self.function(name, args),
            CallType::Method(receiver, name) if methods::NAMES.contains(&name) => {
                Ok(Expr::Method(name.into(), Box::new(self.expr(receiver)?), args))
            }
            CallType::Method(_, name) if Filter::named(name).is_some() => {
                let hint = format!("it is a filter: write `this | {name}(...)`");
                Err(Diagnostic::new(format!("unknown method `{name}`")).hint(hint).at(name))
            }
            CallType::Method(_, name) => Err(Diagnostic::unknown("method", name, methods::NAMES.iter().copied())),
            _ => Err(Diagnostic::new("only functions and methods can be called")),
        }
    }

    fn function(&mut self, name: &str, args: Args) -> Lowered<Expr> {
        let function = Function::named(name).ok_or_else(|| unknown_function(name))?;
        let args = function.signature.bind(args)?;
        let needs_page = || Diagnostic::new(format!("`{name}()` needs a page, and there is none here")).at(name);
        let files = self.vocabulary.files.clone();
        match (function.run, args.constant()) {
            (functions::Run::OnRecord, _) => {
                let this = self.variable("this").map_err(|_| needs_page())?;
                return self.filter(name, this, args);
            }
            (functions::Run::Page(_), _) if self.vocabulary.stage < Phase::Response => return Err(needs_page()),
            (functions::Run::File(read), Some(args)) if !self.vocabulary.lenient && !args.all().any(Value::is_none) => {
                return read(&args, &files).map(Expr::Const).map_err(|why| Diagnostic::from(why).at(name));
            }
            (functions::Run::Pure(_), _) => {}
            (functions::Run::Page(_), _) => self.note_use(super::PAGE_CONTENT),
            (functions::Run::Clock(_) | functions::Run::File(_), _) => {
                self.note_use(&format!("{name}()"));
            }
        }
        Ok(Expr::Function(function, args, files))
    }
}

/// `input | attr(name)`, which is `input[name]`.
pub fn attr(input: Expr, mut args: Args) -> Expr {
    Expr::Get(Box::new([input, args.take("name").unwrap_or(Expr::Omitted)]))
}

fn unknown_function(name: &str) -> Diagnostic {
    let unknown = Diagnostic::unknown("function", name, Function::names());
    match name {
        "len" => unknown.hint("write `value | length`"),
        "str" => unknown.hint("write `value | string`"),
        _ if Filter::named(name).is_some() => unknown.hint(format!("it is a filter: write `value | {name}`")),
        _ => unknown,
    }
}

fn check_test(name: &str) -> Lowered<()> {
    let known = jinja::test_names();
    if known.clone().any(|test| test == name) { Ok(()) } else { Err(Diagnostic::unknown("test", name, known)) }
}
