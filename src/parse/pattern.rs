//! Regular expressions in Python's syntax.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;

/// Each position tried in a text counts as a step, so this leaves room for pages of many megabytes.
const MAX_BACKTRACKS: usize = 30_000_000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    #[error("{0}")]
    Invalid(String),
    #[error("the pattern has no group `{0}`")]
    NoSuchGroup(String),
    #[error("the pattern backtracks too much on this text")]
    Backtracks,
}

/// A compiled pattern. Matching takes linear time unless it has look-around, back-references or atomic parts.
#[derive(Clone)]
pub struct Pattern(Arc<Compiled>);

pub type Groups<'p, 't> = Vec<(Option<&'p str>, Option<&'t str>)>;

struct Compiled {
    source: String,
    engine: Engine,
    has_dollar: bool,
    /// Python's `$` also matches before a last newline. That takes look-ahead, so only such texts pay for it.
    before_newline: OnceLock<Option<Engine>>,
}

impl Pattern {
    /// Compiles `source`.
    pub fn new(source: &str) -> Result<Self, PatternError> {
        let translated = translate(source, "$");
        let engine = Engine::new(&translated)?;
        let has_dollar = translated.has_dollar;
        Ok(Self(Arc::new(Compiled { source: source.to_owned(), engine, has_dollar, before_newline: OnceLock::new() })))
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> Result<bool, PatternError> {
        match self.engine_for(text) {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).or(Err(PatternError::Backtracks)),
        }
    }

    /// For each match, the first group that took part in it; or the whole match, if the pattern has no groups.
    pub fn extract<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<&'t str, PatternError>> {
        let count = self.0.engine.group_count();
        self.matches(text).filter_map(move |found| match found {
            Ok(found) if count == 0 => Some(Ok(&text[found.whole()])),
            Ok(found) => (1..=count).find_map(|group| found.group(group)).map(|range| Ok(&text[range])),
            Err(error) => Some(Err(error)),
        })
    }

    /// Each group of the first match, with its name if it has one. A group that took no part in it has no text.
    pub fn groups<'t>(&self, text: &'t str) -> Result<Option<Groups<'_, 't>>, PatternError> {
        let found = self.engine_for(text).find_at(text, 0)?;
        let names = self.0.engine.group_names().into_iter().enumerate().skip(1);
        Ok(found.map(|found| names.map(|(at, name)| (name, found.group(at).map(|range| &text[range]))).collect()))
    }

    /// Whether it spells out markup or code, and so is meant for a page's source and not for its text.
    pub fn is_for_source(&self) -> bool {
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
            let signs = concat!(
                r"(\(\?(?:P?<\w+>|P=\w+|<?[=!]|>))",
                r#"|[<>="]|\\\{|\B'|'\B|://|[a-z]_[a-z]|[a-z][A-Z][a-z]|\b(?:var|let|const) "#,
            );
            Regex::new(signs).expect("the pattern is valid")
        });
        // The first group passes over the syntax of groups. `\sPrice` is no word in camel case.
        let source = self.0.source.replace(r"\b", " ").replace(r"\s", " ");
        SIGNS.captures_iter(&source).any(|sign| sign.get(1).is_none())
    }

    /// The byte offset at which the first match ends.
    pub fn end_of_first(&self, text: &str) -> Result<Option<usize>, PatternError> {
        Ok(self.engine_for(text).find_at(text, 0)?.map(|found| found.whole().end))
    }

    /// Replaces every match. `with` may hold `\1`, `\g<1>` and `\g<name>`.
    pub fn replace_all(&self, text: &str, with: &str) -> Result<String, PatternError> {
        let pieces = self.replacement(with)?;
        let mut replaced = String::with_capacity(text.len());
        let mut copied = 0;
        for found in self.matches(text) {
            let found = found?;
            replaced.push_str(text.get(copied..found.whole().start).unwrap_or_default());
            copied = found.whole().end;
            for piece in &pieces {
                match *piece {
                    Piece::Char(c) => replaced.push(c),
                    Piece::Group(group) => replaced.push_str(found.group(group).map_or("", |range| &text[range])),
                }
            }
        }
        replaced.push_str(&text[copied..]);
        Ok(replaced)
    }

    fn engine_for(&self, text: &str) -> &Engine {
        let Compiled { source, engine, has_dollar, before_newline } = &*self.0;
        if !(*has_dollar && text.ends_with('\n')) {
            return engine;
        }
        let exact = before_newline.get_or_init(|| Engine::new(&translate(source, r"(?:$|(?=\n\z))")).ok());
        exact.as_ref().unwrap_or(engine)
    }

    fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Found<'t>, PatternError>> {
        let engine = self.engine_for(text);
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = engine.find_at(text, next.take()?).transpose()?;
            if let Ok(Range { start, end }) = found.as_ref().map(Found::whole) {
                next = if start < end { Some(end) } else { text[end..].chars().next().map(|c| end + c.len_utf8()) };
            }
            Some(found)
        })
    }

    fn replacement(&self, with: &str) -> Result<Vec<Piece>, PatternError> {
        let mut pieces = Vec::new();
        let mut chars = with.chars().peekable();
        while let Some(c) = chars.next() {
            let escaped = if c == '\\' { chars.next_if(|c| c.is_ascii_digit() || "gnrt\\".contains(*c)) } else { None };
            pieces.push(match escaped {
                None | Some('\\') => Piece::Char(c),
                Some('n') => Piece::Char('\n'),
                Some('r') => Piece::Char('\r'),
                Some('t') => Piece::Char('\t'),
                Some('g') => self.group(&chars.by_ref().skip(1).take_while(|c| *c != '>').collect::<String>())?,
                Some(digit) => {
                    let number: String = [digit].into_iter().chain(chars.next_if(char::is_ascii_digit)).collect();
                    self.group(&number)?
                }
            });
        }
        Ok(pieces)
    }

    fn group(&self, name: &str) -> Result<Piece, PatternError> {
        let engine = &self.0.engine;
        let number = name.parse().ok().filter(|number| *number <= engine.group_count());
        let number = number.or_else(|| engine.group_names().iter().position(|known| *known == Some(name)));
        number.map(Piece::Group).ok_or_else(|| PatternError::NoSuchGroup(name.into()))
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pattern").field(&self.as_str()).finish()
    }
}

