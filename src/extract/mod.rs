//! From a response to items and requests.

pub mod read;
