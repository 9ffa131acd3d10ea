//! From a response to items and requests.
//!
//! A [`Program`] holds callbacks, rules and sitemaps. A callback computes a `Record` for each result of its `each`; the
//! record's fields are `ValueSpec`s, which run `steps` and templates in a `Scope`. `spider` builds all of these from a
//! spider file.

pub(crate) mod callback;
pub(crate) mod data;
pub(crate) mod environment;
mod exec;
mod item_expr;
pub(crate) mod literal;
pub(crate) mod middleware;
mod page;
mod probe;
mod program;
mod query_string;
pub mod read;
pub(crate) mod record;
pub(crate) mod request;
pub(crate) mod rules;
pub(crate) mod scope;
mod shapes;
pub(crate) mod sitemap;
pub(crate) mod steps;
pub(crate) mod template;
pub(crate) mod value;

pub use item_expr::ItemExpr;
pub use probe::Probe;
pub use program::{Extracted, Program};
pub use scope::EmptyField;
pub use template::is_template;
