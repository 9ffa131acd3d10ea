//! Runs a new spider on the pages that it was learnt from, and shows how well it does.

use anyhow::Result;
use console::style;
use serde_json::Map;

use crate::cli::terminal::{counted, harmless, one_line, print};
use crate::cli::{hints, table};
use crate::engine::{Misuse, try_callback};
use crate::genspider::{self, Evidence, Plan, Template};
use crate::model::{Item, Output, Response};
use crate::spider::Spider;

const SHOWN_ITEMS: usize = 5;
/// A field that is filled in a smaller share of the items is worth a warning.
const WELL_FILLED: usize = 80;

pub async fn show(spider: &Spider, template: Template, plan: &Plan, evidence: &Evidence) -> Result<()> {
    let mut outputs = Vec::new();
    for page in &evidence.pages {
        let request = spider
            .extractor
            .trial_request(page.url().clone(), None, Map::new())
            .map_err(|why| Misuse(why.to_string()))?;
        outputs.push(try_callback(spider, &Response { request, ..page.clone() }, None).await?.0);
    }
    let requests = outputs[0].requests.clone();
    let mut place = "this page".to_owned();
    if !evidence.record_pages.is_empty() {
        let mut of_records = Output::default();
        for page in &evidence.record_pages {
            let Some(request) = requests.iter().find(|request| genspider::was_requested_as(page, &request.url)) else {
                continue;
            };
            of_records.items.extend(
                try_callback(spider, &Response { request: request.clone(), ..page.clone() }, None).await?.0.items,
            );
        }
        (outputs, place) = (vec![of_records], "the records' own pages that were looked at".to_owned());
    }
    let items = &outputs[0].items;
    let shown = if items.len() > SHOWN_ITEMS { format!("; the first {SHOWN_ITEMS}") } else { String::new() };
    print(style(format!("{} on {place}{shown}", counted(items.len() as u64, "item"))).green().bold())?;
    table::print_items(&items[..items.len().min(SHOWN_ITEMS)])?;
    show_shares(&outputs)?;
    let is_next = |request: &&crate::model::Request| request.details.callback.as_deref() == Some("parse");
    if let Some(next) = requests.iter().find(is_next).filter(|_| template != Template::Crawl) {
        print(format_args!("The next page is {}", next.shown_url()))?;
    }
    plan.doubts.iter().for_each(|doubt| log::warn!("{doubt}"));
    for (page, _) in evidence.pages.iter().zip(&outputs).skip(1).filter(|(_, output)| output.items.is_empty()) {
        log::warn!("the spider finds no item in {}", page.request.shown_url());
    }
    if let Some(hint) = hints::for_application_shell(&evidence.pages[0]).filter(|_| items.len() <= 1) {
        print(style(harmless(&hint)).cyan())?;
    }
    print("")
}

/// Prints the share of the items in which each field is filled.
fn show_shares(outputs: &[Output]) -> Result<()> {
    let items: Vec<&Item> = outputs.iter().flat_map(|output| &output.items).collect();
    let Some(first) = items.first().filter(|_| items.len() > 1) else { return Ok(()) };
    let filled = |name: &str| {
        let values = items.iter().filter_map(|item| item.fields.get(name));
        values
            .filter(|value| {
                !value.is_null() && value.as_str() != Some("") && value.as_array().is_none_or(|list| !list.is_empty())
            })
            .count()
    };
    let shares: Vec<_> = first.fields.iter().map(|(name, _)| (name, filled(name) * 100 / items.len())).collect();
    let listed: Vec<_> = shares.iter().map(|(name, share)| format!("{name} {share}%")).collect();
    let pages = if outputs.len() > 1 { format!(" of {} pages", outputs.len()) } else { String::new() };
    print(one_line(&format!("Filled in the {}{pages}: {}", counted(items.len() as u64, "item"), listed.join(", "))))?;
    for (name, share) in shares.iter().filter(|(_, share)| *share < WELL_FILLED) {
        log::warn!("`{name}` is filled in only {share}% of the items; check that the others really lack it");
    }
    Ok(())
}