enum Piece {
    Char(char),
    Group(usize),
}

enum Engine {
    Linear(regex::Regex),
    Backtracking(fancy_regex::Regex),
}

impl Engine {
    fn new(pattern: &Translated) -> Result<Self, PatternError> {
        if !pattern.is_possessive
            && let Ok(regex) = regex::Regex::new(&pattern.text)
        {
            return Ok(Self::Linear(regex));
        }
        match fancy_regex::RegexBuilder::new(&pattern.text).backtrack_limit(MAX_BACKTRACKS).build() {
            Ok(regex) => Ok(Self::Backtracking(regex)),
            // Its position is one in the translated pattern, which the user never sees.
            Err(fancy_regex::Error::ParseError(_, reason)) => {
                Err(PatternError::Invalid(reason.to_string().to_lowercase()))
            }
            Err(error) => Err(PatternError::Invalid(error.to_string())),
        }
    }

    fn group_count(&self) -> usize {
        match self {
            Self::Linear(regex) => regex.captures_len() - 1,
            Self::Backtracking(regex) => regex.captures_len() - 1,
        }
    }

    fn group_names(&self) -> Vec<Option<&str>> {
        match self {
            Self::Linear(regex) => regex.capture_names().collect(),
            Self::Backtracking(regex) => regex.capture_names().collect(),
        }
    }

    fn find_at<'t>(&self, text: &'t str, start: usize) -> Result<Option<Found<'t>>, PatternError> {
        Ok(match self {
            Self::Linear(regex) if self.group_count() == 0 => {
                regex.find_at(text, start).map(|found| Found::Plain(found.range()))
            }
            Self::Linear(regex) => regex.captures_at(text, start).map(Found::Linear),
            Self::Backtracking(regex) => {
                regex.captures_from_pos(text, start).or(Err(PatternError::Backtracks))?.map(Found::Backtracking)
            }
        })
    }
}

enum Found<'t> {
    Plain(Range<usize>),
    Linear(regex::Captures<'t>),
    Backtracking(fancy_regex::Captures<'t, str>),
}

impl Found<'_> {
    fn group(&self, number: usize) -> Option<Range<usize>> {
        match self {
            Self::Plain(range) => Some(range.clone()),
            Self::Linear(groups) => groups.get(number).map(|group| group.range()),
            Self::Backtracking(groups) => groups.get(number).map(|group| group.range()),
        }
    }

    fn whole(&self) -> Range<usize> {
        self.group(0).unwrap_or_default()
    }
}

#[derive(Default)]
struct Translated {
    text: String,
    has_dollar: bool,
    /// The linear engine would misread `a++` as a repeated repetition.
    is_possessive: bool,
}

