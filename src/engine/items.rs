//! A crawl's items as a stream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Control, Engine, OpenError, Options, Report};
use crate::model::{Completeness, Item, ItemSink, SinkReport};
use crate::sink::feed::PipeClosed;
use crate::spider::Spider;

/// The items of a running crawl, which goes only as fast as they are taken.
///
/// The stream also ends when the crawl fails, so ask [`Items::finish`] whether those were all the items.
/// Dropping it interrupts the crawl.
pub struct Items {
    batches: mpsc::Receiver<Arc<[Item]>>,
    batch: Arc<[Item]>,
    taken: usize,
    control: Control,
    crawl: JoinHandle<Report>,
}

impl Engine {
    /// Starts a crawl in the background, and gives its items. In a job, those of earlier runs come first.
    ///
    /// ```
    /// # use crawl::{engine::{Engine, Options}, spider::{LoadOptions, Spider}};
    /// # #[tokio::main]
    /// # async fn main() -> anyhow::Result<()> {
    /// let toml = "start_urls = 'http://demo.crawl.test/'\nparse.fields.heading = 'h1'";
    /// let spider = Spider::from_toml(toml, &LoadOptions::default())?;
    /// let mut items = Engine::stream(spider, Options::default()).await?;
    /// while let Some(item) = items.next().await {
    ///     println!("{:?}", item.fields.get("heading"));
    /// }
    /// assert_eq!(items.finish().await.conclusion.exit_code(), 0);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn stream(spider: Spider, options: Options) -> Result<Items, OpenError> {
        let (sender, batches) = mpsc::channel(1);
        let engine = Self::open_with_sinks(spider, options, vec![Box::new(Channel(sender))]).await?;
        let control = engine.control();
        Ok(Items { batches, batch: Arc::default(), taken: 0, control, crawl: tokio::spawn(engine.run()) })
    }
}

impl Items {
    /// The next item, or `None` once the crawl has ended.
    pub async fn next(&mut self) -> Option<Item> {
        StreamExt::next(self).await
    }

    /// A handle by which to watch and interrupt the crawl.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Takes no more items, and waits for the report. A crawl with no feed and no table stops, as nobody wants the rest.
    pub async fn finish(mut self) -> Report {
        self.batches.close();
        match (&mut self.crawl).await {
            Ok(report) => report,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }
}

impl Stream for Items {
    type Item = Item;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item>> {
        while self.taken == self.batch.len() {
            let Some(batch) = ready!(self.batches.poll_recv(cx)) else { return Poll::Ready(None) };
            (self.batch, self.taken) = (batch, 0);
        }
        self.taken += 1;
        Poll::Ready(self.batch.get(self.taken - 1).cloned())
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        if !self.crawl.is_finished() {
            self.control.interrupt();
        }
    }
}

struct Channel(mpsc::Sender<Arc<[Item]>>);

#[async_trait]
impl ItemSink for Channel {
    fn position(&self) -> u64 {
        0
    }

    async fn write(&mut self, items: Arc<[Item]>) -> anyhow::Result<()> {
        self.0.send(items).await.map_err(|_| PipeClosed.into())
    }

    async fn close(self: Box<Self>, _: Completeness) -> anyhow::Result<SinkReport> {
        Ok(SinkReport::default())
    }
}
