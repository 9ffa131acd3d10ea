//! `crawl parse`.

use anyhow::Result;
use console::style;
use serde_json::{Map, Value, json};

use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::page::{self, HowToFetch, Pages, Place};
use super::terminal::{counted, harmless, one_line, print, print_data};
use super::{hints, saved_test, table};
use crate::engine::{Misuse, try_callback};
use crate::extract::EmptyField;
use crate::model::{Output, Request, Response};
use crate::spider::{Project, Spider};

/// The requests beyond these are only counted.
const SHOWN_REQUESTS: usize = 20;

const EXAMPLES: &str = "\
Examples:
  crawl parse books demo.crawl.test
  crawl parse shop ./product.html -c parse_product --json
  crawl parse shop https://example.com/ --save-test";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The spider's name, or the path of its file
    #[arg(value_name = "SPIDER")]
    first: String,
    /// The page; a file stands for the spider's first start URL
    #[arg(value_name = "URL|FILE", required_unless_present = "spider")]
    second: Option<String>,
    /// Fetch with this spider's settings and login; with no SPIDER, run its callback too
    #[arg(long, value_name = "NAME")]
    spider: Option<String>,
    /// The callback to run [default: that of a start page]
    #[arg(short, long, value_name = "NAME")]
    callback: Option<String>,
    /// The `meta` that the request carries, as a JSON object
    #[arg(short, long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<Map<String, Value>>(json))]
    meta: Option<Map<String, Value>>,
    /// Print the items and requests as JSON
    #[arg(long)]
    json: bool,
    /// Save the page beside the spider, and add a test that expects this result
    #[arg(long)]
    save_test: bool,
    #[command(flatten)]
    options: SpiderOptions,
    #[command(flatten)]
    how: HowToFetch,
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    let (name, place) = match (&args.second, &args.spider) {
        (None, Some(name)) => (name, &args.first),
        (second, _) => (&args.first, second.as_ref().unwrap_or(&args.first)),
    };
    let other = args.spider.as_ref().filter(|other| *other != name);
    let fetching = other.map(|other| common.spider(&project, other, &args.options)).transpose()?;
    let (file, spider) = common.spider(&project, name, &args.options)?;
    let page = get_page(place, &args, &spider, fetching.as_ref().map_or(&spider, |(_, other)| other)).await?;
    let now = jiff::Timestamp::now();
    let (output, empty) = try_callback(&spider, &page, Some(now)).await?;
    if args.json {
        let items: Vec<_> = output.items.iter().map(|item| &item.fields).collect();
        let requests: Vec<_> = output.requests.iter().map(request_json).collect();
        print_data(format!("{:#}\n", json!({ "items": items, "requests": requests })).as_bytes())?;
    } else {
        show(&spider, &page, &output, &empty)?;
    }
    let is_well = page.status.as_u16() < 400;
    if args.save_test && is_well {
        let example = saved_test::Example { page: &page, callback: args.callback.as_deref(), now, output: &output };
        saved_test::add(&file, &example, || Ok(project.load(&file, &common.load_options(&args.options)).map(drop)?))?;
    }
    Ok(Exit::success_if(is_well))
}

async fn get_page(place: &str, args: &Args, spider: &Spider, fetching: &Spider) -> Result<Response> {
    let request = |url| {
        spider
            .extractor
            .trial_request(url, args.callback.as_deref(), args.meta.clone().unwrap_or_default())
            .map_err(|why| Misuse(why.to_string()))
    };
    match Place::parse(place)? {
        Place::File(path) => page::read_file(&path, request(saved_test::default_url(spider)?)?),
        Place::Url(url) => {
            let (request, pages) = (request(url)?, Pages::for_spider(fetching, args.how.clone())?);
            let page = pages.fetch(request).await;
            pages.close().await;
            page
        }
    }
}

fn request_json(request: &Request) -> Value {
    json!({ "url": request.shown_url(), "method": request.method(), "callback": request.details.callback })
}

fn show(spider: &Spider, page: &Response, output: &Output, empty: &[EmptyField]) -> Result<()> {
    let heading = |text: String| print(style(text).green().bold());
    heading(counted(output.items.len() as u64, "item"))?;
    table::print_items(&output.items)?;
    for EmptyField { field, step, location, count } in empty {
        let text = format!("`{field}` is empty in {}, at {step} ({location})", counted(*count, "record"));
        print(style(one_line(&text)).yellow())?;
    }
    for (reason, skipped) in spider.stats.skipped() {
        print(style(one_line(&format!("{} {reason}", skipped.count))).yellow())?;
    }
    if output.items.iter().flat_map(|item| item.fields.iter()).all(|(_, value)| value.is_null())
        && let Some(hint) = hints::for_application_shell(page)
    {
        print(style(harmless(&hint)).cyan())?;
    }
    heading(format!("\n{}", counted(output.requests.len() as u64, "request")))?;
    for request in output.requests.iter().take(SHOWN_REQUESTS) {
        let callback = request.details.callback.as_ref().map(|name| format!("  {name}")).unwrap_or_default();
        print(format_args!("{} {}{}", request.method(), request.shown_url(), style(callback).dim()))?;
    }
    match output.requests.len().saturating_sub(SHOWN_REQUESTS) {
        0 => Ok(()),
        more => print(format_args!("and {more} more, which --json lists")),
    }
}
