//! `crawl list`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::common::{Common, SpiderOptions};
use super::exit::{self, Exit};
use super::terminal::{one_line, print};
use crate::spider::{LoadOptions, Project};

pub fn run(common: &Common) -> Result<Exit> {
    let project = Project::discover();
    common.settings(&project)?;
    let options = LoadOptions { lenient: true, ..common.load_options(&SpiderOptions::default()) };
    let (mut names, mut exit) = (BTreeSet::new(), Exit::Success);
    for file in project.spider_files() {
        match project.load(&file, &options) {
            Ok(spider) => drop(names.insert(spider.name)),
            Err(error) => exit = exit::report(&error.into()),
        }
    }
    names.iter().try_for_each(|name| print(one_line(name)))?;
    Ok(exit)
}
