//! A web crawler driven by declarative TOML spider files.
//!
//! The `crawl` command does all that most users need. Use the library to add middlewares or pipeline stages in Rust:
//! load a [`spider::Spider`] from a [`spider::Project`], give it your [`base::Middlewares`] and [`pipeline::Stage`]s,
//! and run it with an [`engine::Engine`]. `examples/extend.rs` does so.

pub mod base;
pub mod cli;
mod document;
mod download;
pub mod engine;
mod extract;
pub mod feed;
mod frontier;
mod infer;
pub mod pipeline;
mod practice;
pub mod spider;
