//! The keys of the stats, each spelled once. They are Scrapy's wherever Scrapy has one.

use std::borrow::Cow;
use std::fmt::Display;

macro_rules! keys {
    ($(#[$doc:meta])* $type:ident { $($name:ident = $key:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $type {
            $(#[doc = concat!("`", $key, "`")] $name,)*
        }

        impl $type {
            /// Every one of them.
            pub const ALL: &[Self] = &[$(Self::$name,)*];
            pub(crate) const KEYS: &[&str] = &[$($key,)*];

            /// How the stats spell it.
            pub const fn key(self) -> &'static str {
                Self::KEYS[self as usize]
            }
        }
    };
}

keys! {
    /// A count with a fixed key. Moving one costs an atomic addition.
    Counter {
        BlockedPassed = "blocked/passed",
        BrowserClickMissed = "browser/click_missed",
        BrowserJsonLeftOut = "browser/json_left_out",
        BrowserNeverQuiet = "browser/never_quiet",
        RenderedPages = "browser/page_count",
        BrowserResourceFailed = "browser/resource_failed",
        BrowserStepSkipped = "browser/step_skipped",
        BrowserStorageFull = "browser/storage_full",
        BrowserWebsocketBlocked = "browser/websocket_blocked",
        ChangesChanged = "changes/changed",
        ChangesJudged = "changes/judged",
        ChangesNew = "changes/new",
        ChangesNotEmitted = "changes/not_emitted",
        ChangesKeyless = "changes/null_key",
        ChangesRemoved = "changes/removed",
        ChangesSame = "changes/same",
        CookiesEvicted = "cookies/evicted",
        CsvRowsLeftOut = "csv/rows_left_out",
        TooDeep = "depth/request_ignored_count",
        Dataloss = "downloader/dataloss_count",
        DownloadErrors = "downloader/exception_count",
        IssuerRequests = "downloader/issuer_request_count",
        RequestBytes = "downloader/request_bytes",
        Requests = "downloader/request_count",
        GetRequests = "downloader/request_method_count/GET",
        ResponseBytes = "downloader/response_bytes",
        Responses = "downloader/response_count",
        Duplicates = "dupefilter/filtered",
        DuplicateRedirects = "dupefilter/redirects",
        DuplicatesWithCallback = "dupefilter/with_callback",
        DuplicatesWithFields = "dupefilter/with_fields",
        ErrbackLosses = "errback_lost_count",
        StalledReaders = "feedexport/stalled_count",
        UndecodableFiles = "file/undecodable_count",
        Files = "file_count",
        FilesFailed = "file_status_count/failed",
        FilesRemoved = "file_status_count/removed",
        CacheCookieRefetch = "httpcache/cookie_refetch",
        CacheErrorRecovery = "httpcache/errorrecovery",
        CacheFirsthand = "httpcache/firsthand",
        CacheHit = "httpcache/hit",
        CacheIgnore = "httpcache/ignore",
        CacheInvalidate = "httpcache/invalidate",
        CacheMiss = "httpcache/miss",
        CacheRetrieveError = "httpcache/retrieve_error",
        CacheRevalidate = "httpcache/revalidate",
        CacheStore = "httpcache/store",
        CacheStoreError = "httpcache/store_error",
        CacheUncacheable = "httpcache/uncacheable",
        CacheUncacheableWithoutSession = "httpcache/uncacheable_without_session",
        DecompressedBytes = "httpcompression/response_bytes",
        Decompressed = "httpcompression/response_count",
        IgnoredResponses = "httperror/response_ignored_count",
        ItemsDropped = "item_dropped_count",
        DroppedAsDuplicate = "item_dropped_reasons_count/duplicate",
        DroppedAsIncomplete = "item_dropped_reasons_count/required",
        ItemsFound = "item_found_count",
        ItemPages = "item_page_count",
        Items = "item_scraped_count",
        JsonldUnreadable = "jsonld/unreadable",
        DeniedExtension = "links/denied_extension",
        InvalidLinks = "links/invalid",
        NoHref = "links/no_href",
        OtherScheme = "links/other_scheme",
        LinksRejected = "links/rejected_by_when",
        RepeatingPaths = "links/repeating_path",
        MiddlewareDropped = "middleware/dropped",
        MiddlewareSecretsWithheld = "middleware/secrets_withheld",
        NestedDropped = "nested_dropped_count/required",
        OffsiteDomains = "offsite/domains",
        OffsiteFiltered = "offsite/filtered",
        MatchedElsewhere = "re/matched_elsewhere",
        RecordsRejected = "record_rejected_count",
        MaxDepth = "request_depth_max",
        NullRequests = "request_skipped_count/null",
        UndecodableResponses = "response/undecodable_count",
        Pages = "response_received_count",
        Retries = "retry/count",
        RetriesExhausted = "retry/max_reached",
        Nofollow = "robots_meta/nofollow",
        Noindex = "robots_meta/noindex",
        RobotsForbidden = "robotstxt/forbidden",
        RobotsRequests = "robotstxt/request_count",
        RobotsResponses = "robotstxt/response_count",
        RuleLinks = "rules/request_count",
        Dequeued = "scheduler/dequeued",
        Enqueued = "scheduler/enqueued",
        SitemapFiltered = "sitemap/filtered",
        SitemapMissing = "sitemap/missing",
        SitemapUnmatched = "sitemap/unmatched",
        SpiderErrors = "spider_exceptions/count",
        SqlNulReplaced = "sql/nul_replaced",
        SqlRejected = "sql/rejected",
        SqlRounded = "sql/rounded",
        TooLong = "urllength/request_ignored_count",
        WarcMissing = "warc/missing",
        WarcRepeated = "warc/repeated_count",
        WarcResponses = "warc/response_count",
    }
}

