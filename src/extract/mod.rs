//! From a response to items and requests.
//!
//! An [`Extractor`] holds callbacks, rules and sitemaps. A callback computes a `Record` for each result of its `each`; the
//! record's fields are `ValueSpec`s, which run `steps` and templates in a `Scope`. `spider` builds all of these from a
//! spider file.

pub(crate) mod callback;
pub(crate) mod content;
pub(crate) mod data;
mod declared;
pub(crate) mod environment;
mod error;
mod exec;
mod extractor;
mod form_callbacks;
pub(crate) mod group;
mod item_expr;
mod item_schemas;
pub(crate) mod listed;
pub(crate) mod literal;
pub(crate) mod middleware;
pub(crate) mod page;
mod probe;
pub(crate) mod query_string;
pub(crate) mod record;
pub(crate) mod request;
pub(crate) mod robots_meta;
pub(crate) mod rules;
pub(crate) mod scope;
pub(crate) mod script_data;
pub(crate) mod sitemap;
pub(crate) mod start_folder;
pub(crate) mod steps;
pub(crate) mod surroundings;
mod unknown;
pub(crate) mod unpack;
pub(crate) mod value;

pub use crate::template::is_template;
pub use error::ValueError;
pub use extractor::{Extracted, Extractor};
pub use item_expr::ItemExpr;
pub use probe::Probe;
pub use scope::EmptyField;
