//! The shop's templates, and the responses made from them.

use std::sync::LazyLock;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use include_dir::{Dir, include_dir};
use minijinja::{Environment, Value, context};

use super::HOST;
use super::catalogue::{CATEGORIES, category_folder};
use crate::parse::dates::strftime;

pub(super) const HTML: &str = "text/html; charset=utf-8";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/fixtures/shop");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_loader(|name| Ok(FILES.get_file(name).and_then(|file| file.contents_utf8()).map(String::from)));
    // The default escapes slashes too, which would make the source hard to read for someone writing a spider.
    templates.set_formatter(|out, _, value| {
        let text = value.to_string();
        Ok(out.write_str(&if value.is_safe() { text.into() } else { quick_xml::escape::escape(text) })?)
    });
    templates.add_filter("strftime", |date: &str, format: &str| strftime(date, format).unwrap_or_default());
    templates.add_global("origin", format!("http://{HOST}"));
    let categories = CATEGORIES.iter().map(|name| context! { name => *name, folder => category_folder(name) });
    templates.add_global("categories", categories.collect::<Value>());
    templates
});

pub(super) fn render(name: &str, values: Value) -> String {
    let rendered = TEMPLATES.get_template(name).and_then(|template| template.render(values));
    rendered.expect("the built-in templates are valid") + "\n"
}

pub(super) fn page(name: &str, values: Value) -> Response<Bytes> {
    reply(HTML, render(name, values))
}

pub(super) fn reply(content_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
