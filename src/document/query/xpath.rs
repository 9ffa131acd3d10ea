//! Parses XPath 1.0.

use super::expr::{Comparison, Expr, Operator, Type};
use super::lexer::{Token, tokenize};
use super::path::{Axis, Path, Ranking, Start, Step, Test};
use super::{MAX_NESTING, QueryError, functions};

type Parsed<T = Expr> = Result<T, QueryError>;

const AXES: [(&str, Axis); 13] = [
    ("ancestor", Axis::Ancestor),
    ("ancestor-or-self", Axis::AncestorOrSelf),
    ("attribute", Axis::Attribute),
    ("child", Axis::Child),
    ("descendant", Axis::Descendant),
    ("descendant-or-self", Axis::DescendantOrSelf),
    ("following", Axis::Following),
    ("following-sibling", Axis::FollowingSibling),
    ("namespace", Axis::Namespace),
    ("parent", Axis::Parent),
    ("preceding", Axis::Preceding),
    ("preceding-sibling", Axis::PrecedingSibling),
    ("self", Axis::Itself),
];
const NODE_TYPES: [&str; 4] = ["node", "text", "comment", "processing-instruction"];

const EQUALITIES: [(&str, Comparison); 2] = [("=", Comparison::Equal), ("!=", Comparison::NotEqual)];
const ORDERINGS: [(&str, Comparison); 4] = [
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];
const SUMS: [(&str, Operator); 2] = [("+", Operator::Add), ("-", Operator::Subtract)];
const PRODUCTS: [(&str, Operator); 3] =
    [("*", Operator::Multiply), ("div", Operator::Divide), ("mod", Operator::Remainder)];

pub(super) fn compile(query: &str) -> Parsed {
    let mut parser = Parser { tokens: tokenize(query)?, at: 0, nesting: 0 };
    let expr = parser.expression()?;
    if parser.peek(0) == Token::End { Ok(expr) } else { Err(parser.expected("the end of the query")) }
}

struct Parser<'q> {
    tokens: Vec<(Token<'q>, usize)>,
    at: usize,
    nesting: usize,
}

impl<'q> Parser<'q> {
    fn expression(&mut self) -> Parsed {
        let outer = self.nesting;
        self.nest()?;
        let operands =
            self.separated("or", |parser| Ok(Expr::joined(parser.separated("and", Self::equality)?, Expr::And)))?;
        self.nesting = outer;
        Ok(Expr::joined(operands, Expr::Or))
    }

    fn equality(&mut self) -> Parsed {
        self.comparisons(&EQUALITIES, |parser| parser.comparisons(&ORDERINGS, Self::sum))
    }

