//! Runs the bundled `books` spider with a middleware of each kind and a pipeline stage, all written in Rust.
//!
//! ```sh
//! cargo run --example extend
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::ensure;
use async_trait::async_trait;
use crawl::engine::{Engine, Options};
use crawl::model::{
    Action, Field, FieldType, Item, ItemSchema, Outgoing, Output, OutputMiddleware, RequestMiddleware, Response,
    ResponseMiddleware,
};
use crawl::pipeline::{Stage, StageSpec, Verdict};
use crawl::spider::{LoadOptions, Project};

/// Gives each request a number, by which it can be found in the server's log.
#[derive(Default)]
struct NumberRequests(AtomicUsize);

impl RequestMiddleware for NumberRequests {
    fn name(&self) -> &str {
        "number requests"
    }

    fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        outgoing.headers.insert("x-request-id", self.0.fetch_add(1, Relaxed).into());
        Action::Continue
    }
}

/// Some servers answer 200 with nothing when they are overloaded.
struct RetryEmptyPages;

impl ResponseMiddleware for RetryEmptyPages {
    fn name(&self) -> &str {
        "retry empty pages"
    }

    fn on_response(&self, response: &mut Response) -> Action {
        if response.status.is_success() && response.body.is_empty() {
            return Action::Retry("an empty page".into());
        }
        Action::Continue
    }
}

/// Follows no link from the second page on.
struct TwoPages;

impl OutputMiddleware for TwoPages {
    fn name(&self) -> &str {
        "two pages"
    }

    fn on_output(&self, _: &Response, output: &mut Output) -> Action {
        output.requests.retain(|request| request.depth < 2);
        Action::Continue
    }
}

/// Keeps the well-rated books, and adds what a star costs.
struct PricePerStar;

#[async_trait]
impl Stage for PricePerStar {
    async fn process(&self, item: &mut Item) -> anyhow::Result<Verdict> {
        let number = |name| item.fields.get(name).and_then(|value| value.as_f64());
        Ok(match (number("price"), number("rating")) {
            (Some(price), Some(stars @ 4.0..)) => {
                item.fields.set("price_per_star".into(), ((price / stars * 100.0).round() / 100.0).into());
                Verdict::Keep
            }
            _ => Verdict::Drop("under four stars".into()),
        })
    }

    fn reshape(&self, schema: &mut ItemSchema) {
        schema.fields.push(Field { name: "price_per_star".into(), field_type: FieldType::Number });
    }
}

/// Prints the well-rated books of the first two pages.
#[tokio::main]
pub async fn main() -> anyhow::Result<()> {
    let project = Project::discover();
    let mut spider = project.load(&project.find("books")?, &LoadOptions::default())?;
    spider.middlewares.request.push(Arc::new(NumberRequests::default()));
    spider.middlewares.response.push(Arc::new(RetryEmptyPages));
    spider.middlewares.output.push(Arc::new(TwoPages));
    spider.pipelines.push(StageSpec::custom(Arc::new(PricePerStar)));

    let mut items = Engine::stream(spider, Options::default()).await?;
    while let Some(item) = items.next().await {
        println!("{}", serde_json::to_string(&item.fields)?);
    }
    let report = items.finish().await;
    ensure!(report.conclusion.is_complete(), "the crawl failed: {:?}", report.errors);
    for (reason, skipped) in &report.skipped {
        eprintln!("{} {reason}", skipped.count);
    }
    Ok(())
}
