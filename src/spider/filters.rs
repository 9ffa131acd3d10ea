//! `[filters]`: expressions that a spider or its project gives a name to.

use std::path::Path;

use super::compiler::Compiler;
use super::error::Result;
use super::file::FilePath;
use super::node::{Entry, Node, Table};
use super::project::PROJECT_FILE;
use crate::template::{Diagnostic, NamedFilter, Template};

impl Compiler<'_> {
    /// Makes the filters of the project in `root`, and then the spider's own, known to every template.
    pub fn define_filters(&mut self, root: Option<&Path>, spider: Table) -> Result<()> {
        let path = root.map(|root| root.join(PROJECT_FILE)).filter(|path| path.exists());
        let project = path.map(|path| FilePath::on_disk(path).parse()).transpose()?;
        let shared = project.as_ref().and_then(|project| project.get("filters")).map(Node::entries).transpose()?;
        let (shared, own) = (shared.unwrap_or_default(), spider.entries_of("filters")?);
        let inherited = shared.iter().filter(|entry| own.iter().all(|own| own.key != entry.key));
        let all: Vec<_> = inherited.chain(own).collect();
        self.vocabulary.filters = all.iter().map(|entry| define(entry)).collect::<Result<_>>()?;
        // The arguments are not known yet, and differ from spider to spider, so one that reads them is checked where it is used.
        for entry in all {
            match Template::check_filter(&entry.key, &self.vocabulary) {
                Err(diagnostic) if !diagnostic.message.contains("unknown argument") => {
                    return Err(entry.value.error(diagnostic));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn define(entry: &Entry) -> Result<NamedFilter> {
    let name = entry.key.as_str();
    if name.starts_with(|c: char| c.is_ascii_digit()) || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Err(entry.error(Diagnostic::new("a filter's name has only letters, digits and `_`")));
    }
    // It may hide a built-in filter, so that a filter added in a later release breaks no spider.
    Ok(NamedFilter { name: name.into(), source: entry.value.text()?.into() })
}
