//! `crawl genspider`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::CommandFactory;
use console::style;
use serde_json::Map;
use url::Url;

use super::command_line::CommandLine;
use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::page::{HowToFetch, PageOptions, Pages, Place};
use super::terminal::{counted, harmless, print};
use super::{hints, table};
use crate::engine::{Misuse, try_callback};
use crate::genspider::{self, Example, Plan, Sample, Site, Template};
use crate::model::{Request, Response};
use crate::spider::{Project, Spider};

const SHOWN_ITEMS: usize = 5;

const EXAMPLES: &str = "\
Examples:
  crawl genspider shop demo.crawl.test                  Propose the page's main list
  crawl genspider shop example.com/books --example title=Emma --example price=£7.99
  crawl genspider news example.com/feed.xml             A feed, CSV or JSON picks its own template
  crawl genspider -t sitemap site example.com";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The new spider's name
    #[arg(value_parser = spider_name)]
    name: String,
    /// The page to start from and to learn from
    url: String,
    /// The kind of spider [default: basic, or the one for a feed, CSV, JSON or sitemap]
    #[arg(short, long)]
    template: Option<Template>,
    /// A field, and its value in one record of the page; repeat it for each field
    #[arg(short, long = "example", value_name = "FIELD=TEXT", value_parser = example)]
    examples: Vec<Example>,
    /// Load the page in Chromium, and write a spider that does so too
    #[arg(long)]
    render: bool,
}

fn spider_name(name: &str) -> Result<String, &'static str> {
    if name.eq_ignore_ascii_case("crawl") {
        return Err("crawl.toml is the name of a project's settings file");
    }
    let is_valid =
        name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    is_valid.then(|| name.to_owned()).ok_or("a name has letters, digits, `_` and `-`, and comes before the URL")
}

fn example(text: &str) -> Result<Example, &'static str> {
    match text.split_once('=').map(|(field, text)| (field.trim(), text.trim())) {
        Some((field, text)) if !field.is_empty() && !text.is_empty() => {
            Ok(Example { field: field.into(), text: text.into() })
        }
        _ => Err("write it as FIELD=TEXT, such as title=Emma"),
    }
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    let root = project.root().unwrap_or(Path::new("."));
    let path = root.join("spiders").join(format!("{}.toml", args.name));
    let url = check(&args, &project, &path)?;

    let page = match fetch(&url, &args, common).await? {
        Err(error) if args.examples.is_empty() => {
            log::warn!("{error:#}; writing the plain template");
            None
        }
        page => Some(page?),
    };
    let template =
        args.template.or(page.as_ref().map(|page| Template::for_sample(sample(page)))).unwrap_or(Template::Basic);
    let plan = page.as_ref().map(|page| plan(template, page, &args.examples)).transpose()?.flatten();
    let site = Site {
        url: &url,
        final_url: page.as_ref().map_or(&url, Response::url),
        render: args.render && can_render(template),
        schema: root.join("spider.schema.json").is_file().then_some("../spider.schema.json"),
    };
    let text = template.write(&site, plan.as_ref().unwrap_or(&template.starter()));
    create(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;

    let (file, spider) = common.spider(&Project::around(root), &args.name, &SpiderOptions::default())?;
    print(format_args!("{} {}\n\n{}", style("wrote").green().bold(), file.shown_path(), harmless(&text)))?;
    // A sitemap spider's first page is not the one that was fetched, unless that was given as an example.
    if let Some(page) = page.filter(|_| plan.is_some() && (template != Template::Sitemap || !args.examples.is_empty()))
    {
        preview(&spider, template, page).await?;
    }
    let run = if CommandLine::command().find_subcommand(&args.name).is_some() { "run " } else { "" };
    print(format_args!("Next:\n  crawl {run}{name} -O {name}.json", name = args.name))?;
    Ok(Exit::Success)
}

fn can_render(template: Template) -> bool {
    matches!(template, Template::Basic | Template::Crawl)
}

/// Refuses a mistaken command line before anything is requested, and returns its URL.
fn check(args: &Args, project: &Project, path: &Path) -> Result<Url, Misuse> {
    let namesake = project
        .spider_files()
        .into_iter()
        .find(|file| file.name == args.name)
        .and_then(|file| file.path().map(PathBuf::from));
    if let Some(existing) = namesake.or_else(|| path.exists().then(|| path.to_owned())) {
        return Err(Misuse(format!("{} exists already; choose another name, or delete it", existing.display())));
    }
    for (number, Example { field, .. }) in args.examples.iter().enumerate() {
        if args.examples[..number].iter().any(|earlier| earlier.field == *field) {
            return Err(Misuse(format!("`{field}` has two examples; give one for each field, all from one record")));
        }
    }
    if args.render && !args.template.is_none_or(can_render) {
        return Err(Misuse("--render is for the templates basic and crawl".to_owned()));
    }
    match Place::parse(&args.url)? {
        Place::Url(url) => Ok(url),
        Place::File(_) => Err(Misuse(format!("a spider starts from a URL, and {} is a file's name", args.url))),
    }
}

/// The outer error is the project's; the inner one is the site's.
async fn fetch(url: &Url, args: &Args, common: &Common) -> Result<Result<Response>> {
    let how = HowToFetch { render: args.render, ..HowToFetch::default() };
    let pages = Pages::open(&PageOptions { how, ..PageOptions::default() }, common)?;
    let page = pages.fetch(Request::get(url.clone())).await;
    pages.close().await;
    Ok(page.and_then(|page| match page.status.is_success() {
        true => Ok(page),
        false => Err(anyhow!("{} answered {}", page.request.shown_url(), page.status)),
    }))
}

fn sample(page: &Response) -> Sample<'_> {
    Sample { url: page.url(), content_type: page.content_type(), body: &page.body }
}

/// With no examples to honour, a page that does not suit the template is only a warning.
fn plan(template: Template, page: &Response, examples: &[Example]) -> Result<Option<Plan>> {
    let problem = match genspider::plan(template, sample(page), examples) {
        Ok(plan) => return Ok(Some(plan)),
        Err(why) => format!("cannot learn from {}: {why}", page.request.shown_url()),
    };
    if !examples.is_empty() {
        bail!("{problem}{}", hints::for_application_shell(page).map(|hint| format!("\n{hint}")).unwrap_or_default());
    }
    log::warn!("{problem}; writing the plain template");
    Ok(None)
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::create_new(path)?.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Runs the new spider's callback on the page, as a crawl would.
async fn preview(spider: &Spider, template: Template, mut page: Response) -> Result<()> {
    let hint = hints::for_application_shell(&page);
    page.request = spider.extractor.trial_request(page.url().clone(), None, Map::new()).map_err(Misuse)?;
    let (output, _) = try_callback(spider, &page, None).await?;
    let count = output.items.len();
    let shown = if count > SHOWN_ITEMS { format!("; the first {SHOWN_ITEMS}") } else { String::new() };
    print(style(format!("{} on this page{shown}", counted(count as u64, "item"))).green().bold())?;
    table::print_items(&output.items[..count.min(SHOWN_ITEMS)])?;
    if let Some(next) = output.requests.first().filter(|_| template != Template::Crawl) {
        print(format_args!("The next page is {}", next.shown_url()))?;
    }
    if let Some(hint) = hint.filter(|_| count <= 1) {
        print(style(harmless(&hint)).cyan())?;
    }
    print("")
}
