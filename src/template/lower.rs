//! From minijinja's syntax tree to ours, checking every name on the way.

use minijinja::machinery::ast::{self, BinOpKind, CompareOpKind, UnaryOpKind};
use minijinja::{Value, machinery};

use super::operators::{Arithmetic, Comparison};
use super::render::LOOP_KEYS;
use super::source::prepared;
use super::tree::{Expr, Stmt, Target};
use super::{Diagnostic, Phase, Vocabulary, methods};
use crate::extract::scope::{RequestPart, ResponsePart};
use crate::extract::{data, environment};
use crate::model::Name;

/// Chains of operators, filters and `elif`s nest as deeply as they are long, and both lowering and evaluation recurse.
const MAX_DEPTH: usize = 100;

pub type Lowered<T> = Result<T, Diagnostic>;

pub struct Lowering<'v> {
    pub vocabulary: &'v Vocabulary,
    locals: Vec<Name>,
    names: Vec<Name>,
    depth: usize,
    /// Whether `urlencode` or `safe` has been met in the current `{{ }}`.
    pub is_encoded: bool,
}

impl<'v> Lowering<'v> {
    pub fn new(vocabulary: &'v Vocabulary) -> Self {
        Self { vocabulary, locals: Vec::new(), names: Vec::new(), depth: 0, is_encoded: false }
    }

    /// The outside names that were read.
    pub fn into_names(self) -> Vec<Name> {
        self.names
    }

    pub fn template(&mut self, source: &str) -> Lowered<Vec<Stmt>> {
        let source = prepared(source, false)?;
        let parsed = machinery::parse(&source, "", Default::default()).map_err(|error| syntax("template", &error))?;
        self.statements(&[parsed])
    }

    pub fn expression(&mut self, source: &str) -> Lowered<Expr> {
        let source = prepared(source, true)?;
        self.expr(&machinery::parse_expr(&source).map_err(|error| syntax("expression", &error))?)
    }

    /// The body of the entry of `[filters]` with that name, if there is one.
    pub fn named_filter(&mut self, name: &str) -> Option<Lowered<Expr>> {
        let outer = self.vocabulary;
        let source = &outer.filters.iter().find(|filter| *filter.name == *name)?.source;
        // It sees no field, so it means the same wherever it is used. Nor does it see itself, so it cannot recurse.
        let filters = outer.filters.iter().filter(|filter| *filter.name != *name).cloned().collect();
        let vocabulary = Vocabulary { filters, given: Vec::new(), bound: Vec::new(), ..outer.clone() };
        let mut inner = Lowering { locals: vec!["value".into()], depth: self.depth, ..Lowering::new(&vocabulary) };
        let body = match super::is_text_template(source) {
            true => inner.template(source.trim()).map(|mut statements| match statements.pop() {
                Some(Stmt::Insert { value, .. }) if statements.is_empty() => value,
                last => Expr::Capture(statements.into_iter().chain(last).collect()),
            }),
            false => inner.expression(source),
        };
        self.is_encoded |= inner.is_encoded;
        self.names.append(&mut inner.names);
        Some(body)
    }

    pub fn note_use(&mut self, name: &str) {
        self.names.push(name.into());
    }

    fn statements(&mut self, statements: &[ast::Stmt]) -> Lowered<Vec<Stmt>> {
        let mut lowered = Vec::with_capacity(statements.len());
        for statement in statements {
            match statement {
                ast::Stmt::Template(template) => lowered.extend(self.statements(&template.children)?),
                other => lowered.push(self.deeper(|this| this.statement(other))?),
            }
        }
        Ok(lowered)
    }

