//! The kinds of spider that can be generated, and how a plan is written as one.

use url::Url;

use super::{Field, Plan, RecordPage, Source, format_of};
use crate::document::is_xpath;
use crate::model::{RequestOptions, Response};
use crate::parse::Format;

/// A field with one of these names is taken for a misplaced key unless it is written as a table.
const KEYS: &str =
    "also each exec fields follow format kind let page when allowed_domains required_args sitemap_urls start_urls";

/// A kind of spider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Template {
    /// The records of a page, and of the pages after it
    Basic,
    /// Every page that links lead to
    Crawl,
    /// Every page in the site's sitemaps
    Sitemap,
    /// The entries of an RSS, Atom or other XML feed
    Xmlfeed,
    /// The rows of a CSV file
    Csvfeed,
    /// The records of a JSON response
    Api,
}

/// What a spider file says beyond its callback.
pub struct Site<'a> {
    /// Where the crawl starts.
    pub url: &'a Url,
    /// Where else it starts.
    pub further_urls: &'a [Url],
    /// Where that URL led, which may be another host.
    pub final_url: &'a Url,
    /// Whether its pages are loaded in a browser.
    pub render: bool,
    /// The method, headers and body of the start request, if it is an API's.
    pub request: Option<&'a RequestOptions>,
    /// The path from the spider file to the project's JSON Schema, if there is one.
    pub schema: Option<&'a str>,
    /// The file that it extends.
    pub base: Option<&'a str>,
    /// The callback to which the base's login leads, where the crawl goes on to the start URLs.
    pub after_login: Option<&'a str>,
}

impl Template {
    /// The template that suits a page.
    pub fn for_page(page: &Response) -> Template {
        match format_of(page) {
            _ if is_sitemap(page.url()) => Template::Sitemap,
            Format::Xml => Template::Xmlfeed,
            Format::Csv => Template::Csvfeed,
            Format::Json | Format::Jsonl => Template::Api,
            _ => Template::Basic,
        }
    }

    /// What is written when there is no page to learn from.
    pub fn starter(self) -> Plan {
        let css = |selector: &str| Source::Css(selector.to_owned());
        let json = |query: &str| Source::Json(query.to_owned());
        let (each, url, title) = match self {
            Template::Basic | Template::Crawl | Template::Sitemap => {
                (None, Source::Template("{{ response.url }}"), css("title"))
            }
            Template::Xmlfeed => (Some(css("item")), css("link"), css("title")),
            Template::Csvfeed => (Some(json("@")), json("url"), json("title")),
            Template::Api => (Some(json("results")), json("url"), json("title")),
        };
        Plan { each, fields: vec![Field::new("url", url), Field::new("title", title)], ..Plan::default() }
    }

    pub(super) fn reads(self) -> &'static str {
        match self {
            Template::Basic | Template::Crawl | Template::Sitemap => "HTML",
            Template::Xmlfeed => "XML",
            Template::Csvfeed => "CSV",
            Template::Api => "JSON",
        }
    }

    /// The text of the spider file.
    pub fn write(self, site: &Site<'_>, plan: &Plan) -> String {
        let schema = site.schema.map(|path| format!("#:schema {path}\n")).unwrap_or_default();
        let mut sections = vec![self.start(site), self.rules(site)];
        match &plan.record_page {
            Some(record_page) => sections.extend(through_record_pages(site, plan, record_page)),
            None => sections.extend([self.callback_keys(site, plan), self.fields(plan)]),
        }
        let written: Vec<_> =
            sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n").collect();
        schema + &written.join("\n")
    }

    fn start(self, site: &Site<'_>) -> Vec<String> {
        let mut lines = Vec::from_iter(site.base.map(|base| format!("extends = {}", string(base))));
        let urls: Vec<_> = std::iter::once(site.url).chain(site.further_urls).map(url_string).collect();
        let is_plain = request_keys(site).is_empty() && site.after_login.is_none();
        if self == Template::Sitemap {
            let robots = site.final_url.join("/robots.txt").ok().filter(|_| !is_sitemap(site.url));
            lines.push(format!("sitemap_urls = [{}]", url_string(robots.as_ref().unwrap_or(site.url))));
        } else if is_plain {
            lines.push(format!("start_urls = [{}]", urls.join(", ")));
        }
        if matches!(self, Template::Crawl | Template::Sitemap) {
            let hosts = [site.url, site.final_url].into_iter().filter_map(Url::host_str);
            let mut domains: Vec<_> = hosts.map(|host| string(host.strip_prefix("www.").unwrap_or(host))).collect();
            domains.dedup();
            lines.push(format!("allowed_domains = [{}]", domains.join(", ")));
        }
        for url in urls.iter().filter(|_| !is_plain) {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(match site.after_login {
                // The login may have led to this very page.
                Some(callback) => {
                    format!("[[{callback}.follow]]\nurl = {url}\ncallback = \"parse\"\ndont_filter = true")
                }
                None => format!("[[start]]\nurl = {url}"),
            });
            lines.extend(request_keys(site));
        }
        lines
    }

    fn rules(self, site: &Site<'_>) -> Vec<String> {
        let rule = match self {
            Template::Crawl => {
                "# Follows every link. To narrow it: allow = '/products/'\n[[rules]]\ncallback = \"parse\"\nfollow = true"
            }
            Template::Sitemap => {
                "# Takes every page. To narrow it: allow = '/products/'\n[[sitemap_rules]]\ncallback = \"parse\""
            }
            _ => return Vec::new(),
        };
        [rule].into_iter().chain(site.render.then_some("render = true")).map(str::to_owned).collect()
    }

    fn callback_keys(self, site: &Site<'_>, plan: &Plan) -> Vec<String> {
        let format = match self {
            Template::Xmlfeed => Some("format = \"xml\"".to_owned()),
            Template::Csvfeed => Some("format = \"csv\"".to_owned()),
            _ => None,
        };
        let each = plan.each.as_ref().map(|each| format!("each = {}", value(each, Vec::new(), false)));
        let follow = match &plan.follow {
            Some(link) => Some(format!("follow = {}", value(link, request_keys(site), false))),
            None if self == Template::Api => {
                Some("# To page through it: follow = { url = \"?cursor={{ json('next') }}\" }".to_owned())
            }
            None => None,
        };
        let keys: Vec<_> = [format, each, follow].into_iter().flatten().collect();
        if keys.is_empty() { keys } else { [vec!["[parse]".to_owned()], keys].concat() }
    }

    fn fields(self, plan: &Plan) -> Vec<String> {
        // These spiders meet all kinds of page, and only those like the example should give an item.
        let is_picky = matches!(self, Template::Crawl | Template::Sitemap)
            && plan.fields.iter().all(|field| !matches!(field.source, Source::Template(_)));
        let required = plan.fields.iter().position(|field| field.typed.is_some()).unwrap_or(0);
        let fields =
            plan.fields.iter().enumerate().map(|(number, field)| definition(field, is_picky && number == required));
        std::iter::once("[parse.fields]".to_owned()).chain(fields).collect()
    }
}

