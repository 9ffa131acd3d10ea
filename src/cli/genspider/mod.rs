//! `crawl genspider`.

mod base;
mod learn;
mod preview;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;
use console::style;
use url::Url;

use self::base::Base;
use self::learn::Learnt;
use super::command_line::CommandLine;
use super::common::Common;
use super::exit::Exit;
use super::page::{PageOptions, Pages, Place};
use super::terminal::{harmless, print};
use crate::engine::Misuse;
use crate::genspider::{Example, Site, Template};
use crate::spider::Project;

const EXAMPLES: &str = "\
Examples:
  crawl genspider shop demo.crawl.test                  Propose the page's main list
  crawl genspider shop example.com/books --example title=Emma --example price=£7.99
  crawl genspider book emma.html dune.html -e title=Emma  Learn from saved pages
  crawl genspider orders example.com/orders --spider shop  Log in as `shop` does
  crawl genspider news example.com/feed.xml             A feed, CSV or JSON picks its own template
  crawl genspider -t sitemap site example.com";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The new spider's name
    #[arg(value_parser = spider_name)]
    name: String,
    /// The page to start from and to learn from, and any further pages of the same kind
    #[arg(value_name = "URL|FILE", required = true)]
    places: Vec<String>,
    /// The kind of spider [default: basic, or the one for a feed, CSV, JSON or sitemap]
    #[arg(short, long)]
    template: Option<Template>,
    /// A field, and its value in one record of the first page; repeat it for each field
    #[arg(short, long = "example", value_name = "FIELD=TEXT", value_parser = example)]
    examples: Vec<Example>,
    /// The address from which the first file was saved [default: the one that the file names]
    #[arg(long, value_parser = address)]
    url: Option<Url>,
    #[command(flatten)]
    options: PageOptions,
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

fn address(text: &str) -> Result<Url, String> {
    match Place::parse(text).map_err(|error| error.to_string())? {
        Place::Url(url) => Ok(url),
        Place::File(_) => Err("write it as a URL, such as https://example.com/books".to_owned()),
    }
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    let root = project.root().unwrap_or(Path::new("."));
    let path = root.join("spiders").join(format!("{}.toml", args.name));
    let places = check(&args, &project, &path)?;

    let pages = Pages::open(&args.options, common)?;
    let learnt = learn::learn(&args, &places, &pages).await;
    let logins = pages.logins().to_vec();
    pages.close().await;
    let learnt = learnt?;
    let Learnt { template, plan, starts, evidence, render, api } = &learnt;

    let like = args.options.spider.as_ref().map(|name| project.find(name)).transpose()?;
    let base = like.map(|file| Base::of(&file, &args.name, &logins, *template)).transpose()?.flatten();
    let site = Site {
        url: &starts[0],
        further_urls: &starts[1..],
        final_url: evidence.pages.first().map_or(&starts[0], |page| page.url()),
        render: *render,
        request: api.as_deref(),
        schema: root.join("spider.schema.json").is_file().then_some("../spider.schema.json"),
        base: base.as_ref().map(|base| base.file_name.as_str()),
        after_login: base.as_ref().and_then(|base| base.after_login),
    };
    let text = template.write(&site, plan.as_ref().unwrap_or(&template.starter()));
    if let Some(base) = &base {
        let base_path = path.with_file_name(&base.file_name);
        create(&base_path, &base.text)?;
        print(format_args!("{} {}", style("wrote").green().bold(), base_path.display()))?;
    }
    create(&path, &text)?;

    let (file, spider) = common.spider(&Project::around(root), &args.name, &args.options.spider_options)?;
    print(format_args!("{} {}\n\n{}", style("wrote").green().bold(), file.shown_path(), harmless(&text)))?;
    // A sitemap spider's first page is not the one that was fetched, unless that was given as an example.
    if let Some(plan) = plan.as_ref().filter(|_| *template != Template::Sitemap || !args.examples.is_empty()) {
        preview::show(&spider, *template, plan, evidence).await?;
    }
    let run = if CommandLine::command().find_subcommand(&args.name).is_some() { "run " } else { "" };
    print(format_args!("Next:\n  crawl {run}{name} -O {name}.json", name = args.name))?;
    Ok(Exit::Success)
}

fn can_render(template: Template) -> bool {
    matches!(template, Template::Basic | Template::Crawl)
}

/// Refuses a mistaken command line before anything is requested, and returns its pages.
fn check(args: &Args, project: &Project, path: &Path) -> Result<Vec<Place>, Misuse> {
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
    if args.options.how.render && !args.template.is_none_or(can_render) {
        return Err(Misuse("--render is for the templates basic and crawl".to_owned()));
    }
    let places = args.places.iter().map(|place| Place::parse(place)).collect::<Result<Vec<_>, _>>()?;
    if args.url.is_some() && matches!(places[0], Place::Url(_)) {
        return Err(Misuse("--url says where a file was saved from, and the first page is no file".to_owned()));
    }
    Ok(places)
}

fn create(path: &Path, text: &str) -> Result<()> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        File::create_new(path)?.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
