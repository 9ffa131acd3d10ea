//! The compiled form of a template.

use minijinja::Value;

use super::builtins::Builtin;
use super::filters::Filter;
use super::functions::Function;
use super::operators::{Arithmetic, Comparison};
use crate::extract::scope::{RequestPart, ResponsePart};
use crate::model::Name;

pub enum Stmt {
    Raw(String),
    /// `{{ value }}`. It `is_encoded` if the template itself has taken care of percent-encoding.
    Insert {
        value: Expr,
        is_encoded: bool,
    },
    If {
        test: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    For {
        target: Target,
        over: Expr,
        only: Option<Expr>,
        body: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    Set(Target, Expr),
    /// Statements whose variables end with them.
    Block(Vec<Stmt>),
    Break,
    Continue,
}

/// What is assigned to.
pub enum Target {
    Name(Name),
    Unpack(Vec<Target>),
    /// An attribute of a `namespace()`.
    Attribute(Expr, Name),
}

pub enum Expr {
    Const(Value),
    /// A variable of the template's own.
    Local(Name),
    /// A given name, or else a `let` or a field.
    Named(Name),
    /// A `let` or a field, as `item.NAME`.
    Field(Name),
    This,
    Index,
    Item,
    Meta,
    Request(RequestPart),
    Response(ResponsePart),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Get(Box<[Expr; 2]>),
    /// The value, start, stop and step.
    Slice(Box<[Expr; 4]>),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// The test, then the two outcomes.
    If(Box<[Expr; 3]>),
    /// The `else` that an `if` lacks: null as a value, but no hole in a text.
    Omitted,
    Concat(Box<[Expr; 2]>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Default(Box<Expr>, Args),
    /// The `map` filter: the second expression, for each element of the first as the local [`ELEMENT`].
    Each(Box<[Expr; 2]>),
    Filter(Box<Expr>, Box<Call>),
    Builtin(&'static Builtin, Box<Expr>, Args),
    Test(Name, Box<Expr>, Args),
    Method(Name, Box<Expr>, Args),
    Function(Function, Args),
    /// The text of a `set` or `filter` block.
    Capture(Vec<Stmt>),
}

/// The local that holds the element in [`Expr::Each`]. No template can spell it.
pub const ELEMENT: &str = "#element";

/// One of our own filters with its arguments.
pub enum Call {
    /// The arguments were known at load.
    Ready(Filter),
    /// It is made anew for each use.
    Late(&'static str, Args),
}

/// The arguments of a call: expressions, or the values that they gave.
pub struct Args<T = Expr> {
    pub positional: Vec<T>,
    pub named: Vec<(Name, T)>,
}

impl<T> Args<T> {
    pub fn try_map<U, E>(&self, mut change: impl FnMut(&T) -> Result<U, E>) -> Result<Args<U>, E> {
        let positional = self.positional.iter().map(&mut change).collect::<Result<_, _>>()?;
        let named = self.named.iter().map(|(name, arg)| Ok((name.clone(), change(arg)?))).collect::<Result<_, _>>()?;
        Ok(Args { positional, named })
    }

    /// The argument at `position`, or else the one called `name`.
    pub fn get(&self, position: usize, name: &str) -> Option<&T> {
        self.positional.get(position).or_else(|| self.named(name))
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.positional.iter().chain(self.named.iter().map(|(_, arg)| arg))
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.named.iter().find(|(known, _)| **known == *name).map(|(_, arg)| arg)
    }

    /// Checks that these arguments fit `parameters`, of which the first `required` must be given.
    pub fn check(&self, callee: &str, parameters: &[&str], required: usize) -> Result<(), String> {
        let fits = self.positional.len() <= parameters.len()
            && self.named.iter().all(|(name, _)| parameters[self.positional.len()..].contains(&&**name))
            && parameters[..required].iter().enumerate().all(|(at, name)| self.get(at, name).is_some());
        if fits { Ok(()) } else { Err(format!("wrong arguments: write `{callee}({})`", parameters.join(", "))) }
    }
}

impl Expr {
    pub fn constant(&self) -> Option<&Value> {
        match self {
            Self::Const(value) => Some(value),
            _ => None,
        }
    }

    /// Whether it follows from the page alone, whatever the record.
    pub fn is_page_wide(&self) -> bool {
        match self {
            Self::Response(ResponsePart::Doc | ResponsePart::Text) => true,
            Self::Filter(input, call) => matches!(**call, Call::Ready(_)) && input.is_page_wide(),
            Self::Get(parts) => parts[1].constant().is_some() && parts[0].is_page_wide(),
            Self::Builtin(builtin, input, args) => {
                input.is_page_wide() && builtin.name != "random" && args.all().all(|arg| arg.constant().is_some())
            }
            _ => false,
        }
    }

    pub fn gives_text(&self) -> bool {
        matches!(
            self,
            Self::Response(ResponsePart::Url)
                | Self::Request(RequestPart::Url)
                | Self::Concat(_)
                | Self::Function(Function::Now, _)
        )
    }
}
