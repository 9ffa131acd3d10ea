//! What a class name says about its element, and whether the site's next build will still have it.

use std::sync::LazyLock;

use regex::Regex;

use super::text::{is_plain, regex, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClassKind {
    /// Says what the element is.
    Meaningful,
    /// A build tool's name with a hash on the end; this is the name.
    Hashed(String),
    /// Says how the element looks, or what state it is in.
    Styling,
    /// Changes with each build of the site, or from record to record.
    Generated,
}

pub struct Class {
    pub name: String,
    pub kind: ClassKind,
}

impl Class {
    pub fn new(name: &str) -> Class {
        Class { name: name.to_owned(), kind: classify(name) }
    }

    /// Whether it says something that is true of this record today, as `price--on-sale` and `instock` do.
    pub fn is_a_state(&self) -> bool {
        const STATES: [&str; 10] =
            ["sale", "instock", "outofstock", "available", "featured", "new", "has", "is", "with", "no"];
        self.name.contains("--") || words(&self.name).iter().any(|word| STATES.contains(&word.as_str()))
    }

    /// The part that the page's authors chose to say what the element is.
    pub fn given_name(&self) -> Option<&str> {
        match &self.kind {
            ClassKind::Meaningful => Some(&self.name),
            ClassKind::Hashed(name) => Some(name),
            ClassKind::Styling | ClassKind::Generated => None,
        }
    }
}

pub fn classify(class: &str) -> ClassKind {
    static HASHED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)^(_?[A-Za-z][\w-]*?[a-z]{3})(?:_{1,3}|--?)([\w-]{5,10})(?:_\d+)?$"));
    const TOOLS: &str = "css sc jsx svelte astro emotion jss ng tw";
    const STYLE_PREFIXES: &str = "m mt mr mb ml mx my ms me p pt pr pb pl px py ps pe w h z d g col row gap space text \
        font bg border rounded shadow flex grid items justify align float pull offset order leading tracking min max \
        overflow object line is has btn icon fa fw fs u small medium large top bottom left right opacity transition \
        duration cursor aspect self whitespace no hide hidden visible";
    const STYLES: &str = "row col flex grid block inline hidden relative absolute container wrapper inner clearfix left \
        right center bold border rounded shadow truncate group btn active current selected odd even first last small \
        large columns column grow shrink underline uppercase transition sans-serif serif normal italic";
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let prefix = class.split_once('-').map(|(prefix, _)| prefix);
    if prefix.is_some_and(|prefix| is_in(TOOLS, prefix)) {
        ClassKind::Generated
    } else if !is_plain(class) || is_in(STYLES, class) || prefix.is_some_and(|prefix| is_in(STYLE_PREFIXES, prefix)) {
        ClassKind::Styling
    } else if class.len() <= 7
        && class.contains(|c: char| c.is_ascii_uppercase())
        && words(class).iter().any(|word| word.len() < 3)
    {
        ClassKind::Generated
    } else if is_measure(class) {
        ClassKind::Styling
    } else if let Some((name, _)) = class.split_once("-sc-") {
        ClassKind::Hashed(name.to_owned())
    } else if !looks_random(class) {
        ClassKind::Meaningful
    } else if let Some((_, [name, hash])) = HASHED.captures(class).map(|parts| parts.extract())
        && looks_random(hash)
        && !looks_random(name)
        && hash.contains(char::is_alphabetic)
    {
        ClassKind::Hashed(name.to_owned())
    } else {
        ClassKind::Generated
    }
}

/// Whether a class is a few letters and a size, as `mb2`, `span4` and `f7-l` are.
fn is_measure(class: &str) -> bool {
    let (letters, rest) = class.split_at(class.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(class.len()));
    letters.len() <= 4
        && rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.len() <= 4
        && !rest[1..].starts_with(char::is_alphabetic)
}

/// Whether a name has digits or capitals where no word would.
pub fn looks_random(name: &str) -> bool {
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?-u)\d[A-Za-z]|\d\d|[-_]\d|[a-z][A-Z]{2}[a-z]|[a-z][A-Z][a-z]?(?:[A-Z\d]|$)|^[a-z][A-Z]|[b-df-hj-np-tv-xz]{6}",
        )
    });
    RANDOM.is_match(name)
}