    fn statement(&mut self, statement: &ast::Stmt) -> Lowered<Stmt> {
        let outer_locals = self.locals.len();
        Ok(match statement {
            ast::Stmt::EmitRaw(raw) => Stmt::Raw(raw.raw.to_owned()),
            ast::Stmt::EmitExpr(emit) => self.insertion(&emit.expr)?,
            ast::Stmt::IfCond(choice) => Stmt::If {
                test: self.expr(&choice.expr)?,
                then: self.statements(&choice.true_body)?,
                otherwise: self.statements(&choice.false_body)?,
            },
            ast::Stmt::ForLoop(each) if !each.recursive => {
                let (over, target) = (self.expr(&each.iter)?, self.target(&each.target)?);
                let only = each.filter_expr.as_ref().map(|only| self.expr(only)).transpose()?;
                self.locals.push("loop".into());
                let body = self.statements(&each.body)?;
                self.locals.truncate(outer_locals);
                Stmt::For { target, over, only, body, otherwise: self.statements(&each.else_body)? }
            }
            ast::Stmt::WithBlock(with) => {
                let assignments = with.assignments.iter().map(|(target, value)| self.assignment(target, value));
                let mut body = assignments.collect::<Lowered<Vec<_>>>()?;
                body.extend(self.statements(&with.body)?);
                self.locals.truncate(outer_locals);
                Stmt::Block(body)
            }
            ast::Stmt::Set(set) => self.assignment(&set.target, &set.expr)?,
            ast::Stmt::SetBlock(set) => {
                let value = self.captured(&set.body, set.filter.as_ref())?;
                Stmt::Set(self.target(&set.target)?, value)
            }
            ast::Stmt::FilterBlock(block) => {
                Stmt::Insert { value: self.captured(&block.body, Some(&block.filter))?, is_encoded: false }
            }
            ast::Stmt::Break(_) => Stmt::Break,
            ast::Stmt::Continue(_) => Stmt::Continue,
            _ => {
                let hint = "templates take `if`, `for`, `set`, `with`, `filter` and `raw`";
                return Err(Diagnostic::new("this kind of `{% %}` tag is not supported").hint(hint));
            }
        })
    }

    /// `{{ '/find?q=' ~ word }}` becomes `/find?q={{ word }}`, so that a URL is encoded alike in both spellings.
    fn insertion(&mut self, mut inserted: &ast::Expr) -> Lowered<Stmt> {
        let mut pieces = Vec::new();
        while let ast::Expr::BinOp(binary) = inserted
            && matches!(binary.op, BinOpKind::Concat)
        {
            pieces.push(&binary.right);
            inserted = &binary.left;
        }
        if pieces.is_empty() {
            self.warn_of_unset_variable(inserted);
            self.is_encoded = false;
            return Ok(Stmt::Insert { value: self.expr(inserted)?, is_encoded: self.is_encoded });
        }
        let pieces = pieces.into_iter().chain([inserted]).rev().map(|piece| match piece {
            ast::Expr::Const(text) if text.value.as_str().is_some() => Ok(Stmt::Raw(text.value.to_string())),
            _ => self.insertion(piece),
        });
        Ok(Stmt::Block(pieces.collect::<Lowered<_>>()?))
    }

    fn assignment(&mut self, target: &ast::Expr, value: &ast::Expr) -> Lowered<Stmt> {
        let value = self.expr(value)?;
        Ok(Stmt::Set(self.target(target)?, value))
    }

    fn target(&mut self, target: &ast::Expr) -> Lowered<Target> {
        let mut unpack = |targets: &[ast::Expr]| targets.iter().map(|one| self.target(one)).collect::<Lowered<_>>();
        Ok(match target {
            ast::Expr::List(list) => Target::Unpack(unpack(&list.items)?),
            ast::Expr::Tuple(tuple) => Target::Unpack(unpack(&tuple.items)?),
            ast::Expr::Var(var) => {
                self.locals.push(var.id.into());
                Target::Name(var.id.into())
            }
            ast::Expr::GetAttr(get) => Target::Attribute(self.expr(&get.expr)?, get.name.into()),
            other => return Err(Diagnostic::new(format!("cannot assign to this {}", other.description()))),
        })
    }

