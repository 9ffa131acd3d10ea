//! The mistakes that people make in spider files, each with its likely fix.

use super::error::Result;
use super::keys::{CALLBACK, Keys, PROJECT, REQUEST, REQUEST_OPTIONS, SPIDER, VALUE};
use super::node::{Entry, Node};
use crate::document::Query;
use crate::extract::steps;
use crate::template::Diagnostic;

const MOVE_TO_TOP: &str = "a key belongs to the header above it: move this line above the first [header]";

/// The keys of a callback that are more likely misplaced than meant as fields. `group` and `header` are everyday words.
const STRUCTURAL_KEYS: [&str; 10] =
    ["each", "let", "when", "page", "fields", "kind", "follow", "also", "format", "exec"];

/// Keys that Scrapy or another tool has, and what takes their place.
const FOREIGN_KEYS: &[(&str, &str, &str)] = &[
    ("custom_settings", "settings", "write [settings]"),
    ("start_requests", "start", "write [[start]]"),
    ("start_url", "start_urls", "did you mean `start_urls`?"),
    ("cb_kwargs", "meta", "use `meta`, or `fields` for values that go into the item"),
    ("data", "body", "use `formdata` for a form, or `body` for JSON"),
    ("params", "query", "use `query`"),
    ("link_extractor", "allow", "write its options, such as `allow`, in the rule itself"),
    ("selector", "css", "use `css` or `xpath`"),
    ("regex", "re", "use `re`"),
    ("attr", "trim", "end the selector with ::attr(NAME)"),
    ("many", "all", "use `all = true`"),
];

/// What Scrapy's components read from `meta`, where crawl has a setting or a key of another name.
const META_KEYS: &[(&str, &str)] = &[
    ("handle_httpstatus_all", "the request key `handle_httpstatus_list`, or the setting `httperror_allow_all`"),
    ("max_retry_times", "the setting `retry_times`, or the request key `dont_retry`"),
    ("dont_obey_robotstxt", "the setting `robotstxt_obey`"),
    ("allow_offsite", "`allowed_domains`"),
    ("download_maxsize", "the setting `download_maxsize`"),
    ("download_fail_on_dataloss", "the setting `download_fail_on_dataloss`"),
    ("download_slot", "the setting `download_slots`"),
    ("referrer_policy", "the setting `referrer_policy`"),
    ("http_user", "the setting `httpauth_user`"),
    ("http_pass", "the setting `httpauth_pass`"),
    ("playwright", "the request key `render`"),
    ("splash", "the request key `render`"),
];

/// `line` is the one that the TOML parser's `message` is about.
pub fn invalid_toml(message: &str, line: &str) -> Diagnostic {
    let diagnostic = Diagnostic::new(format!("invalid TOML: {message}"));
    match message {
        _ if message.contains("escape") => {
            diagnostic.hint(r"put a regex in single quotes, which keep backslashes: '\d+'")
        }
        _ if message.contains("duplicate") => {
            diagnostic.hint("a header that repeats needs double brackets: [[parse.follow]]")
        }
        _ if line.contains('\u{a0}') => diagnostic.hint("this line has a no-break space (U+00A0); type a plain space"),
        _ if line.contains(['“', '”', '‘', '’']) => {
            diagnostic.hint("this line has curly quotes; type straight ones")
        }
        _ => diagnostic,
    }
}

pub fn unknown_key(entry: &Entry, keys: &Keys) -> Diagnostic {
    let key = entry.key.as_str();
    let is = |other: &Keys| std::ptr::eq(keys, other);
    let diagnostic = Diagnostic::unknown("key", key, keys.names());
    let diagnostic = Diagnostic { message: format!("unknown key `{key}` in {}", keys.what), ..diagnostic };
    if let Some((.., hint)) = FOREIGN_KEYS.iter().find(|(foreign, own, _)| *foreign == key && keys.has(own)) {
        return diagnostic.hint(*hint);
    }
    match key {
        _ if (is(&SPIDER) || is(&PROJECT)) && crate::settings::Settings::declaration(key).is_ok() => {
            diagnostic.hint("put it under [settings]")
        }
        _ if is(&PROJECT) => {
            diagnostic.hint("crawl.toml holds only [settings] and [filters]; a spider is a file in spiders/")
        }
        _ if is(&SPIDER) && CALLBACK.has(key) => diagnostic.hint(format!("it belongs in a callback: parse.{key}")),
        _ if is(&SPIDER) && entry.value.is_table() => {
            diagnostic.or_hint(format!("a callback is named [parse] or [parse_{key}]"))
        }
        _ if SPIDER.has(key) && !matches!(key, "name" | "description") => diagnostic.hint(MOVE_TO_TOP),
        _ if is(&CALLBACK) && REQUEST.has(key) && !VALUE.has(key) => {
            diagnostic.hint(format!("it belongs in a request: follow = {{ css = \"...\", {key} = ... }}"))
        }
        _ if is(&CALLBACK) => diagnostic.or_hint(format!("a field goes under `fields`: fields.{key} = ...")),
        _ if is(&VALUE) && REQUEST.has(key) => {
            diagnostic.hint("this is a field; `follow` belongs above the [*.fields] header")
        }
        _ if is(&VALUE) => diagnostic.or_hint(format!("a nested object is written {{ fields = {{ {key} = ... }} }}")),
        _ => diagnostic.or_hint(format!("expected one of: {}", keys.names().collect::<Vec<_>>().join(", "))),
    }
}

