//! The kinds of spider that can be generated, and how a plan is written as one.

use url::Url;

use super::{Field, Plan, Sample, Source};
use crate::document::is_xpath;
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
    /// Where that URL led, which may be another host.
    pub final_url: &'a Url,
    /// Whether its pages are loaded in a browser.
    pub render: bool,
    /// The path from the spider file to the project's JSON Schema, if there is one.
    pub schema: Option<&'a str>,
}

impl Template {
    /// The template that suits a page.
    pub fn for_sample(sample: Sample<'_>) -> Template {
        match sample.format() {
            _ if is_sitemap(sample.url) => Template::Sitemap,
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
        Plan { each, fields: vec![Field::new("url", url), Field::new("title", title)], follow: None }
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
        let sections = [self.start(site), self.rules(site), self.callback_keys(site, plan), self.fields(plan)];
        let written: Vec<_> =
            sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n").collect();
        schema + &written.join("\n")
    }

    fn start(self, site: &Site<'_>) -> Vec<String> {
        let mut lines = Vec::new();
        if self == Template::Sitemap {
            let robots = site.final_url.join("/robots.txt").ok().filter(|_| !is_sitemap(site.url));
            lines.push(format!("sitemap_urls = [{}]", url_string(robots.as_ref().unwrap_or(site.url))));
        } else if !site.render {
            lines.push(format!("start_urls = [{}]", url_string(site.url)));
        }
        if matches!(self, Template::Crawl | Template::Sitemap) {
            let hosts = [site.url, site.final_url].into_iter().filter_map(Url::host_str);
            let mut domains: Vec<_> = hosts.map(|host| string(host.strip_prefix("www.").unwrap_or(host))).collect();
            domains.dedup();
            lines.push(format!("allowed_domains = [{}]", domains.join(", ")));
        }
        if site.render {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(format!("[[start]]\nurl = {}\nrender = true", url_string(site.url)));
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
        let render = if site.render { vec!["render = true".to_owned()] } else { Vec::new() };
        let follow = match &plan.follow {
            Some(link) => Some(format!("follow = {}", value(link, render, false))),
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
        let mut lines = vec!["[parse.fields]".to_owned()];
        for (number, field) in plan.fields.iter().enumerate() {
            let mut keys: Vec<String> =
                field.pattern.iter().map(|pattern| format!("re = {}", string(pattern))).collect();
            keys.extend(field.is_list.then(|| "all = true".to_owned()));
            if let Some(typed) = &field.typed {
                keys.push(format!("type = {}", string(typed.name)));
                keys.extend(typed.option.iter().map(|(key, value)| format!("{key} = {}", string(value))));
            }
            keys.extend((is_picky && number == required).then(|| "required = true".to_owned()));
            lines.push(format!(
                "{} = {}",
                key(&field.name),
                value(&field.source, keys, KEYS.split(' ').any(|key| key == field.name))
            ));
        }
        lines
    }
}

fn is_sitemap(url: &Url) -> bool {
    let file = url.path().rsplit('/').next().unwrap_or_default();
    file == "robots.txt" || file.contains("sitemap") && [".xml", ".gz", ".txt"].iter().any(|end| file.ends_with(end))
}

/// A bare string where one will do, or else a table with these further `keys`.
fn value(source: &Source, keys: Vec<String>, needs_table: bool) -> String {
    let (key, text, may_be_bare) = match source {
        Source::Css(css) => ("css", css.as_str(), true),
        Source::Xpath(xpath) => ("xpath", xpath.as_str(), is_xpath(xpath)),
        Source::Json(query) => ("json", query.as_str(), false),
        Source::Template(template) => ("value", *template, true),
    };
    if may_be_bare && keys.is_empty() && !needs_table {
        return string(text);
    }
    format!("{{ {} }}", [vec![format!("{key} = {}", string(text))], keys].concat().join(", "))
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
