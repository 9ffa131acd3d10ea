//! The ways in which a selector can name an element, and how likely each is to outlast a redesign.

use std::sync::LazyLock;

use regex::Regex;

use super::{earlier_elements, lineage};
use crate::document::{Node, Query};

/// Attributes that exist to say what an element means.
const MEANINGFUL_ATTRIBUTES: [&str; 7] =
    ["itemprop", "property", "data-testid", "data-test", "data-qa", "data-cy", "data-field"];
/// How many ancestors may lend their name to a selector.
const ANCHORS: usize = 6;

/// Part of a selector. The lower its cost, the more a person would like it.
#[derive(Clone, Debug)]
pub struct Hook {
    pub css: String,
    pub cost: usize,
}

impl Hook {
    pub fn new(css: impl Into<String>, cost: usize) -> Hook {
        Hook { css: css.into(), cost }
    }

    pub fn then(&self, combinator: &str, next: &Hook) -> Hook {
        Hook::new(format!("{}{combinator}{}", self.css, next.css), self.cost + next.cost)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassKind<'c> {
    /// Says what the element is.
    Meaningful,
    /// A build tool's name with a hash on the end; this is the name.
    Hashed(&'c str),
    /// Says how the element looks, or what state it is in.
    Styling,
    /// Changes with each build of the site, or from record to record.
    Generated,
}

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

pub fn classify(class: &str) -> ClassKind<'_> {
    static HASHED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(_?[A-Za-z][\w-]*?[a-z]{3})(?:_{1,3}|--?)([\w-]{5,8})(?:_\d+)?$"));
    static TOOL: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:css|sc|jsx|svelte|astro|emotion|jss|ng|tw)-"));
    static STYLING: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x)^(?: (?:[mp][trblxyse]?|[whzdg]|col|row|gap|space|text|font|bg|border|rounded|shadow|flex|grid|items|justify
                |align|float|pull|offset|order|leading|tracking|min|max|overflow|object|line|is|has|btn|icon|fa|fw|fs|u)-.*
            | row|col|flex|grid|block|inline|hidden|relative|absolute|container|wrapper|inner|clearfix|left|right|center|bold
            | border|rounded|shadow|truncate|group|btn|active|current|selected|odd|even|first|last|small|large|span\d+ )$",
        )
    });
    if TOOL.is_match(class) {
        ClassKind::Generated
    } else if STYLING.is_match(class) {
        ClassKind::Styling
    } else if let Some((_, [name, hash])) = HASHED.captures(class).map(|parts| parts.extract())
        && looks_random(hash)
        && !looks_random(name)
        && hash.contains(char::is_alphabetic)
    {
        ClassKind::Hashed(name)
    } else if looks_random(class) {
        ClassKind::Generated
    } else {
        ClassKind::Meaningful
    }
}

/// Whether a name has digits or capitals where no word would.
fn looks_random(name: &str) -> bool {
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"\d[A-Za-z]|\d\d|[-_]\d|[a-z][A-Z]{2}[a-z]|[a-z][A-Z][a-z]?(?:[A-Z\d]|$)|^[a-z][A-Z]|[b-df-hj-np-tv-xz]{6}",
        )
    });
    RANDOM.is_match(name)
}

/// Whether a name can be written in a selector with no escapes.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
}

/// Text in quotes, if it is short and cannot be mistaken for anything else in a selector or a spider file.
pub fn quoted(text: &str) -> Option<String> {
    let is_safe = !text.contains(|c: char| c.is_control() || "\"'\\{}".contains(c));
    (is_safe && (1..=40).contains(&text.chars().count())).then(|| format!("\"{text}\""))
}

pub fn classes(element: Node<'_>) -> Vec<String> {
    element.attr("class").unwrap_or_default().split_ascii_whitespace().map(str::to_owned).collect()
}

/// The names that the page's authors gave an element.
pub fn given_names(element: Node<'_>) -> Vec<String> {
    let attributes = MEANINGFUL_ATTRIBUTES.iter().filter_map(|name| element.attr(name)).map(String::from);
    let classes = classes(element).into_iter().filter_map(|class| match classify(&class) {
        ClassKind::Meaningful => Some(class),
        ClassKind::Hashed(name) => Some(name.to_owned()),
        _ => None,
    });
    attributes.chain(classes).collect()
}

/// The element's name as a type selector, or `*` if a spider file would not accept it.
pub fn tag(element: Node<'_>) -> &str {
    let name = element.name();
    if is_plain(name) && Query::css(name).is_ok_and(|query| query.unknown_tag().is_none()) { name } else { "*" }
}

