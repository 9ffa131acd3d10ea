//! The compiled form of a template.

use std::sync::Arc;

use minijinja::Value;

use super::args::Args;
use super::files::Files;
use super::filters::{Compiled, Filter, Role};
use super::functions::{self, Function};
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
    /// The `else` that an `if` lacks: null as a value, but in text it does not count as an inserted null.
    Omitted,
    Concat(Box<[Expr; 2]>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Default(Box<Expr>, Args),
    /// The `map` filter: the second expression, for each element of the first as the local [`ELEMENT`].
    Each(Box<[Expr; 2]>),
    Filter(&'static Filter, Box<Expr>, FilterArgs),
    Test(Name, Box<Expr>, Args),
    Method(Name, Box<Expr>, Args),
    Function(&'static Function, Args, Arc<Files>),
    /// An entry of `[filters]`: the second expression, with the first as the local `value`.
    NamedFilter(Box<[Expr; 2]>),
    /// A `page.NAME` or a `meta.NAME`, under which a null that was inserted into its text is noted.
    Tracked(Name, Box<Expr>),
    /// The text of a `set` or `filter` block.
    Capture(Vec<Stmt>),
}

/// The local that holds the element in [`Expr::Each`]. No template can spell it.
pub const ELEMENT: &str = "#element";

/// The arguments of a filter, prepared as far as they are known at load.
pub enum FilterArgs {
    Compiled(Compiled),
    Constant(Args<Value>),
    Computed(Args),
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
            Self::Filter(filter, input, args) => {
                input.is_page_wide() && !filter.varies && !matches!(args, FilterArgs::Computed(_))
            }
            Self::Get(parts) => parts[1].constant().is_some() && parts[0].is_page_wide(),
            _ => false,
        }
    }

    /// Whether it is a selector's result.
    pub fn selects(&self) -> bool {
        match self {
            Self::Filter(_, _, FilterArgs::Compiled(compiled)) => compiled.role == Role::Selects,
            Self::Filter(filter, _, FilterArgs::Computed(_)) => matches!(filter.run, super::filters::Run::Compiled(_)),
            _ => false,
        }
    }

    pub fn gives_text(&self) -> bool {
        matches!(
            self,
            Self::Response(ResponsePart::Url)
                | Self::Request(RequestPart::Url)
                | Self::Concat(_)
                | Self::Function(Function { run: functions::Run::Clock(_), .. }, ..)
        )
    }
}
