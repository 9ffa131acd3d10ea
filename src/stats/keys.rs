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
        Requests = "downloader/request_count",
        GetRequests = "downloader/request_method_count/GET",
        RequestBytes = "downloader/request_bytes",
        Responses = "downloader/response_count",
        ResponseBytes = "downloader/response_bytes",
        Decompressed = "httpcompression/response_count",
        DecompressedBytes = "httpcompression/response_bytes",
        Retries = "retry/count",
        Pages = "response_received_count",
        MaxDepth = "request_depth_max",
        Enqueued = "scheduler/enqueued",
        Dequeued = "scheduler/dequeued",
        Duplicates = "dupefilter/filtered",
        DuplicateRedirects = "dupefilter/redirects",
        DuplicatesWithFields = "dupefilter/with_fields",
        DuplicatesWithCallback = "dupefilter/with_callback",
        TooDeep = "depth/request_ignored_count",
        TooLong = "urllength/request_ignored_count",
        RepeatingPaths = "links/repeating_path",
        OtherScheme = "links/other_scheme",
        DeniedExtension = "links/denied_extension",
        LinksRejected = "links/rejected_by_when",
        RuleLinks = "rules/request_count",
        SitemapFiltered = "sitemap/filtered",
        SitemapMissing = "sitemap/missing",
        Noindex = "robots_meta/noindex",
        Nofollow = "robots_meta/nofollow",
        SitemapUnmatched = "sitemap/unmatched",
        ItemPages = "item_page_count",
        RecordsRejected = "record_rejected_count",
        ItemsFound = "item_found_count",
        Items = "item_scraped_count",
        ItemsDropped = "item_dropped_count",
        SpiderErrors = "spider_exceptions/count",
        ErrbackLosses = "errback_lost_count",
        StalledReaders = "feedexport/stalled_count",
        ChangesNew = "changes/new",
        ChangesChanged = "changes/changed",
        ChangesRemoved = "changes/removed",
        ChangesSame = "changes/same",
        ChangesNotEmitted = "changes/not_emitted",
        ChangesKeyless = "changes/null_key",
        ChangesJudged = "changes/judged",
    }
}

keys! {
    /// Counts whose key ends in a label, such as a status or a field's name.
    Family {
        ResponseStatus = "downloader/response_status_count",
        IgnoredStatus = "httperror/response_ignored_status_count",
        Failed = "failed",
        Errback = "errback",
        FieldErrors = "field_errors",
        Filled = "filled",
        DropReason = "item_dropped_reasons_count",
        LogLines = "log_count",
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
            Self::ResponseStatus | Self::IgnoredStatus => "status",
            Self::Failed | Self::Errback => "kind",
            Self::FieldErrors | Self::Filled => "field",
            Self::DropReason => "reason",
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
