//! `crawl fetch`.

use anyhow::Result;
use http::HeaderMap;

use super::common::Common;
use super::exit::Exit;
use super::page::{self, PageOptions};
use super::terminal::print_data;
use crate::extract::content;
use crate::model::hide_secrets;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crawl fetch demo.crawl.test > page.html\n  crawl fetch --headers --no-redirect https://example.com/"
)]
pub struct Args {
    /// The page
    url: String,
    /// Print the headers that were sent (>) and received (<) instead of the body
    #[arg(long)]
    headers: bool,
    /// Print the page's main content as Markdown instead of the body
    #[arg(long, conflicts_with = "headers")]
    markdown: bool,
    /// With --render: print the page's own requests, JSON first, and its errors instead of the body
    #[arg(long, requires = "render", conflicts_with_all = ["headers", "markdown"])]
    network: bool,
    #[command(flatten)]
    options: PageOptions,
}

pub async fn run(mut args: Args, common: &Common) -> Result<Exit> {
    args.options.how.records_errors = args.network;
    let page = page::get(&args.url, &args.options, common).await?;
    if args.headers {
        log::info!("{} from {}", page.status, page.request.shown_url());
        print_data(&[lines(">", &page.sent_headers), b">\n".to_vec(), lines("<", &page.headers)].concat())?;
    } else if args.markdown {
        print_data(format!("{}\n", content::page_markdown(&page)?).as_bytes())?;
    } else if args.network {
        print_data(super::network::listing(&page.rendering.unwrap_or_default()).as_bytes())?;
    } else {
        print_data(&page.body)?;
    }
    Ok(Exit::success_if(page.status.as_u16() < 400))
}

fn lines(mark: &str, headers: &HeaderMap) -> Vec<u8> {
    let line = |(name, value): (_, &http::HeaderValue)| {
        let text = String::from_utf8_lossy(value.as_bytes());
        format!("{mark} {name}: {}\n", if value.is_sensitive() { "***".into() } else { hide_secrets(&text) })
    };
    headers.iter().map(line).collect::<String>().into()
}