/// The text of the element just before this one, if that is a label such as a row's heading.
pub fn label(element: Node<'_>) -> Option<(Node<'_>, String)> {
    let before = earlier_elements(element).next()?;
    let text = before.text();
    let is_label = matches!(before.name(), "th" | "dt" | "label") || text.ends_with(':');
    is_label.then(|| (before, text.trim_end_matches([':', ' ']).to_owned()))
}

/// Hooks that do not depend on the element's position. With `with_tag`, a class comes with the tag before it.
pub fn named_hooks(element: Node<'_>, with_tag: bool) -> Vec<Hook> {
    let tag = tag(element);
    let prefix = if with_tag && !matches!(tag, "*" | "div" | "span") { tag } else { "" };
    let tag_cost = match tag {
        "*" | "body" | "html" => 12,
        "div" | "span" => 6,
        "p" | "li" | "td" | "b" | "i" | "ul" | "tr" | "tbody" | "small" | "strong" => 4,
        _ => 3,
    };
    let mut hooks = vec![Hook::new(tag, tag_cost)];
    if let Some(id) =
        element.attr("id").filter(|id| is_plain(id) && !looks_random(id) && !id.contains(|c: char| c.is_ascii_digit()))
    {
        hooks.push(Hook::new(format!("#{id}"), 2));
    }
    for (name, value) in element.attrs().filter(|(name, _)| is_plain(name)).take(16) {
        let is_meaningful = MEANINGFUL_ATTRIBUTES.contains(&&*name) || name == "name" && tag == "meta";
        match if is_plain(&value) { Some(value.to_string()) } else { quoted(&value) } {
            Some(written) if is_meaningful && !looks_random(&value) => {
                hooks.push(Hook::new(format!("{prefix}[{name}={written}]"), 2))
            }
            _ if name.starts_with("data-") && !looks_random(&name) => {
                hooks.push(Hook::new(format!("{prefix}[{name}]"), 5))
            }
            _ => {}
        }
    }
    for class in classes(element).iter().filter(|class| is_plain(class)).take(8) {
        hooks.push(match classify(class) {
            ClassKind::Meaningful => Hook::new(format!("{prefix}.{class}"), 2),
            ClassKind::Hashed(name) => Hook::new(format!("{prefix}[class*={name}]"), 4),
            ClassKind::Styling => Hook::new(format!("{prefix}.{class}"), 9),
            ClassKind::Generated => Hook::new(format!("{prefix}.{class}"), 30),
        });
    }
    hooks
}

/// Hooks that tell an element from its siblings: by a label, or by counting.
pub fn placed_hooks(element: Node<'_>) -> Vec<Hook> {
    let own = tag(element);
    let mut hooks = vec![position(element)];
    if let Some(before) = earlier_elements(element).next() {
        let neighbours = named_hooks(before, false).into_iter().filter(|hook| hook.cost <= 3);
        hooks.extend(neighbours.map(|hook| hook.then(" + ", &Hook::new(own, 5))));
    }
    if let Some((before, text)) = label(element)
        && let Some(text) = quoted(&text)
    {
        hooks.push(Hook::new(format!("{}:contains({text}) + {own}", tag(before)), 3));
    }
    hooks
}

pub fn position(element: Node<'_>) -> Hook {
    let earlier = earlier_elements(element);
    match tag(element) {
        tag @ ("td" | "th" | "li" | "*") => Hook::new(format!("{tag}:nth-child({})", earlier.count() + 1), 7),
        tag => Hook::new(format!("{tag}:nth-of-type({})", earlier.filter(|other| other.name() == tag).count() + 1), 9),
    }
}

/// Each of an element's `own` hooks alone, and under each hook of its nearest ancestors inside `top`. Cheapest first.
pub fn anchored(element: Node<'_>, own: &[Hook], top: Node<'_>) -> Vec<Hook> {
    let mut all = own.to_vec();
    for (distance, ancestor) in lineage(element).take_while(|node| *node != top).enumerate().skip(1).take(ANCHORS) {
        for anchor in named_hooks(ancestor, false).into_iter().chain(placed_hooks(ancestor)) {
            all.extend(own.iter().map(|hook| anchor.then(" ", hook)));
            if distance == 1 {
                all.extend(own.iter().map(|hook| anchor.then(" > ", hook)));
            }
        }
    }
    all.sort_by_key(|hook| hook.cost);
    all
}

/// The way down from `top` to an element by positions alone, as in `> div:nth-of-type(2) > p:nth-of-type(1)`.
pub fn exact_path(element: Node<'_>, top: Node<'_>) -> Hook {
    let below_top = lineage(element).take_while(|node| *node != top && node.name() != "html");
    let mut steps: Vec<String> = below_top.map(|node| format!("> {}", position(node).css)).collect();
    steps.reverse();
    Hook::new(steps.join(" "), 10 + 6 * steps.len())
}
