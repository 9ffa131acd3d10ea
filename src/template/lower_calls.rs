//! Lowering filters, tests, functions and methods.

use minijinja::Value;
use minijinja::machinery::ast::{self, CallArg, CallType};

use super::filters::{self, Filter};
use super::functions::{self, Function};
use super::lower::{Lowered, Lowering};
use super::tree::{Args, Call, ELEMENT, Expr};
use super::{Diagnostic, Phase, builtins, methods};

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
                CallArg::Kwarg(name, value) => args.named.push(((*name).into(), self.expr(value)?)),
                _ => return Err(Diagnostic::new("`*` and `**` arguments are not supported")),
            }
        }
        Ok(args)
    }

    pub fn filter(&mut self, name: &str, input: Expr, mut args: Args) -> Lowered<Expr> {
        self.is_encoded |= matches!(name, "urlencode" | "safe");
        if matches!(name, "default" | "d") {
            args.check(name, &["default_value", "boolean"], 0)?;
            return Ok(Expr::Default(Box::new(input), args));
        }
        if name == "attr" && args.positional.len() == 1 {
            return Ok(Expr::Get(Box::new([input, args.positional.remove(0)])));
        }
        if name == "map" {
            return Ok(Expr::Each(Box::new([input, self.mapping(args)?])));
        }
        if let Some(name) = filters::check(name, &args).map_err(|message| Diagnostic::new(message).at(name))? {
            if matches!(name, "urljoin" | "to" | "with_query") {
                // They resolve links against the page.
                self.note_use("response");
            }
            let known = args.try_map(|arg| arg.constant().filter(|value| !value.is_none()).cloned().ok_or(()));
            let call = match known {
                Ok(values) => Call::Ready(Filter::new(name, &values)?),
                Err(()) => Call::Late(name, args),
            };
            return Ok(Expr::Filter(Box::new(input), Box::new(call)));
        }
        let Some(builtin) = builtins::FILTERS.iter().find(|builtin| builtin.name == name) else {
            let known = builtins::FILTERS.iter().map(|builtin| builtin.name).chain(filters::names());
            return Err(Diagnostic::unknown("filter", name, known.chain(["default", "map"])));
        };
        let test = match name {
            "select" | "reject" => args.positional.first(),
            "selectattr" | "rejectattr" => args.positional.get(1),
            _ => None,
        };
        test.and_then(Expr::constant).and_then(Value::as_str).map(check_test).transpose()?;
        Ok(Expr::Builtin(builtin, Box::new(input), args))
    }

    /// What `map(...)` does to each element.
    fn mapping(&mut self, mut args: Args) -> Lowered<Expr> {
        let element = Expr::Local(ELEMENT.into());
        if !args.positional.is_empty()
            && let Expr::Const(filter) = args.positional.remove(0)
            && let Some(filter) = filter.as_str()
        {
            return self.filter(filter, element, args);
        }
        let Some(Expr::Const(path)) = args.named("attribute") else {
            return Err(
                Diagnostic::new("wrong arguments: write `map('filter', ...)` or `map(attribute='name')`").at("map")
            );
        };
        let value =
            builtins::path_keys(path).fold(element, |value, key| Expr::Get(Box::new([value, Expr::Const(key)])));
        let default = args.named.into_iter().find(|(name, _)| **name == *"default");
        Ok(match default {
            Some((_, default)) => Expr::Default(Box::new(value), Args { positional: vec![default], named: Vec::new() }),
            None => value,
        })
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
            CallType::Method(_, name) if filters::names().any(|filter| filter == name) => {
                let hint = format!("it is a filter: write `this | {name}(...)`");
                Err(Diagnostic::new(format!("unknown method `{name}`")).hint(hint).at(name))
            }
            CallType::Method(_, name) => Err(Diagnostic::unknown("method", name, methods::NAMES.iter().copied())),
            _ => Err(Diagnostic::new("only functions and methods can be called")),
        }
    }

    fn function(&mut self, name: &str, args: Args) -> Lowered<Expr> {
        let needs_page = || Diagnostic::new(format!("`{name}()` needs a page, and there is none here")).at(name);
        if filters::QUERIES.contains(&name) {
            let this = self.variable("this").map_err(|_| needs_page())?;
            return self.filter(name, this, args);
        }
        let Some(function) = Function::new(name, &args, &self.vocabulary.files) else {
            let unknown = Diagnostic::unknown("function", name, functions::NAMES.into_iter().chain(filters::QUERIES));
            let is_filter = filters::names().chain(builtins::FILTERS.iter().map(|one| one.name)).any(|one| one == name);
            return Err(match name {
                "len" => unknown.hint("write `value | length`"),
                "str" => unknown.hint("write `value | string`"),
                _ if is_filter => unknown.hint(format!("it is a filter: write `value | {name}`")),
                _ => unknown,
            });
        };
        let function = function.map_err(|message| Diagnostic::new(message).at(name))?;
        if function.reads_page() && self.vocabulary.stage < Phase::Response {
            return Err(needs_page());
        }
        // A file that is named outright is read now, so that a missing one stops the spider before it starts.
        if let Function::File(format, files) = &function
            && let Some(path) = args.get(0, "path").and_then(Expr::constant).and_then(Value::as_str)
            && !self.vocabulary.lenient
        {
            return Ok(Expr::Const(files.read(path, *format).map_err(|message| Diagnostic::new(message).at(name))?));
        }
        if !function.is_pure() {
            self.note_use(&format!("{name}()"));
        }
        Ok(Expr::Function(function, args))
    }
}

fn check_test(name: &str) -> Lowered<()> {
    let known = builtins::test_names();
    if known.clone().any(|test| test == name) { Ok(()) } else { Err(Diagnostic::unknown("test", name, known)) }
}
