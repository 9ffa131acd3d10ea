//! The `files` and `images` stages.

mod download;
mod file_type;
#[cfg(feature = "images")]
mod images;
mod partial;
mod recent;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use url::Url;

use self::download::Download;
use self::recent::Recent;
use self::store::{Store, Stored};
use super::{Context, ITEMS_AT_ONCE};
use crate::model::{
    Failed, Failure, FailureKind, Fetch, Fingerprint, Item, Name, Request, RequestOptions, Response, excerpt,
};
use crate::settings::Settings;
use crate::stats::{Counter, Family, Stats};

/// How many of one item's files may be under way at once.
const FILES_AT_ONCE: usize = 32;
/// How many times a download that breaks off goes on, while each time brings more of it.
const MAX_RESUMPTIONS: u32 = 100;

/// A `files` or `images` stage.
#[derive(Clone, Debug)]
pub struct MediaSpec {
    /// The field that holds a URL, or a list of them.
    pub field: Name,
    /// The folder to store them in, or an `s3://` address.
    pub store: PathBuf,
    /// The field that gets the results.
    pub into: Name,
    /// Present if the files are images.
    pub images: Option<ImageOptions>,
}

/// What an `images` stage adds to a `files` stage.
#[derive(Clone, Debug, Default)]
pub struct ImageOptions {
    /// Narrower images are left out.
    pub min_width: u32,
    /// Lower images are left out.
    pub min_height: u32,
    /// The folder of each thumbnail, and the width and height that it is shrunk to fit.
    pub thumbs: Vec<(String, (u32, u32))>,
}

pub struct Media {
    /// What a job's failed downloads know the stage by.
    pub name: Name,
    spec: MediaSpec,
    store: Store,
    #[cfg(feature = "images")]
    images: Option<images::Images>,
    fetch: Arc<dyn Fetch>,
    settings: Arc<Settings>,
    stats: Arc<Stats>,
    /// By the SHA-1 of the URL, so that items which name the same one share a download.
    outcomes: Mutex<Recent<[u8; 20], Arc<OnceCell<Outcome>>>>,
}

enum Outcome {
    Stored(Stored),
    Unwanted,
    /// The failure is committed with the first page that named the file, however many others do. That page may be
    /// read twice, if a Redis worker loses its lease before the commit.
    Failed(Box<Failed>, Option<Fingerprint>),
}

/// What an item learns of one of its files.
#[derive(Default)]
struct FileReport {
    stored: Option<Stored>,
    /// Only for the page that is to commit it.
    failed: Option<Failed>,
    is_gap: bool,
}

