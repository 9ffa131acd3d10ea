//! What kind of document a response holds.

use url::Url;

use super::json::payload_start;

/// How much of a body is looked at to tell its kind.
const SAMPLE: usize = 1024;

/// How a response's body is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A web page.
    Html,
    /// XML, feeds included.
    Xml,
    /// One JSON value.
    Json,
    /// A JSON value a line.
    Jsonl,
    /// Rows under a header.
    Csv,
    /// An Excel workbook, whose sheet is read like CSV.
    Xlsx,
    /// Any other text.
    Text,
    /// No text at all: an image, an archive, a PDF.
    Binary,
}

impl Format {
    /// What a callback's `format` may be.
    pub const NAMES: &[&str] = &["html", "xml", "json", "jsonl", "csv", "xlsx", "text"];

    /// The format that a callback's `format` names.
    pub fn from_name(name: &str) -> Option<Self> {
        let formats = [Self::Html, Self::Xml, Self::Json, Self::Jsonl, Self::Csv, Self::Xlsx, Self::Text];
        Self::NAMES.iter().position(|known| *known == name).map(|at| formats[at])
    }

    /// Whether it takes `delimiter`, `header` and `skip_rows`.
    pub fn has_rows(self) -> bool {
        matches!(self, Self::Csv | Self::Xlsx)
    }

    /// Goes by the content type, then the URL's extension, then the content. Since `text/html` is what many
    /// servers call everything, a body that is plainly JSON or a feed is taken for that.
    pub fn detect(content_type: Option<&str>, url: &Url, body: &[u8]) -> Self {
        Self::of(content_type, url.path(), body)
    }

    /// Goes by the name's extension, then the content.
    pub fn of_file(name: &str, body: &[u8]) -> Self {
        Self::of(None, name, body)
    }

    fn of(content_type: Option<&str>, path: &str, body: &[u8]) -> Self {
        let body = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body).trim_ascii();
        match content_type.and_then(Self::from_content_type).or_else(|| Self::from_extension(path)) {
            Some(Self::Html) => Self::of_json(body).or_else(|| is_xml(body).then_some(Self::Xml)).unwrap_or(Self::Html),
            Some(Self::Json) => Self::of_json(body).unwrap_or(Self::Json),
            Some(format) => format,
            None => Self::from_content(body, content_type.is_none()),
        }
    }

    /// `None` for the types that say little, such as `text/plain` and `application/octet-stream`.
    fn from_content_type(content_type: &str) -> Option<Self> {
        if content_type.starts_with("text/html") {
            return Some(Self::Html);
        }
        let essence = content_type.split([';', ',']).next()?.trim().to_ascii_lowercase();
        let (kind, subtype) = essence.split_once('/')?;
        Some(match subtype.trim_start_matches("x-") {
            "html" | "xhtml+xml" => Self::Html,
            "ndjson" | "jsonl" | "jsonlines" | "json-seq" => Self::Jsonl,
            "csv" | "tab-separated-values" | "comma-separated-values" => Self::Csv,
            name if name == "json" || name.ends_with("+json") => Self::Json,
            name if name == "xml" || name.ends_with("+xml") => Self::Xml,
            "vnd.openxmlformats-officedocument.spreadsheetml.sheet" => Self::Xlsx,
            "pdf" | "zip" => Self::Binary,
            _ if matches!(kind, "image" | "audio" | "video" | "font") => Self::Binary,
            _ => return None,
        })
    }

    fn from_extension(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "html" | "htm" | "xhtml" => Self::Html,
            "xml" | "rss" | "atom" => Self::Xml,
            "json" | "geojson" => Self::Json,
            "jsonl" | "ndjson" | "jl" => Self::Jsonl,
            "csv" | "tsv" => Self::Csv,
            "xlsx" | "xlsm" => Self::Xlsx,
            _ => return None,
        })
    }

    fn from_content(body: &[u8], is_untyped: bool) -> Self {
        let sample = &body[..body.len().min(SAMPLE)];
        let is_utf16 = matches!(body, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let has_tag = |name: &[u8]| sample.windows(name.len()).any(|window| window.eq_ignore_ascii_case(name));
        if let Some(format) = Self::of_json(body).or_else(|| is_wrapped_json(sample, body).then_some(Self::Json)) {
            format
        } else if is_xml(body) {
            Self::Xml
        } else if body.starts_with(b"<") || has_tag(b"<html") || (is_untyped && has_tag(b"</")) {
            Self::Html
        } else if is_utf16 {
            if has_tag(b"<\0") { Self::Html } else { Self::Text }
        } else if body.starts_with(b"%PDF-") || sample.iter().any(|b| matches!(b, 0..=8 | 0x0e..=0x1a)) {
            Self::Binary
        } else {
            Self::Text
        }
    }

    /// JSON or JSON Lines, if the body starts and ends like them. The last of several lines may be cut short.
    fn of_json(body: &[u8]) -> Option<Self> {
        let [first @ (b'{' | b'['), inner @ .., last] = body else { return None };
        let opens_data = match inner.trim_ascii_start().first() {
            None | Some(b'"') => true,
            Some(next) => *first == b'[' && b"{[-0123456789".contains(next),
        };
        // Within one JSON value, a comma would have to stand between these lines.
        let has_lines = memchr::memchr(b'\n', body).is_some_and(|end| {
            matches!(body[..end].trim_ascii_end(), [.., b'}' | b']'])
                && body[end..].trim_ascii_start().first() == Some(first)
        });
        (opens_data && (has_lines || b"}]".contains(last))).then_some(if has_lines { Self::Jsonl } else { Self::Json })
    }
}

