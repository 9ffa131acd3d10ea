//! A web crawler driven by declarative TOML spider files.
//!
//! The `crawl` command does all that most users need. Use the library to add middlewares or pipeline stages in Rust:
//! load a [`spider::Spider`] from a [`spider::Project`], give it your [`model::Middlewares`] and [`pipeline::Stage`]s,
//! and run it with an [`engine::Engine`]. `examples/extend.rs` does so.

mod article;
mod budget;
pub mod cli;
mod document;
mod downloader;
pub mod engine;
mod extract;
mod genspider;
mod job;
mod markdown;
pub mod model;
mod parse;
pub mod pipeline;
mod practice;
mod scheduler;
pub mod settings;
pub mod sink;
pub mod spider;
pub mod stats;
mod template;

#[doc(hidden)]
pub use article::training::describe_pages;
