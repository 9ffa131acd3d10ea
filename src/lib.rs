//! A web crawler driven by declarative TOML spider files.
//!
//! The `crawl` command does all that most users need. Use the library to run spiders inside a program, or to add
//! middlewares, pipeline stages and sinks in Rust. `docs/library.md` is the guide.
//!
//! ```
//! use crawl::engine::{Conclusion, Engine, Options};
//! use crawl::spider::{LoadOptions, Spider};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! let toml = r#"
//!     start_urls = ["http://demo.crawl.test/"]
//!     parse = { each = "article.product_pod", fields.title = "h3" }
//! "#;
//! let spider = Spider::from_toml(toml, &LoadOptions::default())?;
//! let mut items = Engine::stream(spider, Options::default()).await?;
//! while let Some(item) = items.next().await {
//!     assert!(item.fields.get("title").is_some());
//! }
//! assert_eq!(items.finish().await.conclusion, Conclusion::Success);
//! # Ok(())
//! # }
//! ```

mod article;
mod budget;
pub mod cli;
mod document;
mod downloader;
pub mod engine;
mod extract;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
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
