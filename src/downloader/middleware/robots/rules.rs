//! Reading robots.txt and matching paths against it (RFC 9309).

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use memchr::memmem;

use crate::settings::Seconds;

/// The rules of one file that apply to us. The default allows everything.
#[derive(Default)]
pub struct Rules {
    /// In order of precedence, so the first match decides.
    rules: Box<[Rule]>,
    /// All their patterns in one piece, since a broad crawl keeps those of very many hosts.
    patterns: Box<[u8]>,
    pub crawl_delay: Option<Duration>,
}

struct Rule {
    /// Where its pattern lies: normalised, with `*` for any text, and without the final `$`.
    span: Range<u32>,
    is_anchored: bool,
    allows: bool,
}

impl Rules {
    /// Keeps the groups for the first of `agents` that has any, or else those for `*`.
    pub fn parse(text: &[u8], agents: &[String]) -> Self {
        let rank = |name: &[u8]| match product_token(name) {
            // `*OtherBot*` names some other robot, not all of them.
            [] => (name.split(|&byte| byte.is_ascii_whitespace() || b",;".contains(&byte)).next() == Some(b"*"))
                .then_some(agents.len()),
            token => agents.iter().position(|agent| token.eq_ignore_ascii_case(agent.as_bytes())),
        };
        let (mut rules, mut patterns, mut crawl_delay) = (Vec::new(), Vec::new(), None);
        let (mut best_rank, mut group_rank) = (usize::MAX, usize::MAX);
        let mut group_has_rules = false;
        for (key, value) in records(text) {
            if key == Key::UserAgent {
                if std::mem::take(&mut group_has_rules) {
                    group_rank = usize::MAX;
                }
                group_rank = group_rank.min(rank(value).unwrap_or(usize::MAX));
                if group_rank < best_rank {
                    (best_rank, rules, patterns, crawl_delay) = (group_rank, Vec::new(), Vec::new(), None);
                }
                continue;
            }
            group_has_rules = true;
            if group_rank == usize::MAX || group_rank != best_rank {
                continue;
            }
            match key {
                Key::CrawlDelay => crawl_delay = crawl_delay.max(delay(value)),
                _ => rules.extend(Rule::new(value, key == Key::Allow, &mut patterns)),
            }
        }
        rules.sort_by_key(|rule| Reverse((rule.span.len() + usize::from(rule.is_anchored), rule.allows)));
        Self { rules: rules.into(), patterns: patterns.into(), crawl_delay }
    }

    /// The bytes that they hold on the heap.
    pub fn size(&self) -> usize {
        size_of_val(&*self.rules) + self.patterns.len()
    }

    /// `target` is a URL's path and query.
    pub fn allow(&self, target: &str) -> bool {
        if self.rules.is_empty() {
            return true;
        }
        let target = normalise(target.as_bytes(), false);
        self.rules.iter().find(|rule| rule.matches(&self.patterns, &target)).is_none_or(|rule| rule.allows)
    }
}

/// The name at the start of a user agent: `crawl` in `crawl/1.0`.
pub fn product_token(agent: &[u8]) -> &[u8] {
    let length = agent.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_').count();
    &agent[..length]
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    UserAgent,
    Allow,
    Disallow,
    CrawlDelay,
}

fn records(text: &[u8]) -> impl Iterator<Item = (Key, &[u8])> {
    // Editors also leave the beginning of a byte order mark.
    let text = &text[text.iter().zip("\u{feff}".as_bytes()).take_while(|(byte, mark)| byte == mark).count()..];
    text.split(|&byte| byte == b'\n' || byte == b'\r').filter_map(|line| {
        let line = line.split(|&byte| byte == b'#').next()?.trim_ascii();
        let colon = memchr::memchr(b':', line).or_else(|| line.iter().position(u8::is_ascii_whitespace))?;
        let letters = line[..colon].iter().filter(|byte| !b" \t-_".contains(byte)).map(u8::to_ascii_lowercase);
        let key = match letters.collect::<Vec<u8>>().as_slice() {
            b"useragent" => Key::UserAgent,
            b"allow" => Key::Allow,
            b"disallow" | b"dissallow" | b"dissalow" | b"disalow" | b"diasllow" | b"disallaw" => Key::Disallow,
            b"crawldelay" => Key::CrawlDelay,
            _ => return None,
        };
        Some((key, line[colon + 1..].trim_ascii()))
    })
}

fn delay(value: &[u8]) -> Option<Duration> {
    Seconds::of(str::from_utf8(value).ok()?.replace(',', ".").parse().ok()?).limit()
}

impl Rule {
    fn new(value: &[u8], allows: bool, patterns: &mut Vec<u8>) -> Option<Self> {
        let pattern = value.strip_suffix(b"$").unwrap_or(value);
        let is_anchored = pattern.len() < value.len();
        let start = patterns.len() as u32;
        patterns.extend_from_slice(&normalise(pattern, true));
        (!pattern.is_empty()).then_some(Self { span: start..patterns.len() as u32, is_anchored, allows })
    }

