//! Which handlers a crawl has, and in what order.

use std::sync::Arc;

use anyhow::ensure;

use super::Config;
use super::handler::Handler;
use super::handler::cache::{Cache, CacheHandler};
use super::handler::http::{HostOverride, HttpHandler};
use super::handler::warc::{Recorder, Recording, Replay};
use super::middleware::cookies::Cookies;
use super::middleware::origins::Origins;

/// From the inside out: the network or an archive, the WARC recorder, the browser, the cache.
pub struct Stack {
    /// All that lies inside the browser.
    pub source: Handler,
    pub replay: Option<Arc<Replay>>,
    recording: Option<Arc<Recording>>,
    cache: Option<Arc<Cache>>,
}

impl Stack {
    pub fn new(
        config: &Config,
        origins: Arc<Origins>,
        cookies: Arc<Cookies>,
        host_overrides: Vec<HostOverride>,
    ) -> anyhow::Result<Self> {
        let Config { settings, stats, every_page, .. } = config;
        let sources = &settings.warc_sources;
        let replay = (!sources.is_empty()).then(|| Replay::open(sources, every_page.clone(), stats.clone()));
        let replay = replay.transpose()?.map(Arc::new);
        let source: Handler = match replay.clone() {
            Some(replay) => replay,
            None => Arc::new(HttpHandler::new(
                settings.clone(),
                stats.clone(),
                origins,
                cookies.clone(),
                host_overrides,
                config.shared_pool.clone(),
            )?),
        };
        let recording = settings.warc_file.as_ref().map(|path| {
            let is_source = path.canonicalize().is_ok_and(|path| {
                sources.iter().any(|source| source.canonicalize().is_ok_and(|source| source == path))
            });
            ensure!(!is_source, "{} cannot be both read and written", path.display());
            Recording::open(path, stats.clone()).map(Arc::new)
        });
        let recording = recording.transpose()?;
        // Pages from the cache would not be the archive's, and the archive's must not get into the cache.
        let cache = (settings.httpcache_enabled && replay.is_none()).then(|| Arc::new(Cache::new(config, cookies)));
        Ok(Self { source: recorded(recording.clone(), source), replay, recording, cache })
    }

    /// `inner` behind the cache, if there is one. A second recorder sees the hits, which never reach the first.
    pub fn cached(&self, inner: Handler) -> Handler {
        match self.cache.clone() {
            Some(cache) => recorded(self.recording.clone(), Arc::new(CacheHandler { cache, inner })),
            None => inner,
        }
    }
}

fn recorded(recording: Option<Arc<Recording>>, inner: Handler) -> Handler {
    match recording {
        Some(recording) => Arc::new(Recorder { recording, inner }),
        None => inner,
    }
}
