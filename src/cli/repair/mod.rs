//! `crawl repair`.

mod spider_text;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use console::style;

use self::spider_text::{SpiderText, Written};
use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::page::{self, HowToFetch, Pages, Place};
use super::saved_test;
use super::terminal::{counted, harmless, one_line, print, tell};
use crate::engine::{Misuse, try_callback};
use crate::genspider::repair::{Comparison, Finding};
use crate::model::{Output, Request, Response};
use crate::parse::Format;
use crate::spider::{Project, Spider};

/// How many start requests are looked through for the one that a test's page stands for.
const MAX_STARTS: usize = 100;

const EXAMPLES: &str = "\
Examples:
  crawl parse shop https://example.com/ --save-test     While the spider still works
  crawl repair shop                                     Print the new selectors as a diff
  crawl repair shop --write                             Apply them";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The spider's name, or the path of its file
    spider: String,
    /// Apply the new selectors, and save the live pages as the tests' pages
    #[arg(long)]
    write: bool,
    /// Compare only the first test's page, with this one
    #[arg(long, value_name = "URL|FILE")]
    live: Option<String>,
    #[command(flatten)]
    options: SpiderOptions,
    #[command(flatten)]
    how: HowToFetch,
}

/// A test's page as it was saved, and as it is now.
struct Pair {
    /// The test's place among the spider's.
    number: usize,
    callback: String,
    saved: Response,
    live: Response,
}

/// What has become of the spider's selectors.
#[derive(Default)]
struct Outcome {
    /// Each with the number of records that prove its new selector.
    repaired: Vec<(String, usize)>,
    broken: Vec<String>,
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    let project = Project::discover();
    let (file, spider) = common.spider(&project, &args.spider, &args.options)?;
    let Some(path) = file.path().filter(|_| !spider.tests.is_empty()) else {
        bail!(Misuse(format!(
            "`{0}` has no [[tests]], so there is no saved page to compare with; \
             while a spider works, save one with `crawl parse {0} URL --save-test`",
            args.spider
        )));
    };
    let pages = Pages::for_spider(&spider, args.how.clone())?;
    let pairs = gather(&spider, args.live.as_deref(), &pages).await;
    pages.close().await;
    let (pairs, unreachable) = pairs?;

    let old_text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut text = SpiderText::parse(&old_text)?;
    let mut outcome = examine(&pairs, &mut text)?;
    let repaired = load_text(&text.edited(), path, |trial| {
        Ok(project.load(&project.find(trial)?, &common.load_options(&args.options))?)
    })?;
    let mut outputs = Vec::new();
    for pair in &pairs {
        let now = spider.tests[pair.number].now;
        let before = try_callback(&spider, &pair.saved, now).await?.0;
        let after = try_callback(&repaired, &pair.live, now).await.map(|(output, _)| output).unwrap_or_default();
        outputs.push((before, after));
    }
    outcome.add_emptied(&pairs, &outputs);

    show(&file.shown_path(), &text.diff(), &outcome)?;
    if args.write && (outcome.broken.is_empty() || !outcome.repaired.is_empty()) {
        write(path, &mut text, &pairs, &outputs, &outcome)?;
    } else if !outcome.repaired.is_empty() {
        tell("Nothing was changed; --write applies this.");
    }
    Ok(Exit::success_if(outcome.broken.is_empty() && unreachable == 0))
}

/// The tests whose live pages could be had, and how many could not.
async fn gather(spider: &Spider, given: Option<&str>, pages: &Pages) -> Result<(Vec<Pair>, usize)> {
    let (mut pairs, mut problems) = (Vec::new(), Vec::new());
    for (number, test) in spider.tests.iter().enumerate().take(if given.is_some() { 1 } else { usize::MAX }) {
        let saved = saved_test::page_of(spider, test)?;
        let request = saved.request.clone();
        let live = match given.map(Place::parse).transpose()? {
            Some(Place::File(path)) => page::read_file(&path, request),
            Some(Place::Url(url)) => pages.fetch(Request { url, ..request }).await,
            None => pages.fetch(as_the_spider_asks(spider, request)).await,
        };
        match live {
            Ok(live) if live.status.is_success() => {
                pairs.push(Pair {
                    number,
                    callback: test.callback.as_deref().unwrap_or("parse").to_owned(),
                    saved,
                    live,
                });
            }
            Ok(live) => problems.push(anyhow!("{} answered {}", live.request.shown_url(), live.status)),
            Err(error) => problems.push(error),
        }
    }
    let unreachable = problems.len();
    let last = problems.pop_if(|_| pairs.is_empty());
    problems.iter().for_each(|problem| log::warn!("{problem:#}; its test is left out"));
    last.map_or(Ok((pairs, unreachable)), Err)
}

/// A start request has headers, a body or a `render` that a test does not repeat.
fn as_the_spider_asks(spider: &Spider, request: Request) -> Request {
    let mut starts = spider.extractor.clone().start_requests(spider.stats.clone(), None).take(MAX_STARTS);
    starts
        .find(|start| start.url == request.url && start.details.callback == request.details.callback)
        .unwrap_or(request)
}

