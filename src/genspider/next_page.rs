//! Finds the link to a list's next page, and a selector that will find it on that page too.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::records::elements;
use super::selector_candidates::{self, classes, is_plain, quoted, regex};
use super::{earlier_elements, lineage};
use crate::document::{Document, Node};
use crate::parse::LinkBase;

/// Best first: `»` often means the last page when `›` is there too.
const ARROWS: [&str; 6] = ["›", ">", "→", "❯", "»", ">>"];

pub fn selector(document: &Document, page: &Url, base: &LinkBase) -> Option<String> {
    let target = |link: Node<'_>| {
        let mut url = base.link(&link.attr("href")?).ok()?;
        url.set_fragment(None);
        // A manual's "next" leads to another chapter, not to more of the same.
        let is_numbered = url.query().is_some() || url.path().contains(|c: char| c.is_ascii_digit());
        (url.host() == page.host() && url != *page && is_numbered).then_some(url)
    };
    let links: Vec<_> = elements("a[href], link[rel=next]", document.root())
        .into_iter()
        .filter(|link| target(*link).is_some())
        .collect();
    let clues: [fn(Node<'_>) -> Vec<String>; 4] = [by_relation, by_class, by_wording, by_number];
    let by_arrow = ARROWS.iter().flat_map(|arrow| links.iter().filter(move |link| link.text() == *arrow));
    let candidates = clues.iter().flat_map(|clue| links.iter().map(move |link| (*link, clue(*link))));
    candidates.chain(by_arrow.map(|link| (*link, containing(*link)))).find_map(|(link, selectors)| {
        selectors.into_iter().find(|css| {
            let found = elements(css, document.root());
            found.contains(&link) && found.iter().all(|other| target(*other) == target(link))
        })
    })
}

fn by_relation(link: Node<'_>) -> Vec<String> {
    match link.attr("rel") {
        Some(rel) if rel.eq_ignore_ascii_case("next") => vec![format!("{}[rel=next]", link.name())],
        Some(rel) if rel.split(' ').any(|word| word == "next") => vec![format!("{}[rel~=next]", link.name())],
        _ => Vec::new(),
    }
}

fn by_class(link: Node<'_>) -> Vec<String> {
    let says_next =
        |name: &String| is_plain(name) && super::names::snake_case(name).split('_').any(|word| word == "next");
    let mut selectors = Vec::new();
    for element in lineage(link).take(2) {
        let ending = if element == link { "" } else { " a" };
        for class in classes(element).into_iter().filter(says_next) {
            selectors.push(match selector_candidates::classify(&class) {
                selector_candidates::ClassKind::Hashed(name) => {
                    format!("{}[class*={name}]{ending}", selector_candidates::tag(element))
                }
                _ => format!("{}.{class}{ending}", selector_candidates::tag(element)),
            });
        }
        selectors.extend(element.attr("id").map(String::from).filter(says_next).map(|id| format!("#{id}{ending}")));
    }
    selectors
}

fn by_wording(link: Node<'_>) -> Vec<String> {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?ix)^\W*(?:go\ to\ )?(?:next|older|more|load\ more|weiter|nächste|(?:page\ )?suivante?|siguiente|successiv[ao]|avanti
            |volgende|próxim[ao]|seguinte|далее|следующая|вперёд|下一页|下一頁|次へ|次のページ|다음)
            (?:\ (?:page|posts|entries|results|seite|pagina|página|страница))?\W*$",
        )
    });
    let labels = ["aria-label", "title"].into_iter().filter_map(|name| {
        let value = link.attr(name).filter(|value| NEXT.is_match(value))?;
        Some(format!("a[{name}={}]", quoted(&value)?))
    });
    labels.chain(if NEXT.is_match(&link.text()) { containing(link) } else { Vec::new() }).collect()
}

/// Selectors for a link by its text: anywhere, and inside each named element around it.
fn containing(link: Node<'_>) -> Vec<String> {
    let text = link.text();
    let words = text.trim_matches(|c: char| !c.is_alphanumeric());
    let Some(text) = quoted(if words.is_empty() { &text } else { words }) else { return Vec::new() };
    let own = format!("a:contains({text})");
    // A title on another page may contain the same word, so the pager's own name comes first.
    containers(link).map(|container| format!("{container} {own}")).chain([own.clone()]).collect()
}

fn containers(element: Node<'_>) -> impl Iterator<Item = String> {
    let named = lineage(element).skip(1).take(3).flat_map(|above| selector_candidates::named_hooks(above, false));
    named.filter(|hook| hook.cost <= 2 || hook.css == "nav").map(|hook| hook.css)
}

/// In a row of page numbers, the link after the one that is marked as current.
fn by_number(link: Node<'_>) -> Vec<String> {
    let Ok(number) = link.text().parse::<u32>() else { return Vec::new() };
    let entry = link.parent().filter(|parent| parent.name() == "li").unwrap_or(link);
    let Some(current) =
        earlier_elements(entry).next().filter(|before| before.text().parse().ok() == number.checked_sub(1))
    else {
        return Vec::new();
    };
    let own_classes = classes(entry);
    let marks = classes(current)
        .into_iter()
        .filter(|class| is_plain(class) && !own_classes.contains(class))
        .map(|class| format!(".{class}"));
    let others = [
        current.attr("aria-current").map(|_| "[aria-current]".to_owned()),
        (current.name() != entry.name()).then(|| selector_candidates::tag(current).to_owned()),
        (entry != link && elements("a", current).is_empty()).then(|| "li:not(:has(a))".to_owned()),
    ];
    let step = if entry == link { "a" } else { "li a" };
    let after_mark = marks.chain(others.into_iter().flatten()).map(|mark| format!("{mark} + {step}"));
    after_mark
        .flat_map(|own| {
            containers(entry).map(|container| format!("{container} {own}")).chain([own.clone()]).collect::<Vec<_>>()
        })
        .collect()
}
