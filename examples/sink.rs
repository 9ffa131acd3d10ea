//! Runs the bundled `books` spider with a middleware that awaits a token, and a sink that publishes only a whole result.
//!
//! ```sh
//! cargo run --example sink
//! ```

use std::sync::Arc;

use async_trait::async_trait;
use crawl::engine::{Engine, Options};
use crawl::model::{Action, AsyncMiddleware, Completeness, Item, ItemSink, Outgoing, SinkReport};
use crawl::spider::{LoadOptions, Project};
use http::HeaderValue;
use tokio::sync::{Mutex, OnceCell};

/// Signs every request with a token that it gets only once.
#[derive(Default)]
struct Token(OnceCell<HeaderValue>);

#[async_trait]
impl AsyncMiddleware for Token {
    fn name(&self) -> &str {
        "token"
    }

    async fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        let token = self.0.get_or_init(ask_for_token).await;
        outgoing.headers.insert("authorization", token.clone());
        Action::Continue
    }
}

/// Stands for a call to an identity service.
async fn ask_for_token() -> HeaderValue {
    tokio::task::yield_now().await;
    HeaderValue::from_static("Bearer example")
}

/// Gathers a crawl's items, and swaps them for the published ones unless some are missing.
struct Catalogue {
    gathered: Vec<Item>,
    published: Arc<Mutex<Vec<Item>>>,
}

#[async_trait]
impl ItemSink for Catalogue {
    fn position(&self) -> u64 {
        0
    }

    async fn write(&mut self, items: Arc<[Item]>) -> anyhow::Result<()> {
        self.gathered.extend_from_slice(&items);
        Ok(())
    }

    async fn close(self: Box<Self>, completeness: Completeness) -> anyhow::Result<SinkReport> {
        let is_withheld = completeness != Completeness::Whole;
        if !is_withheld {
            *self.published.lock().await = self.gathered;
        }
        Ok(SinkReport { is_withheld, ..SinkReport::default() })
    }
}

/// Fills the catalogue from the practice site.
#[tokio::main]
pub async fn main() -> anyhow::Result<()> {
    let project = Project::discover();
    let mut spider = project.load(&project.find("books")?, &LoadOptions::default())?;
    spider.middlewares.asynchronous.push(Arc::new(Token::default()));

    let published = Arc::<Mutex<Vec<Item>>>::default();
    let catalogue = Box::new(Catalogue { gathered: Vec::new(), published: published.clone() });
    let report = Engine::open_with_sinks(spider, Options::default(), vec![catalogue]).await?.run().await;

    let books = published.lock().await.len();
    anyhow::ensure!(books > 0, "the crawl ended as {:?}", report.conclusion);
    println!("{books} books");
    Ok(())
}
