//! `crawl view`: a page in the user's browser, as a spider sees it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};

use super::common::Common;
use super::exit::Exit;
use super::page::{self, PageOptions};
use super::terminal::tell;
use crate::document::{Document, Syntax, decode};
use crate::model::Response;
use crate::parse::{Format, LinkBase};

const AFTER_HELP: &str = "\
The page's scripts do not run, so what is missing there is missing for a spider too; compare with --render.
The browser is $BROWSER, or else the system's.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The page
    #[arg(value_name = "URL|FILE")]
    place: String,
    #[command(flatten)]
    options: PageOptions,
}

pub async fn run(args: Args, common: &Common) -> Result<Exit> {
    show(&page::get(&args.place, &args.options, common).await?)?;
    Ok(Exit::Success)
}

/// Saves `page` to a temporary file and opens that. The file stays, as the browser may read it at any later time.
pub fn show(page: &Response) -> Result<()> {
    let path = save(page)?;
    tell(format_args!("Saved the page as {}", path.display()));
    open(&path)
}

fn save(page: &Response) -> Result<PathBuf> {
    // The mark beats any charset that the page declares.
    let marked = |text: &str| ["\u{feff}", text].concat().into_bytes();
    let text = |syntax| decode(&page.body, page.content_type(), syntax).0;
    // The extension decides which program opens the file, so the site gets no say in it.
    let (extension, contents) = match Format::detect(page.content_type(), page.url(), &page.body) {
        Format::Html => ("html", marked(&without_scripts(page)?)),
        Format::Xml => ("txt", marked(&text(Syntax::Xml))),
        Format::Binary => match image::guess_format(&page.body).ok().and_then(|kind| kind.extensions_str().first()) {
            Some(extension) => (*extension, page.body.to_vec()),
            None => bail!("this is neither text nor an image; `crawl fetch URL > FILE` saves it"),
        },
        _ => ("txt", marked(&text(Syntax::Text))),
    };
    let mut file = tempfile::Builder::new().prefix("crawl-").suffix(&format!(".{extension}")).tempfile()?;
    file.write_all(&contents).context("cannot save the page")?;
    Ok(file.keep()?.1)
}

/// The page with its scripts forbidden, and with a base from which its styles and images still load.
fn without_scripts(page: &Response) -> Result<String> {
    let (html, encoding) = decode(&page.body, page.content_type(), Syntax::Html);
    let document = Document::html(html.clone()).map_err(|limit| anyhow!("{limit}"))?;
    let mut base = LinkBase::new(page.url(), document.base_href().as_deref(), encoding).url().clone();
    base.set_username("").and_then(|()| base.set_password(None)).ok();
    let html = html.trim_start();
    let has_doctype = html.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("<!doctype"));
    let (doctype, rest) = html.split_at(html.find('>').filter(|_| has_doctype).map_or(0, |end| end + 1));
    let policy = r#"<meta http-equiv="Content-Security-Policy" content="script-src 'none'; object-src 'none'">"#;
    Ok(format!("{doctype}{policy}<base href=\"{}\">{rest}", quick_xml::escape::escape(base.as_str())))
}

fn open(path: &Path) -> Result<()> {
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    let mut words =
        if Path::new(&chosen).is_file() { vec![chosen.as_str()] } else { chosen.split_whitespace().collect() };
    words.retain(|word| *word != "%s");
    let system: &[_] = if cfg!(target_os = "macos") { &["open"] } else { &["xdg-open"] };
    let words = if words.is_empty() { system } else { &words };
    let problem = match Command::new(words[0]).args(&words[1..]).arg(path).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    bail!("cannot open it with {} ({problem}); open the file yourself, or set BROWSER", words[0])
}