/// Whether a browser would read the body as a web page. Unlike [`Format::detect`], it takes a stated type at its word.
pub fn is_html(content_type: Option<&str>, body: &[u8]) -> bool {
    let unstated = || Some(Format::from_content(body.trim_ascii_start(), true));
    content_type.map_or_else(unstated, Format::from_content_type) == Some(Format::Html)
}

/// Whether the body is JSONP, or JSON behind a guard.
fn is_wrapped_json(sample: &[u8], body: &[u8]) -> bool {
    let start = payload_start(sample.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    let payload = body[start..].strip_suffix(b";").unwrap_or(&body[start..]);
    start > 0 && Format::of_json(payload.strip_suffix(b")").unwrap_or(payload).trim_ascii()) == Some(Format::Json)
}

/// Whether the body is XML other than XHTML.
fn is_xml(body: &[u8]) -> bool {
    if !body.starts_with(b"<?xml") {
        return [&b"<rss"[..], b"<feed ", b"<urlset", b"<sitemapindex"].iter().any(|root| body.starts_with(root));
    }
    let mut tags = body.split(|b| *b == b'<').take(32);
    let root = tags.find(|tag| tag.first().is_some_and(u8::is_ascii_alphabetic)).unwrap_or(b"html");
    let name = root.split(|b| !b.is_ascii_alphanumeric()).next().unwrap_or_default();
    !["html", "head", "body", "div", "p", "table"].iter().any(|tag| name.eq_ignore_ascii_case(tag.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::Format::{self, Binary, Csv, Html, Json, Jsonl, Text, Xml};

    #[test]
    fn goes_by_type_then_extension_then_content() {
        for (content_type, path, body, expected) in [
            (Some("text/html; charset=utf-8"), "a.json", "<p>", Html),
            (Some("Application/LD+JSON"), "a.html", "1", Json),
            (Some("application/atom+xml"), "a", "<feed>", Xml),
            (Some("application/xhtml+xml"), "a", "<?xml?><html>", Html),
            (Some("image/png"), "a.html", "", Binary),
            (Some("text/plain"), "a.CSV", "a,b", Csv),
            (Some("application/vnd.ms-excel"), "a.csv", "a,b", Csv),
            (Some("text/html"), "api.php", "\u{feff} {\"a\": \"<b>\"}\n", Json),
            (Some("text/html"), "a", "[x] <b>and</b> [y]", Html),
            (Some("text/html"), "feed", "<?xml version='1.0'?>\n<rss>", Xml),
            (Some("text/html"), "a", "<?xml version='1.0'?><!DOCTYPE html><html>", Html),
            (Some("application/json"), "a", "{\"a\":1}\r\n{\"a\":2}", Jsonl),
            (Some("application/json"), "a", "[[1]\n,[2]]", Json),
            (Some("text/javascript"), "a", "cb({\"a\":1});", Json),
            (Some("text/javascript"), "a", "var a = '</b>';", Text),
            (None, "a", "Hello <b>you</b>", Html),
            (None, "a", "\0\u{1}", Binary),
            (None, "a", "", Text),
        ] {
            let url = url::Url::parse(&format!("http://shop.test/{path}")).unwrap();
            assert_eq!(Format::detect(content_type, &url, body.as_bytes()), expected, "{content_type:?} {body}");
        }
        assert_eq!((Format::from_name("jsonl"), Format::from_name("yaml")), (Some(Jsonl), None));
    }
}
