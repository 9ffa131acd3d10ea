//! The form that both query languages compile to. With no variables, every expression's type is known.

use fancy_regex::Regex;

use super::checks::Check;
use super::functions::Function;
use super::path::{Path, Ranking, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Nodes,
    Text,
    Number,
    Bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Debug)]
pub(super) enum Expr {
    Or(Vec<Expr>),
    And(Vec<Expr>),
    Not(Box<Expr>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// A first operand, and what is done to it from left to right.
    Arithmetic(Box<Expr>, Vec<(Operator, Expr)>),
    Union(Vec<Expr>),
    Path(Path),
    /// Predicates on a whole node set, as in `(//a)[1]`.
    Filter(Box<Expr>, Ranking),
    Text(String),
    Number(f64),
    Call(Function, Vec<Expr>),
    /// A call of a `re:` function whose pattern is a literal, compiled once.
    RegexCall(Function, Vec<Expr>, Box<Regex>),
    Check(Check),
    /// Whether this step, taken from the node's parent, selects the node.
    Picked(Box<Step>),
}

impl Expr {
    pub const FALSE: Expr = Expr::Or(Vec::new());

    pub fn not(self) -> Expr {
        Expr::Not(Box::new(self))
    }

    /// Joins several operands with `join`; a single one stands for itself.
    pub fn joined(operands: Vec<Expr>, join: fn(Vec<Expr>) -> Expr) -> Expr {
        match <[Expr; 1]>::try_from(operands) {
            Ok([only]) => only,
            Err(operands) => join(operands),
        }
    }

    pub fn result_type(&self) -> Type {
        match self {
            Expr::Or(_) | Expr::And(_) | Expr::Not(_) | Expr::Compare(..) | Expr::Check(_) | Expr::Picked(_) => {
                Type::Bool
            }
            Expr::Arithmetic(..) | Expr::Number(_) => Type::Number,
            Expr::Union(_) | Expr::Path(_) | Expr::Filter(..) => Type::Nodes,
            Expr::Text(_) => Type::Text,
            Expr::Call(function, _) | Expr::RegexCall(function, ..) => function.result_type(),
        }
    }

    /// Whether, as a predicate, this depends on a node's position among the candidates.
    pub fn is_positional(&self) -> bool {
        self.result_type() == Type::Number || self.calls(Function::Position) || self.calls(Function::Last)
    }

    /// Whether this calls `function` outside any inner predicate.
    fn calls(&self, function: Function) -> bool {
        let any = |operands: &[Expr]| operands.iter().any(|operand| operand.calls(function));
        match self {
            Expr::Or(operands) | Expr::And(operands) | Expr::Union(operands) => any(operands),
            Expr::Compare(_, operands) => any(&operands[..]),
            Expr::Arithmetic(first, rest) => first.calls(function) || rest.iter().any(|(_, each)| each.calls(function)),
            Expr::Not(inner) | Expr::Filter(inner, _) => inner.calls(function),
            Expr::Call(called, arguments) | Expr::RegexCall(called, arguments, _) => {
                *called == function || any(arguments)
            }
            Expr::Path(path) => path.start_expr().is_some_and(|start| start.calls(function)),
            Expr::Text(_) | Expr::Number(_) | Expr::Check(_) | Expr::Picked(_) => false,
        }
    }

    /// Whether this is arithmetic on numbers and `last()` alone.
    pub fn needs_only_size(&self) -> bool {
        match self {
            Expr::Number(_) | Expr::Call(Function::Last, _) => true,
            Expr::Arithmetic(first, rest) => {
                first.needs_only_size() && rest.iter().all(|(_, each)| each.needs_only_size())
            }
            _ => false,
        }
    }

    /// As a predicate, the last position at which this can hold.
    pub fn last_position(&self) -> Option<usize> {
        match self {
            Expr::Number(position) => Some(*position as usize),
            Expr::Compare(Comparison::Equal | Comparison::Less | Comparison::LessOrEqual, operands) => match **operands
            {
                [Expr::Call(Function::Position, _), Expr::Number(bound)] => Some(bound as usize),
                _ => None,
            },
            Expr::And(operands) if !self.calls(Function::Last) => {
                let comparisons = operands.iter().filter(|operand| operand.result_type() == Type::Bool);
                comparisons.filter_map(Expr::last_position).min()
            }
            _ => None,
        }
    }
}