    fn comparisons(&mut self, operators: &[(&str, Comparison)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let outer = self.nesting;
        let mut left = operand(self)?;
        while let Some(comparison) = self.take_one_of(operators) {
            left = Expr::Compare(comparison, Box::new([left, operand(self)?]));
            self.nest()?;
        }
        self.nesting = outer;
        Ok(left)
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic(&SUMS, |parser| parser.arithmetic(&PRODUCTS, Self::negation))
    }

    fn arithmetic(&mut self, operators: &[(&str, Operator)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(operator) = self.take_one_of(operators) {
            rest.push((operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Arithmetic(Box::new(first), rest) })
    }

    fn negation(&mut self) -> Parsed {
        let mut sign: Option<f64> = None;
        while self.take("-") {
            sign = Some(-sign.unwrap_or(1.0));
        }
        let offset = self.offset();
        let mut branches = self.separated("|", Self::path)?;
        if branches.len() > 1 {
            branches = branches.into_iter().map(|branch| nodes_only(branch, "`|`", offset)).collect::<Parsed<_>>()?;
        }
        let value = Expr::joined(branches, Expr::Union);
        Ok(match sign {
            Some(sign) => Expr::Arithmetic(Box::new(value), vec![(Operator::Multiply, Expr::Number(sign))]),
            None => value,
        })
    }

    fn path(&mut self) -> Parsed {
        let offset = self.offset();
        let mut steps = Vec::new();
        let start = if let Some(mut value) = self.primary()? {
            let predicates = self.predicates()?;
            if !predicates.is_empty() {
                value = Expr::Filter(Box::new(nodes_only(value, "a predicate", offset)?), Ranking::new(predicates));
            }
            if !self.is_at_slash() {
                return Ok(value);
            }
            Start::Nodes(Box::new(nodes_only(value, "`/`", offset)?))
        } else if self.is_at_slash() {
            let step_follows =
                matches!(self.peek(1), Token::Name(_) | Token::Symbol("." | ".." | "@" | "*" | "/" | "//"));
            if !step_follows && self.take("/") {
                return Path::expr(Start::Root, steps, offset);
            }
            Start::Root
        } else {
            steps.push(self.step()?);
            Start::Context
        };
        while self.is_at_slash() {
            if self.peek(0) == Token::Symbol("//") {
                steps.push(Step::bare(Axis::DescendantOrSelf, Test::AnyNode));
            }
            self.at += 1;
            steps.push(self.step()?);
        }
        Path::expr(start, steps, offset)
    }

    fn primary(&mut self) -> Parsed<Option<Expr>> {
        let offset = self.offset();
        let value = match (self.peek(0), self.peek(1)) {
            (Token::Literal(text), _) => Expr::Text(text.to_owned()),
            (Token::Number(number), _) => Expr::Number(number),
            (Token::Symbol("("), _) => {
                self.at += 1;
                let inner = self.expression()?;
                return self.require(")").map(|()| Some(inner));
            }
            (Token::Name(name), Token::Symbol("(")) if !NODE_TYPES.contains(&name) => {
                self.at += 2;
                let is_empty = self.peek(0) == Token::Symbol(")");
                let arguments = if is_empty { Vec::new() } else { self.separated(",", Self::expression)? };
                self.require(")")?;
                return functions::call(name, arguments).map(Some).map_err(|message| QueryError::new(message, offset));
            }
            _ => return Ok(None),
        };
        self.at += 1;
        Ok(Some(value))
    }

    fn step(&mut self) -> Parsed<Step> {
        let (axis, test) = match self.take_one_of(&[(".", Axis::Itself), ("..", Axis::Parent)]) {
            Some(axis) => (axis, Test::AnyNode),
            None => (self.axis()?, self.node_test()?),
        };
        Ok(Step::new(axis, test, self.predicates()?))
    }

    fn axis(&mut self) -> Parsed<Axis> {
        let (Token::Name(name), Token::Symbol("::")) = (self.peek(0), self.peek(1)) else {
            return Ok(if self.take("@") { Axis::Attribute } else { Axis::Child });
        };
        let Some(axis) = self.take_one_of(&AXES) else {
            let hint = match self.peek(2) {
                Token::Name("text" | "attr") => "; ::text and ::attr() are CSS, and XPath has /text() and /@name",
                _ => "",
            };
            return Err(QueryError::new(format!("`{name}` is not an axis{hint}"), self.offset()));
        };
        self.require("::").map(|()| axis)
    }

    fn node_test(&mut self) -> Parsed<Test> {
        let name = match self.peek(0) {
            Token::Name(name) => name,
            _ if self.take("*") => return Ok(Test::AnyName),
            _ => return Err(self.expected("a name or `*`")),
        };
        let offset = self.offset();
        self.at += 1;
        if !self.take("(") {
            return Ok(name
                .strip_suffix(":*")
                .map_or_else(|| Test::name(name), |prefix| Test::Prefix(prefix.to_owned())));
        }
        let test = match (name, self.peek(0)) {
            ("node", _) => Test::AnyNode,
            ("text", _) => Test::Text,
            ("comment", _) => Test::Comment,
            ("processing-instruction", Token::Literal(target)) => {
                self.at += 1;
                Test::Instruction(Some(target.to_owned()))
            }
            ("processing-instruction", _) => Test::Instruction(None),
            _ => {
                return Err(QueryError::new(
                    format!("{name}() cannot be a step; put the path inside its brackets"),
                    offset,
                ));
            }
        };
        self.require(")").map(|()| test)
    }

    fn predicates(&mut self) -> Parsed<Vec<Expr>> {
        let mut predicates = Vec::new();
        while self.take("[") {
            predicates.push(self.expression()?);
            self.require("]")?;
        }
        Ok(predicates)
    }

    fn separated(&mut self, separator: &str, operand: fn(&mut Self) -> Parsed) -> Parsed<Vec<Expr>> {
        let mut operands = vec![operand(self)?];
        while self.take(separator) {
            operands.push(operand(self)?);
        }
        Ok(operands)
    }

    fn nest(&mut self) -> Parsed<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING { Err(QueryError::too_deep(self.offset())) } else { Ok(()) }
    }

    fn peek(&self, ahead: usize) -> Token<'q> {
        self.tokens.get(self.at + ahead).map_or(Token::End, |(token, _)| *token)
    }

    fn offset(&self) -> usize {
        self.tokens[self.at.min(self.tokens.len() - 1)].1
    }

    fn is_at_slash(&self) -> bool {
        matches!(self.peek(0), Token::Symbol("/" | "//"))
    }

    /// Steps over this symbol or word, if it is next.
    fn take(&mut self, wanted: &str) -> bool {
        let is_next = matches!(self.peek(0), Token::Symbol(text) | Token::Name(text) if text == wanted);
        self.at += usize::from(is_next);
        is_next
    }

    fn take_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(text, _)| self.take(text)).map(|(_, meaning)| *meaning)
    }

    fn require(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, wanted: &str) -> QueryError {
        let found = match self.peek(0) {
            Token::Symbol(text) | Token::Name(text) => format!("`{text}`"),
            Token::Literal(text) => format!("the text {text:?}"),
            Token::Number(number) => format!("the number {number}"),
            Token::End => "the end of the query".to_owned(),
        };
        QueryError::new(format!("expected {wanted}, found {found}"), self.offset())
    }
}

fn nodes_only(value: Expr, user: &str, offset: usize) -> Parsed {
    match value.result_type() {
        Type::Nodes => Ok(value),
        _ => Err(QueryError::new(format!("{user} needs nodes, not a text, number or boolean"), offset)),
    }
}