/// Why a file was not stored.
enum Miss {
    /// The site's doing. The item goes on without it.
    Failed(Failure, Option<Box<Response>>),
    /// It is not what the stage asks for, so nothing is lost.
    #[cfg_attr(not(feature = "images"), expect(dead_code))]
    Unwanted(&'static str),
    /// The store cannot be written.
    Fatal(anyhow::Error),
}

impl Miss {
    fn bad_body(message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(FailureKind::Body, message), None)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Miss {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

impl Media {
    /// `unique` tells its name from those of the stages before it.
    pub fn new(spec: MediaSpec, unique: impl FnOnce(String) -> String, context: &Context) -> Result<Self> {
        anyhow::ensure!(
            cfg!(feature = "images") || spec.images.is_none(),
            "an `images` stage needs the cargo feature `images`, which this build of crawl lacks"
        );
        let settings = &context.settings;
        let (what, days) = match spec.images {
            Some(_) => ("images", settings.images_expires),
            None => ("files", settings.files_expires),
        };
        Ok(Self {
            name: unique(format!("{what} of {}", spec.field)).into(),
            store: Store::new(&spec.store, Duration::from_secs(u64::from(days) * 86_400), settings)?,
            #[cfg(feature = "images")]
            images: spec.images.clone().map(images::Images::new),
            spec,
            fetch: context.fetch.clone(),
            settings: settings.clone(),
            stats: context.stats.clone(),
            outcomes: Mutex::default(),
        })
    }

    /// Fails if the store cannot be used, and clears away what killed crawls left in it.
    pub async fn open(&self) -> Result<()> {
        self.store.open().await
    }

    /// Stores the files of `items`, which came from `page`, and returns the downloads that failed.
    ///
    /// The items that a `changes` stage calls removed have no page, and their files are no loss.
    pub async fn process(&self, items: Vec<&mut Item>, page: Option<&Response>) -> Result<Vec<Failed>> {
        let passes: Vec<_> = items.into_iter().map(|item| self.process_item(item, page)).collect();
        let mut failures: Vec<_> = stream::iter(passes).buffer_unordered(ITEMS_AT_ONCE).try_concat().await?;
        failures.sort_by(|a, b| a.request.url.cmp(&b.request.url));
        failures.dedup_by(|a, b| a.request.url == b.request.url);
        if page.is_none() {
            for Failed { request, failure, .. } in failures.drain(..) {
                let reason = format!("files of removed items not stored: {failure}");
                self.stats.skip(Counter::FilesRemoved, &reason, request.shown_url());
            }
        }
        Ok(failures)
    }

    /// Stores a file that failed in an earlier run.
    pub async fn store_again(&self, request: Request) -> Result<Option<Failed>> {
        Ok(self.store(&request.url, Some(&request), || request.clone()).await?.failed)
    }

    async fn process_item(&self, item: &mut Item, page: Option<&Response>) -> Result<Vec<Failed>> {
        let links = match item.fields.get(&self.spec.field) {
            Some(Value::Array(links)) => links.as_slice(),
            link => link.map(std::slice::from_ref).unwrap_or_default(),
        };
        let urls = links.iter().filter(|link| !link.is_null()).filter_map(|link| self.url(link));
        let downloads: Vec<_> = urls.map(|url| self.report(url, page)).collect();
        let reports: Vec<_> = stream::iter(downloads).buffered(FILES_AT_ONCE).try_collect().await?;
        let has_gap = reports.iter().any(|(_, report)| report.is_gap);
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for (url, FileReport { stored, failed, .. }) in reports {
            results.extend(stored.map(|Stored { file_name, checksum, status }| {
                json!({ "url": url, "path": format!("full/{file_name}"), "checksum": checksum, "status": status })
            }));
            failures.extend(failed);
        }
        item.fields.set(self.spec.into.clone(), results.into());
        if has_gap {
            item.fields.mark_stand_in(&self.spec.into);
        }
        Ok(failures)
    }

    /// Stores the file at `url`, which `page` names, and gives either the result or a failure for that page.
    async fn store(&self, url: &Url, page: Option<&Request>, request: impl FnOnce() -> Request) -> Result<FileReport> {
        let id: [u8; 20] = Sha1::digest(url.as_str()).into();
        let outcome = self.outcomes.lock().get_or_default(id).clone();
        Ok(match outcome.get_or_try_init(|| Box::pin(self.settle(request(), id, page))).await? {
            Outcome::Stored(stored) => FileReport { stored: Some(stored.clone()), ..FileReport::default() },
            Outcome::Failed(failed, first_page) => {
                let Failed { request, failure, response } = &**failed;
                let copy = || Failed { request: request.clone(), failure: failure.clone(), response: response.clone() };
                let failed = (*first_page == page.map(Request::fingerprint)).then(copy);
                FileReport { stored: None, failed, is_gap: failure.is_gap }
            }
            Outcome::Unwanted => FileReport::default(),
        })
    }

    async fn settle(&self, request: Request, id: [u8; 20], page: Option<&Request>) -> Result<Outcome> {
        let obtained = self.obtain(&request, &hex::encode(id)).await;
        match obtained {
            Ok(stored) => {
                self.stats.add(Counter::Files, 1);
                self.stats.add(Family::FileStatus.of(stored.status), 1);
                Ok(Outcome::Stored(stored))
            }
            Err(Miss::Failed(failure, response)) => {
                self.stats.add(Counter::FilesFailed, 1);
                // Only the status matters from here on, and an error page may be large.
                let response =
                    response.map(|whole| Response { status: whole.status, ..Response::saved(request.clone(), "") });
                Ok(Outcome::Failed(Box::new(Failed { request, failure, response }), page.map(Request::fingerprint)))
            }
            Err(Miss::Unwanted(reason)) => {
                self.skip(reason, request.shown_url());
                Ok(Outcome::Unwanted)
            }
            Err(Miss::Fatal(error)) => {
                Err(error.context(format!("cannot store {} in {}", request.shown_url(), self.spec.store.display())))
            }
        }
    }

    fn url(&self, link: &Value) -> Option<Url> {
        let url =
            link.as_str().and_then(|link| Url::parse(link).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
        if url.is_none() {
            self.skip("not an absolute http(s) URL, which `type = \"url\"` makes of a link", excerpt(link));
        }
        url
    }

    async fn report(&self, url: Url, page: Option<&Response>) -> Result<(Url, FileReport)> {
        let report = self.store(&url, page.map(|page| &page.request), || self.request(url.clone(), page)).await?;
        Ok((url, report))
    }

    /// A file is asked for as its page was, or the site would see another visitor.
    fn request(&self, url: Url, page: Option<&Response>) -> Request {
        let mut details = RequestOptions { stored_by: Some(self.name.clone()), ..RequestOptions::default() };
        let Some(page) = page else { return Request::new(url, Arc::new(details)) };
        let RequestOptions { proxy, cookiejar, pool_entry, meta, .. } = &*page.request.details;
        (details.proxy, details.cookiejar) = (proxy.clone(), cookiejar.clone());
        (details.pool_entry, details.meta) = (*pool_entry, meta.clone());
        let mut request = Request::new(url, Arc::new(details));
        self.fetch.set_referrer(page, &mut request);
        request
    }

    async fn obtain(&self, request: &Request, id: &str) -> Result<Stored, Miss> {
        let _slot = self.store.admit().await;
        #[cfg(feature = "images")]
        if let Some(images) = &self.images {
            let max_size = Some(self.settings.download_maxsize).filter(|&size| size > 0).unwrap_or(u64::MAX);
            return images.obtain(&self.store, id, self.download(request, max_size)).await;
        }
        let promised = file_type::of_url(&request.url);
        let known = match promised {
            Some(extension) => Some(format!("{id}.{extension}")),
            None => self.store.find(id).await?,
        };
        if let Some(file_name) = known.clone()
            && let Some(stored) = self.store.fresh(file_name).await?
        {
            return Ok(stored);
        }
        let (download, response) = self.download(request, u64::MAX).await?;
        let extension = promised.map(str::to_owned).or_else(|| file_type::of_response(&response));
        let (file, checksum) = download.finish()?;
        // What the URL gave last time is a promise too, where the URL makes none.
        let earlier = known.as_deref().and_then(|file_name| Some(file_name.rsplit_once('.')?.1));
        let promises = earlier.into_iter().chain(extension.as_deref());
        if let Some(failure) = file_type::page_in_its_place(file.as_file(), promises, &response)? {
            return Err(Miss::Failed(failure, None));
        }
        let file_name = extension.map_or_else(|| id.to_owned(), |extension| format!("{id}.{extension}"));
        self.store.put(file, &format!("full/{file_name}"), &checksum).await?;
        Ok(Stored { file_name, checksum, status: "downloaded" })
    }

    /// Gets the whole body. When the downloader has no retry left, this still goes on for as long as it gets further.
    async fn download(&self, request: &Request, max_size: u64) -> Result<(Download, Response), Miss> {
        let may_retry = self.settings.retry_enabled && self.settings.retry_times > 0;
        let mut download = Download::new(self.store.work_folder(), max_size);
        let (mut resumptions, mut has_started_over) = (0, false);
        loop {
            let before = download.resumable_length();
            let fetched = self.fetch(request, &mut download).await;
            download.check()?;
            let is_refused = matches!(&fetched, Err(Miss::Failed(_, Some(response))) if response.status == 416);
            if (is_refused || download.is_misaligned()) && !std::mem::replace(&mut has_started_over, true) {
                download.start_over();
                continue;
            }
            let is_futile = matches!(&fetched, Err(Miss::Failed(failure, _)) if failure.kind == FailureKind::TooLarge);
            let goes_on = (may_retry || fetched.is_ok()) && !is_futile && download.resumable_length() > before;
            match fetched {
                Ok(_) if download.is_whole() && download.is_empty() => return Err(Miss::bad_body("an empty body")),
                Ok(response) if download.is_whole() => return Ok((download, response)),
                _ if goes_on && resumptions < MAX_RESUMPTIONS => resumptions += 1,
                Ok(_) => return Err(Miss::bad_body("the server sent only a part of it")),
                Err(miss) => return Err(miss),
            }
        }
    }

    async fn fetch(&self, request: &Request, download: &mut Download) -> Result<Response, Miss> {
        let response = self.fetch.fetch(request.clone(), Some(download)).await;
        let response = response.map_err(|failed| Miss::Failed(failed.failure, failed.response.map(Box::new)))?;
        // `httperror_allowed_codes` lets error pages through, and those are not the file.
        if response.status.is_success() {
            return Ok(response);
        }
        let failure = Failure::new(FailureKind::Http, format!("HTTP {}", response.status));
        Err(Miss::Failed(failure.as_gap(), Some(Box::new(response))))
    }

    fn skip(&self, reason: &str, example: impl std::fmt::Display) {
        let what = if self.spec.images.is_some() { "images" } else { "files" };
        self.stats.skip(Counter::FilesFailed, &format!("{what} not stored: {reason}"), example);
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.context("the work on a file was cut short")
}
