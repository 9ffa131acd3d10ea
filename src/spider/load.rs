//! From a spider file to a [`Spider`].

use std::path::PathBuf;
use std::sync::Arc;

use super::callbacks::callback_entries;
use super::compiler::Compiler;
use super::error::Result;
use super::file::{FilePath, Merged};
use super::keys::SPIDER;
use super::node::{Node, Table};
use super::project::PROJECT_FILE;
use super::{LoadOptions, Spider, SpiderFile, checks, settings};
use crate::extract::listed::ListedStarts;
use crate::extract::request::{Draft, RequestSpec};
use crate::extract::{Extractor, ValueError};
use crate::model::{Name, RequestOptions};
use crate::template::Files;

pub fn spider(file: &SpiderFile, root: PathBuf, folder: PathBuf, options: &LoadOptions) -> Result<Spider> {
    // A spider that is itself called crawl.toml is not also the project's settings.
    let is_project_file = file.file.identity() == FilePath::on_disk(root.join(PROJECT_FILE)).identity();
    compile(file, &Merged::read(&file.file)?, root, folder, is_project_file, options)
}

impl Spider {
    /// Compiles the text of a spider file. It belongs to no project, and its paths start from the working directory.
    ///
    /// ```
    /// # use crawl::spider::{LoadOptions, Spider};
    /// let error = Spider::from_toml("start_url = 'http://demo.crawl.test/'", &LoadOptions::default()).err().unwrap();
    /// assert!(error.to_string().contains("start_urls"));
    /// ```
    pub fn from_toml(text: &str, options: &LoadOptions) -> Result<Self> {
        let here = std::fs::canonicalize(".").unwrap_or_else(|_| ".".into());
        let file = SpiderFile { name: "spider".into(), file: FilePath::on_disk(here.join("(text)")) };
        compile(&file, &Merged::of_text(&file.file, text.to_owned())?, here.clone(), here, true, options)
    }
}

/// A spider that `stands_alone` takes nothing from the `crawl.toml` in `root`.
fn compile(
    file: &SpiderFile,
    merged: &Merged,
    root: PathBuf,
    folder: PathBuf,
    stands_alone: bool,
    options: &LoadOptions,
) -> Result<Spider> {
    let spider = merged.root.table(&SPIDER)?;
    let name = Name::from(spider.read("name", Node::text)?.unwrap_or(&file.name));
    let mut compiler = Compiler::new(options, project_files(&file.file, &folder, &root));
    compiler.callbacks = callback_entries(spider).map(|entry| entry.key.as_str().into()).collect();
    compiler.define_filters((!stands_alone).then_some(&root), spider)?;
    let args = compiler.read_args(spider)?;
    let settings =
        settings::read((!stands_alone).then_some(&root), Some((&compiler, spider.entries_of("settings")?)), options)?;

    let ((callbacks, rules, middlewares), reads) = compiler.watching(|| {
        let max_size = if settings.download_maxsize == 0 { u64::MAX } else { settings.download_maxsize };
        let callbacks = compiler.callbacks(spider, &name, max_size)?;
        Ok((
            callbacks,
            spider.read_all("rules", |rule| compiler.rule(rule))?,
            compiler.middlewares(spider.list("middlewares"))?,
        ))
    })?;
    let reads_meta = reads.has("meta") || callbacks.iter().any(|callback| callback.exec.is_some());
    let starts = starts(&compiler, spider, !rules.is_empty(), !settings.warc_sources.is_empty())?;
    let extractor = Extractor {
        listed: listed_starts(&compiler, spider, &starts, !rules.is_empty())?,
        obeys_robots_meta: settings.robots_meta_obey,
        sitemaps: compiler.sitemaps(spider, reads_meta, settings.download_maxsize)?,
        starts,
        callback_names: compiler.callbacks.clone(),
        callbacks,
        rules,
    };
    let expect = checks::expect(spider, (!stands_alone).then_some(&root))?;
    Ok(Spider {
        name,
        description: spider.read("description", Node::text)?.map(str::to_owned),
        folder,
        root,
        args,
        settings: Arc::new(settings),
        allowed_domains: compiler.domains(spider.list("allowed_domains"))?,
        pipelines: compiler.pipelines(spider.list("pipelines"), extractor.schemas(), &expect)?,
        extractor: Arc::new(extractor),
        middlewares,
        expect,
        tests: spider.read_all("tests", |test| compiler.test(test, merged))?,
        stats: compiler.stats,
    })
}

