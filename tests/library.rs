//! The library, as a program that embeds it uses it.

#[path = "../examples/extend.rs"]
mod extend;
#[path = "../examples/sink.rs"]
mod sink;
#[path = "../examples/stream.rs"]
mod stream;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crawl::engine::{Conclusion, Ending, Engine, OpenError, Options, Unmet};
use crawl::model::{Action, AsyncMiddleware, Outgoing, Response};
use crawl::sink::feed::FeedSpec;
use crawl::spider::{LoadOptions, Spider};

use crate::support::{Project, Reply, Site, TREE, in_turn, links, tree};

fn spider(text: &str, site: &Site) -> Spider {
    let settings = [("httpproxy_enabled", "false"), ("retry_backoff", "0.001")];
    let options = LoadOptions {
        settings: settings.map(|(name, value)| (name.into(), value.into())).into(),
        ..Default::default()
    };
    Spider::from_toml(&text.replace("SITE", &site.url), &options).unwrap()
}

#[test]
fn the_examples_run() {
    for main in [extend::main, sink::main, stream::main] {
        main().unwrap();
    }
}

#[test]
fn the_guides_code_is_the_examples() {
    let words = |code: &str| code.split_whitespace().collect::<Vec<_>>().join(" ");
    let examples = words(concat!(include_str!("../examples/sink.rs"), include_str!("../examples/stream.rs")));
    let blocks: Vec<_> = include_str!("../docs/library.md").split("```rust").skip(1).collect();
    assert!(!blocks.is_empty());
    for code in blocks.iter().filter_map(|block| block.split("```").next()) {
        assert!(examples.contains(&words(code)), "{code}");
    }
}

#[tokio::test]
async fn a_stream_has_every_item_and_then_the_verdict() {
    let site = tree(50, Duration::ZERO);
    let opening =
        tokio::spawn(Engine::stream(spider(&format!("{TREE}expect.min_items = 51"), &site), Options::default()));
    let (mut items, mut count) = (opening.await.unwrap().unwrap(), 0);
    while items.next().await.is_some() {
        count += 1;
    }
    let report = items.finish().await;
    assert_eq!((count, report.conclusion), (50, Conclusion::Unmet));
    assert_eq!(report.unmet, [Unmet::MinItems { items: 50, least: 51 }]);
}

#[tokio::test]
async fn a_crawl_ends_when_nobody_wants_its_items() {
    let site = tree(u64::MAX / 4, Duration::from_millis(1));
    let mut items = Engine::stream(spider(TREE, &site), Options::default()).await.unwrap();
    assert!(items.next().await.is_some());
    assert_eq!(items.finish().await.ending, Ending::PipeClosed);
}

#[tokio::test]
async fn errors_say_what_kind_they_are() {
    let (project, site) = (Project::new(), tree(1, Duration::ZERO));
    let open = async |feed: &str, retry_failed| {
        let feeds = vec![FeedSpec::parse(project.path(feed).to_str().unwrap(), false).unwrap()];
        Engine::open(spider(TREE, &site), Options { feeds, retry_failed, ..Options::default() }).await
    };
    project.write("file", "");
    assert!(matches!(open("f.json", true).await, Err(OpenError::Misuse(_))));
    assert!(matches!(open("file/f.json", false).await, Err(OpenError::Unavailable(_))));
    let first = open("f.json", false).await.unwrap();
    assert!(matches!(open("f.json", false).await, Err(OpenError::Busy(_))));
    assert_eq!(first.run().await.conclusion, Conclusion::Success);
}

struct Renewing;

#[async_trait]
impl AsyncMiddleware for Renewing {
    fn name(&self) -> &str {
        "renewing"
    }

    async fn on_request(&self, outgoing: &mut Outgoing) -> Action {
        tokio::time::sleep(Duration::from_millis(1)).await;
        outgoing.headers.insert("authorization", outgoing.request.retries.into());
        Action::Continue
    }

    async fn on_response(&self, response: &mut Response) -> Action {
        if response.status == 401 { Action::Retry("an old token".into()) } else { Action::Continue }
    }
}

#[tokio::test]
async fn an_async_middleware_sees_error_statuses_and_its_secrets_stay_with_the_site() {
    let (site, other) = (Site::new(), Site::serving(""));
    site.route("/", in_turn([Reply::status(401), links([&other.url]).into()]));
    let mut spider = spider("start_urls = 'SITE/'\nparse.follow = 'a'", &site);
    spider.middlewares.asynchronous.push(Arc::new(Renewing));
    let mut items = Engine::stream(spider, Options::default()).await.unwrap();
    assert!(items.next().await.is_none());
    assert_eq!(items.finish().await.conclusion, Conclusion::Success);
    assert_eq!((site.last("/").header("authorization"), other.last("/").header("authorization")), (Some("1"), None));
}
