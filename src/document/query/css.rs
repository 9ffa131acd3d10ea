//! Compiles CSS selectors to paths, from left to right as parsel does.

use cssparser::{ParseError, ParseErrorKind, Parser, ParserInput, Token};

use super::checks::{AttributeCheck, Check, Matcher};
use super::css_parts::{Parsed, attribute, expected, next, offset, peek, qualified_name, take};
use super::expr::Expr;
use super::path::{Axis, Path, Start, Step, Test};
use super::{Compiled, MAX_NESTING, QueryError};
use crate::document::tag::is_plausible_in_html;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Combinator {
    Descendant,
    Child,
    Next,
    Later,
}

impl Combinator {
    fn forward(self) -> Axis {
        match self {
            Combinator::Descendant => Axis::Descendant,
            Combinator::Child => Axis::Child,
            Combinator::Next => Axis::NextElement,
            Combinator::Later => Axis::FollowingSibling,
        }
    }

    fn backward(self) -> Axis {
        match self {
            Combinator::Descendant => Axis::Ancestor,
            Combinator::Child => Axis::Parent,
            Combinator::Next => Axis::PreviousElement,
            Combinator::Later => Axis::PrecedingSibling,
        }
    }
}

/// The tests on one element, such as `a.next[href]`, and how it relates to the one before.
struct Compound {
    combinator: Option<Combinator>,
    test: Test,
    filters: Vec<Expr>,
}

impl Compound {
    fn is_universal(&self) -> bool {
        matches!(self.test, Test::AnyName) && self.filters.is_empty()
    }

    /// The step that its combinator asks for, or failing one, along `default`.
    fn forward_step(self, default: Axis) -> Step {
        let axis = self.combinator.map_or(default, Combinator::forward);
        self.step(axis)
    }

    fn step(self, axis: Axis) -> Step {
        Step::new(axis, self.test, self.filters)
    }
}

/// One selector of a comma-separated list.
struct Complex {
    compounds: Vec<Compound>,
    /// The step that its pseudo-element adds.
    ending: Option<Step>,
    offset: usize,
}

#[derive(Default)]
pub(super) struct Compiler {
    nesting: usize,
    /// How many of the checks made so far refer to the query's context.
    scope_checks: usize,
    unknown_tag: Option<String>,
}

pub(super) fn compile(selector: &str) -> Parsed<Compiled> {
    let mut compiler = Compiler::default();
    let expr = compiler.list(&mut Parser::new(&mut ParserInput::new(selector)), Compiler::selection, Expr::Union)?;
    Ok(Compiled::new(expr, compiler.scope_checks > 0, compiler.unknown_tag))
}

impl Compiler {
    /// Whether an element matches any selector of a list, as in `:is()`.
    pub fn matches_any(&mut self, input: &mut Parser<'_, '_>) -> Parsed<Expr> {
        self.list(input, Self::condition, Expr::Or)
    }

    /// Whether any selector of a list leads somewhere from an element, as in `:has()`.
    pub fn leads_anywhere(&mut self, input: &mut Parser<'_, '_>) -> Parsed<Expr> {
        let path = |_: &mut Self, complex: Complex| {
            let steps = complex.compounds.into_iter().map(|compound| compound.forward_step(Axis::Descendant));
            Path::expr(Start::Context, steps.collect(), complex.offset)
        };
        self.list(input, path, Expr::Or)
    }

