//! Runs a spider that is written in the program, and reads its items as they come.
//!
//! ```sh
//! cargo run --example stream
//! ```

use crawl::engine::{Conclusion, Engine, Options};
use crawl::spider::{LoadOptions, Spider};

const BOOKS: &str = r#"
start_urls = ["http://demo.crawl.test/"]

[parse]
each = "article.product_pod"
follow = "li.next a"
fields.title = "h3 a::attr(title)"
"#;

/// Prints the title of every book on the practice site.
#[tokio::main]
pub async fn main() -> anyhow::Result<()> {
    let spider = Spider::from_toml(BOOKS, &LoadOptions::default())?;
    let mut items = Engine::stream(spider, Options::default()).await?;
    while let Some(item) = items.next().await {
        println!("{}", serde_json::to_string(&item.fields)?);
    }
    let report = items.finish().await;
    anyhow::ensure!(report.conclusion == Conclusion::Success, "the crawl ended as {:?}", report.conclusion);
    Ok(())
}
