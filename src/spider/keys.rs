//! The keys of every table in a spider file, declared once for the check of unknown keys and for the JSON Schema.

use super::render::RENDER;
use crate::parse::{Format, TYPE_NAMES};

/// The keys that one kind of table may have.
pub struct Keys {
    /// The table in a message: "a callback".
    pub what: &'static str,
    pub groups: &'static [&'static [Key]],
}

pub struct Key {
    pub name: &'static str,
    pub takes: Type,
    pub help: &'static str,
}

/// What a key takes.
pub enum Type {
    Any,
    Text,
    Flag,
    Count,
    Number,
    Choice(&'static [&'static str]),
    /// A table with any keys.
    Object,
    /// A selector, a template, fallbacks or a table of steps.
    Value,
    /// A table of named values.
    Values,
    Settings,
    Table(&'static Keys),
    /// A list of these, or one alone.
    List(&'static Type),
    /// Any one of these.
    Either(&'static [Type]),
}

impl Keys {
    pub fn all(&self) -> impl Iterator<Item = &'static Key> {
        self.groups.iter().copied().flatten()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.all().map(|key| key.name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name) || (std::ptr::eq(self, &SPIDER) && is_callback(name))
    }
}

pub fn is_callback(name: &str) -> bool {
    name == "parse" || name.starts_with("parse_")
}

/// A group of keys, each written `"name": TYPE => "help",`.
macro_rules! keys {
    ($($name:literal: $takes:expr => $help:literal,)*) => {
        &[$($crate::spider::keys::Key { name: $name, takes: $takes, help: $help },)*]
    };
}

pub(super) use keys;

use Type::{Any, Choice, Count, Either, Flag, List, Number, Object, Table, Text, Value, Values};

pub const TEXTS: Type = List(&Text);
/// An expression, or a constant in place of one.
pub const CONDITION: Type = Either(&[Text, Flag]);
const COMPUTED_NUMBER: Type = Either(&[Number, Text]);
const COMPUTED_TABLE: Type = Either(&[Object, Text]);

pub static PROJECT: Keys = Keys {
    what: "crawl.toml",
    groups: &[keys! {
        "settings": Type::Settings => "Settings for every spider of the project.",
        "filters": Object => "Named expressions over `value`, which every spider of the project can use as filters.",
        "expect": Table(&EXPECT) => "What a healthy crawl gives, wherever a spider's own [expect] does not say.",
    }],
};

pub static SPIDER: Keys = Keys {
    what: "a spider",
    groups: &[keys! {
        "name": Text => "The spider's name. Default: the stem of its file name.",
        "description": Text => "What the spider is for.",
        "extends": Text => "The path of a base file. Tables merge key by key; anything else replaces the base's value.",
        "args": Object => "Arguments with their defaults, which -a NAME=VALUE replaces.",
        "filters": Object => "Named expressions over `value`, for use as filters: tidy = \"value | trim | lower\".",
        "required_args": TEXTS => "Arguments that have no default.",
        "start_urls": TEXTS => "The URLs to start from. They go to `parse`.",
        "start": List(&Table(&REQUEST)) => "Whole requests to start from.",
        "allowed_domains": TEXTS => "The hosts to stay on, with their subdomains. An entry may carry a port.",
        "parse": Table(&CALLBACK) => "The callback of start pages. Further callbacks are named parse_*.",
        "rules": List(&Table(&RULE)) => "Patterns of links to follow. The first rule to take a link wins.",
        "sitemap_urls": TEXTS => "Sitemaps, sitemap indexes or robots.txt files to start from.",
        "sitemap_follow": TEXTS => "Regexes: the sitemaps of an index to read. Default: all.",
        "sitemap_alternate_links": Flag => "Also request the alternate-language links of each page.",
        "sitemap_filter": CONDITION => "An expression over a page's `entry`; a page that fails it is not requested.",
        "sitemap_rules": List(&Table(&SITEMAP_RULE)) => "The callbacks of a sitemap's pages. The first match wins.",
        "pipelines": List(&super::pipelines::STAGE) => "The stages that items pass, in order.",
        "middlewares": List(&Table(&MIDDLEWARE)) => "Steps that see every request, response or output, in order.",
        "settings": Type::Settings => "Settings for this spider.",
        "expect": Table(&EXPECT) => "What a healthy crawl gives.",
        "tests": List(&Table(&TEST)) => "Saved pages with what must come of them, for `crawl check`.",
    }],
};

static RECORD: &[Key] = keys! {
    "each": Value => "A value whose every result is a record. An array is the records themselves.",
    "let": Values => "Named values for this record, not exported.",
    "when": CONDITION => "An expression; a record that fails it is skipped.",
};

pub static CALLBACK: Keys = Keys {
    what: "a callback",
    groups: &[
        RECORD,
        keys! {
            "page": Values => "Named values computed once for the page, seen as page.NAME.",
            "fields": Values => "The item.",
            "kind": Text => "The item's type, for pipelines and %(kind)s. Default: the spider's name.",
            "follow": List(&Either(&[Text, Table(&REQUEST)])) => "Requests made from the page. A string selects links.",
            "group": Table(&GROUP) => "Merges the items of one page that agree in some fields.",
            "remove": TEXTS => "Fields of the base file's callback to leave out.",
            "also": TEXTS => "Further callbacks to run on the same response.",
            "format": Choice(Format::NAMES) => "How to read the body. Default: by content type, extension, then content.",
            "unpack": Text => "The body is a zip: run the callback on each member that matches, such as *.csv.",
            "sheet": Text => "The sheet of a workbook. Default: the first that is visible.",
            "delimiter": Text => "The character between the cells of CSV. Default: whichever fits.",
            "header": Either(&[Flag, TEXTS]) => "Whether the first row of CSV is its header; or the names of a file that has none.",
            "skip_rows": Either(&[Count, Text]) => "How many lines stand above the table in CSV.",
            "exec": TEXTS => "A program that does the callback's work. Needs --allow-exec.",
        },
    ],
};

pub static GROUP: Keys = Keys {
    what: "`group`",
    groups: &[keys! {
        "by": TEXTS => "The fields in which items must agree.",
        "collect": TEXTS => "The fields that become lists. The others keep their first value that is not null.",
    }],
};

static SELECTORS: &[Key] = keys! {
    "css": Text => "A CSS selector.",
    "xpath": Text => "An XPath 1.0 expression.",
    "json": Text => "A JMESPath query. Text is read as JSON, or as its first JavaScript object or array.",
    "after": Text => "A regex: the JSON starts where its first match ends.",
    "re": Text => "A regex. Each match gives its first group, or else all of itself.",
};

pub static VALUE: Keys = Keys {
    what: "a value",
    groups: &[
        SELECTORS,
        keys! {
            "value": Any => "A literal or a template, in place of a selector.",
            "trim": Flag => "Trim what the selector finds, and skip blank text nodes. Default: true.",
            "split": Text => "A selector at which to cut each selected element into pieces.",
            "all": Flag => "Give a list of all results, in place of the first.",
            "join": Text => "Give all results as one text, with this between them.",
            "map": COMPUTED_TABLE => "A table to look each result up in. A key that it lacks gives null.",
            "type": Choice(TYPE_NAMES) => "The type to convert each result to.",
            "decimal_mark": Choice(&[".", ","]) => "The decimal mark of numbers.",
            "locale": Text => "The language of month names.",
            "date_format": TEXTS => "strftime patterns, `unix` or `unix_ms`.",
            "timezone": Text => "The zone of times that name none.",
            "year": COMPUTED_NUMBER => "The year of a date that states none.",
            "then": Text => "An expression over `value`, skipped for null.",
            "default": Any => "The value in place of null.",
            "required": Flag => "Drop the item if this is null.",
            "fields": Values => "A nested object; with `each`, a list of them.",
        },
        RECORD,
    ],
};

/// The keys that requests and rules share.
pub static REQUEST_OPTIONS: &[Key] = keys! {
    "method": Text => "The HTTP method. Default: GET, or POST with `formdata` or `body`.",
    "query": COMPUTED_TABLE => "Parameters to set on the URL. A null removes one.",
    "headers": COMPUTED_TABLE => "Headers to send. A null removes one.",
    "cookies": COMPUTED_TABLE => "Cookies to put in the jar.",
    "formdata": COMPUTED_TABLE => "The fields of a form. A null removes one.",
    "body": Any => "A raw string, or a table to send as JSON.",
    "callback": Text => "The callback that reads the response.",
    "errback": Text => "The callback that runs if the request is given up. It sees error.kind and error.message.",
    "meta": COMPUTED_TABLE => "Values for later callbacks, inherited by all descendant requests.",
    "priority": COMPUTED_NUMBER => "Higher goes first. Default: 0.",
    "dont_filter": CONDITION => "Fetch it even if it was seen before.",
    "dont_redirect": CONDITION => "Do not follow a redirect.",
    "dont_retry": CONDITION => "Give up at the first failure.",
    "dont_cache": CONDITION => "Neither read nor write the HTTP cache.",
    "dont_merge_cookies": CONDITION => "Neither read nor write the cookie jar.",
    "handle_httpstatus_list": List(&COMPUTED_NUMBER) => "Statuses outside 2xx that still reach the callback.",
    "download_timeout": COMPUTED_NUMBER => "Seconds, in place of the setting.",
    "proxy": Text => "A proxy URL, in place of the setting. Inherited.",
    "cookiejar": COMPUTED_NUMBER => "The name of a cookie jar of its own. Inherited.",
    "sitemap": CONDITION => "Read the response as a sitemap, by `sitemap_rules`. With \"optional\", it may be missing.",
    "render": Either(&[Flag, Text, Table(&RENDER)]) => "Load the page in Chromium.",
};

static CARRIED: &[Key] = keys! {
    "fields": Values => "Values taken on this page, which open every item of the next callback.",
};

pub static REQUEST: Keys = Keys {
    what: "a request",
    groups: &[
        RECORD,
        SELECTORS,
        keys! {
            "url": TEXTS => "The URL, resolved against the page. What a template inserts after a `?` is percent-encoded.",
            "from_form": Text => "The selector of a form to submit, with `formdata` laid over its fields.",
            "click": CONDITION => "The selector of the form's button, or of a __doPostBack link. Default: the first; false: none.",
        },
        CARRIED,
        REQUEST_OPTIONS,
    ],
};

pub static RULE: Keys = Keys {
    what: "a rule",
    groups: &[
        keys! {
            "allow": TEXTS => "Regexes, one of which the absolute URL must match. Default: any URL.",
            "deny": TEXTS => "Regexes, none of which the absolute URL may match.",
            "allow_domains": TEXTS => "The hosts to take, with their subdomains.",
            "deny_domains": TEXTS => "The hosts to leave, with their subdomains.",
            "deny_extensions": TEXTS => "File extensions to leave. Default: archives, media, documents and programs.",
            "restrict_css": TEXTS => "CSS selectors of the regions to look in.",
            "restrict_xpaths": TEXTS => "XPaths of the regions to look in.",
            "restrict_text": TEXTS => "Regexes, one of which the link's text must match.",
            "tags": TEXTS => "The tags that hold links. Default: a, area.",
            "attrs": TEXTS => "The attributes that hold links. Default: href.",
            "canonicalize": Flag => "Sort each URL's parameters.",
            "unique": Flag => "Take each URL of a page once. Default: true.",
            "process_value": Text => "A template over `value` that rewrites the link. Null drops it.",
            "when": CONDITION => "An expression over link.url, link.text and link.nofollow.",
            "follow": Flag => "Search the linked pages too. Default: true without a callback, false with one.",
        },
        CARRIED,
        REQUEST_OPTIONS,
    ],
};

pub static SITEMAP_RULE: Keys = Keys {
    what: "a sitemap rule",
    groups: &[keys! {
        "allow": TEXTS => "Regexes, one of which the page's URL must match. Default: any URL.",
        "callback": Text => "The callback that reads the page. Default: parse.",
        "follow": Flag => "Let the spider's rules search the page for links.",
    }],
};

pub const SEAMS: &[&str] = &["request", "response", "output"];
pub const ACTIONS: &[&str] = &["drop", "retry", "stop", "fail"];

pub static MIDDLEWARE: Keys = Keys {
    what: "a middleware",
    groups: &[keys! {
        "on": Choice(SEAMS) => "Where it runs: before sending, before the callback, or after it.",
        "when": CONDITION => "An expression; without it, the middleware always applies.",
        "log": Text => "A template to log at INFO.",
        "stats": Object => "Counters, each with the amount to add.",
        "action": Choice(ACTIONS) => "What to do with the request, the response or the output.",
        "reason": Text => "What the summary calls the action.",
        "headers": COMPUTED_TABLE => "Headers to set on the request. A null removes one.",
        "cookies": COMPUTED_TABLE => "Cookies to put in the jar.",
        "proxy": Text => "The proxy URL for the request.",
    }],
};

pub static EXPECT: Keys = Keys {
    what: "[expect]",
    groups: &[keys! {
        "min_items": Count => "The fewest items. Without it, a spider that has fields must find one; 0 lifts that.",
        "max_errors": Count => "The most failed conversions and expressions.",
        "filled": Object => "Fields, each with the least share of items, from 0 to 1, in which it is not null.",
        "absent": List(&Count) => "The statuses that mean that a page does not exist, and so leave no gap. Default: 404 and 410.",
        "max_drop": Number => "The most that the items, or the share in which a field is filled, may fall since the last good run: 0.5 is half.",
        "max_failed": Count => "The most requests that may be given up before the exit code is 4. Default: 0.",
    }],
};

pub static TEST: Keys = Keys {
    what: "a test",
    groups: &[keys! {
        "file": Text => "The saved page, relative to the spider file.",
        "url": Text => "The URL that it stands for. Default: the first start URL.",
        "callback": Text => "The callback to run. Default: parse.",
        "meta": Object => "The `meta` that its request carries.",
        "now": Text => "The time that now() gives.",
        "items": Count => "How many items must come out.",
        "requests": Count => "How many requests must come out.",
        "first": Object => "Fields that the first item must have.",
    }],
};