/// Rewrites what Python and Rust spell differently, with `dollar` for each end anchor.
fn translate(source: &str, dollar: &str) -> Translated {
    let mut out = Translated::default();
    let mut class_start = None;
    let mut after_repeat = false;
    // Whether `(?a)` holds, and whether it did outside each open group.
    let (mut is_ascii, mut outer) = (false, Vec::new());
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        let follows_repeat = std::mem::take(&mut after_repeat);
        if c == '\\'
            && let Some((code, rest)) = octal(chars.as_str(), class_start.is_some())
        {
            out.text.push_str(&format!(r"\x{code:02x}"));
            chars = rest.chars();
            continue;
        }
        match (c, class_start) {
            ('\\', _) => match chars.next() {
                Some('Z') => out.text.push_str(r"\z"),
                Some('b') if class_start.is_some() => out.text.push_str(r"\x08"),
                Some(c) if is_ascii && "dDsSwWbB".contains(c) => out.text.push_str(&ascii_escape(c)),
                Some(c) if c == '<' || c == '>' || !c.is_ascii() => out.text.push(c),
                Some(c @ ('p' | 'P' | 'x')) if chars.as_str().starts_with('{') => {
                    out.text.extend(['\\', c]);
                    out.text.extend(chars.by_ref().take_while(|c| *c != '}').chain(['}']));
                }
                escaped => out.text.extend(['\\'].into_iter().chain(escaped)),
            },
            ('(', None) => {
                outer.push(is_ascii);
                let rest = chars.as_str().strip_prefix('?').unwrap_or_default();
                let (flags, rest) = rest.split_at(rest.bytes().take_while(|b| b"aimsux".contains(b)).count());
                if !flags.contains(['a', 'u']) {
                    out.text.push('(');
                    continue;
                }
                is_ascii = flags.contains('a');
                // Rust has no such flag. Its `u` is on already, and keeps the place.
                out.text.extend(["(?", &flags.replace('a', "u")]);
                chars = rest.chars();
                if rest.starts_with(')') {
                    outer.pop();
                    outer.push(is_ascii);
                }
            }
            (')', None) => {
                is_ascii = outer.pop().unwrap_or(is_ascii);
                out.text.push(')');
            }
            ('[', None) => {
                out.text.push('[');
                if chars.as_str().starts_with('^') {
                    out.text.extend(chars.next());
                }
                class_start = Some(out.text.len());
            }
            (']', Some(start)) if out.text.len() > start => {
                out.text.push(']');
                class_start = None;
            }
            // In a class, Rust reads these as nesting, set operations or, in verbose mode, layout.
            ('[' | ']' | '&' | '~' | '#' | ' ', Some(_)) => out.text.extend(['\\', c]),
            ('-', Some(_)) if ["-", r"\w", r"\d", r"\s"].iter().any(|end| out.text.ends_with(end)) => {
                out.text.push_str(r"\-");
            }
            ('$', None) => {
                out.text.push_str(dollar);
                out.has_dollar = true;
            }
            ('{', None) => match repeat_counts(chars.as_str()) {
                Some(counts) => {
                    out.text.extend(["{", if counts.starts_with(',') { "0" } else { "" }, counts, "}"]);
                    chars.nth(counts.len());
                    after_repeat = true;
                }
                None => out.text.push_str(r"\{"),
            },
            ('*' | '+' | '?', None) => {
                out.is_possessive |= follows_repeat && c == '+';
                out.text.push(c);
                after_repeat = true;
            }
            _ => out.text.push(c),
        }
    }
    out
}

/// The character of `\0` or `\101`, given what follows the backslash, and the rest. Outside a class `\1` is a group.
fn octal(rest: &str, is_in_class: bool) -> Option<(u8, &str)> {
    let (digits, rest) = rest.split_at(rest.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count());
    let is_octal = is_in_class || digits.len() == 3 || digits.starts_with('0');
    u8::from_str_radix(digits, 8).ok().filter(|_| is_octal).map(|code| (code, rest))
}

/// What `\d`, `\s`, `\w`, `\b` or their capitals mean under `(?a)`.
fn ascii_escape(letter: char) -> String {
    let not = if letter.is_ascii_uppercase() { "^" } else { "" };
    match letter {
        'd' | 'D' => format!("[{not}0-9]"),
        's' | 'S' => format!(r"[{not}\t-\r\x20]"),
        'w' | 'W' => format!("[{not}0-9A-Za-z_]"),
        'b' => "(?:(?<=W)(?!W)|(?<!W)(?=W))".replace('W', &ascii_escape('w')),
        _ => "(?:(?<=W)(?=W)|(?<!W)(?!W))".replace('W', &ascii_escape('w')),
    }
}

