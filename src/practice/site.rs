//! Which page answers which request.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use flate2::write::GzEncoder;
use http::{Request, Response, StatusCode};
use minijinja::context;

use super::catalogue::{self, BOOKS, Book, CATEGORIES, category_folder, for_template};
use super::templates::{page, render, reply};
use super::{bench, cover, login};

pub(super) const PAGE_SIZE: usize = 20;
const XML: &str = "application/xml";

pub(super) fn respond(request: &Request<Bytes>) -> Response<Bytes> {
    route(request)
        .unwrap_or_else(|| with_status(StatusCode::NOT_FOUND, page("missing.html", context! { title => "Not found" })))
}

pub(super) fn with_status(status: StatusCode, mut response: Response<Bytes>) -> Response<Bytes> {
    *response.status_mut() = status;
    response
}

/// A value from a query or a form's body.
pub(super) fn parameter(encoded: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(encoded).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn route(request: &Request<Bytes>) -> Option<Response<Bytes>> {
    let path = request.uri().path().strip_prefix('/')?;
    let query = |name| parameter(request.uri().query()?.as_bytes(), name);
    if let Some(number) = path.strip_prefix("bench/") {
        return Some(bench::page(number.parse().ok()?));
    }
    if let Some(file) = path.strip_prefix("media/cache/") {
        return Some(reply("image/png", cover::png(Book::by_id(file.strip_suffix(".png")?)?)?));
    }
    Some(match path {
        "robots.txt" => reply("text/plain; charset=utf-8", render(path, context! {})),
        "sitemap.xml" | "sitemap-categories.xml" => reply(XML, render(path, context! {})),
        "sitemap-books.xml.gz" => {
            let xml = render("sitemap-books.xml", context! { books => for_template(&*BOOKS) });
            let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(xml.as_bytes()).ok()?;
            reply("application/gzip", gzip.finish().ok()?)
        }
        "feed.xml" => {
            reply("application/rss+xml", render(path, context! { books => for_template(&BOOKS[..PAGE_SIZE]) }))
        }
        "books.csv" => reply("text/csv; charset=utf-8", catalogue::DATA),
        "api/books" => api(query("cursor")),
        "search" => search(&query("q").unwrap_or_default()),
        "sale" => {
            let books = catalogue::sale(query("day").map_or(Ok(1), |day| day.parse()).ok()?);
            page(
                "list.html",
                context! { title => "Today's sale", root => "/", total => books.len().unwrap_or(0), books },
            )
        }
        "bestsellers" => {
            let books = for_template(BOOKS.iter().filter(|book| book.rating == 5).take(10));
            page("bestsellers.html", context! { title => "Bestsellers", books })
        }
        "app" => page("app.html", context! { title => "Browse" }),
        "login" => login::form(request),
        "account" => login::account(request),
        _ => return list(path).or_else(|| book(path)),
    })
}

/// A page of all books, or of a category's.
fn list(path: &str) -> Option<Response<Bytes>> {
    let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let number: usize = match file {
        "" | "index.html" => 1,
        _ if folder.is_empty() => return None,
        _ => file.strip_prefix("page-")?.strip_suffix(".html")?.parse().ok()?,
    };
    let category = match folder {
        "" | "catalogue/" | "catalogue/category/books_1/" => None,
        _ => Some(*CATEGORIES.iter().find(|name| category_folder(name) == folder)?),
    };
    let books: Vec<_> = BOOKS.iter().filter(|book| category.is_none_or(|name| book.category == name)).collect();
    let pages = books.len().div_ceil(PAGE_SIZE);
    let link = |number| format!("{}page-{number}.html", if folder.is_empty() { "catalogue/" } else { "" });
    let values = context! {
        title => category.unwrap_or("All products"),
        total => books.len(),
        books => for_template(books.chunks(PAGE_SIZE).nth(number.checked_sub(1)?)?.iter().copied()),
        root => "../".repeat(folder.matches('/').count()),
        page => number,
        pages,
        previous => (number > 1).then(|| link(number - 1)),
        next => Vec::from_iter((number < pages).then(|| link(number + 1))),
    };
    Some(page("list.html", values))
}

fn book(path: &str) -> Option<Response<Bytes>> {
    let (_, id) = path.strip_suffix("/index.html")?.rsplit_once('_')?;
    let book = Book::by_id(id).filter(|book| book.path() == path)?;
    Some(page("book.html", context! { title => book.title.as_str(), book => book.for_template() }))
}

fn search(query: &str) -> Response<Bytes> {
    let books = for_template(BOOKS.iter().filter(|book| book.title.to_lowercase().contains(&query.to_lowercase())));
    page("list.html", context! { title => "Search", query, root => "/", total => books.len(), books })
}

/// A page of the JSON API. Its cursors are opaque, as real ones are, and need escaping in a URL.
fn api(cursor: Option<String>) -> Response<Bytes> {
    let decode = |cursor| String::from_utf8(STANDARD.decode(cursor).ok()?).ok()?.strip_prefix("book:")?.parse().ok();
    let Some(start) = cursor.map_or(Some(0), decode).filter(|start| *start < BOOKS.len()) else {
        return with_status(StatusCode::BAD_REQUEST, reply("application/json", r#"{"error":"unknown cursor"}"#));
    };
    let end = BOOKS.len().min(start + PAGE_SIZE);
    let body = serde_json::json!({
        "total": BOOKS.len(),
        "books": Vec::from_iter(BOOKS[start..end].iter().map(Book::for_api)),
        "next": (end < BOOKS.len()).then(|| STANDARD.encode(format!("book:{end}"))),
    });
    reply("application/json", body.to_string())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use url::Url;

    use super::{BOOKS, Bytes, Request, Response, respond};

    fn get(target: &str) -> Response<Bytes> {
        respond(&Request::get(target).body(Bytes::new()).unwrap())
    }

    #[test]
    fn every_link_leads_to_a_page_and_every_book_is_reached() {
        let link = regex::Regex::new(r#"(?:href|src|action)="([^"]+)"|<loc>([^<]+)"#).unwrap();
        let mut waiting = ["/", "/sitemap.xml"]
            .map(|path| Url::parse("http://demo.crawl.test").unwrap().join(path).unwrap())
            .to_vec();
        let mut seen = BTreeSet::new();
        while let Some(url) = waiting.pop() {
            if seen.insert(url.path().to_owned()) {
                let response = get(url.path());
                assert_eq!(response.status(), 200, "{url}");
                let text = str::from_utf8(response.body()).unwrap_or_default();
                waiting.extend(link.captures_iter(text).map(|found| url.join(found.extract::<1>().1[0]).unwrap()));
            }
        }
        assert!(BOOKS.iter().all(|book| seen.contains(&format!("/{}", book.path()))));
        assert_eq!(seen.iter().filter(|path| path.ends_with(".png")).count(), 200);
    }

    #[test]
    fn what_is_not_there_is_refused() {
        for target in [
            "/catalogue/page-0.html",
            "/catalogue/page-11.html",
            "/catalogue/x_1/index.html",
            "/media/cache/0.png",
            "/bench/x",
        ] {
            assert_eq!(get(target).status(), 404, "{target}");
        }
        assert_eq!(get("/api/books?cursor=20").status(), 400);
        assert!(!String::from_utf8_lossy(get("/search?q=%22%3E%3Cscript%3E").body()).contains("<script>"));
    }

    #[test]
    fn each_bench_page_leads_to_two_new_ones() {
        let text = String::from_utf8(get("/bench/21").body().to_vec()).unwrap();
        assert!(text.contains("\"/bench/42\"") && text.contains("\"/bench/43\""));
        assert_eq!(text.matches("product_pod").count(), 20);
        assert_eq!(get(&format!("/bench/{}", u64::MAX)).status(), 200);
    }
}
