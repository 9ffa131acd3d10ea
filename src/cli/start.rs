//! What a crawl starts from: a spider, a URL for the built-in `site` spider, or a list of URLs.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;
use url::Url;

use super::common::{Common, SpiderOptions};
use super::exit::Exit;
use super::logger;
use super::terminal::print_data;
use crate::engine::Misuse;
use crate::model::redact;
use crate::parse::{self, ListedUrl};
use crate::settings::Settings;
use crate::spider::{LoadOptions, Project, Spider, SpiderFile};

/// The name under which a list's digest counts as an argument of the run. No spider can declare it by accident.
const LIST_ARGUMENT: &str = "--urls";
/// About ten million URLs.
const LARGEST_LIST: u64 = 1 << 30;
/// `--show` writes no longer list into the spider.
const LONGEST_SHOWN_LIST: usize = 1000;
/// The built-in spiders set these, but a project that sets them knows its sites better.
const PACE_SETTINGS: [&str; 6] = [
    "concurrent_requests_per_domain",
    "download_delay",
    "download_timeout",
    "autothrottle_start_delay",
    "autothrottle_target_concurrency",
    "urllength_limit",
];

#[derive(clap::Args)]
pub struct StartOptions {
    /// Start from the URLs in a text, CSV or xlsx file; `-` is standard input. With no spider, report on each
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    urls: Option<PathBuf>,
    /// Print the built-in spider for a URL or for --urls, and request nothing
    #[arg(long)]
    pub show: bool,
}

impl StartOptions {
    pub fn is_given(&self) -> bool {
        self.urls.is_some() || self.show
    }
}

enum Source {
    /// The user's spider of this name or path.
    Spider(String),
    Site(Url),
    Report,
}

pub struct Start {
    source: Source,
    list: Option<Arc<[ListedUrl]>>,
}

impl Start {
    /// `operand` is the command line's spider or URL.
    pub fn read(operand: Option<&str>, options: &StartOptions) -> Result<Self> {
        let source = match operand {
            Some(text) if text.contains("://") => Source::Site(site_url(text)?),
            Some(name) => Source::Spider(name.to_owned()),
            None if options.urls.is_some() => Source::Report,
            None => bail!(Misuse("give a spider, a URL or --urls FILE; `crawl list` shows the spiders".into())),
        };
        if matches!(source, Source::Site(_)) && options.urls.is_some() {
            bail!(Misuse("--urls cannot go with a URL; give it alone, or with a spider".into()));
        }
        let list = options.urls.as_deref().map(|path| {
            let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
            read_list(path).map_err(|why| Misuse(format!("cannot read the URLs in {name}: {why}")))
        });
        Ok(Self { source, list: list.transpose()?.map(Into::into) })
    }

    /// Prints the built-in spider, with its start written in.
    pub fn show(&self) -> Result<Exit> {
        let text = match (&self.source, &self.list) {
            (Source::Site(url), _) => {
                let start = format!("args.url = {}", literal(url));
                SpiderFile::built_in("site").text()?.replacen(r#"required_args = ["url"]"#, &start, 1)
            }
            (Source::Report, Some(list)) => {
                let urls =
                    list.iter().filter_map(|entry| entry.url.as_ref()).filter(|_| list.len() <= LONGEST_SHOWN_LIST);
                let lines: String = urls.map(|url| format!("    {},\n", literal(url))).collect();
                SpiderFile::built_in("urls").text()?.replacen("each = []", &format!("each = [\n{lines}]"), 1)
            }
            _ => bail!(Misuse("--show prints a built-in spider, so it goes with a URL or with --urls alone".into())),
        };
        print_data(text.as_bytes())?;
        Ok(Exit::Success)
    }

    /// Loads the spider, and adds to `options` the arguments by which a job knows this start from another.
    pub fn load(self, project: &Project, common: &Common, options: &mut SpiderOptions) -> Result<Spider> {
        let (file, mut settings) = match &self.source {
            Source::Spider(name) => (common.find(project, name)?, Vec::new()),
            Source::Report => (SpiderFile::built_in("urls"), projects_pace(project)?),
            Source::Site(url) => {
                options.arguments.insert(0, ("url".to_owned(), without_credentials(url).into()));
                (SpiderFile::built_in("site"), [projects_pace(project)?, credentials(url)].concat())
            }
        };
        let given = common.load_options(options);
        settings.extend(given.settings.iter().cloned());
        let mut spider = project.load(&file, &LoadOptions { settings, urls: self.list.clone(), ..given })?;
        logger::configure(&spider.settings)?;
        if let Some(list) = &self.list {
            // A job counts its way through the list, but the runs that are compared need only have the same URLs.
            let mut inputs: Vec<_> = list.iter().map(|entry| entry.input.as_str()).collect();
            options.arguments.push((LIST_ARGUMENT.to_owned(), digest(&inputs)));
            inputs.sort_unstable();
            spider.args.insert(LIST_ARGUMENT.to_owned(), digest(&inputs).into());
        }
        Ok(spider)
    }
}

fn site_url(text: &str) -> Result<Url, Misuse> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(Misuse(format!("cannot crawl {}: it must start with http:// or https://", redact(text)))),
        Err(why) => Err(Misuse(format!("cannot crawl {}: {why}", redact(text)))),
    }
}

fn read_list(path: &Path) -> Result<Vec<ListedUrl>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    if source.take(LARGEST_LIST + 1).read_to_end(&mut bytes)? as u64 > LARGEST_LIST {
        bail!("it is larger than 1 GiB; split it");
    }
    let has_extension =
        |names: &[&str]| path.extension().is_some_and(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name)));
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Ok(parse::url_list(&parse::sheet_as_csv(&bytes, None, LARGEST_LIST)?, true)?);
    }
    Ok(parse::url_list(&encoding_rs::UTF_8.decode(&bytes).0, has_extension(&["csv", "tsv"]))?)
}

/// Those of [`PACE_SETTINGS`] that the project changes, as `-s` would give them.
fn projects_pace(project: &Project) -> Result<Vec<(String, String)>> {
    let (own, default) = (serde_json::to_value(project.settings(&[])?)?, serde_json::to_value(Settings::default())?);
    let changed = PACE_SETTINGS.into_iter().filter(|name| own[name] != default[name]);
    Ok(changed.map(|name| (name.to_owned(), own[name].to_string())).collect())
}

/// A URL's `user:password@` as settings, which are kept secret where an argument is not.
fn credentials(url: &Url) -> Vec<(String, String)> {
    let given = [("httpauth_user", url.username()), ("httpauth_pass", url.password().unwrap_or_default())];
    let given = given.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned())).collect()
}

fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_password(None).and(url.set_username("")).expect("an http URL can lose its credentials");
    url
}

/// A URL as a TOML string that is not a template.
fn literal(url: &Url) -> String {
    toml::Value::from(without_credentials(url).as_str().replace('{', "%7B").replace('}', "%7D")).to_string()
}

fn digest(lines: &[&str]) -> String {
    format!("{} URLs, {:016x}", lines.len(), xxhash_rust::xxh3::xxh3_64(lines.join("\n").as_bytes()))
}