/// The `2,5` of `{2,5}`, given what follows the brace. Any other brace is a literal one.
fn repeat_counts(rest: &str) -> Option<&str> {
    let (counts, _) = rest.split_once('}')?;
    let (low, high) = counts.split_once(',').unwrap_or((counts, ""));
    (!counts.is_empty() && low.bytes().chain(high.bytes()).all(|b| b.is_ascii_digit())).then_some(counts)
}

#[cfg(test)]
mod tests {
    use super::super::testing::soup;
    use super::Pattern;

    #[test]
    fn markup_and_code_mark_a_pattern_as_one_for_the_source() {
        let is_for_source = |source| Pattern::new(source).unwrap().is_for_source();
        assert!(
            [r#""sku":"(\w+)""#, r"total = (\d+)", r"<b>(.*)", r"itemId: (\d+)", r"id: '(\w+)'"]
                .into_iter()
                .all(is_for_source)
        );
        assert!(![r"\bPrice: (?P<n>\d{1,3})(?=%)", r"(?<!x)men's (\d+)"].into_iter().any(is_for_source));
    }

    #[test]
    fn reads_python_syntax() {
        let cases: &[(&str, &str, &[&str])] = &[
            (r"(\w+)$", "star-rating Three", &["Three"]),
            (r"(\d+)$", "a 1\nb 22\n", &["22"]),
            (r"(?m)(\d+)$", "a 1\nb 22\n", &["1", "22"]),
            (r"\d+\Z", "1 22\n", &[]),
            (r"(?<=[ab])\d+", "a1 b22 c3", &["1", "22"]),
            (r"(?P<q>['x])\w(?P=q)", "'a' 'bx", &["'"]),
            (r"x = ({.*?});", "x = {a};", &["{a}"]),
            (r"a{,2}b", "aaab", &["aab"]),
            (r"[[\]&~]+", "a[&&]~", &["[&&]~"]),
            (r"[]a]+", "b]a", &["]a"]),
            (r"[\w-.]+", "a-b.c d", &["a-b.c", "d"]),
            (r"\<b\>\£(\d)", "<b>£5", &["5"]),
            (r"(?x) a [ ] b", "a b", &["a b"]),
            (r"a++a", "aaa", &[]),
            (r"(a)|(b)", "ab", &["a", "b"]),
            (r"\p{Lu}", "aÉ", &["É"]),
            (r"(?a)\w+", "café ٣1", &["caf", "1"]),
            (r"(?ai)\bB[\d-]+[^\W]", "éb1-2x ab1x", &["b1-2x"]),
            (r"(?a:\w)\w", "éé aé", &["aé"]),
            (r"\101[\60-\71]\040\0", "A5 \0", &["A5 \0"]),
            (r"(a)\1", "aa", &["a"]),
        ];
        for (source, text, expected) in cases {
            let found: Result<Vec<_>, _> = Pattern::new(source).unwrap().extract(text).collect();
            assert_eq!(found.unwrap(), *expected, "{source}");
        }
        assert!(Pattern::new("(a").unwrap_err().to_string().contains("parenthesis"));
    }

    #[test]
    fn replaces_like_python() {
        let replace = |source, text, with| Pattern::new(source).unwrap().replace_all(text, with);
        assert_eq!(replace("(a)(?P<x>b)", "ab ab", r"\g<x>\1$1\\").unwrap(), r"ba$1\ ba$1\");
        assert_eq!(replace("x*", "éxd", "-").unwrap(), "-é--d-");
        assert_eq!(replace("a", "a", r"\1").unwrap_err().to_string(), "the pattern has no group `1`");
    }

    #[test]
    fn replacing_each_match_with_itself_changes_nothing() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces =
            ["a", "é", "(", ")", "[", "]", "{", "}", "2", ",", "*", "+", "?", "\\", "$", "|", "(?=", "-", "\n"];
        for _ in 0..400 {
            let (source, text) = (soup(&mut rng, &pieces, 6), soup(&mut rng, &pieces, 10));
            if let Ok(pattern) = Pattern::new(&source) {
                assert_eq!(pattern.replace_all(&text, r"\g<0>").unwrap(), text, "{source}");
            }
        }
    }
}
