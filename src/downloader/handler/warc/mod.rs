//! WARC archives (ISO 28500): one handler records a crawl's exchanges, and another answers from such records.

mod archive;
mod file;
mod index;
mod message;
mod record;
mod recorder;
mod redaction;
mod replay;

pub use self::recorder::{Recorder, Recording};
pub use self::replay::Replay;

/// Our own field in a response record. It tells apart the requests for one URL, as the HTTP cache's key does.
const REQUEST_KEY: &str = "Crawl-Request-Key";