    fn list(
        &mut self,
        input: &mut Parser<'_, '_>,
        compile: fn(&mut Self, Complex) -> Parsed<Expr>,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Parsed<Expr> {
        let mut selectors = Vec::new();
        loop {
            let complex = self.complex(input)?;
            selectors.push(compile(self, complex)?);
            if input.is_exhausted() {
                return Ok(Expr::joined(selectors, join));
            }
            if input.try_parse(Parser::expect_comma).is_err() {
                return Err(expected("the end of the selector", input));
            }
        }
    }

    /// The path to what a whole selector selects.
    fn selection(&mut self, Complex { mut compounds, mut ending, offset }: Complex) -> Parsed<Expr> {
        let second_combinator = compounds.get(1).and_then(|second| second.combinator);
        let first = &mut compounds[0];
        let mut first_axis = Axis::DescendantOrSelf;
        if first.combinator.is_none() {
            let written = first.filters.len();
            first.filters.retain(|filter| !matches!(filter, Expr::Check(Check::IsScope)));
            self.scope_checks -= written - first.filters.len();
            if first.filters.len() < written {
                first_axis = Axis::Itself;
            } else if matches!(second_combinator, Some(Combinator::Next | Combinator::Later)) {
                // The siblings of the context are outside it.
                first_axis = Axis::Descendant;
            }
        }

        // As in parsel, `a ::text` and `a ::attr(x)` include those of `a` itself.
        let is_alone = compounds.len() == 1;
        let mut includes_self = false;
        if let (Some(step), Some(last)) = (&mut ending, compounds.last())
            && last.is_universal()
            && !(is_alone && first_axis == Axis::Itself)
            && matches!(last.combinator, None | Some(Combinator::Descendant))
        {
            match step.axis {
                Axis::Child => (step.axis, _) = (Axis::Descendant, compounds.pop()),
                Axis::Attribute => includes_self = true,
                _ if is_alone => first_axis = Axis::Itself,
                _ => {}
            }
        }

        let mut steps: Vec<Step> = compounds.into_iter().map(|compound| compound.forward_step(first_axis)).collect();
        if let Some(last) = steps.last_mut().filter(|_| includes_self) {
            last.axis = Axis::DescendantOrSelf;
        }
        steps.extend(ending);
        Path::expr(Start::Context, steps, offset)
    }

    /// The test that an element matches a selector, made from right to left.
    fn condition(&mut self, Complex { mut compounds, offset, .. }: Complex) -> Parsed<Expr> {
        if compounds[0].combinator.is_some() {
            return Err(QueryError::new("only :has() and a whole selector can start with a combinator", offset));
        }
        let mut conditions = Vec::new();
        let mut steps = Vec::new();
        let mut arrival = None;
        while let Some(mut compound) = compounds.pop() {
            let departure = compound.combinator.map(Combinator::backward);
            match arrival {
                None => conditions.extend([Expr::Check(Check::Is(compound.test))].into_iter().chain(compound.filters)),
                Some(axis) => {
                    compound.filters.push(self.scope_check(Check::InScope));
                    steps.push(compound.step(axis));
                }
            }
            arrival = departure;
        }
        if !steps.is_empty() {
            conditions.push(Path::expr(Start::Context, steps, offset)?);
        }
        Ok(Expr::joined(conditions, Expr::And))
    }

    pub fn scope_check(&mut self, check: Check) -> Expr {
        self.scope_checks += 1;
        Expr::Check(check)
    }

    fn complex(&mut self, input: &mut Parser<'_, '_>) -> Parsed<Complex> {
        input.skip_whitespace();
        let mut complex = Complex { compounds: Vec::new(), ending: None, offset: offset(input) };
        let mut combinator = written_combinator(input);
        loop {
            let (start, mut compound) =
                (offset(input), Compound { combinator, test: self.type_selector(input)?, filters: Vec::new() });
            complex.ending = self.qualifiers(input, &mut compound.filters)?;
            if offset(input) == start {
                return Err(expected("a tag, .class, #id, [attribute] or :pseudo-class", input));
            }
            complex.compounds.push(compound);
            let end = offset(input);
            input.skip_whitespace();
            if complex.ending.is_some() || matches!(peek(input), None | Some(Token::Comma)) {
                return Ok(complex);
            }
            combinator = written_combinator(input).or((offset(input) > end).then_some(Combinator::Descendant));
            if combinator.is_none() {
                return Ok(complex);
            }
        }
    }

    fn type_selector(&mut self, input: &mut Parser<'_, '_>) -> Parsed<Test> {
        let is_unprefixed = matches!(peek(input), Some(Token::Delim('|')));
        Ok(match qualified_name(input)? {
            (Some(prefix), None) => Test::Prefix(prefix),
            (None, None) => Test::AnyName,
            (Some(prefix), Some(name)) => Test::name(&format!("{prefix}:{name}")),
            (None, Some(name)) => {
                if self.unknown_tag.is_none() && !is_plausible_in_html(&name) {
                    self.unknown_tag = Some(name.clone());
                }
                Test::name_with(&name, is_unprefixed)
            }
        })
    }

    /// Reads what follows a tag name, up to and including any pseudo-element, whose step it returns.
    fn qualifiers(&mut self, input: &mut Parser<'_, '_>, filters: &mut Vec<Expr>) -> Parsed<Option<Step>> {
        loop {
            let (before, start) = (input.state(), offset(input));
            filters.push(match next(input) {
                Some(Token::IDHash(id) | Token::Hash(id)) => AttributeCheck::expr("id", Matcher::Equals, &id, false),
                Some(Token::Delim('.')) => match peek(input) {
                    Some(Token::Ident(class)) => {
                        next(input);
                        AttributeCheck::expr("class", Matcher::Word, &class, false)
                    }
                    _ => return Err(expected("a class name", input)),
                },
                Some(Token::SquareBracketBlock) => self.inside(input, |_, input| attribute(input))?,
                Some(Token::Colon) if take(input, &Token::Colon) => {
                    if self.nesting > 0 {
                        return Err(QueryError::new(
                            "a pseudo-element such as ::text can only end the whole selector",
                            start,
                        ));
                    }
                    return self.pseudo_element(input, start).map(Some);
                }
                Some(Token::Colon) => self.pseudo_class(input, start)?,
                _ => {
                    input.reset(&before);
                    return Ok(None);
                }
            });
        }
    }

    /// Parses the whole of the bracket that has just opened.
    pub fn inside<'i, T>(
        &mut self,
        input: &mut Parser<'i, '_>,
        parse: impl FnOnce(&mut Self, &mut Parser<'i, '_>) -> Parsed<T>,
    ) -> Parsed<T> {
        let opening = offset(input).saturating_sub(1);
        if self.nesting == MAX_NESTING {
            return Err(QueryError::too_deep(opening));
        }
        self.nesting += 1;
        let parsed = input.parse_nested_block(|input| {
            let value = parse(self, input).map_err(|error| input.new_custom_error(error))?;
            input.skip_whitespace();
            if !input.is_exhausted() {
                let error = expected("a closing bracket", input);
                return Err(input.new_custom_error(error));
            }
            Ok((value, offset(input)))
        });
        self.nesting -= 1;
        match parsed {
            Ok((value, end)) if end < offset(input) => Ok(value),
            Err(ParseError { kind: ParseErrorKind::Custom(error), .. }) => Err(error),
            _ => Err(QueryError::new("this bracket is never closed", opening)),
        }
    }
}

fn written_combinator(input: &mut Parser<'_, '_>) -> Option<Combinator> {
    let combinators = [('>', Combinator::Child), ('+', Combinator::Next), ('~', Combinator::Later)];
    let (_, combinator) = combinators.into_iter().find(|(symbol, _)| take(input, &Token::Delim(*symbol)))?;
    input.skip_whitespace();
    Some(combinator)
}