    /// A block's text, put through a chain of filters that has no input of its own.
    fn captured(&mut self, body: &[ast::Stmt], filters: Option<&ast::Expr>) -> Lowered<Expr> {
        match filters {
            Some(ast::Expr::Filter(filter)) => {
                let input = self.captured(body, filter.expr.as_ref())?;
                let args = self.args(&filter.args)?;
                self.filter(filter.name, input, args)
            }
            _ => Ok(Expr::Capture(self.statements(body)?)),
        }
    }

    /// A bare `{{ env.NAME }}` that is null would quietly leave out a password or a proxy.
    fn warn_of_unset_variable(&self, inserted: &ast::Expr) {
        if let ast::Expr::GetAttr(get) = inserted
            && matches!(&get.expr, ast::Expr::Var(var) if var.id == "env")
            && !self.vocabulary.lenient
            && environment::read(get.name).is_none()
        {
            log::warn!("the environment variable {0} is not set, so `env.{0}` is null", get.name);
        }
    }

    pub fn expr(&mut self, expr: &ast::Expr) -> Lowered<Expr> {
        self.deeper(|this| this.nested_expr(expr))
    }

    fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        if self.depth == MAX_DEPTH {
            return Err(Diagnostic::new(format!("this template nests more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    fn nested_expr(&mut self, expr: &ast::Expr) -> Lowered<Expr> {
        Ok(match expr {
            ast::Expr::Const(constant) => Expr::Const(constant.value.clone()),
            ast::Expr::Var(var) => self.variable(var.id)?,
            ast::Expr::GetAttr(get) => self.get(&get.expr, Expr::Const(get.name.into()))?,
            ast::Expr::GetItem(get) => {
                let key = self.expr(&get.subscript_expr)?;
                self.get(&get.expr, key)?
            }
            ast::Expr::Slice(slice) => {
                let (start, stop) = (self.optional(&slice.start)?, self.optional(&slice.stop)?);
                Expr::Slice(Box::new([self.expr(&slice.expr)?, start, stop, self.optional(&slice.step)?]))
            }
            ast::Expr::UnaryOp(unary) => match (&unary.op, self.expr(&unary.expr)?) {
                (UnaryOpKind::Not, operand) => Expr::Not(Box::new(operand)),
                (UnaryOpKind::Neg, operand) => {
                    Expr::Arithmetic(Arithmetic::Subtract, Box::new([Expr::Const(0.into()), operand]))
                }
            },
            ast::Expr::BinOp(binary) => operation(binary.op, [self.expr(&binary.left)?, self.expr(&binary.right)?]),
            ast::Expr::Compare(chain) => {
                let first = Box::new(self.expr(&chain.expr)?);
                let rest = chain.ops.iter().map(|link| Ok((comparison(link.op), self.expr(&link.expr)?)));
                Expr::Compare(first, rest.collect::<Lowered<_>>()?)
            }
            ast::Expr::IfExpr(choice) => {
                let (test, then) = (self.expr(&choice.test_expr)?, self.expr(&choice.true_expr)?);
                let otherwise = choice.false_expr.as_ref().map_or(Ok(Expr::Omitted), |expr| self.expr(expr))?;
                Expr::If(Box::new([test, then, otherwise]))
            }
            ast::Expr::Filter(filter) => {
                let (input, args) = (self.optional(&filter.expr)?, self.args_of(filter.name, &filter.args)?);
                self.filter(filter.name, input, args)?
            }
            ast::Expr::Test(test) => self.test(test)?,
            ast::Expr::Call(call) => self.call(call)?,
            ast::Expr::List(list) => self.list(&list.items)?,
            ast::Expr::Tuple(tuple) => self.list(&tuple.items)?,
            ast::Expr::Map(map) => {
                let pairs =
                    map.keys.iter().zip(&map.values).map(|(key, value)| Ok((self.expr(key)?, self.expr(value)?)));
                Expr::Map(pairs.collect::<Lowered<_>>()?)
            }
        })
    }

    fn optional(&mut self, expr: &Option<ast::Expr>) -> Lowered<Expr> {
        expr.as_ref().map_or(Ok(Expr::Const(data::null())), |expr| self.expr(expr))
    }

    fn list(&mut self, items: &[ast::Expr]) -> Lowered<Expr> {
        let items = items.iter().map(|item| self.expr(item)).collect::<Lowered<Vec<_>>>()?;
        let constant = items.iter().map(|item| item.constant().cloned()).collect::<Option<Value>>();
        Ok(constant.map_or(Expr::List(items), Expr::Const))
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| **local == *name)
    }

    pub fn variable(&mut self, name: &str) -> Lowered<Expr> {
        if self.is_local(name) {
            return Ok(Expr::Local(name.into()));
        }
        let vocabulary = self.vocabulary;
        let whole = |parts: Vec<(&str, Expr)>| {
            Expr::Map(parts.into_iter().map(|(name, part)| (Expr::Const(name.into()), part)).collect())
        };
        let lowered = match name {
            "null" => return Ok(Expr::Const(data::null())),
            "args" => Expr::Const(vocabulary.args.clone()),
            "env" => Expr::Const(environment::variables()),
            "this" if vocabulary.has_this() => Expr::This,
            "index" if vocabulary.has_this() => Expr::Index,
            "item" if vocabulary.has_this() || !vocabulary.bound.is_empty() => Expr::Item,
            "meta" if vocabulary.stage >= Phase::Request => Expr::Meta,
            "request" if vocabulary.stage >= Phase::Request => {
                whole(RequestPart::ALL.map(|(name, part)| (name, Expr::Request(part))).into())
            }
            "response" if vocabulary.stage == Phase::Response => Expr::Response(ResponsePart::Whole),
            _ if vocabulary.given.contains(&name) || vocabulary.binds(name) => Expr::Named(name.into()),
            _ => return Err(vocabulary.unknown_name(name)),
        };
        self.note_use(name);
        Ok(lowered)
    }

    /// `container[key]`, where the keys of the fixed names are checked and resolved now.
    fn get(&mut self, container: &ast::Expr, key: Expr) -> Lowered<Expr> {
        let lowered = self.expr(container)?;
        let name = key.constant().and_then(Value::as_str);
        if let (ast::Expr::Var(var), Some(name)) = (container, name)
            && var.id == "loop"
            && self.is_local("loop")
            && !LOOP_KEYS.contains(&name)
        {
            return Err(Diagnostic::not_among("`loop` key", name, LOOP_KEYS));
        }
        if let ast::Expr::Var(var) = container
            && !self.is_local(var.id)
            && let Some(name) = key.constant().and_then(Value::as_str)
        {
            let given = |known: &[&str]| match self.vocabulary.given.contains(&var.id)
                && !self.vocabulary.binds(var.id)
                && !known.contains(&name)
            {
                true => Err(Diagnostic::not_among(&format!("`{}` key", var.id), name, known)),
                false => Ok(()),
            };
            match (var.id, &lowered) {
                ("item", Expr::Item) => {
                    // One field is read, which is less than the whole `item`.
                    self.names.pop();
                    self.note_use("item.");
                    self.note_use(name);
                    return Ok(Expr::Field(name.into()));
                }
                ("request", Expr::Map(_)) => return part("request", name, &RequestPart::ALL).map(Expr::Request),
                ("response", Expr::Response(_)) => {
                    let part = part("response", name, &ResponsePart::ALL)?;
                    if matches!(part, ResponsePart::Text | ResponsePart::Doc | ResponsePart::Fetched) {
                        self.note_use(super::PAGE_CONTENT);
                    }
                    return Ok(Expr::Response(part));
                }
                ("args", Expr::Const(args)) if args.get_attr(name).is_ok_and(|arg| arg.is_undefined()) => {
                    let declared: Vec<_> = args.try_iter().into_iter().flatten().collect();
                    let unknown = Diagnostic::unknown("argument", name, declared.iter().filter_map(Value::as_str));
                    return Err(unknown.or_hint("declare it under [args], or in `required_args`"));
                }
                ("page", _) | ("meta", Expr::Meta) => {
                    given(&self.vocabulary.page.iter().map(|name| &**name).collect::<Vec<_>>())?;
                    let name = format!("{}.{name}", var.id).into();
                    return Ok(Expr::Tracked(name, Box::new(Expr::Get(Box::new([lowered, key])))));
                }
                ("link", _) => given(&["url", "text", "nofollow"])?,
                ("error", _) => given(&["kind", "message"])?,
                _ => {}
            }
        }
        if let Some(name) = key.constant().and_then(Value::as_str).filter(|_| lowered.gives_text())
            && !methods::DATE_PARTS.iter().any(|(part, _)| *part == name)
        {
            let hint = "use a filter such as `re`, `query_param` or `strftime`; a method needs its `()`";
            return Err(Diagnostic::new(format!("this is text, which has no `{name}`")).hint(hint).at(name));
        }
        Ok(match (lowered.constant(), key.constant()) {
            (Some(container), Some(key)) => {
                Expr::Const(methods::date_part(container, key).unwrap_or_else(|| data::get(container, key)))
            }
            _ => Expr::Get(Box::new([lowered, key])),
        })
    }
}

fn part<T: Copy>(owner: &str, name: &str, parts: &[(&str, T)]) -> Lowered<T> {
    parts.iter().find(|(known, _)| *known == name).map(|(_, part)| *part).ok_or_else(|| {
        Diagnostic::not_among(&format!("`{owner}` key"), name, &parts.iter().map(|(name, _)| *name).collect::<Vec<_>>())
    })
}

fn syntax(what: &str, error: &minijinja::Error) -> Diagnostic {
    Diagnostic::new(format!("invalid {what}: {}", super::jinja::describe(error)))
}

fn operation(kind: BinOpKind, operands: [Expr; 2]) -> Expr {
    let compare = |comparison, [left, right]: [Expr; 2]| Expr::Compare(Box::new(left), vec![(comparison, right)]);
    let arithmetic = match kind {
        BinOpKind::Eq => return compare(Comparison::Equal, operands),
        BinOpKind::Ne => return compare(Comparison::Unequal, operands),
        BinOpKind::Lt => return compare(Comparison::Less, operands),
        BinOpKind::Lte => return compare(Comparison::AtMost, operands),
        BinOpKind::Gt => return compare(Comparison::Greater, operands),
        BinOpKind::Gte => return compare(Comparison::AtLeast, operands),
        BinOpKind::In => return compare(Comparison::In, operands),
        BinOpKind::ScAnd => return Expr::And(Box::new(operands)),
        BinOpKind::ScOr => return Expr::Or(Box::new(operands)),
        BinOpKind::Concat => return Expr::Concat(Box::new(operands)),
        BinOpKind::Add => Arithmetic::Add,
        BinOpKind::Sub => Arithmetic::Subtract,
        BinOpKind::Mul => Arithmetic::Multiply,
        BinOpKind::Div => Arithmetic::Divide,
        BinOpKind::FloorDiv => Arithmetic::FloorDivide,
        BinOpKind::Rem => Arithmetic::Remainder,
        BinOpKind::Pow => Arithmetic::Power,
    };
    Expr::Arithmetic(arithmetic, Box::new(operands))
}

fn comparison(kind: CompareOpKind) -> Comparison {
    match kind {
        CompareOpKind::Eq => Comparison::Equal,
        CompareOpKind::Ne => Comparison::Unequal,
        CompareOpKind::Lt => Comparison::Less,
        CompareOpKind::Lte => Comparison::AtMost,
        CompareOpKind::Gt => Comparison::Greater,
        CompareOpKind::Gte => Comparison::AtLeast,
        CompareOpKind::In => Comparison::In,
        CompareOpKind::NotIn => Comparison::NotIn,
    }
}
