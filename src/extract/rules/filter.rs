//! Which links a rule takes.

use std::borrow::Cow;

use foldhash::HashSet;
use url::Url;

use crate::parse::{Pattern, PatternError};

/// The files that a rule passes over unless it has its own `deny_extensions`: archives, media, documents and programs.
pub const IGNORED_EXTENSIONS: &str = "3gp 7z 7zip aac ai aiff apk asf asx au avi bat bin bmp bz2 cdr cpl css dmg doc docb \
    docm docx dotm dotx drw dxf eps exe flv gif hta ico iso jar jpeg jpg js m4a m4v mid mng mov mp3 mp4 mpg msi msp odg \
    odp ods odt ogg pct pdf png potm potx pps ppt pptm pptx ps psp pst py qt ra rar rb rm rss sh svg swf tar tar.gz tif \
    tiff wav webm webp wma wmv xls xlsm xlsx xltm xltx xz zip";

pub struct LinkFilter {
    pub allow: Vec<Pattern>,
    pub deny: Vec<Pattern>,
    /// In lower case, perhaps with a port.
    pub allow_domains: Vec<String>,
    pub deny_domains: Vec<String>,
    /// In lower case, with no leading dot.
    pub deny_extensions: HashSet<String>,
    pub restrict_text: Vec<Pattern>,
}

impl LinkFilter {
    /// Whether the link passes everything but `deny_extensions`.
    pub fn matches(&self, url: &Url, text: &str) -> Result<bool, PatternError> {
        let is_in = |domains: &[String]| domains.iter().any(|domain| is_in_domain(url, domain));
        Ok((self.allow.is_empty() || any_match_url(&self.allow, url.as_str())?)
            && !any_match_url(&self.deny, url.as_str())?
            && (self.allow_domains.is_empty() || is_in(&self.allow_domains))
            && !is_in(&self.deny_domains)
            && (self.restrict_text.is_empty() || any_match(&self.restrict_text, text)?))
    }

    pub fn has_denied_extension(&self, path: &str) -> bool {
        let name = memchr::memrchr(b'/', path.as_bytes()).map_or(path, |at| &path[at..]);
        name.bytes().enumerate().rev().filter(|(_, byte)| *byte == b'.').take(2).any(|(dot, _)| {
            let extension = &name[dot + 1..];
            let has_capitals = extension.bytes().any(|byte| byte.is_ascii_uppercase());
            let extension = if has_capitals { extension.to_ascii_lowercase().into() } else { Cow::Borrowed(extension) };
            self.deny_extensions.contains(&*extension)
        })
    }
}

/// Whether a pattern matches the URL as it is sent, or as people read it.
pub fn any_match_url(patterns: &[Pattern], url: &str) -> Result<bool, PatternError> {
    let may_differ = || !patterns.is_empty() && memchr::memchr(b'%', url.as_bytes()).is_some();
    Ok(any_match(patterns, url)? || (may_differ() && any_match(patterns, &readable(url))?))
}

/// The URL with its escapes decoded. An escaped `/`, `?`, `&` or `=` stays, so that it cannot pass for a real one.
fn readable(url: &str) -> String {
    let kept = url.replace("%2", "%252").replace("%3", "%253").replace("%2520", "%20");
    percent_encoding::percent_decode_str(&kept).decode_utf8_lossy().into_owned()
}

fn any_match(patterns: &[Pattern], text: &str) -> Result<bool, PatternError> {
    patterns.iter().map(|pattern| pattern.is_match(text)).find(|found| *found != Ok(false)).unwrap_or(Ok(false))
}

fn is_in_domain(url: &Url, domain: &str) -> bool {
    let with_port = domain.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse::<u16>().ok()?))));
    let (domain, port) = with_port.unwrap_or((domain, None));
    let subdomain = url.host_str().and_then(|host| host.trim_end_matches('.').strip_suffix(domain));
    subdomain.is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
        && (port.is_none() || port == url.port_or_known_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_readable_url_keeps_its_escaped_punctuation() {
        assert_eq!(readable("/caf%C3%a9%20noir%2F%3d%25%41?%zz%ff%"), "/café noir%2F%3d%25A?%zz\u{fffd}%");
    }

    #[test]
    fn domains_take_in_subdomains_and_may_name_a_port() {
        let url = Url::parse("https://shop.example.test/").unwrap();
        for (domain, is_in) in
            [("example.test", true), ("ample.test", false), ("example.test:443", true), ("example.test:80", false)]
        {
            assert_eq!(is_in_domain(&url, domain), is_in, "{domain}");
        }
    }
}