/// Examines the selectors of each callback on all its pages, and edits those that are proved into `text`.
fn examine(pairs: &[Pair], text: &mut SpiderText<'_>) -> Result<Outcome> {
    let is_html = |page: &Response| Format::detect(page.content_type(), page.url(), &page.body) == Format::Html;
    let mut callbacks: Vec<_> = pairs.iter().filter(|pair| is_html(&pair.saved)).map(|pair| &pair.callback).collect();
    callbacks.sort();
    callbacks.dedup();
    let mut outcome = Outcome::default();
    for callback in callbacks {
        let own = pairs.iter().filter(|pair| pair.callback == *callback);
        let comparison = Comparison::new(own.map(|pair| (&pair.saved, &pair.live)))?;
        for group in text.groups(callback) {
            let selectors: Vec<_> = group.selectors.iter().map(|written| &written.selector).collect();
            let (of_each, findings) = comparison.examine(group.each.as_ref().map(|each| &each.selector), &selectors);
            let all: Vec<(&Written, Finding)> =
                group.each.iter().zip(of_each).chain(group.selectors.iter().zip(findings)).collect();
            for (written, finding) in all {
                let name = written.selector.name.clone();
                match finding {
                    Finding::Replaced { css, proofs } => {
                        text.replace(written, &css);
                        outcome.repaired.push((name, proofs));
                    }
                    Finding::NoEvidence => outcome.add_broken(&name),
                    Finding::Works | Finding::Unused => {}
                }
            }
        }
    }
    Ok(outcome)
}

impl Outcome {
    fn add_broken(&mut self, name: &str) {
        if !self.broken.iter().any(|known| known == name) {
            self.broken.push(name.to_owned());
        }
    }

    /// Adds what the spider itself shows to be broken: a JSON query, say, or a selector in a file that it extends.
    fn add_emptied(&mut self, pairs: &[Pair], outputs: &[(Output, Output)]) {
        let is_filled = |output: &Output, name: &str| {
            let mut values = output.items.iter().filter_map(|item| item.fields.get(name));
            values.any(|value| {
                !value.is_null() && value.as_str() != Some("") && value.as_array().is_none_or(|list| !list.is_empty())
            })
        };
        for (pair, (before, after)) in pairs.iter().zip(outputs) {
            let same_callback = || pairs.iter().zip(outputs).filter(|(other, _)| other.callback == pair.callback);
            let names = before.items.iter().take(1).flat_map(|item| item.fields.iter()).map(|(name, _)| name);
            for name in names.filter(|name| is_filled(before, name)) {
                if !same_callback().any(|(_, (_, after))| is_filled(after, name)) {
                    self.add_broken(name);
                }
            }
            if !before.requests.is_empty()
                && after.requests.is_empty()
                && !self.broken.iter().any(|name| name.starts_with("follow"))
            {
                self.add_broken("follow");
            }
        }
    }
}

/// Loads a spider that is not yet written, from a hidden file beside `path`, where its relative paths hold.
fn load_text(text: &str, path: &Path, load: impl FnOnce(&str) -> Result<Spider>) -> Result<Spider> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let trial = tempfile::Builder::new().prefix(".repair-").suffix(".toml").tempfile_in(folder);
    let mut trial = trial.with_context(|| format!("cannot try the new selectors in {}", folder.display()))?;
    trial.write_all(text.as_bytes())?;
    load(&trial.path().to_string_lossy())
}

fn show(path: &str, diff: &[String], outcome: &Outcome) -> Result<()> {
    if !diff.is_empty() {
        print(style(format!("--- {path}\n+++ {path}")).bold())?;
    }
    for line in diff {
        let shown = style(harmless(line));
        print(if line.starts_with('+') {
            shown.green()
        } else if line.starts_with('-') {
            shown.red()
        } else {
            shown.cyan()
        })?;
    }
    for (name, proofs) in outcome.repaired.iter().filter(|(name, _)| !outcome.broken.contains(name)) {
        tell(one_line(&format!(
            "`{name}`: the new selector gives the saved values in {}",
            counted(*proofs as u64, "record")
        )));
    }
    for name in &outcome.broken {
        let text = format!(
            "`{name}` is broken, and is left alone: no selector on the live page is proved by its saved values"
        );
        tell(style(one_line(&text)).yellow().for_stderr());
    }
    if outcome.repaired.is_empty() && outcome.broken.is_empty() {
        tell("Every selector that the saved pages use still works.");
    }
    Ok(())
}

fn write(
    path: &Path,
    text: &mut SpiderText<'_>,
    pairs: &[Pair],
    outputs: &[(Output, Output)],
    outcome: &Outcome,
) -> Result<()> {
    let broken: Vec<_> = outcome.broken.iter().map(String::as_str).collect();
    let mut pages = Vec::new();
    // A page that gives nothing, such as a notice of maintenance, must not take the place of the evidence.
    for (pair, (_, after)) in
        pairs.iter().zip(outputs).filter(|(_, (_, after))| !after.items.is_empty() || !after.requests.is_empty())
    {
        match text.test_file(pair.number).map(|file| path.with_file_name(file)).filter(|file| file.is_file()) {
            Some(file) => {
                text.expect(pair.number, after, &broken);
                pages.push((file, saved_test::portable_body(&pair.live).1));
            }
            None => {
                log::warn!("test {} is not written in {}, so its page is not replaced", pair.number + 1, path.display())
            }
        }
    }
    replace(path, text.edited().as_bytes())?;
    tell(format_args!("Wrote {}", path.display()));
    for (file, body) in pages {
        // It is all that says what the broken fields held.
        let kept = file.with_added_extension("old");
        if !broken.is_empty() && !kept.exists() {
            fs::copy(&file, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
            tell(format_args!("Kept the saved page as {}", kept.display()));
        }
        replace(&file, &body)?;
        tell(format_args!("Saved the live page as {}", file.display()));
    }
    Ok(())
}

/// Replaces a file's contents all at once, so that a full disk cannot leave half of it.
fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || {
        let path = fs::canonicalize(path)?;
        let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        new.write_all(contents)?;
        new.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
        new.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