fn starts(compiler: &Compiler, spider: Table, has_rules: bool, has_archives: bool) -> Result<Vec<Arc<RequestSpec>>> {
    let of_page = |node: &Node| -> Result<RequestOptions> {
        let callback = match compiler.parse_callback(node) {
            Err(_) if has_rules || node.get("callback").is_some() => None,
            parse => Some(parse?),
        };
        Ok(RequestOptions { callback, follow_rules: has_rules, ..RequestOptions::default() })
    };
    let of_sitemap = RequestOptions { sitemap: true, ..RequestOptions::default() };
    let mut starts = spider.read_all("start_urls", |url| compiler.start_url("start_urls", url, &of_page(url)?))?;
    for node in spider.list("start") {
        starts.push(Arc::new(compiler.request("start", node, &of_page(node)?, &compiler.vocabulary)?));
    }
    starts.extend(spider.read_all("sitemap_urls", |url| compiler.start_url("sitemap_urls", url, &of_sitemap))?);
    if compiler.options.urls.is_some() {
        return Ok(starts);
    }
    if starts.is_empty() && has_archives {
        return of_page(spider.node).map(|_| starts);
    }
    if starts.is_empty() {
        let hint = r#"add start_urls = ["https://..."] above the first [header], or [[start]], or `sitemap_urls`; or run it --from-warc"#;
        return Err(spider.node.error("this spider has nowhere to start".to_owned()).hint(hint));
    }
    // Among several starts, one that is null is skipped and counted. Alone, it leaves nothing to crawl.
    if let ([_], [only]) = (&starts[..], spider.list("start_urls")) {
        compiler.value_now(only)?;
    }
    Ok(starts)
}

/// The URLs of `--urls` get the callback, headers and so on of the spider's first start that is a plain page.
fn listed_starts(
    compiler: &Compiler,
    spider: Table,
    own: &[Arc<RequestSpec>],
    has_rules: bool,
) -> Result<Option<ListedStarts>> {
    let Some(entries) = compiler.options.urls.clone() else { return Ok(None) };
    let prepared = match own.iter().find_map(|start| start.options.fixed.clone().for_any_page()) {
        Some(prepared) => prepared,
        None => {
            let parse = compiler.parse_callback(spider.node);
            let callback = if has_rules { parse.ok() } else { Some(parse?) };
            let details = RequestOptions { callback, follow_rules: has_rules, ..RequestOptions::default() };
            Draft::new(compiler.rendered_if_asked(details), compiler.callbacks.clone()).finish(None, false)
        }
    };
    Ok(Some(ListedStarts { entries, prepared }))
}

/// What `lines()` and `csv()` can read: the project's files, by a path from the spider's folder or from the root.
fn project_files(spider: &FilePath, folder: &std::path::Path, root: &std::path::Path) -> Arc<Files> {
    let (spider, folder, root) = (spider.clone(), folder.to_owned(), root.to_owned());
    Files::new(move |path| {
        let found = [&folder, &root].into_iter().find_map(|base| base.join(path).canonicalize().ok());
        let file = match found {
            Some(found) if found.starts_with(&root) || found.starts_with(&folder) => Ok(FilePath::on_disk(found)),
            Some(_) => Err(format!("{path} lies outside the project {}; copy it there", root.display())),
            None if spider.is_bundled => Ok(spider.sibling(path)),
            None => Err(format!("there is no file {path} in {} or in the project's folder", folder.display())),
        };
        let read = |file: FilePath| file.read().map_err(|why| format!("cannot read {}: {why}", file.shown()));
        file.and_then(read).map_err(ValueError::invalid)
    })
}