keys! {
    /// Counts whose key ends in a label, such as a status or a field's name.
    Family {
        DownloadError = "downloader/exception_type_count",
        RequestMethod = "downloader/request_method_count",
        ResponseStatus = "downloader/response_status_count",
        Errback = "errback",
        Failed = "failed",
        FieldErrors = "field_errors",
        FileStatus = "file_status_count",
        Filled = "filled",
        IgnoredStatus = "httperror/response_ignored_status_count",
        DropReason = "item_dropped_reasons_count",
        LogLines = "log_count",
        RetryReason = "retry/reason_count",
        RobotsError = "robotstxt/exception_count",
        RobotsStatus = "robotstxt/response_status_count",
    }
}

keys! {
    /// A stat that is no count of events.
    Fact {
        StartTime = "start_time",
        FinishTime = "finish_time",
        Elapsed = "elapsed_time_seconds",
        FinishReason = "finish_reason",
        ExitCode = "exit_code",
        PagesPerMinute = "responses_per_minute",
        ItemsPerMinute = "items_per_minute",
        Queued = "scheduler/waiting",
    }
}

impl Family {
    /// What the label is, in a word.
    pub(crate) fn label_name(self) -> &'static str {
        match self {
            Self::ResponseStatus | Self::IgnoredStatus | Self::RobotsStatus | Self::FileStatus => "status",
            Self::Failed | Self::Errback | Self::RobotsError | Self::DownloadError => "kind",
            Self::FieldErrors | Self::Filled => "field",
            Self::DropReason | Self::RetryReason => "reason",
            Self::RequestMethod => "method",
            Self::LogLines => "level",
        }
    }

    /// The key `FAMILY/label`.
    pub fn of(self, label: impl Display) -> Key<'static> {
        Key::Named(format!("{}/{label}", self.key()).into())
    }

    /// The label of `key`, if it belongs to this family.
    pub fn label(self, key: &str) -> Option<&str> {
        key.strip_prefix(self.key())?.strip_prefix('/')
    }
}

/// Any key of the stats.
#[derive(Clone, Debug)]
pub enum Key<'a> {
    /// One of the fixed keys.
    Counter(Counter),
    /// A member of a [`Family`], or a counter of the spider's own.
    Named(Cow<'a, str>),
}

impl Key<'_> {
    /// How the stats spell it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Counter(counter) => counter.key(),
            Self::Named(key) => key,
        }
    }
}

impl From<Key<'_>> for String {
    fn from(key: Key<'_>) -> Self {
        key.as_str().to_owned()
    }
}

impl From<Counter> for Key<'_> {
    fn from(counter: Counter) -> Self {
        Self::Counter(counter)
    }
}

impl<'a> From<&'a str> for Key<'a> {
    fn from(key: &'a str) -> Self {
        Self::Named(key.into())
    }
}

impl<'a> From<&'a String> for Key<'a> {
    fn from(key: &'a String) -> Self {
        Self::Named(key.into())
    }
}
