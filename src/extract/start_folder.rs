//! `start_folder()`: the part of a site that someone means by a URL.

use minijinja::Value;
use url::{Position, Url};

use super::ValueError;
use super::data::{Element, null};
use super::page::Page;
use super::scope::Context;
use crate::parse::Format;

/// The folder of the URL that was asked for, on the origin that answered. It ends in `/`.
pub fn start_folder(context: &Context) -> Result<Value, ValueError> {
    let Some(page) = context.page else { return Ok(null()) };
    context.parse_once("start_folder", &Value::from(""), || {
        let request = &page.response.request;
        let asked = request.redirected_from.first().unwrap_or(&request.url);
        let path = folder(asked.path(), request.url.path(), |below| links_below(page, &request.url, below));
        Ok(format!("{}{path}", request.url.origin().ascii_serialization()).into())
    })
}

fn folder(asked: &str, answered: &str, has_links_below: impl Fn(&str) -> bool) -> String {
    let split = |path: &str| path.rfind('/').map_or(0, |at| at + 1);
    // `/docs` is a folder too, if the site shows that it has pages in it.
    let as_folder = format!("{asked}/");
    if !asked.ends_with('/') && (answered.starts_with(&as_folder) || (answered == asked && has_links_below(&as_folder)))
    {
        return as_folder;
    }
    let around = &asked[..split(asked)];
    if format!("{answered}/").starts_with(around) { around } else { &answered[..split(answered)] }.to_owned()
}

fn links_below(page: &Page, url: &Url, path: &str) -> bool {
    let Some(root) = (page.format == Format::Html).then(|| Element::of(page.root())).flatten() else { return false };
    let links = root.node().descendants().filter(|node| node.name() == "a").filter_map(|link| link.attr("href"));
    let is_below = |link: Url| link.origin() == url.origin() && link[Position::BeforePath..].starts_with(path);
    links.filter_map(|link| page.base().resolve(&link)).any(is_below)
}

#[cfg(test)]
mod tests {
    use super::folder;

    #[test]
    fn the_folder_is_the_one_asked_for_unless_a_redirect_leaves_it() {
        for (asked, answered, has_links_below, expected) in [
            ("/guide/tea.html", "/guide/tea.html", false, "/guide/"),
            ("/guide/tea", "/guide/tea", false, "/guide/"),
            ("/guide", "/guide", true, "/guide/"),
            ("/guide", "/guide/v2/start", false, "/guide/"),
            ("/guide/", "/guide", false, "/guide/"),
            ("/", "/en/home", false, "/"),
            ("/old/", "/new/start.html", false, "/new/"),
        ] {
            assert_eq!(folder(asked, answered, |_| has_links_below), expected, "{asked} to {answered}");
        }
    }
}
