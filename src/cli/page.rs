//! The one page that `fetch`, `shell`, `parse` and the like work on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use url::Url;

use super::common::{Common, SpiderOptions};
use super::login::{Login, Submitted};
use crate::engine::{Fetcher, Misuse};
use crate::model::{Fetch, Render, Request, RequestOptions, Response, redact};
use crate::spider::{Project, Spider};

/// The extensions that make a bare name a file and not a host, and the content types that they stand for.
const FILE_TYPES: &[(&str, &str)] = &[
    ("html", "text/html"),
    ("htm", "text/html"),
    ("xml", "application/xml"),
    ("json", "application/json"),
    ("jsonl", "application/jsonl"),
    ("csv", "text/csv"),
    ("txt", "text/plain"),
];

/// How to fetch.
#[derive(clap::Args, Clone, Default)]
pub struct HowToFetch {
    /// Stop at a redirect instead of following it
    #[arg(long)]
    pub no_redirect: bool,
    /// Load the page in Chromium, and read it after its scripts have run
    #[arg(long)]
    pub render: bool,
    /// First submit the forms that the spider submits from its start pages, even those with no password field
    #[arg(long)]
    pub login: bool,
    /// Do not log in as the spider does
    #[arg(long, conflicts_with = "login")]
    pub no_login: bool,
    /// Whether the browser records the page's script errors.
    #[arg(skip)]
    pub records_errors: bool,
}

/// The options of a command that fetches with the project's settings or with any spider's.
#[derive(clap::Args, Clone, Default)]
pub struct PageOptions {
    /// Use this spider's settings and middlewares, and log in as it does
    #[arg(long, value_name = "NAME")]
    pub spider: Option<String>,
    #[command(flatten)]
    pub spider_options: SpiderOptions,
    #[command(flatten)]
    pub how: HowToFetch,
}

/// Where a page is.
pub enum Place {
    Url(Url),
    File(PathBuf),
}

impl Place {
    /// Reads a command line's URL or path. A bare host gets `http://`.
    pub fn parse(text: &str) -> Result<Self, Misuse> {
        let is_bare = !text.contains("://");
        let looks_like_a_file =
            text.starts_with(['/', '.']) || (!text.contains('/') && content_type(Path::new(text)).is_some());
        if is_bare && (looks_like_a_file || Path::new(text).is_file()) {
            return Ok(Self::File(text.into()));
        }
        let refuse = |why: &dyn std::fmt::Display| Misuse(format!("cannot fetch {}: {why}", redact(text)));
        let url =
            Url::parse(&format!("{}{text}", if is_bare { "http://" } else { "" })).map_err(|error| refuse(&error))?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Url(url)),
            "file" => url.to_file_path().map(Self::File).map_err(|()| refuse(&"it names no local file")),
            _ => Err(refuse(&"only http and https URLs and local files can be read")),
        }
    }
}

/// Gets pages, with one cookie jar for all of them.
pub struct Pages {
    fetcher: Fetcher,
    how: HowToFetch,
    login: Option<Login>,
}

impl Pages {
    pub fn for_spider(spider: &Spider, how: HowToFetch) -> Result<Self> {
        let login = (!how.no_login).then(|| Login::of(spider, how.login));
        Ok(Self { fetcher: Fetcher::for_spider(spider)?, how, login })
    }

    pub fn open(options: &PageOptions, common: &Common) -> Result<Self> {
        let project = Project::discover();
        let how = options.how.clone();
        if let Some(name) = &options.spider {
            return Self::for_spider(&common.spider(&project, name, &options.spider_options)?.1, how);
        } else if how.login {
            bail!(Misuse("--login submits a spider's forms, so it needs --spider NAME".to_owned()));
        }
        let fetcher = Fetcher::for_settings(common.settings(&project)?, project.root().unwrap_or(Path::new(".")))?;
        Ok(Self { fetcher, how, login: None })
    }

    /// The forms that have been submitted to log in.
    pub fn logins(&self) -> &[Submitted] {
        self.login.as_ref().map_or(&[], Login::submitted)
    }

    /// The page at a command line's URL or path, whatever its status.
    pub async fn get(&self, place: &str) -> Result<Response> {
        match Place::parse(place)? {
            Place::Url(url) => self.fetch(Request::get(url)).await,
            Place::File(path) => {
                let url =
                    Url::from_file_path(std::path::absolute(&path)?).map_err(|()| anyhow!("{place} is no path"))?;
                read_file(&path, Request::get(url))
            }
        }
    }

    /// The last response to `request`, whatever its status.
    pub async fn fetch(&self, request: Request) -> Result<Response> {
        self.fetcher.fetch_named(self.prepare(request).await?).await.or_else(|failed| {
            let problem = format!("{}: {}", failed.request.shown_url(), failed.failure);
            let response = failed.response.ok_or_else(|| anyhow!("cannot fetch {problem}"))?;
            log::warn!("{problem}");
            Ok(response)
        })
    }

    /// A page that another one leads to, if it can be had at the first try. Unlike a URL that the user gave, it is not
    /// trusted with private addresses or credentials.
    pub async fn look_at(&self, url: &Url, details: &RequestOptions) -> Option<Response> {
        log::info!("looking at {}", redact(url.as_str()));
        let details = RequestOptions { dont_retry: true, hop_of: None, ..details.clone() };
        let page = self.fetcher.fetch(Request::new(url.clone(), Arc::new(details)), None).await;
        let page = page.inspect_err(|failed| log::info!("{}: {}", failed.request.shown_url(), failed.failure)).ok()?;
        (page.status.is_success() && page.url().origin() == url.origin()).then_some(page)
    }

    async fn prepare(&self, mut request: Request) -> Result<Request> {
        if let Some(login) = &self.login {
            login.precede(&mut request, &self.fetcher).await?;
        }
        let details = Arc::make_mut(&mut request.details);
        details.dont_redirect |= self.how.no_redirect;
        if self.how.render {
            details.render.get_or_insert_with(Render::default).records_errors = self.how.records_errors;
        }
        Ok(request)
    }

    pub async fn close(self) {
        self.fetcher.close().await;
    }
}

/// The one page of a command.
pub async fn get(place: &str, options: &PageOptions, common: &Common) -> Result<Response> {
    let pages = Pages::open(options, common)?;
    let page = pages.get(place).await;
    pages.close().await;
    page
}

/// A file as the response to `request`.
pub fn read_file(path: &Path, request: Request) -> Result<Response> {
    let body = std::fs::read(path).map_err(|error| Misuse(format!("cannot read {}: {error}", path.display())))?;
    Ok(saved(path, request, body))
}

/// The contents of the file `path` as the response to `request`, typed by its extension.
pub fn saved(path: &Path, request: Request, body: Vec<u8>) -> Response {
    let mut response = Response::saved(request, body);
    response.headers.extend(content_type(path).map(|kind| (CONTENT_TYPE, HeaderValue::from_static(kind))));
    response
}

fn content_type(path: &Path) -> Option<&'static str> {
    let extension = path.extension()?;
    FILE_TYPES.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|&(_, kind)| kind)
}
