//! Sitemaps in every form: XML, indexes, gzip, plain text, robots.txt, RSS and Atom. No tree is built.

use std::borrow::Cow;
use std::io::Read;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde_json::{Map, Value};

use super::compression::{Codings, GZIP_SIGNATURE};
use super::dates::utc_text;
use super::list_lines;
use crate::document::{Syntax, decode};

/// A file compressed on disk is sometimes compressed again on its way.
const MAX_GZIP_LAYERS: usize = 3;
const MAX_DEPTH: usize = 64;
/// Where an entry's date may stand, best first.
const DATE_FIELDS: [&str; 5] = ["lastmod", "updated", "pubDate", "published", "date"];

/// A page or a further sitemap.
#[derive(Clone, Debug, Default)]
pub struct SitemapEntry {
    /// Whether it is a further sitemap.
    pub is_sitemap: bool,
    /// Its address as written, which may be relative.
    pub loc: String,
    /// The addresses of the same page in other languages.
    pub alternates: Vec<String>,
    /// `loc`, `lastmod` (in UTC, or null) and its other children, under their names without a prefix. One that has
    /// children itself, such as `image:image`, is an object, or a list of them if it repeats.
    pub fields: Map<String, Value>,
}

impl SitemapEntry {
    fn at(loc: &str, is_sitemap: bool) -> Option<Self> {
        Self { is_sitemap, loc: loc.into(), ..Self::default() }.finish()
    }

