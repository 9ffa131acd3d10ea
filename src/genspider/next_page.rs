//! Finds the link to a list's next page, and a selector that will find it on that page too.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::page::{Element, Page};
use super::selector_candidates::{Mark, tag};
use super::text::{quoted, regex, words};
use super::urls;

/// Best first: `»` often means the last page when `›` is there too.
const ARROWS: [&str; 6] = ["›", ">", "→", "❯", "»", ">>"];
/// A link that says one of these leads to another thing, not to more of the same.
const OTHER_THINGS: [&str; 13] = [
    "thread", "topic", "article", "post", "story", "product", "item", "chapter", "day", "week", "month", "year",
    "event",
];

pub struct NextPage {
    pub css: String,
    pub url: Url,
}

/// The link on the first of the `pages`. On the others, its selector must find their own next page or nothing.
pub fn find(pages: &[Page]) -> Option<NextPage> {
    let (page, others) = pages.split_first()?;
    let mut links = page.root().select("a[href], link[rel=next]");
    links.retain(|link| leads_on(*link));
    let clues: [fn(Element<'_>) -> Vec<String>; 4] = [by_relation, by_name, by_wording, by_number];
    let by_arrow = ARROWS.iter().flat_map(|arrow| links.iter().filter(move |link| link.text() == *arrow));
    let candidates = clues.iter().flat_map(|clue| links.iter().map(move |link| (*link, clue(*link))));
    candidates.chain(by_arrow.map(|link| (*link, containing(*link)))).find_map(|(link, selectors)| {
        let url = link.link()?;
        let css = selectors.into_iter().find(|css| {
            let found = page.root().select(css);
            let elsewhere =
                others.iter().filter(|other| other.url() != page.url()).flat_map(|other| other.root().select(css));
            found.contains(&link)
                && found.iter().filter_map(|other| other.link()).all(|other| other == url)
                && elsewhere.filter(|other| other.link().is_some_and(|to| to != *other.page.url())).all(leads_on)
        })?;
        Some(NextPage { css, url })
    })
}

fn leads_on(link: Element<'_>) -> bool {
    let wording = || [Some(link.text().to_owned()), link.attr("title"), link.attr("aria-label")].into_iter().flatten();
    let names_another_thing =
        || wording().any(|text| matches!(&words(&text)[..], [_, thing] if OTHER_THINGS.contains(&thing.as_str())));
    link.link().is_some_and(|to| urls::is_next_page(link.page.url(), &to)) && !names_another_thing()
}

fn by_relation(link: Element<'_>) -> Vec<String> {
    match link.attr("rel") {
        Some(rel) if rel.eq_ignore_ascii_case("next") => vec![format!("{}[rel=next]", link.tag())],
        Some(rel) if rel.split(' ').any(|word| word == "next") => vec![format!("{}[rel~=next]", link.tag())],
        _ => Vec::new(),
    }
}

fn by_name(link: Element<'_>) -> Vec<String> {
    let says_next = |mark: &&Mark| words(&mark.selector.css).iter().any(|word| word == "next");
    let mut selectors = Vec::new();
    for element in link.lineage().take(2) {
        let ending = if element == link { "" } else { " a" };
        selectors.extend(
            element
                .marks()
                .iter()
                .filter(says_next)
                .map(|mark| format!("{}{}{ending}", tag(element), mark.selector.css)),
        );
    }
    selectors
}

fn by_wording(link: Element<'_>) -> Vec<String> {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x)^(?:go\ to\ (?:the\ )?)?(?:next|older|(?:load\ |show\ |view\ )?more|weiter|nächste|(?:page\ )?suivante?|siguiente
            |successiv[ao]|avanti|volgende|próxim[ao]|seguinte|далее|следующая|вперёд|下一页|下一頁|次へ|次のページ|다음)
            (?:\ [0-9]+)?(?:\ (?:page|posts|entries|results|products|items|articles|seite|pagina|página|страница))?$",
        )
    });
    let says_next = |text: &str| NEXT.is_match(&words(text).join(" "));
    let labels = ["aria-label", "title"].into_iter().filter_map(|name| {
        let value = link.attr(name).filter(|value| says_next(value))?;
        Some(format!("a[{name}={}]", quoted(&value)?))
    });
    let pictures = link.children().filter_map(|inner| {
        let value = inner.attr("alt").filter(|value| says_next(value))?;
        Some(format!("a:has([alt={}])", quoted(&value)?))
    });
    labels.chain(pictures).chain(if says_next(link.text()) { containing(link) } else { Vec::new() }).collect()
}

/// Selectors for a link by its text: inside each named element around it, and anywhere.
fn containing(link: Element<'_>) -> Vec<String> {
    // The number in `Next 20` is smaller before the last page.
    let wording = link.text().split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let wording = wording.trim_matches(|c: char| !c.is_alphanumeric());
    let Some(text) = quoted(if wording.is_empty() { link.text() } else { wording }) else { return Vec::new() };
    within_containers(link, format!("a:contains({text})"))
}

/// A title on another page may contain the same word, so the pager's own name comes first.
fn within_containers(element: Element<'_>, own: String) -> Vec<String> {
    let marks = element.lineage().skip(1).take(3).flat_map(Element::marks).map(|mark| &mark.selector);
    let named = marks.filter(|selector| selector.cost <= 2 || selector.css == "nav");
    named.map(|container| format!("{} {own}", container.css)).chain([own.clone()]).collect()
}

/// In a row of page numbers, the link after the one that is marked as current.
fn by_number(link: Element<'_>) -> Vec<String> {
    let Ok(number) = link.text().parse::<u32>() else { return Vec::new() };
    let entry = link
        .parent()
        .filter(|parent| matches!(parent.tag(), "li" | "td" | "span") && parent.text() == link.text())
        .unwrap_or(link);
    let Some(current) = entry.earlier().take(2).find(|before| before.text().parse().ok() == number.checked_sub(1))
    else {
        return Vec::new();
    };
    let marks_of = |element: Element<'_>, unlike: Element<'_>| {
        let own =
            element.marks()[1..].iter().filter(|mark| !mark.matches(unlike)).map(|mark| mark.selector.css.clone());
        own.chain(element.attr("aria-current").map(|_| "[aria-current]".to_owned())).collect::<Vec<_>>()
    };
    let (own, inner) = (tag(entry), current.children().next().filter(|_| entry != link));
    let mut marks = marks_of(current, entry);
    marks.extend(inner.into_iter().flat_map(|inner| marks_of(inner, link)).map(|mark| format!("{own}:has({mark})")));
    marks.extend((current.tag() != entry.tag()).then(|| tag(current).to_owned()));
    marks.extend((entry != link && current.select("a").is_empty()).then(|| format!("{own}:not(:has(a))")));
    let separator = entry.previous().filter(|before| *before != current).map(|before| format!("{} + ", tag(before)));
    let step = separator.unwrap_or_default() + &if entry == link { "a".to_owned() } else { format!("{own} a") };
    marks.into_iter().flat_map(|mark| within_containers(entry, format!("{mark} + {step}"))).collect()
}