    /// Taking each piece at its first occurrence leaves the most room for the rest, so nothing is tried twice.
    fn matches(&self, patterns: &[u8], target: &[u8]) -> bool {
        let pattern = &patterns[self.span.start as usize..self.span.end as usize];
        // Most rules part from a path at its first letters, and are spared the search for wildcards.
        if pattern.iter().zip(target).find(|(a, b)| a != b || **a == b'*').is_some_and(|(&a, _)| a != b'*') {
            return false;
        }
        let mut pieces = pattern.split(|&byte| byte == b'*');
        let Some(mut rest) = target.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
        let ending = if self.is_anchored { pieces.next_back() } else { Some(&[][..]) };
        for piece in pieces {
            let Some(at) = memmem::find(rest, piece) else { return false };
            rest = &rest[at + piece.len()..];
        }
        ending.map_or(rest.is_empty(), |ending| rest.ends_with(ending))
    }
}

/// One spelling for each path: harmless escapes decoded, the others in upper case, and odd bytes escaped.
/// A literal `*` or `$` becomes an escape, which is how a pattern names one.
fn normalise(text: &[u8], is_pattern: bool) -> Cow<'_, [u8]> {
    let is_plain =
        |byte: u8| byte.is_ascii_graphic() && !b"%$\"'<>`{}|^".contains(&byte) && (is_pattern || byte != b'*');
    if text.iter().all(|&byte| is_plain(byte)) {
        return Cow::Borrowed(text);
    }
    let hex = |digit: Option<&u8>| char::from(*digit?).to_digit(16);
    let (mut normal, mut at) = (Vec::with_capacity(text.len()), 0);
    while let Some(&byte) = text.get(at) {
        let escaped = hex(text.get(at + 1)).zip(hex(text.get(at + 2))).filter(|_| byte == b'%');
        let (byte, is_literal) = match escaped.map(|(high, low)| (high * 16 + low) as u8) {
            Some(byte) => (byte, byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)),
            None => (byte, is_plain(byte)),
        };
        if is_literal {
            normal.push(byte);
        } else {
            normal.extend(percent_encoding::percent_encode_byte(byte).bytes());
        }
        at += if escaped.is_some() { 3 } else { 1 };
    }
    Cow::Owned(normal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(text: &str) -> Rules {
        Rules::parse(text.as_bytes(), &["crawl".to_owned()])
    }

    fn forbids(pattern: &str, target: &str) -> bool {
        !rules(&format!("User-agent: *\nDisallow: {pattern}")).allow(target)
    }

    #[test]
    fn our_groups_merge_and_replace_the_general_one() {
        let text = "Disallow: /0\nUser-agent: *\nDisallow: /1\nCrawl-delay: 9\nuser agent: other\nUser-Agent: CRAWL/2 # us\n\n\
                    Sitemap: /s\nDisallow /2\nUser-agent: crawler\nDisallow: /3\rUser-agent: crawl\rCrawl-delay: 0,5\rDissallow: /4";
        let rules = rules(text);
        assert_eq!(["/0", "/1", "/2", "/3", "/4"].map(|path| rules.allow(path)), [true, true, false, true, false]);
        assert_eq!(rules.crawl_delay, Some(Duration::from_millis(500)));
    }

    #[test]
    fn only_a_lone_star_is_everyone() {
        assert!(rules("User-agent: *OtherBot*\nDisallow: /").allow("/a"));
        assert!(!rules("User-agent: * (all of you)\nDisallow: /").allow("/a"));
    }

    #[test]
    fn any_beginning_of_a_byte_order_mark_is_skipped() {
        for length in 1..=3 {
            let text = [&"\u{feff}".as_bytes()[..length], b"User-agent: *\nDisallow: /"].concat();
            assert!(!Rules::parse(&text, &[]).allow("/a"));
        }
    }

    #[test]
    fn an_empty_group_for_us_allows_everything() {
        assert!(rules("User-agent: *\nDisallow: /\nUser-agent: crawl").allow("/a"));
        assert!(rules("User-agent: crawl\nDisallow:\nUser-agent: *\nDisallow: /").allow("/a"));
    }

    #[test]
    fn the_longest_pattern_wins_and_allow_wins_ties() {
        let rules = rules("User-agent: *\nDisallow: /a\nAllow: /a/b\nDisallow: /a/b/c\nDisallow: /t\nAllow: /t");
        assert_eq!(
            ["/a", "/a/b", "/a/b/c", "/t", "/A"].map(|path| rules.allow(path)),
            [false, true, false, true, true]
        );
    }

    #[test]
    fn escapes_are_compared_by_meaning() {
        assert!(forbids("/ツ", "/%e3%83%84") && forbids("/%62az", "/b%61z") && forbids("/a b", "/a%20b"));
        assert!(forbids("/a%2A", "/a*") && forbids("/a$b", "/a$b") && forbids("/a%24", "/a$"));
        assert!(!forbids("/a%2Fb", "/a/b") && !forbids("/a%2A", "/ab"));
    }

    #[test]
    fn wildcards_agree_with_a_regular_expression() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut text = |letters: &[char]| -> String {
            (0..random.usize(..6)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        for round in 0..300 {
            let pattern = format!("/{}{}", text(&['a', 'b', '*']), if round % 2 == 0 { "$" } else { "" });
            let reference = regex::Regex::new(&format!("^{}", pattern.replace('*', ".*"))).unwrap();
            for target in (0..20).map(|_| format!("/{}", text(&['a', 'b']))) {
                assert_eq!(forbids(&pattern, &target), reference.is_match(&target), "{pattern} {target}");
            }
        }
    }
}
