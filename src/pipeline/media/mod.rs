//! The `files` and `images` stages.

mod images;
mod store;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::spawn_blocking;
use url::Url;

pub use images::ImageOptions;

use super::{Context, Stage, Verdict, excerpt};
use crate::model::{BodySink, Fetch, Item, Name, Request, Response};
use crate::stats::Stats;
use store::{Checksum, NewFile};

/// How many of one item's files may be under way at once.
const FILES_AT_ONCE: usize = 32;
/// How many images may be in memory at once, from their request to their last thumbnail.
const IMAGES_AT_ONCE: usize = 64;

/// A `files` or `images` stage.
#[derive(Clone, Debug)]
pub struct MediaSpec {
    /// The field that holds a URL, or a list of them.
    pub field: Name,
    /// The folder to store them in.
    pub store: PathBuf,
    /// The field that gets the results.
    pub into: Name,
    /// Present if the files are images.
    pub images: Option<ImageOptions>,
}

pub struct Media {
    spec: MediaSpec,
    expires: Duration,
    fetch: Arc<dyn Fetch>,
    stats: Arc<Stats>,
    /// By the SHA-1 of the URL, so that each is tried once however many items name it.
    outcomes: Mutex<HashMap<[u8; 20], Arc<Outcome>>>,
    image_slots: Semaphore,
    /// Decoding takes a core and much memory.
    decoders: Semaphore,
}

type Outcome = OnceCell<Option<Stored>>;

#[derive(Clone, Copy)]
struct Stored {
    checksum: Checksum,
    status: &'static str,
}

/// Why a file was not stored.
enum Miss {
    /// The site's doing. The item goes on without it.
    Skipped(String),
    /// The store cannot be written.
    Fatal(io::Error),
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        Self::Fatal(error)
    }
}

impl Media {
    pub fn new(spec: MediaSpec, context: &Context) -> anyhow::Result<Self> {
        std::fs::create_dir_all(&spec.store)
            .with_context(|| format!("cannot make the folder {}", spec.store.display()))?;
        let settings = &context.settings;
        let days = if spec.images.is_some() { settings.images_expires } else { settings.files_expires };
        Ok(Self {
            spec,
            expires: Duration::from_secs(u64::from(days) * 86_400),
            fetch: context.fetch.clone(),
            stats: context.stats.clone(),
            outcomes: Mutex::default(),
            image_slots: Semaphore::new(IMAGES_AT_ONCE),
            decoders: Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4))),
        })
    }

    async fn result(&self, link: &Value) -> anyhow::Result<Option<Value>> {
        let url =
            link.as_str().and_then(|link| Url::parse(link).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = url else {
            self.skip("not an absolute http(s) URL, which `type = \"url\"` makes of a link", excerpt(link));
            return Ok(None);
        };
        let id: [u8; 20] = Sha1::digest(url.as_str()).into();
        let name = store::hex(&id) + if self.spec.images.is_some() { ".jpg" } else { extension(&url) };
        let outcome = self.outcomes.lock().entry(id).or_default().clone();
        let stored = outcome.get_or_try_init(|| self.settle(Request::get(url.clone()), &name)).await?;
        Ok(stored.map(|Stored { checksum, status }| {
            json!({ "url": url, "path": format!("full/{name}"), "checksum": store::hex(&checksum), "status": status })
        }))
    }

    async fn settle(&self, request: Request, name: &str) -> anyhow::Result<Option<Stored>> {
        let shown = request.shown_url().into_owned();
        match self.obtain(request, name).await {
            Ok(stored) => {
                self.stats.add_named("file_count", 1);
                self.stats.add_named(&format!("file_status_count/{}", stored.status), 1);
                Ok(Some(stored))
            }
            Err(Miss::Skipped(reason)) => {
                self.skip(&reason, shown);
                Ok(None)
            }
            Err(Miss::Fatal(error)) => {
                Err(error).with_context(|| format!("cannot store {shown} in {}", self.spec.store.display()))
            }
        }
    }

    async fn obtain(&self, request: Request, name: &str) -> Result<Stored, Miss> {
        let path = self.spec.store.join("full").join(name);
        let thumbs = self.spec.images.iter().flat_map(|options| &options.thumbs);
        let thumb_paths: Vec<_> =
            thumbs.map(|(thumb, _)| self.spec.store.join("thumbs").join(thumb).join(name)).collect();
        let (known, known_thumbs, expires) = (path.clone(), thumb_paths.clone(), self.expires);
        let fresh = move || {
            Ok(known_thumbs
                .iter()
                .all(|thumb| thumb.exists())
                .then(|| store::fresh_checksum(&known, expires))
                .flatten())
        };
        if let Some(checksum) = blocking(fresh).await? {
            return Ok(Stored { checksum, status: "uptodate" });
        }
        let checksum = match self.spec.images.clone() {
            None => self.download_file(request, path).await?,
            Some(options) => {
                let _slot = self.image_slots.acquire().await;
                let body = self.download(request, None).await?.body;
                let _decoder = self.decoders.acquire().await;
                blocking(move || images::store(&body, &options, path, thumb_paths)).await?
            }
        };
        Ok(Stored { checksum, status: "downloaded" })
    }

    async fn download_file(&self, request: Request, path: PathBuf) -> Result<Checksum, Miss> {
        let mut file = NewFile::new(path);
        let response = self.download(request, Some(&mut file)).await;
        file.check()?;
        response?;
        blocking(move || file.finish()?.ok_or_else(|| Miss::Skipped("an empty body".to_owned()))).await
    }

    async fn download(&self, request: Request, sink: Option<&mut dyn BodySink>) -> Result<Response, Miss> {
        let response = self.fetch.fetch(request, sink).await.map_err(|failed| Miss::Skipped(failed.failure.message))?;
        // `httperror_allowed_codes` lets error pages through, and those are not the file.
        if response.status.is_success() {
            Ok(response)
        } else {
            Err(Miss::Skipped(format!("HTTP {}", response.status)))
        }
    }

    fn skip(&self, reason: &str, example: impl std::fmt::Display) {
        let what = if self.spec.images.is_some() { "images" } else { "files" };
        self.stats.skip("file_status_count/failed", &format!("{what} not stored: {reason}"), example);
    }
}

