//! The ways in which a selector can name an element, and how likely each is to outlast a redesign.

use super::class_names::{ClassKind, looks_random};
use super::page::Element;
use super::text::{has_digit, is_plain, quoted, stem, words};
use crate::document::Query;

/// Attributes that exist to say what an element means.
pub const MEANINGFUL_ATTRIBUTES: [&str; 9] = [
    "itemprop",
    "property",
    "data-testid",
    "data-test-id",
    "data-test",
    "data-qa",
    "data-cy",
    "data-field",
    "data-label",
];
/// How many ancestors may lend their name to a selector.
const ANCHORS: usize = 6;
/// How many selectors are tried for an element.
const MAX_CANDIDATES: usize = 200;
/// The cost of a class that the site's next build will not have.
pub const GENERATED: usize = 30;

/// A selector or a part of one. The lower its cost, the more a person would like it.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub css: String,
    pub cost: usize,
}

impl Candidate {
    pub fn new(css: impl Into<String>, cost: usize) -> Candidate {
        Candidate { css: css.into(), cost }
    }

    pub fn then(&self, combinator: &str, next: &Candidate) -> Candidate {
        Candidate::new(format!("{}{combinator}{}", self.css, next.css), self.cost + next.cost)
    }
}

/// A simple selector that does not depend on an element's position.
pub struct Mark {
    pub selector: Candidate,
    test: Test,
}

enum Test {
    Any,
    Tag(String),
    Class(String),
    PartOfClass(String),
    Attribute(String, Option<String>),
    /// An attribute, and how its value starts.
    Prefix(String, String),
}

impl Mark {
    /// Those of an element, starting with its tag.
    pub fn all_of(element: Element<'_>) -> Vec<Mark> {
        let mark = |css: String, cost, test| Mark { selector: Candidate::new(css, cost), test };
        let tag = element.tag();
        // A spider file takes a selector with an unknown tag for a mistake.
        let is_known = is_plain(tag) && Query::css(tag).is_ok_and(|query| query.unknown_tag().is_none());
        let tag_cost = match tag {
            "body" | "html" => 12,
            "div" | "span" => 6,
            "p" | "li" | "td" | "b" | "i" | "ul" | "tr" | "tbody" | "small" | "strong" => 4,
            "h1" => 1,
            _ => 3,
        };
        let mut marks = vec![match is_known {
            true => mark(tag.to_owned(), tag_cost, Test::Tag(tag.to_owned())),
            false => mark("*".to_owned(), 12, Test::Any),
        }];
        for (name, value) in element.node().attrs().filter(|(name, _)| is_plain(name)).take(16) {
            let is_stable = !looks_random(&value);
            let is_meaningful = MEANINGFUL_ATTRIBUTES.contains(&&*name) || name == "name" && tag == "meta";
            let equals = Test::Attribute(name.to_string(), Some(value.to_string()));
            match if is_plain(&value) { Some(value.to_string()) } else { quoted(&value) } {
                Some(id) if name == "id" && is_stable && is_plain(&id) && !has_digit(&id) && !is_slug(&id, element) => {
                    marks.push(mark(format!("#{id}"), 2, equals));
                }
                Some(written) if is_meaningful && is_stable => {
                    marks.push(mark(format!("[{name}={written}]"), 2, equals))
                }
                Some(written) if matches!(&*name, "rel" | "role") => {
                    marks.push(mark(format!("[{name}={written}]"), 5, equals));
                }
                _ if (name == "id" || is_meaningful)
                    && let Some(stem) = stem(&value).filter(|stem| !looks_random(stem)) =>
                {
                    marks.push(mark(format!("[{name}^={stem}]"), 5, Test::Prefix(name.to_string(), stem.to_owned())));
                }
                _ if name.starts_with("data-") && !looks_random(&name) && !name.starts_with("data-v-") => {
                    marks.push(mark(format!("[{name}]"), 6, Test::Attribute(name.to_string(), None)));
                }
                _ => {}
            }
        }
        for class in element.classes().filter(|class| is_plain(&class.name)).take(12) {
            let whole = |cost| mark(format!(".{}", class.name), cost, Test::Class(class.name.clone()));
            match &class.kind {
                ClassKind::Meaningful if class.is_a_state() => marks.push(whole(6)),
                ClassKind::Meaningful => marks.push(whole(2)),
                ClassKind::Hashed(name) => {
                    marks.extend([
                        mark(format!("[class*={name}]"), 4, Test::PartOfClass(name.clone())),
                        whole(GENERATED),
                    ]);
                }
                ClassKind::Styling => marks.push(whole(9)),
                ClassKind::Generated => marks.push(whole(GENERATED)),
            }
        }
        marks
    }

