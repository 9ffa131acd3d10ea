//! The plain data and the traits that every other module shares.

mod completeness;
mod excerpt;
mod failure;
mod fetch;
mod fingerprint;
mod item;
mod item_sink;
mod location;
mod middleware;
mod parse_cache;
mod render;
mod request;
mod response;
mod secret;
mod session;
mod suggest;

pub use completeness::Completeness;
pub(crate) use excerpt::excerpt;
pub use failure::{Alarm, Failed, Failure, FailureKind, Loss};
pub use fetch::{BodySink, Fetch, HostFeedback};
pub use fingerprint::{Fingerprint, FingerprintSet};
pub use item::{Field, FieldType, Fields, Item, ItemSchema, NestedType, PendingItem, Row};
pub use item_sink::{Busy, Checkpoints, ItemSink, SinkReport};
pub use location::{Location, Source};
pub use middleware::{
    Action, AsyncMiddleware, Middlewares, Outgoing, Output, OutputMiddleware, RequestMiddleware, ResponseMiddleware,
};
pub use parse_cache::ParseCache;
pub use render::{Fetched, Render, Rendering, Step, StepAction};
pub use request::{Request, RequestOptions};
pub use response::Response;
pub use secret::{Secret, hide_secrets, holds_secret, redact, remember_secret, without_login};
pub use session::Session;
pub use suggest::nearest;

/// A short name that many values share: a field, a kind of item, a callback.
pub type Name = std::sync::Arc<str>;
