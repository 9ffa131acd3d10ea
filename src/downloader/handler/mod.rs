//! The ways to get a response: over HTTP, from a browser, from the cache.

pub mod browser;
pub mod cache;
pub mod http;
