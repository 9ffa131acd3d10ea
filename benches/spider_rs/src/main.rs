//! The job of `compare.py`, written for spider-rs: `spider-rs-peer ORIGIN OUTPUT`.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::LazyLock;

use scraper::{Html, Selector};
use spider::page::Page;
use spider::tokio::runtime::Builder;
use spider::tokio::task::JoinSet;
use spider::website::Website;

/// The allocator that spider-rs recommends.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static SELECTORS: LazyLock<[Selector; 3]> = LazyLock::new(|| {
    ["title", "meta[name=description]", "article p"].map(|css| Selector::parse(css).expect("valid CSS"))
});

fn item(page: &Page) -> String {
    let [title, description, paragraph] = &*SELECTORS;
    let html = Html::parse_document(&page.get_html_cow());
    let own_text = html.select(paragraph).flat_map(|p| p.children()).filter_map(|node| node.value().as_text());
    serde_json::json!({
        "url": page.get_url(),
        "title": html.select(title).next().map(|title| title.text().collect::<String>()),
        "description": html.select(description).next().and_then(|meta| meta.attr("content")),
        "paragraphs": own_text.map(|text| &**text).collect::<Vec<&str>>(),
    })
    .to_string()
}

async fn crawl(origin: &str, output: &str) -> Result<(), Box<dyn Error>> {
    let mut site = Website::new(&format!("{origin}/index.html"));
    site.with_respect_robots_txt(false)
        .with_danger_accept_invalid_certs(true)
        .with_concurrency_limit(Some(64))
        .with_limit(1_000_000)
        .with_whitelist_url(Some(vec![format!(r"^{origin}/(index|story/\d+)\.html$").into()]));
    let mut pages = site.subscribe(1024);
    let mut file = BufWriter::new(File::create(output)?);
    let reader = spider::tokio::spawn(async move {
        let mut items = JoinSet::new();
        while let Ok(page) = pages.recv().await {
            items.spawn(async move { item(&page) });
            while let Some(line) = items.try_join_next() {
                writeln!(file, "{}", line?)?;
            }
        }
        items.join_all().await.iter().try_for_each(|line| writeln!(file, "{line}"))?;
        file.flush()
    });
    site.crawl_raw().await;
    site.unsubscribe();
    Ok(reader.await??)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, origin, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: spider-rs-peer ORIGIN OUTPUT".into());
    };
    Builder::new_multi_thread().enable_all().build()?.block_on(crawl(origin, output))
}