    pub fn matches(&self, element: Element<'_>) -> bool {
        match &self.test {
            Test::Any => true,
            Test::Tag(tag) => element.tag() == tag,
            Test::Class(name) => element.classes().any(|class| class.name == *name),
            Test::PartOfClass(part) => element.classes().any(|class| class.name.contains(part)),
            Test::Prefix(name, start) => element.node().attr(name).is_some_and(|value| value.starts_with(start)),
            Test::Attribute(name, wanted) => {
                element.node().attr(name).is_some_and(|value| wanted.as_ref().is_none_or(|wanted| value == *wanted))
            }
        }
    }

    pub fn is_tag(&self) -> bool {
        matches!(self.test, Test::Any | Test::Tag(_))
    }
}

/// Whether an id is made from the heading with which its element starts, and so is another on the next page.
fn is_slug(id: &str, element: Element<'_>) -> bool {
    let heading = element.subtree().take(3).find(|inner| inner.is_heading() && inner.text_length() < 200);
    heading.is_some_and(|heading| (heading == element || heading.tag() == "h1") && words(heading.text()) == words(id))
}

/// The element's name as a type selector.
pub fn tag(element: Element<'_>) -> &str {
    &element.marks()[0].selector.css
}

/// The element just before this one and its text, if that is a label such as a row's heading.
pub fn label(element: Element<'_>) -> Option<(Element<'_>, &str)> {
    let before = element.previous().filter(|before| (1..60).contains(&before.text_length()))?;
    let is_label = match before.tag() {
        // The first cell of a wide row, and a term in a glossary, are values themselves.
        "th" => before.parent().is_some_and(|row| row.children().count() == 2),
        "dt" | "label" => true,
        _ => before.text().ends_with(':') || before.is_called(&["label", "key"]) && before.position() == 0,
    };
    is_label.then(|| (before, before.text().trim_end_matches([':', ' '])))
}

/// The label with which an element's own text starts, as in `Price: $5`.
pub fn inner_label(element: Element<'_>) -> Option<&str> {
    let text = Some(element).filter(|element| element.text_length() < 200)?.text();
    let (label, _) = text.split_once(": ")?;
    (label.len() <= 24 && !has_digit(label) && !element.is_heading() && element.tag() != "a").then_some(label)
}

/// Selectors that tell an element from its siblings: by a label, by a neighbour or by counting.
fn by_place(element: Element<'_>) -> Vec<Candidate> {
    let own = tag(element);
    let mut candidates = vec![position(element)];
    // A column may be a `th` in some rows and a `td` in others.
    candidates
        .extend(element.is_cell().then(|| Candidate::new(format!("*:nth-child({})", element.position() + 1), 12)));
    if let Some(before) = element.previous() {
        let neighbours = before.marks().iter().map(|mark| &mark.selector).filter(|selector| selector.cost <= 3);
        candidates.extend(neighbours.map(|neighbour| neighbour.then(" + ", &Candidate::new(own, 5))));
        if element.later().all(|later| later.tag() != element.tag()) {
            candidates.push(Candidate::new(format!("{own}:last-of-type"), 10));
        }
    }
    if let Some((before, text)) = label(element)
        && let Some(text) = quoted(text)
    {
        candidates.push(Candidate::new(format!("{}:contains({text}) + {own}", tag(before)), 3));
    }
    if let Some(text) = inner_label(element).and_then(quoted) {
        let cheapest = element.marks().iter().map(|mark| &mark.selector).filter(|selector| selector.cost <= 6);
        candidates
            .extend(cheapest.map(|own| Candidate::new(format!("{}:contains({text})", own.css), own.cost.min(4) + 2)));
    }
    candidates
}

