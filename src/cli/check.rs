//! `crawl check`.

use anyhow::{Result, bail};
use console::style;
use serde_json::Value;

use super::common::{Common, SpiderOptions};
use super::exit::{self, Exit};
use super::saved_test;
use super::terminal::{counted, one_line, print};
use crate::engine::try_callback;
use crate::model::Output;
use crate::spider::{LoadOptions, Project, Spider, SpiderTest};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crawl check\n  crawl check books spiders/shop.toml")]
pub struct Args {
    /// The spiders' names or files [default: all of them]
    #[arg(value_name = "SPIDER")]
    spiders: Vec<String>,
    #[command(flatten)]
    options: SpiderOptions,
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    common.settings(&project)?;
    let named = args.spiders.iter().map(|name| project.find(name)).collect::<Result<Vec<_>, _>>()?;
    let files = if named.is_empty() { project.spider_files() } else { named };
    let options = LoadOptions { lenient: true, ..common.load_options(&args.options) };
    let (mut invalid, mut passed, mut failed) = (0, 0, 0);
    for file in &files {
        let spider = match project.load(file, &options) {
            Ok(spider) => spider,
            Err(error) => {
                exit::report(&error.into());
                invalid += 1;
                continue;
            }
        };
        let failed_before = failed;
        for test in &spider.tests {
            let found = run_test(&spider, test, args.options.allow_exec).await;
            let differences =
                found.map_or_else(|error| vec![format!("{error:#}")], |output| differences(test, &output));
            if differences.is_empty() {
                passed += 1;
                continue;
            }
            failed += 1;
            print(format_args!("{} {} ({}, {})", style("FAILED").red().bold(), spider.name, test.file, test.location))?;
            differences.iter().try_for_each(|difference| print(format_args!("         {}", one_line(difference))))?;
        }
        if failed == failed_before {
            print(format_args!(
                "{} {} ({})",
                style("    ok").green().bold(),
                spider.name,
                counted(spider.tests.len() as u64, "test")
            ))?;
        }
    }
    print(format_args!(
        "\n{}, {invalid} invalid; {} passed, {failed} failed",
        counted(files.len() as u64, "spider"),
        counted(passed, "test")
    ))?;
    Ok(if invalid > 0 { Exit::Misuse } else { Exit::success_if(failed == 0) })
}

async fn run_test(spider: &Spider, test: &SpiderTest, allow_exec: bool) -> Result<Output> {
    if !allow_exec && !spider.extractor.exec_commands().is_empty() {
        bail!("the spider runs a program, so its tests need --allow-exec");
    }
    Ok(try_callback(spider, &saved_test::page_of(spider, test)?, test.now).await?.0)
}

fn differences(test: &SpiderTest, output: &Output) -> Vec<String> {
    let mut differences = Vec::new();
    for (what, expected, found) in
        [("items", test.items, output.items.len()), ("requests", test.requests, output.requests.len())]
    {
        let expected = expected.filter(|&expected| expected != found as u64);
        differences.extend(expected.map(|expected| format!("{what}: expected {expected}, found {found}")));
    }
    for (name, expected) in &test.first {
        let found = match output.items.first().map(|item| item.fields.get(name)) {
            Some(Some(found)) if is_same(expected, found) => continue,
            Some(Some(found)) => found.to_string(),
            Some(None) => "no such field".to_owned(),
            None => "no item".to_owned(),
        };
        differences.push(format!("first.{name}: expected {expected}, found {found}"));
    }
    differences
}

/// Equal, where numbers compare by value: 12.50 is 12.5.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}