    /// Fills in the fields that every entry has. Without an address there is no entry.
    fn finish(mut self) -> Option<Self> {
        let text = |name: &str| self.fields.get(name).and_then(Value::as_str);
        let lastmod = DATE_FIELDS.iter().find_map(|name| utc_text(text(name)?));
        if self.loc.is_empty() {
            self.loc = text("guid").filter(|guid| guid.starts_with("http"))?.into();
        }
        self.fields.insert("loc".into(), self.loc.clone().into());
        self.fields.insert("lastmod".into(), lastmod.into());
        Some(self)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SitemapError {
    #[error("it is larger than download_maxsize ({0} bytes) once decompressed")]
    TooLarge(u64),
    #[error("its gzip data is damaged: {0}")]
    Damaged(String),
    #[error("this robots.txt has no `Sitemap:` line")]
    NoneInRobots,
    #[error("it is empty")]
    Empty,
    #[error("it is neither XML nor a list of URLs")]
    UnknownFormat,
    #[error("its XML breaks off: {0}")]
    BrokenXml(String),
    #[error("it has no root element")]
    NoRoot,
    #[error("it ends before </{0}>, so entries may be missing")]
    CutShort(String),
    #[error("its root is <{0}>, not <urlset>, <sitemapindex>, <rss> or <feed>")]
    OtherRoot(String),
    #[error("its elements are nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// Calls `on_entry` for each entry, telling the kind of sitemap by its content. `max_size` bounds it once decompressed;
/// 0 is no bound. If it breaks off, the entries before that are handed over and the result is an error.
pub fn sitemap(
    body: &[u8],
    content_type: Option<&str>,
    max_size: u64,
    mut on_entry: impl FnMut(SitemapEntry),
) -> Result<(), SitemapError> {
    let mut body = Cow::Borrowed(body);
    for _ in 0..MAX_GZIP_LAYERS {
        if body.starts_with(&GZIP_SIGNATURE) {
            body = gunzip(&body, max_size)?.into();
        }
    }
    let (text, _) = decode(&body, content_type, Syntax::Xml);
    drop(body);
    // Server warnings and the like may come before the root.
    let head = &text[..text.floor_char_boundary(4096)];
    match head.find("<urlset").or_else(|| head.find("<sitemapindex")) {
        Some(root) => read_xml(&text[root..], &mut on_entry),
        None if text.trim_start().starts_with('<') => read_xml(&text, &mut on_entry),
        None => read_text(&text, &mut on_entry),
    }
}

fn gunzip(body: &[u8], max_size: u64) -> Result<Vec<u8>, SitemapError> {
    let limit = if max_size == 0 { u64::MAX - 1 } else { max_size.min(u64::MAX - 1) };
    let mut plain = Vec::new();
    let outcome = Codings::unlabelled().reader(body, limit).and_then(|mut reader| reader.read_to_end(&mut plain));
    match outcome {
        _ if plain.len() as u64 > limit => Err(SitemapError::TooLarge(limit)),
        Ok(_) => Ok(plain),
        Err(error) => Err(SitemapError::Damaged(error.to_string())),
    }
}

/// A robots.txt, or a URL a line.
fn read_text(text: &str, on_entry: &mut dyn FnMut(SitemapEntry)) -> Result<(), SitemapError> {
    let (mut is_robots, mut has_entries) = (false, false);
    for line in list_lines(text) {
        let (key, value) = line.split_once(':').unwrap_or_default();
        let entry = match key.trim().to_ascii_lowercase().as_str() {
            "sitemap" => SitemapEntry::at(value.split(" #").next().unwrap_or_default().trim(), true),
            "http" | "https" if !is_robots => SitemapEntry::at(line, false),
            key => {
                is_robots |= key == "user-agent";
                None
            }
        };
        has_entries |= entry.map(&mut *on_entry).is_some();
    }
    match (has_entries, is_robots) {
        (true, _) => Ok(()),
        (false, true) => Err(SitemapError::NoneInRobots),
        (false, false) if text.trim().is_empty() => Err(SitemapError::Empty),
        (false, false) => Err(SitemapError::UnknownFormat),
    }
}

fn read_xml(text: &str, on_entry: &mut dyn FnMut(SitemapEntry)) -> Result<(), SitemapError> {
    let mut reader = Reader::from_str(text);
    let config = reader.config_mut();
    config.allow_dangling_amp = true;
    config.allow_unmatched_ends = true;
    config.check_end_names = false;
    config.expand_empty_elements = true;
    let mut walk = Walk { on_entry, is_feed: None, open: Vec::new(), entry: None, text: String::new() };
    loop {
        match reader.read_event().map_err(|error| SitemapError::BrokenXml(error.to_string()))? {
            Event::Start(tag) => walk.start(&tag)?,
            Event::End(tag) => walk.end(tag.name().0),
            Event::Text(text) => walk.text.push_str(&text.into_inner()),
            Event::CData(text) => walk.text.push_str(&text.into_inner()),
            Event::GeneralRef(name) => {
                walk.text.push_str(&htmlize::unescape_attribute(format!("&{};", name.into_inner())))
            }
            Event::Eof => break,
            _ => {}
        }
    }
    match (walk.is_feed, walk.open.first()) {
        (None, _) => Err(SitemapError::NoRoot),
        (_, Some((root, _))) => Err(SitemapError::CutShort(root.clone())),
        _ => Ok(()),
    }
}

struct Walk<'v> {
    on_entry: &'v mut dyn FnMut(SitemapEntry),
    /// Known once the root has been seen.
    is_feed: Option<bool>,
    /// The names of the open elements, and within an entry the children that they have had.
    open: Vec<(String, Map<String, Value>)>,
    /// The entry being read, and its element's position among the open ones.
    entry: Option<(SitemapEntry, usize)>,
    text: String,
}

impl Walk<'_> {
    fn start(&mut self, tag: &BytesStart) -> Result<(), SitemapError> {
        let (name, local) = (tag.name().0, local_name(tag.name().0));
        let is_feed = match (self.is_feed, local) {
            (_, "urlset" | "sitemapindex") | (None, "sitemaps") => false,
            (None, "rss" | "feed" | "RDF") => true,
            (None, _) => return Err(SitemapError::OtherRoot(name.into())),
            // What follows the root, such as a host's advertisement, is no part of the sitemap.
            (Some(_), _) if self.open.is_empty() => return Ok(()),
            (Some(is_feed), _) => is_feed,
        };
        self.is_feed = Some(is_feed);
        // An entry that was never closed ends where the next one starts.
        if self.entry.as_ref().is_some_and(|(_, depth)| self.open[*depth].0 == name) {
            self.end(name);
        }
        match &mut self.entry {
            None if (if is_feed { ["item", "entry"] } else { ["url", "sitemap"] }).contains(&local) => {
                self.entry =
                    Some((SitemapEntry { is_sitemap: local == "sitemap", ..Default::default() }, self.open.len()));
            }
            Some((entry, depth)) if local == "link" && self.open.len() == *depth + 1 => {
                let href =
                    attribute(tag, "href").filter(|_| attribute(tag, "rel").is_none_or(|rel| rel == "alternate"));
                match href {
                    Some(href) if is_feed && entry.loc.is_empty() => entry.loc = href,
                    href => entry.alternates.extend(href),
                }
            }
            _ => {}
        }
        if self.open.len() == MAX_DEPTH {
            return Err(SitemapError::TooDeep);
        }
        self.open.push((name.into(), Map::new()));
        self.text.clear();
        Ok(())
    }

    /// Closes the element of that name, and any left open inside it.
    fn end(&mut self, name: &str) {
        let Some(position) = self.open.iter().rposition(|(open, _)| open == name) else { return };
        while self.open.len() > position {
            let (name, children) = self.open.pop().unwrap_or_default();
            match &mut self.entry {
                Some((_, depth)) if self.open.len() == *depth => {
                    self.entry.take().and_then(|(entry, _)| entry.finish()).map(&mut *self.on_entry);
                }
                Some((entry, depth)) if self.open.len() == *depth + 1 && !children.is_empty() => {
                    add_child(&mut entry.fields, &name, children.into());
                }
                Some((entry, depth)) if self.open.len() == *depth + 1 && !self.text.trim().is_empty() => {
                    let (local, text) = (local_name(&name), self.text.trim());
                    // Not `image:loc`, which belongs to an extension.
                    let is_own = name.split_once(':').map(|n| n.0) == self.open[*depth].0.split_once(':').map(|n| n.0);
                    if is_own
                        && entry.loc.is_empty()
                        && local == if self.is_feed == Some(true) { "link" } else { "loc" }
                    {
                        entry.loc = text.into();
                    }
                    entry.fields.entry(local).or_insert_with(|| text.into());
                }
                Some(_) if !(children.is_empty() && self.text.trim().is_empty()) => {
                    let child = if children.is_empty() { self.text.trim().into() } else { children.into() };
                    if let Some((_, siblings)) = self.open.last_mut() {
                        add_child(siblings, &name, child);
                    }
                }
                _ => {}
            }
            self.text.clear();
        }
    }
}

fn add_child(siblings: &mut Map<String, Value>, name: &str, child: Value) {
    match siblings.entry(local_name(name)).or_insert(Value::Null) {
        place @ Value::Null => *place = child,
        Value::Array(list) => list.push(child),
        first => *first = vec![first.take(), child].into(),
    }
}

fn local_name(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local)| local)
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let found = tag.html_attributes().with_checks(false).map_while(Result::ok).find(|found| found.key.0 == name)?;
    Some(htmlize::unescape_attribute(found.value.trim()).into_owned())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::{Value, json};

    use super::super::testing::soup;
    use super::{SitemapEntry, SitemapError, sitemap};

    fn read(body: impl AsRef<[u8]>) -> (Vec<SitemapEntry>, Result<(), SitemapError>) {
        let mut entries = Vec::new();
        let result = sitemap(body.as_ref(), Some("text/html"), 10_000, |entry| entries.push(entry));
        (entries, result)
    }

    fn gzip(body: impl AsRef<[u8]>) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(body.as_ref()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn every_kind_of_sitemap_gives_the_same_page() {
        let url = "http://a.test/?x=1&copy=2";
        let plain = format!("<urlset><url><loc>{url}</loc></url></urlset>");
        let texts = [
            "\u{feff}\n <?xml version='1.0'?><urlset><url><loc>http://a.test/?x=&#49;&amp;copy=2</loc></url></urlset>"
                .into(),
            format!("<b>Warning</b>: oops<br>{plain}<script>ad()"),
            format!("<s:urlset><s:url><i:loc>/i</i:loc><s:loc>\n<![CDATA[{url}]]>\n</s:loc></s:url></s:urlset>"),
            format!("<urlset><url><i:image><i:loc>/i</i:loc></i:image><loc>{url}</url><url></urlset>"),
            format!(
                "<rss><channel><link>/</link><image><url>/i</url></image><item><link>{url}</link></item></channel></rss>"
            ),
            format!("<feed><link href='/'/><entry><link rel='edit' href='/e'/><link href='{url}'/></entry></feed>"),
            format!("{url}\r\n\r\n"),
        ];
        let compressed = [gzip(gzip(&plain)), [gzip(&plain), b"\n<!-- cached -->".into()].concat()];
        for body in texts.map(String::into_bytes).into_iter().chain(compressed) {
            let (entries, result) = read(&body);
            let found: Vec<_> = entries.iter().map(|entry| (entry.loc.as_str(), entry.is_sitemap)).collect();
            assert_eq!((found, result), (vec![(url, false)], Ok(())), "{}", String::from_utf8_lossy(&body));
        }
    }

    #[test]
    fn indexes_and_robots_txt_name_sitemaps() {
        for body in [
            "<sitemapindex><sitemap><loc>/s.xml</loc></sitemap></sitemapindex>",
            "User-agent: *\n SITEMAP : /s.xml # all",
        ] {
            let (entries, _) = read(body);
            assert!(matches!(&entries[..], [entry] if entry.is_sitemap && entry.loc == "/s.xml"), "{body}");
        }
    }

    #[test]
    fn entries_keep_their_fields() {
        let (entries, _) = read(
            "<urlset><url><loc>/a</loc><lastmod>5 Jun 2005 10:20 +0100</lastmod><priority>0.5</priority>\
             <x:link rel='alternate' href='/de'/></url><url><loc>/b</loc><lastmod>soon</lastmod></url></urlset>",
        );
        let fields: Vec<Value> = entries.iter().map(|entry| entry.fields.clone().into()).collect();
        assert_eq!(fields[0], json!({"loc": "/a", "lastmod": "2005-06-05T09:20:00+00:00", "priority": "0.5"}));
        assert_eq!(fields[1], json!({"loc": "/b", "lastmod": null}));
        assert_eq!(entries[0].alternates, ["/de"]);
    }

    #[test]
    fn extensions_are_objects_and_lists() {
        let (entries, _) = read(
            "<urlset><url><loc>/a</loc><n:news> <n:publication><n:name>A &amp; B</n:name></n:publication>\
             <n:tag>x</n:tag><n:tag>y</n:tag></n:news>\
             <i:image><i:loc>/1</i:loc></i:image><i:image><i:loc>/2</i:loc></i:image></url></urlset>",
        );
        assert_eq!(entries[0].fields["news"], json!({"publication": {"name": "A & B"}, "tag": ["x", "y"]}));
        assert_eq!(entries[0].fields["image"], json!([{"loc": "/1"}, {"loc": "/2"}]));
    }

    #[test]
    fn what_is_no_whole_sitemap_says_why() {
        for (body, count, problem) in [
            (b"<html><p>hello".to_vec(), 0, "<html>"),
            (b"User-agent: *".to_vec(), 0, "no `Sitemap:` line"),
            (b"<urlset><url><loc>/a</loc></url><url><loc>/cut-sh".to_vec(), 1, "entries may be missing"),
            (gzip(" ".repeat(10_001)), 0, "download_maxsize"),
            (gzip("<urlset></urlset>")[..15].to_vec(), 0, "damaged"),
        ] {
            let (entries, result) = read(body);
            assert!(entries.len() == count && result.clone().unwrap_err().to_string().contains(problem), "{result:?}");
        }
    }

    #[test]
    fn any_markup_gives_only_entries_with_an_address() {
        let mut rng = fastrand::Rng::with_seed(14);
        let pieces = [
            "<url>",
            "</url>",
            "<loc>",
            "</loc>",
            "<urlset>",
            "</urlset>",
            "<link href=é/>",
            "/a",
            "&",
            ";",
            "<",
            "<![",
        ];
        for _ in 0..5000 {
            let (entries, _) = read(format!("<urlset>{}", soup(&mut rng, &pieces, 14)));
            assert!(entries.iter().all(|entry| !entry.loc.is_empty() && entry.fields["loc"] == entry.loc));
        }
    }
}
