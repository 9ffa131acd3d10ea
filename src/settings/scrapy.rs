//! Scrapy's settings that have no counterpart of the same name.

const MEANINGLESS: &[&str] = &[
    "ajaxcrawl_enabled",
    "asyncio_event_loop",
    "bot_name",
    "concurrent_items",
    "depth_stats_verbose",
    "dnscache_enabled",
    "dnscache_size",
    "download_warnsize",
    "dupefilter_debug",
    "feed_export_indent",
    "httpcache_gzip",
    "httpcache_storage",
    "log_format",
    "newspider_module",
    "reactor_threadpool_maxsize",
    "request_fingerprinter_implementation",
    "spider_modules",
    "stats_dump",
    "twisted_reactor",
];
const MEANINGLESS_PREFIXES: &[&str] =
    &["mail_", "memdebug_", "memusage_", "remote_control_", "scheduler", "telnetconsole_"];

pub fn is_meaningless(name: &str) -> bool {
    MEANINGLESS.contains(&name) || MEANINGLESS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn replacement(name: &str) -> Option<&'static str> {
    Some(match name {
        "item_pipelines" => "[[pipelines]] in the spider file",
        "downloader_middlewares" | "spider_middlewares" => "[[middlewares]] in the spider file",
        "feeds" | "feed_uri" | "feed_format" | "feed_mode" => "the options -o and -O",
        "concurrent_requests_per_ip" => "concurrent_requests_per_domain",
        "download_delay_jitter" => "randomize_download_delay",
        "download_handlers" => "`render = true` on a request, for pages that need a browser",
        "dupefilter_class" => "`dont_filter = true` on a request",
        "files_store" | "files_urls_field" | "files_result_field" => "[[pipelines]] with type = \"files\"",
        "images_store"
        | "images_urls_field"
        | "images_result_field"
        | "images_thumbs"
        | "images_min_width"
        | "images_min_height" => "[[pipelines]] with type = \"images\"",
        "redis_url" | "redis_host" => "--job redis://HOST",
        _ => return None,
    })
}