#[async_trait]
impl Stage for Media {
    async fn process(&self, item: &mut Item) -> anyhow::Result<Verdict> {
        let links = match item.fields.get(&self.spec.field) {
            Some(Value::Array(links)) => links.as_slice(),
            link => link.map(std::slice::from_ref).unwrap_or_default(),
        };
        let results: Vec<_> = links.iter().filter(|link| !link.is_null()).map(|link| self.result(link)).collect();
        let results: Vec<_> = stream::iter(results).buffered(FILES_AT_ONCE).try_collect().await?;
        item.fields.set(self.spec.into.clone(), results.into_iter().flatten().collect());
        Ok(Verdict::Keep)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Miss> + Send + 'static) -> Result<T, Miss> {
    spawn_blocking(work).await.map_err(io::Error::other)?
}

/// The extension, with its dot, of the URL's path or else of its query. That of a server's script says nothing.
fn extension(url: &Url) -> &str {
    const SCRIPTS: [&str; 8] = ["php", "asp", "aspx", "ashx", "jsp", "cgi", "cfm", "do"];
    let is_plausible = |dotted: &&str| {
        let extension = &dotted[1..];
        extension.len() <= 5
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && extension.bytes().any(|byte| byte.is_ascii_alphabetic())
            && !SCRIPTS.iter().any(|script| script.eq_ignore_ascii_case(extension))
    };
    let endings = [Some(url.path()), url.query()].into_iter().flatten();
    endings.filter_map(|text| Some(&text[text.rfind('.')?..])).find(is_plausible).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_extension_reaches_the_path() {
        for (target, expected) in [
            ("/a.tar.gz?v=1.2", ".gz"),
            ("/get.php?file=a.pdf", ".pdf"),
            ("/get.php?id=3", ""),
            ("/v1.2/report", ""),
            ("/abs/2401.01234", ""),
            ("/a.%2F..%2Fb", ""),
        ] {
            assert_eq!(extension(&format!("http://e.test{target}").parse().unwrap()), expected);
        }
    }
}
