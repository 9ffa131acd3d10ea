//! Comparing, splitting and quoting the texts and names of a page.

use regex::Regex;

use crate::document::collapse_whitespace;

/// Compiles a pattern that is written in this module's source.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Text as a person would compare it: a style sheet may have changed its case, and they type plain quotes.
pub fn comparable(text: &str) -> String {
    let lower = collapse_whitespace(text).to_lowercase();
    if lower.is_ascii() {
        return lower;
    }
    lower.replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace(['\u{ad}', '\u{200b}', '\u{feff}'], "")
}

/// [`comparable`] with no spaces, since text that is copied from a browser has them in other places.
pub fn squeezed(text: &str) -> String {
    comparable(text).replace(' ', "")
}

/// Whether `wanted` is in `text`, and not as a piece of a longer word or number.
pub fn has_words(text: &str, wanted: &str) -> bool {
    let joins = |a: Option<char>, b: Option<char>| {
        a.zip(b).is_some_and(|(a, b)| {
            a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
        })
    };
    text.match_indices(wanted).any(|(at, _)| {
        !joins(text[..at].chars().next_back(), wanted.chars().next())
            && !joins(wanted.chars().next_back(), text[at + wanted.len()..].chars().next())
    })
}

/// The words of `productTitle`, `product-title` or `Product title`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

pub fn snake_case(name: &str) -> String {
    words(name).join("_")
}

/// Whether a name can be written in a selector with no escapes.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
}

/// Text in quotes, if it is short and cannot be mistaken for anything else in a selector or a spider file.
pub fn quoted(text: &str) -> Option<String> {
    let is_safe = !text.contains(|c: char| c.is_control() || "\"'\\{}".contains(c));
    (is_safe && (1..=40).contains(&text.chars().count())).then(|| format!("\"{text}\""))
}

/// What comes before the serial number in a name such as `post_message_4711`.
pub fn stem(name: &str) -> Option<&str> {
    let (stem, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let is_serial = rest.bytes().take_while(u8::is_ascii_digit).count() >= 3;
    (is_serial && stem.len() >= 4 && is_plain(stem)).then_some(stem)
}

pub fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}
