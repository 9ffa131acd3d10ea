//! The one declaration of every setting.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::Declaration;
use super::types::{CachePolicy, FeedEncoding, HasKind, LogLevel, ReferrerPolicy, Seconds, Slot};
use crate::model::{Name, Secret};

macro_rules! settings {
    ($($group:literal { $($(#[doc = $help:literal])+ $name:ident: $type:ty = $default:expr,)* })*) => {
        /// The settings of one crawl.
        #[derive(Clone, Debug, serde::Serialize)]
        pub struct Settings {
            $($($(#[doc = $help])+ pub $name: $type,)*)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($($name: $default,)*)* }
            }
        }

        impl Settings {
            pub(super) fn assign(&mut self, name: &str, value: Value) -> serde_json::Result<()> {
                match name {
                    $($(stringify!($name) => self.$name = serde_json::from_value(value)?,)*)*
                    _ => {}
                }
                Ok(())
            }
        }

        /// Every setting, in the manual's order.
        pub const DECLARED: &[Declaration] = &[$($(Declaration {
            name: stringify!($name),
            group: $group,
            help: concat!($($help),+).trim_ascii(),
            kind: <$type>::KIND,
        },)*)*];
    };
}

fn default_headers() -> BTreeMap<String, Secret> {
    let accept = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
    [("Accept", accept), ("Accept-Language", "en")].map(|(name, value)| (name.to_owned(), Secret::new(value))).into()
}

settings! {
    "Politeness" {
        /// Obey robots.txt, its `Crawl-delay` included.
        robotstxt_obey: bool = true,
        /// The name to look for in robots.txt, in place of the product token of `user_agent`.
        robotstxt_user_agent: Option<String> = None,
        /// Obey `noindex` and `nofollow`, in a page's `meta` elements, its `X-Robots-Tag` and its links.
        robots_meta_obey: bool = false,
        /// The most requests under way at once, over all hosts. 0 is as many as the hosts allow, up to 10,000.
        concurrent_requests: u32 = 64,
        /// The most requests under way at once to one host.
        concurrent_requests_per_domain: u32 = 8,
        /// The least time between the starts of two requests to one host.
        download_delay: Seconds = Seconds::of(0.0),
        /// Wait between 0.5 and 1.5 times the delay, but never less than a `Crawl-delay`.
        randomize_download_delay: bool = true,
        /// Hosts with their own `concurrency`, `delay` or `randomize_delay`.
        download_slots: BTreeMap<String, Slot> = BTreeMap::new(),
        /// Fit each host's delay to its latency.
        autothrottle_enabled: bool = false,
        /// The delay that AutoThrottle starts from.
        autothrottle_start_delay: Seconds = Seconds::of(5.0),
        /// The longest delay that AutoThrottle sets.
        autothrottle_max_delay: Seconds = Seconds::of(60.0),
        /// How many requests AutoThrottle aims to have under way at each host.
        autothrottle_target_concurrency: f64 = 1.0,
        /// Log each change of a host's delay.
        autothrottle_debug: bool = false,
    }
    "Identity" {
        /// The `User-Agent` header. A list rotates, and empty text sends none.
        user_agent: Vec<String> = vec![concat!("crawl/", env!("CARGO_PKG_VERSION")).to_owned()],
        /// Headers for every request. `Authorization` and `Cookie` go only to the origins of the start requests.
        default_request_headers: BTreeMap<String, Secret> = default_headers(),
        /// Keep and send cookies.
        cookies_enabled: bool = true,
        /// Log the names of the cookies sent and received.
        cookies_debug: bool = false,
        /// Tables of cookies, rotated, each with its own jar.
        cookie_pool: Vec<BTreeMap<String, Secret>> = Vec::new(),
        /// The user name for Basic authentication.
        httpauth_user: Option<String> = None,
        /// Its password.
        httpauth_pass: Option<Secret> = None,
        /// The domain that gets credentials, in place of the origins of the start requests.
        httpauth_domain: Option<String> = None,
        /// Send `Referer`.
        referer_enabled: bool = true,
        /// How much of a page's URL goes into `Referer`.
        referrer_policy: ReferrerPolicy = ReferrerPolicy::StrictOriginWhenCrossOrigin,
        /// HTTP, HTTPS or SOCKS5 proxy URLs, rotated. One that fails rests while others work.
        proxies: Vec<Secret> = Vec::new(),
        /// Without `proxies`, use those in `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`.
        httpproxy_enabled: bool = true,
    }
    "Downloads" {
        /// The time allowed from connecting to the last byte.
        download_timeout: Seconds = Seconds::of(180.0),
        /// The time allowed for looking up a host name.
        dns_timeout: Seconds = Seconds::of(60.0),
        /// The largest body in bytes, after decompression. 0 is no limit. Stored files are exempt.
        download_maxsize: u64 = 256 << 20,
        /// Treat a body that was cut short as a failure, instead of reading what came.
        download_fail_on_dataloss: bool = true,
        /// Verify TLS certificates.
        download_verify_certificates: bool = true,
        /// A PEM file of further certificate authorities to trust.
        download_ca_file: Option<PathBuf> = None,
        /// A PEM file with a client certificate and any intermediates. It goes only where credentials do.
        download_client_cert: Option<PathBuf> = None,
        /// A PEM file with its private key, unless `download_client_cert` holds that too.
        download_client_key: Option<PathBuf> = None,
        /// Offer HTTP/2 to HTTPS servers.
        http2_enabled: bool = true,
        /// Ask for compressed bodies.
        compression_enabled: bool = true,
        /// Reach loopback, private and link-local addresses for hosts that the spider does not name.
        allow_private_addresses: bool = false,
        /// Statuses outside 2xx that still reach the callback.
        httperror_allowed_codes: Vec<u16> = Vec::new(),
        /// Hand every status to the callback.
        httperror_allow_all: bool = false,
    }
    "Retries and redirects" {
        /// Retry network errors and `retry_http_codes`.
        retry_enabled: bool = true,
        /// How many attempts may follow the first.
        retry_times: u32 = 2,
        /// The statuses to retry.
        retry_http_codes: Vec<u16> = vec![408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 526, 527],
        /// The wait before the first retry. It doubles each time, with jitter.
        retry_backoff: Seconds = Seconds::of(0.5),
        /// The longest pause that a `Retry-After` or a `Crawl-delay` can impose on a host.
        retry_after_max: Seconds = Seconds::of(300.0),
        /// Added to a request's priority at each retry.
        retry_priority_adjust: i32 = -1,
        /// Follow redirects.
        redirect_enabled: bool = true,
        /// The most hops for one request.
        redirect_max_times: u32 = 20,
        /// Added to a request's priority at each hop.
        redirect_priority_adjust: i32 = 2,
        /// Follow `<meta http-equiv="refresh">` and the `Refresh` header.
        metarefresh_enabled: bool = true,
        /// Follow only refreshes that wait less than this.
        metarefresh_maxdelay: Seconds = Seconds::of(10.0),
    }
    "Limits" {
        /// The deepest link to follow, where start pages are at 0. 0 is no limit.
        depth_limit: u32 = 0,
        /// Taken from a request's priority for each level of depth: positive is breadth-first, negative depth-first.
        depth_priority: i32 = 0,
        /// The longest URL to request. 0 is no limit.
        urllength_limit: u32 = 8192,
        /// The bytes that pages under way may hold, with their trees, items and links. Past it, the crawl slows down. 0 is no limit.
        memory_budget: u64 = 256 << 20,
        /// Stop at exactly this many items. 0 is no limit.
        closespider_itemcount: u64 = 0,
        /// Stop at exactly this many pages. 0 is no limit.
        closespider_pagecount: u64 = 0,
        /// Stop after this many pages in a row with no item. 0 is no limit.
        closespider_pagecount_no_item: u64 = 0,
        /// Stop after this many failed conversions, failed expressions and gaps. 0 is no limit.
        closespider_errorcount: u64 = 0,
        /// Stop after this long. 0 is no limit.
        closespider_timeout: Seconds = Seconds::of(0.0),
        /// Stop after this long with no item. 0 is no limit.
        closespider_timeout_no_item: Seconds = Seconds::of(0.0),
    }
    "HTTP cache" {
        /// Keep responses on disk and answer from there.
        httpcache_enabled: bool = false,
        /// `replay` always answers from the cache; `rfc9111` follows the responses' own caching headers.
        httpcache_policy: CachePolicy = CachePolicy::Replay,
        /// The cache's folder. A relative path lies under the project's `.crawl`.
        httpcache_dir: PathBuf = PathBuf::from("httpcache"),
        /// Treat entries older than this as missing. 0 keeps them for ever.
        httpcache_expiration_secs: Seconds = Seconds::of(0.0),
        /// Statuses never to store, beside the retryable ones.
        httpcache_ignore_http_codes: Vec<u16> = Vec::new(),
        /// Skip requests that are not in the cache, and so never use the network.
        httpcache_ignore_missing: bool = false,
    }
    "Archives" {
        /// The WARC file to add every exchange to, as `--warc` gives it.
        warc_file: Option<PathBuf> = None,
        /// The WARC files that answer every request in place of the network, as `--from-warc` gives them.
        warc_sources: Vec<PathBuf> = Vec::new(),
    }
    "Output" {
        /// Put `'` before CSV text that a spreadsheet would run as a formula.
        feed_escape_formulas: bool = true,
        /// `utf-8-sig` starts a new CSV with a byte order mark, which Excel needs.
        feed_export_encoding: FeedEncoding = FeedEncoding::Utf8,
        /// The fields that feeds get, in this order. Empty is all of them.
        feed_export_fields: Vec<Name> = Vec::new(),
        /// Start a new file after this many items; the feed's name needs `%(batch_id)d`. 0 is one file.
        feed_export_batch_item_count: u64 = 0,
        /// Write a feed even if it gets no items.
        feed_store_empty: bool = true,
        /// The days for which a stored file is not fetched again.
        files_expires: u32 = 90,
        /// The days for which a stored image is not fetched again.
        images_expires: u32 = 90,
        /// How long to keep trying a database that has gone away or is locked.
        database_timeout: Seconds = Seconds::of(20.0),
        /// The time that an `exec` program may take over one line. 0 is no limit.
        exec_timeout: Seconds = Seconds::of(30.0),
    }
    "Jobs" {
        /// The job's folder or Redis URL, as `--job` gives it.
        jobdir: Option<Secret> = None,
        /// How long the requests of a dead Redis worker wait before another takes them.
        job_lease: Seconds = Seconds::of(30.0),
    }
    "Browser" {
        /// The Chromium or Chrome program, in place of the first one on `PATH`.
        browser_path: Option<PathBuf> = None,
        /// The most pages rendered at once.
        browser_tabs: u32 = 4,
        /// Let rendered pages load images, fonts and media.
        browser_load_media: bool = false,
    }
    "Logging" {
        /// Log at all. `--nolog` turns it off, and the summary with it.
        log_enabled: bool = true,
        /// The least serious messages to log.
        log_level: LogLevel = LogLevel::Info,
        /// Append the log to this file, in place of standard error.
        log_file: Option<PathBuf> = None,
        /// Write the log, the summary and errors as one JSON object a line, as `--log-format json` does.
        log_json: bool = false,
        /// The time between progress lines in the log, and between rewrites of `--stats`. 0 is none.
        logstats_interval: Seconds = Seconds::of(10.0),
        /// A webhook that gets a POST of JSON when a crawl fails or finds changes.
        notify_url: Option<Secret> = None,
    }
}
