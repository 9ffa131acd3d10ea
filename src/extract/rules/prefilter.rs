//! Turns links away by their text. A real page has hundreds that no rule wants, and parsing them all costs more than
//! running its selectors.

use url::{Position, Url};

use super::{Rule, any_match_url};

pub struct Prefilter<'a> {
    /// Empty if some rule has no `allow`, and so may take any link.
    rules: &'a [Rule],
    origin: &'a str,
    absolute: String,
}

impl<'a> Prefilter<'a> {
    pub fn new(rules: &'a [Rule], base: &'a Url) -> Self {
        let applies =
            matches!(base.scheme(), "http" | "https") && rules.iter().all(|rule| !rule.filter.allow.is_empty());
        Self {
            rules: if applies { rules } else { &[] },
            origin: &base[..Position::BeforePath],
            absolute: String::new(),
        }
    }

    /// Whether it is certain that no rule's `allow` matches the link.
    pub fn rejects(&mut self, link: &str) -> bool {
        let rules = self.rules;
        !rules.is_empty()
            && self.absolute(link).is_some_and(|url| {
                rules.iter().all(|rule| any_match_url(&rule.filter.allow, url).is_ok_and(|matches| !matches))
            })
    }

    /// What parsing the link would give, if it is written so plainly that parsing changes nothing.
    fn absolute<'s>(&'s mut self, link: &'s str) -> Option<&'s str> {
        if link.starts_with('/') && !link.starts_with("//") && is_plain_path(link) {
            self.absolute.clear();
            self.absolute.extend([self.origin, link]);
            return Some(&self.absolute);
        }
        let rest = link.strip_prefix("https://").or_else(|| link.strip_prefix("http://"))?;
        let (host, path) = rest.split_at(rest.bytes().position(|byte| byte == b'/')?);
        (is_plain_host(host) && is_plain_path(path)).then_some(link)
    }
}

/// A last label that starts with a digit may be an IPv4 address, which has many spellings.
fn is_plain_host(host: &str) -> bool {
    host.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'))
        && host.as_bytes().rsplit(|&byte| byte == b'.').next().is_some_and(|last| matches!(last, [b'a'..=b'z', ..]))
}

/// Whether nothing needs escaping, and no segment may be `.` or `..`, escaped or not.
fn is_plain_path(path: &str) -> bool {
    let is_plain = |byte: &u8| matches!(byte, b'a'..=b'z' | b'?'..=b'Z' | b'('..=b';' | b'$'..=b'&' | b'=' | b'_');
    let bytes = path.as_bytes();
    // Folds, since they compile to vector instructions where an early exit would not.
    bytes.iter().fold(true, |all, byte| all & is_plain(byte))
        && bytes.iter().zip(&bytes[1..]).fold(true, |all, pair| all & !matches!(pair, (b'/', b'.' | b'%')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_link_is_what_parsing_makes_of_it() {
        let base = Url::parse("https://shop.test:8443/a/b?c").unwrap();
        let starts =
            ["/", "//", "https://a.test/", "http://a.test", "http://1.2/", "http://A.test/", "http://a.test:80/"];
        let pieces =
            ["/", ".", "..", "%2e", "%2F", "?", "a=b&c", "Z_9", "-", "+,:;@$()*", "'", " ", "\\", "é", "#", "^"];
        let mut random = fastrand::Rng::with_seed(1);
        let (mut prefilter, mut plain) = (Prefilter::new(&[], &base), 0);
        for _ in 0..20_000 {
            let mut link = random.choice(starts).unwrap().to_owned();
            link.extend((0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()));
            if let (Some(text), Ok(parsed)) = (prefilter.absolute(&link), base.join(&link)) {
                assert_eq!(text, parsed.as_str());
                plain += 1;
            }
        }
        assert!(plain > 1000, "only {plain} links were plain");
    }
}