fn position(element: Element<'_>) -> Candidate {
    match tag(element) {
        tag @ ("td" | "th" | "li" | "*") => Candidate::new(format!("{tag}:nth-child({})", element.position() + 1), 7),
        tag => {
            let number = element.earlier().filter(|other| other.tag() == tag).count() + 1;
            Candidate::new(format!("{tag}:nth-of-type({number})"), 9)
        }
    }
}

/// An element's marks, alone and in pairs. One that has a word of the `field`'s name in it is cheaper.
fn by_name(element: Element<'_>, field: &[String]) -> Vec<Candidate> {
    let (own, marks) = (tag(element), &element.marks()[1..]);
    let mut candidates = vec![element.marks()[0].selector.clone()];
    for (number, Mark { selector, .. }) in marks.iter().enumerate() {
        let is_apt = !field.is_empty() && words(&selector.css).iter().any(|word| field.contains(word));
        let cost = selector.cost - usize::from(is_apt);
        candidates
            .extend([Candidate::new(&selector.css, cost), Candidate::new(format!("{own}{}", selector.css), cost + 2)]);
        let others = marks[..number].iter().take(3).filter(|_| number < 5);
        candidates.extend(others.map(|other| other.selector.then("", &Candidate::new(&selector.css, cost + 2))));
    }
    candidates
}

/// Selectors for an element inside `top`, cheapest first. The last resort goes by positions alone, and always finds it.
pub fn inside<'p>(element: Element<'p>, top: Element<'p>, field: &str) -> Vec<Candidate> {
    let mut own = [by_name(element, &words(field)), by_place(element)].concat();
    own.sort_by_key(|candidate| candidate.cost);
    let mut all = own.clone();
    if element.parent() == Some(top) {
        all.extend(own.iter().map(|own| Candidate::new(format!("> {}", own.css), own.cost + 2)));
    }
    // The dearest are kept above, where they stand alone. In every combination they would crowd out the others.
    own.truncate(8);
    for (distance, ancestor) in element.path_in(top).enumerate().skip(1).take(ANCHORS) {
        let marks = ancestor.marks().iter().map(|mark| mark.selector.clone());
        for anchor in marks.chain(by_place(ancestor)) {
            all.extend(own.iter().map(|own| anchor.then(" ", own)));
            if distance == 1 {
                all.extend(own.iter().map(|own| anchor.then(" > ", own)));
            }
        }
    }
    all.sort_by_key(|candidate| candidate.cost);
    let mut kept = 0;
    all.retain(|candidate| {
        kept += 1;
        kept <= MAX_CANDIDATES || !candidate.css.contains(' ')
    });
    all.push(exact_path(element, top));
    all.sort_by_key(|candidate| candidate.cost);
    all
}

/// The way down from `top` to an element by positions alone, as in `> div:nth-of-type(2) > p:nth-of-type(1)`.
pub fn exact_path<'p>(element: Element<'p>, top: Element<'p>) -> Candidate {
    let below_top = element.path_in(top).take_while(|step| step.tag() != "html");
    let mut steps: Vec<String> = below_top.map(|step| format!("> {}", position(step).css)).collect();
    steps.reverse();
    Candidate::new(steps.join(" "), 16 + 9 * steps.len())
}
