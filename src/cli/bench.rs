//! `crawl bench`.

use std::io::Write;

use anyhow::Result;

use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use crate::engine::Options;
use crate::sink::feed::FeedSpec;
use crate::spider::Project;

/// Runs the spider as any other, so `-s` can change its settings.
pub async fn run(common: &Common) -> Result<Exit> {
    let mut file = tempfile::Builder::new().suffix(".toml").tempfile()?;
    file.write_all(include_bytes!("../../fixtures/bench.toml"))?;
    let (_, spider) = common.spider(&Project::discover(), &file.path().to_string_lossy(), &SpiderOptions::default())?;
    let feeds = vec![FeedSpec::parse("/dev/null:jsonl", true)?];
    super::run::crawl(spider, Options { feeds, ..Options::default() }, None).await
}
