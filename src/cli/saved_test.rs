//! The pages of `[[tests]]`: reading one, and saving a page and its result as a new entry.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::Value;
use url::Url;

use super::page;
use super::terminal::tell;
use crate::document::{Syntax, decode};
use crate::engine::Misuse;
use crate::model::{Output, Response};
use crate::parse::Format;
use crate::spider::{Spider, SpiderFile, SpiderTest};

/// The folder of saved pages, beside the spider file.
const PAGES: &str = "pages";

pub struct Example<'a> {
    pub page: &'a Response,
    pub callback: Option<&'a str>,
    pub now: Timestamp,
    pub output: &'a Output,
}

/// The URL that a saved page stands for when none is given.
pub fn default_url(spider: &Spider) -> Result<Url> {
    Ok(spider.extractor.first_start_url().map_or_else(|| Url::parse("http://localhost/"), Ok)?)
}

/// A test's saved page, as the response to the request that it stands for.
pub fn page_of(spider: &Spider, test: &SpiderTest) -> Result<Response> {
    let url = test.url.clone().map_or_else(|| default_url(spider), Ok)?;
    let request =
        spider.extractor.trial_request(url, test.callback.as_deref(), test.meta.clone()).map_err(anyhow::Error::msg)?;
    let body = test.read_page().with_context(|| format!("cannot read {}", test.file))?;
    Ok(page::saved(Path::new(&test.file), request, body))
}

/// Saves the page and appends its test, and undoes both if the spider then fails to `reload`.
pub fn add(file: &SpiderFile, example: &Example<'_>, reload: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(path) = file.path() else {
        bail!(Misuse(
            "a built-in spider cannot be given a test; `crawl startproject` makes a project of your own".into()
        ));
    };
    let (folder, old) = (path.parent().unwrap_or(Path::new(".")), fs::read_to_string(path)?);
    let (extension, body) = portable_body(example.page);
    let names =
        (1..).map(|number| format!("{PAGES}/{}-{number}.{extension}", path.file_stem().unwrap_or_default().display()));
    let name = names.into_iter().find(|name| !folder.join(name).exists()).unwrap_or_default();
    let saved = folder.join(&name);
    fs::create_dir_all(folder.join(PAGES))
        .and_then(|()| fs::write(&saved, body))
        .with_context(|| format!("cannot write {}", saved.display()))?;

    let entry = entry(&name, example, old.contains("now("));
    let entry = if old.contains("\r\n") { entry.replace('\n', "\r\n") } else { entry };
    fs::write(path, format!("{}{entry}", old.trim_end()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    if let Err(error) = reload() {
        fs::write(path, old).and_then(|()| fs::remove_file(saved))?;
        return Err(error);
    }
    tell(format_args!("Saved the page as {}, and added its test to {}", saved.display(), path.display()));
    Ok(())
}

/// The page's file extension, and a body that reads the same without the response's headers.
pub fn portable_body(page: &Response) -> (&'static str, Vec<u8>) {
    let (extension, syntax) = match Format::detect(page.content_type(), page.url(), &page.body) {
        Format::Html => ("html", Syntax::Html),
        Format::Xml => ("xml", Syntax::Xml),
        Format::Json => ("json", Syntax::Text),
        Format::Jsonl => ("jsonl", Syntax::Text),
        Format::Csv => ("csv", Syntax::Text),
        Format::Text => ("txt", Syntax::Text),
        Format::Xlsx => return ("xlsx", page.body.to_vec()),
        Format::Binary => return ("bin", page.body.to_vec()),
    };
    let text = decode(&page.body, page.content_type(), syntax).0;
    let is_portable = text == decode(&page.body, None, syntax).0;
    (extension, if is_portable { page.body.to_vec() } else { format!("\u{feff}{text}").into_bytes() })
}

fn entry(name: &str, Example { page, callback, now, output }: &Example<'_>, reads_the_clock: bool) -> String {
    let meta = page.request.details.meta.as_deref().filter(|meta| !meta.is_empty());
    let keys = [
        ("file", Some(name.into())),
        ("url", Some(page.request.shown_url().as_ref().into())),
        ("callback", callback.map(Into::into)),
        ("meta", meta.and_then(|meta| to_toml(&meta.clone().into()))),
        ("now", reads_the_clock.then(|| now.to_string().into())),
        ("items", Some((output.items.len() as i64).into())),
        ("requests", Some((output.requests.len() as i64).into())),
    ];
    let line = |key: &str, value: toml::Value| {
        let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        format!("{} = {value}\n", if is_bare { key.to_owned() } else { Value::from(key).to_string() })
    };
    let mut entry = "\n\n[[tests]]\n".to_owned();
    entry.extend(keys.into_iter().filter_map(|(key, value)| Some(line(key, value?))));
    let fields = output.items.iter().take(1).flat_map(|item| item.fields.iter());
    entry.extend(fields.filter_map(|(name, value)| Some(format!("first.{}", line(name, to_toml(value)?)))));
    entry
}

/// `None` for what TOML cannot hold: null, very large integers, and anything that contains them.
pub fn to_toml(value: &Value) -> Option<toml::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) if number.is_f64() => number.as_f64()?.into(),
        Value::Number(number) => number.as_i64()?.into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(values) => values.iter().map(to_toml).collect::<Option<Vec<_>>>()?.into(),
        Value::Object(map) => toml::Value::Table(
            map.iter().map(|(key, value)| Some((key.clone(), to_toml(value)?))).collect::<Option<_>>()?,
        ),
    })
}
