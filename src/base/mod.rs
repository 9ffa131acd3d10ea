//! The plain data and the traits that every other module shares.

mod census;
mod failure;
mod fetch;
mod fingerprint;
mod item;
mod location;
mod middleware;
mod outlet;
mod request;
mod response;
mod secret;
mod session;
pub mod settings;
mod stats;
mod suggest;

pub use census::{Census, Fill};
pub use failure::{Failed, Failure, FailureKind};
pub use fetch::{BodySink, Fetch, Visit};
pub use fingerprint::{Fingerprint, FingerprintSet};
pub use item::{Field, FieldType, Fields, Item, Parcel, Row, Shape};
pub use location::{Location, Source};
pub use middleware::{Action, Middlewares, Outgoing, Output, OutputMiddleware, RequestMiddleware, ResponseMiddleware};
pub use outlet::{Bookmarks, Busy, Outlet, Receipt};
pub use request::{Details, Render, Request};
pub use response::Response;
pub use secret::{Secret, redact};
pub use session::Session;
pub use settings::Settings;
pub use stats::{Counter, Skipped, Stats};
pub use suggest::nearest;

/// A short name that many values share: a field, a kind of item, a callback.
pub type Name = std::sync::Arc<str>;