/// The keys that each of the spider's requests has.
fn request_keys(site: &Site<'_>) -> Vec<String> {
    let mut keys = Vec::from_iter(site.render.then(|| "render = true".to_owned()));
    if let Some(RequestOptions { method, headers, body, .. }) = site.request {
        keys.extend(method.iter().map(|method| format!("method = {}", string(method))));
        keys.extend(
            headers
                .iter()
                .filter_map(|(name, value)| Some(format!("headers.{} = {}", key(name), string(value.as_ref()?)))),
        );
        keys.extend((!body.is_empty()).then(|| format!("body = {}", string(&String::from_utf8_lossy(body)))));
    }
    keys
}

/// The sections of a spider that carries a list's fields to each record's own page, and makes the item there.
fn through_record_pages(site: &Site<'_>, plan: &Plan, record_page: &RecordPage) -> Vec<Vec<String>> {
    let header = || vec!["[[parse.follow]]".to_owned()];
    let mut to_record = header();
    to_record.extend(plan.each.iter().map(|each| format!("each = {}", value(each, Vec::new(), false))));
    to_record.extend(
        [keys_of(&record_page.link), vec!["callback = \"parse_record\"".to_owned()], request_keys(site)].concat(),
    );
    to_record.extend(plan.fields.iter().map(|field| format!("fields.{}", definition(field, false))));
    let to_next_page = plan.follow.iter().flat_map(|link| [header(), keys_of(link), request_keys(site)].concat());
    let fields = record_page.fields.iter().map(|field| definition(field, false));
    vec![to_record, to_next_page.collect(), std::iter::once("[parse_record.fields]".to_owned()).chain(fields).collect()]
}

fn definition(field: &Field, is_required: bool) -> String {
    let mut keys = Vec::from_iter(field.pattern.iter().map(|pattern| format!("re = {}", string(pattern))));
    keys.extend(field.is_list.then(|| "all = true".to_owned()));
    if let Some(typed) = &field.typed {
        keys.push(format!("type = {}", string(typed.name)));
        keys.extend(typed.option.iter().map(|(key, value)| format!("{key} = {}", string(value))));
    }
    keys.extend(is_required.then(|| "required = true".to_owned()));
    format!("{} = {}", key(&field.name), value(&field.source, keys, KEYS.split(' ').any(|key| key == field.name)))
}

fn is_sitemap(url: &Url) -> bool {
    let file = url.path().rsplit('/').next().unwrap_or_default();
    file == "robots.txt" || file.contains("sitemap") && [".xml", ".gz", ".txt"].iter().any(|end| file.ends_with(end))
}

/// A bare string where one will do, or else a table with these further `keys`.
fn value(source: &Source, keys: Vec<String>, needs_table: bool) -> String {
    let bare = match source {
        Source::Css(css) => Some(css.as_str()),
        Source::Xpath(xpath) => is_xpath(xpath).then_some(xpath.as_str()),
        Source::Template(template) => Some(*template),
        Source::Json(_) | Source::Keys(_) => None,
    };
    match bare.filter(|_| keys.is_empty() && !needs_table) {
        Some(text) => string(text),
        None => format!("{{ {} }}", [keys_of(source), keys].concat().join(", ")),
    }
}

fn keys_of(source: &Source) -> Vec<String> {
    let line = |key: &str, text: &str| format!("{key} = {}", string(text));
    match source {
        Source::Css(css) => vec![line("css", css)],
        Source::Xpath(xpath) => vec![line("xpath", xpath)],
        Source::Json(query) => vec![line("json", query)],
        Source::Template(template) => vec![line("value", template)],
        Source::Keys(keys) => keys.iter().map(|(key, text)| line(key, text)).collect(),
    }
}

fn key(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        name.to_owned()
    } else {
        string(name)
    }
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A URL in a spider file is a template, so it must hold no brace.
fn url_string(url: &Url) -> String {
    string(&url.as_str().replace('{', "%7B"))
}
