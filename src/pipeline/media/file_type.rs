//! What kind of file a download is said to be, and whether a web page came in its place.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::LazyLock;

use http::header::CONTENT_DISPOSITION;
use regex::bytes::Regex;
use url::Url;

use crate::model::{Failure, FailureKind, Response};

/// The extension of a server's script says nothing about what it sends.
const SCRIPTS: [&str; 8] = ["php", "asp", "aspx", "ashx", "jsp", "cgi", "cfm", "do"];
const PAGES: [&str; 5] = ["html", "htm", "xhtml", "shtml", "xht"];
/// How much of a file is searched for the signs of a page.
const SAMPLE: u64 = 256 << 10;

/// The media types whose extension is not simply their subtype, as that of `application/pdf` is.
const EXTENSIONS: [(&str, &str); 28] = [
    ("application/epub+zip", "epub"),
    ("application/geo+json", "json"),
    ("application/gzip", "gz"),
    ("application/javascript", "js"),
    ("application/msword", "doc"),
    ("application/rss+xml", "xml"),
    ("application/vnd.ms-excel", "xls"),
    ("application/vnd.ms-powerpoint", "ppt"),
    ("application/vnd.oasis.opendocument.presentation", "odp"),
    ("application/vnd.oasis.opendocument.spreadsheet", "ods"),
    ("application/vnd.oasis.opendocument.text", "odt"),
    ("application/vnd.openxmlformats-officedocument.presentationml.presentation", "pptx"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    ("application/x-7z-compressed", "7z"),
    ("application/x-gzip", "gz"),
    ("application/x-zip-compressed", "zip"),
    ("application/xhtml+xml", "xhtml"),
    ("audio/mp4", "m4a"),
    ("audio/mpeg", "mp3"),
    ("image/jpeg", "jpg"),
    ("image/svg+xml", "svg"),
    ("text/calendar", "ics"),
    ("text/javascript", "js"),
    ("text/markdown", "md"),
    ("text/plain", "txt"),
    ("text/tab-separated-values", "tsv"),
    ("video/quicktime", "mov"),
];

/// The first tag, after a byte order mark, comments and an XML declaration.
static FIRST_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\xEF\xBB\xBF|\s|<!--.*?-->|<\?xml[^>]*>)*<(!doctype\s+html|[a-z][a-z0-9]*)[\s/>]"));
static PASSWORD_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<input\b[^>]*\btype\s*=\s*["']?password"#));
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"filename\*?\s*=\s*(?:"([^"]*)"|([^;]*))"#));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?is-u){text}")).expect("the pattern is valid")
}

/// The extension of the URL's path, or else of its query.
pub fn of_url(url: &Url) -> Option<&str> {
    [Some(url.path()), url.query()].into_iter().flatten().find_map(extension)
}

/// The extension in `Content-Disposition`, or else that of the `Content-Type`.
pub fn of_response(response: &Response) -> Option<String> {
    let disposition = response.headers.get(CONTENT_DISPOSITION).map(|value| value.as_bytes()).unwrap_or_default();
    let mut names = FILE_NAME.captures_iter(disposition).filter_map(|found| found.get(1).or(found.get(2)));
    let stated = names.find_map(|name| extension(String::from_utf8_lossy(name.as_bytes()).trim()).map(str::to_owned));
    stated.or_else(|| of_media_type(response.content_type()?))
}

fn of_media_type(content_type: &str) -> Option<String> {
    let essence = content_type.split(';').next()?.trim().to_ascii_lowercase();
    let known = EXTENSIONS.iter().find(|(media_type, _)| *media_type == essence).map(|(_, extension)| *extension);
    let subtype = essence.split_once('/')?.1.trim_start_matches("x-");
    known.or(Some(subtype).filter(|subtype| is_extension(subtype))).map(str::to_owned)
}

fn extension(name: &str) -> Option<&str> {
    Some(name.rsplit_once('.')?.1).filter(|ending| is_extension(ending))
}

fn is_extension(text: &str) -> bool {
    text.len() <= 5
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !SCRIPTS.iter().any(|script| script.eq_ignore_ascii_case(text))
}

/// The failure of a `file` that is a web page where one of its `extensions` promises something else, or a sign-in page.
pub fn page_in_its_place<'e>(
    mut file: &File,
    mut extensions: impl Iterator<Item = &'e str>,
    response: &Response,
) -> io::Result<Option<Failure>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(1024).read_to_end(&mut start)?;
    if !start.trim_ascii_start().first().is_none_or(|byte| b"<\xef".contains(byte)) {
        return Ok(None);
    }
    file.take(SAMPLE).read_to_end(&mut start)?;
    let promise = extensions.find(|extension| !PAGES.iter().any(|page| page.eq_ignore_ascii_case(extension)));
    let is_sign_in = || !response.request.redirected_from.is_empty() && PASSWORD_FIELD.is_match(&start);
    let message = match promise {
        _ if !is_page(&start, response) => return Ok(None),
        Some(extension) => format!("an HTML page came in place of a .{extension} file"),
        None if is_sign_in() => "a sign-in page came in place of the file".to_owned(),
        None => return Ok(None),
    };
    Ok(Some(Failure::new(FailureKind::Blocked, message)))
}

/// Whether `bytes` begin as an HTML page. A tag that Markdown or XML may start with counts only if the server agrees.
pub fn is_page(bytes: &[u8], response: &Response) -> bool {
    const FRAGMENTS: &str = "a b br center div font form h1 h2 h3 iframe link meta p pre script span style table title";
    let Some(found) = FIRST_TAG.captures(bytes) else { return false };
    let tag = String::from_utf8_lossy(&found[1]).to_ascii_lowercase();
    let is_labelled = response.content_type().is_some_and(|label| label.to_ascii_lowercase().contains("html"));
    tag.starts_with('!')
        || ["html", "head", "body"].contains(&&*tag)
        || is_labelled && FRAGMENTS.split(' ').any(|known| known == tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_extension_reaches_the_path() {
        for (target, expected) in [
            ("/a.tar.gz?v=1.2", Some("gz")),
            ("/get.php?file=a.pdf", Some("pdf")),
            ("/get.php?id=3", None),
            ("/v1.2/report", None),
            ("/abs/2401.01234", None),
            ("/a.%2F..%2Fb", None),
        ] {
            assert_eq!(of_url(&format!("http://e.test{target}").parse().unwrap()), expected);
        }
    }
}
