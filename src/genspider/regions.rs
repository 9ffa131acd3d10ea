//! Tells a page's own content from what surrounds it.

use super::page::Element;
use super::text::words;

const BOILERPLATE: &str = "nav navbar navigation menu megamenu submenu dropdown breadcrumb breadcrumbs footer sidebar \
    pagination pager cookie cookies consent modal drawer popup filter filters facet facets minicart toc navbox onetrust";
const SECONDARY: &str = "related recommended recommendation recommendations similar upsell upsells crosssell recently \
    carousel slider swiper slick splide faq faqs accordion testimonial testimonials references reflist trending";
/// How the heading of a [`Region::Secondary`] starts.
const SECONDARY_HEADINGS: [&str; 7] =
    ["related", "similar", "youmayalso", "youmightalso", "recentlyviewed", "recommendedfor", "customersalso"];
/// A name that starts with one of these describes a state, as `has-sidebar` does.
const STATES: [&str; 7] = ["has", "with", "no", "is", "without", "show", "hide"];

/// From the most likely to hold what a user wants to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    Content,
    /// Beside the point of the page, or not shown: related products, a carousel, questions and answers.
    Secondary,
    /// On every page of the site: menus, sidebars and the footer.
    Boilerplate,
}

impl Region {
    pub fn of(element: Element<'_>) -> Region {
        if matches!(element.tag(), "" | "html" | "body" | "main") {
            return Region::Content;
        }
        let around = element.parent().map_or(Region::Content, Element::region);
        if around == Region::Boilerplate {
            return around;
        }
        let own = declared(element);
        // Layout wrappers have names such as `sidebar-layout`, and hold the content too.
        let holds_the_content = || {
            let is_most = element.unlinked_length() * 3 > element.page.root().unlinked_length() * 2;
            let main = element.lineage().find(|above| above.tag() == "main");
            let is_most = is_most
                || main
                    .is_some_and(|main| element.subtree().len() * 2 > main.subtree().len() && element.tag() != "aside");
            is_most && element.tag() != "nav" || element.subtree().any(|inner| inner.tag() == "main")
        };
        if own > around && !holds_the_content() { own } else { around }
    }

    /// How much a list counts for being here.
    pub fn weight(self) -> f64 {
        match self {
            Region::Content => 1.0,
            Region::Secondary => 0.3,
            Region::Boilerplate => 0.05,
        }
    }
}

/// Whether an element is one section, under a heading such as "Related products".
fn is_headed_as_secondary(element: Element<'_>) -> bool {
    let Some(first) = element.children().take(3).find(|child| child.text_length() > 0) else { return false };
    let is_heading = |inner: &Element<'_>| inner.is_heading() && inner.tag() != "h1" && inner.unlinked_length() > 0;
    first.text_length() < 40
        && SECONDARY_HEADINGS.iter().any(|start| first.squeezed_text().starts_with(start))
        && first.subtree().take(3).any(|inner| is_heading(&inner))
        && first.later().all(|later| !later.is_heading())
}

fn declared(element: Element<'_>) -> Region {
    let is_in_record = || element.lineage().any(|above| matches!(above.tag(), "article" | "li" | "main" | "section"));
    match element.tag() {
        "nav" | "aside" | "head" | "select" | "template" | "noscript" | "dialog" => return Region::Boilerplate,
        "header" | "footer" if !is_in_record() => return Region::Boilerplate,
        _ => {}
    }
    // React sends the late parts of a page in hidden elements, and then moves them into place.
    let is_streamed = || element.attr("id").is_some_and(|id| id.starts_with("S:"));
    let is_aside = element.node().is_hidden() && !is_streamed() || is_headed_as_secondary(element);
    let mut region = if is_aside { Region::Secondary } else { Region::Content };
    let mut names = element.names().to_vec();
    names.extend(element.tag().contains('-').then(|| element.tag().to_owned()));
    for (name, value) in element.node().attrs() {
        match (&*name, &*value) {
            ("role", "navigation" | "banner" | "contentinfo" | "complementary" | "dialog" | "menu") => {
                return Region::Boilerplate;
            }

            ("id", id) => names.push(id.to_owned()),
            _ => {}
        }
    }
    let is_in = |list: &str, word: &String| list.split(' ').any(|listed| listed == word);
    for words in names.iter().map(|name| words(name)) {
        let (Some(first), Some(last)) = (words.first(), words.last()) else { continue };
        if words.iter().any(|word| STATES.contains(&word.as_str())) {
            continue;
        }
        // The footer of a card is no footer of the site.
        if is_in(BOILERPLATE, first) || is_in(BOILERPLATE, last) && (last != "footer" || first == "site") {
            return Region::Boilerplate;
        }
        if words.iter().any(|word| is_in(SECONDARY, word)) {
            region = Region::Secondary;
        }
    }
    region
}