/// Refuses an argument or a setting that is really a top-level key.
pub fn check_not_top_level(entry: &Entry, what: &str) -> Result<()> {
    if !SPIDER.has(&entry.key) || entry.key.starts_with("parse_") && !entry.value.is_table() {
        return Ok(());
    }
    let message = format!("`{}` is a top-level key, but here it is {what}", entry.key);
    Err(entry.error(message).hint(format!("{MOVE_TO_TOP}, or choose another name")))
}

/// Refuses a field that is really a key of the callback or the spider.
pub fn check_field(entry: &Entry) -> Result<()> {
    let key = entry.key.as_str();
    let is_start = matches!(key, "start_urls" | "allowed_domains" | "required_args" | "sitemap_urls");
    if entry.value.is_table() || !(is_start || STRUCTURAL_KEYS.contains(&key)) {
        return Ok(());
    }
    if is_start {
        return check_not_top_level(entry, "a field");
    }
    let as_field = match entry.value.as_text() {
        Some(text) if !crate::template::is_template(text) => "css",
        _ => "value",
    };
    let hint = format!("move it above the fields; or, for a field of that name, write {key} = {{ {as_field} = ... }}");
    Err(entry.error(format!("`{key}` is a key of the callback, but here it is a field")).hint(hint))
}

/// Refuses a carried field that is really a key of its request.
pub fn check_carried_field(entry: &Entry) -> Result<()> {
    if entry.value.is_table() || !matches!(entry.key.as_str(), "callback" | "errback") {
        return Ok(());
    }
    let message = format!("`{}` is a key of the request, but here it is a field", entry.key);
    Err(entry.error(message).hint("move it above the fields"))
}

/// Refuses a `.` or a bare `this` under a key of a request that has no `each`, where they are the whole page.
pub fn check_not_the_link(entry: &Entry) -> Result<()> {
    let takes_selectors = matches!(&*entry.key, "fields" | "let");
    let is_page = |text: &str| text.replace(' ', "") == "{{this}}" || (takes_selectors && text.trim() == ".");
    let mut values = entry.value.entries().unwrap_or_default().iter().map(|entry| &entry.value);
    values.find(|value| value.as_text().is_some_and(is_page)).map_or(Ok(()), |value| {
        let hint = "to take values from each link, select the links with `each` in place of `css` or `xpath`";
        Err(value.error("this is the whole page, not the link".to_owned()).hint(hint))
    })
}

/// Warns of an `each` array whose strings all look like selectors. They may be meant as text, so it is no error.
pub fn warn_of_selector_list(each: &Node) {
    let is_selector = |text: &str| {
        let is_css = text.contains(['.', '#', '[']) && Query::css(text).is_ok_and(|css| css.unknown_tag().is_none());
        is_css || (text.trim_start_matches('.').starts_with("//") && Query::xpath(text).is_ok())
    };
    if !each.list().is_empty() && each.list().iter().all(|one| one.as_text().is_some_and(is_selector)) {
        log::warn!(
            "{}: an array in `each` is the records themselves, not selectors; join those with `,` (CSS) or `|` (XPath)",
            each.location
        );
    }
}

/// Refuses the keys through which Scrapy's `meta` steers a download.
pub fn check_meta(meta: &Node) -> Result<()> {
    for entry in meta.entries().unwrap_or_default() {
        let key = entry.key.as_str();
        let is_switch = key.starts_with("dont_")
            || matches!(key, "proxy" | "cookiejar" | "download_timeout" | "handle_httpstatus_list");
        let instead = match META_KEYS.iter().find(|(known, _)| *known == key) {
            Some((_, instead)) => (*instead).to_owned(),
            None if is_switch && REQUEST_OPTIONS.iter().any(|option| option.name == key) => {
                format!("the request key `{key}`, beside `meta`")
            }
            None => continue,
        };
        let message = format!("`meta` holds only your own data, so `meta.{key}` would do nothing");
        return Err(entry.error(message).hint(format!("use {instead}")));
    }
    Ok(())
}

/// A bare string that is no selector, or not one that the page could match.
pub fn not_a_selector(text: &str, diagnostic: Diagnostic) -> Diagnostic {
    let is_xpath = !crate::document::is_xpath(text) && steps::resembles_xpath(text);
    let text = serde_json::Value::from(text);
    if is_xpath {
        return diagnostic
            .hint(format!("for XPath write {{ xpath = {text} }}, and for fixed text {{ value = {text} }}"));
    }
    diagnostic.hint(format!(
        "a plain string is a selector. For fixed text write {{ value = {text} }}, for JSON {{ json = {text} }}, \
         and for XML set format = \"xml\""
    ))
}

/// Points out how CSS spells an XML prefix, if that would mend the selector.
pub fn prefixed_name(text: &str, diagnostic: Diagnostic, reads_xml: bool) -> Diagnostic {
    let mended = text.replacen(':', "|", 1);
    if !reads_xml || Query::css(&mended).is_err() {
        return diagnostic;
    }
    diagnostic.hint(format!("in CSS a prefix is set off by `|`: write `{mended}`"))
}
