//! Finds the elements that repeat one another.

use foldhash::HashSet;

use super::class_names::ClassKind;
use super::page::{Element, Page};
use super::text::has_digit;

/// How many of the siblings after a record can belong to it, as a `dd` does to its `dt`.
const MAX_TRAILERS: usize = 4;
/// How many records a field's selector is tried on.
const SAMPLE_SIZE: usize = 120;
const COLUMN_NAMES: &str =
    "name title date time type description location address status category role position department country city";

/// Elements that play the same part in their pages, in document order.
#[derive(Clone)]
pub struct Records<'p> {
    pub members: Vec<Element<'p>>,
    set: HashSet<Element<'p>>,
    /// Whether most of them go on in the siblings after them.
    have_trailers: bool,
}

impl<'p> Records<'p> {
    pub fn new(members: Vec<Element<'p>>) -> Records<'p> {
        let set: HashSet<_> = members.iter().copied().collect();
        let have_trailers = have_trailers(&members, &set);
        Records { members, set, have_trailers }
    }

    /// Each page as one record.
    pub fn whole(pages: &'p [Page]) -> Records<'p> {
        Records::new(pages.iter().map(Page::root).collect())
    }

    /// An element and its like on all the pages.
    pub fn like(model: Element<'p>, pages: &'p [Page]) -> Records<'p> {
        let all = pages.iter().flat_map(|page| page.root().subtree());
        Records::new(
            all.filter(|other| *other == model || other.tag() == model.tag() && is_peer(model, *other)).collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn has(&self, element: Element<'p>) -> bool {
        self.set.contains(&element)
    }

    /// Members from all over the list.
    pub fn sample(&self) -> impl Iterator<Item = Element<'p>> + Clone {
        self.spread(SAMPLE_SIZE)
    }

    /// At most `count` members, evenly spaced.
    pub fn spread(&self, count: usize) -> impl Iterator<Item = Element<'p>> + Clone {
        let count = count.min(self.len());
        (0..count).map(move |number| self.members[number * self.len() / count])
    }

    /// A record, and any siblings after it that belong to it.
    pub fn parts(&self, record: Element<'p>) -> Vec<Element<'p>> {
        let later = record.later().skip_while(|next| record.tag() == "dt" && next.tag() == "dt");
        let trailers =
            later.take(if self.have_trailers { MAX_TRAILERS } else { 0 }).take_while(|next| !self.has(*next));
        std::iter::once(record).chain(trailers).collect()
    }

    /// The elements of a record, without those of any records that are nested in it, as replies are in a comment.
    pub fn contents(&self, record: Element<'p>) -> Vec<Element<'p>> {
        let is_nested = |element: Element<'p>| element != record && element.tag() == record.tag() && self.has(element);
        let parts = self.parts(record).into_iter();
        parts.flat_map(|part| part.walk(move |inner| inner.tag() != "svg" && !is_nested(inner))).collect()
    }

    pub fn text_length(&self, record: Element<'p>) -> usize {
        self.parts(record).into_iter().map(Element::text_length).sum()
    }

    /// The members' parents, if each is the wrapper of just one member.
    pub fn wrappers(&self) -> Option<Records<'p>> {
        let wrappers = Records::new(self.members.iter().map(|member| member.parent()).collect::<Option<_>>()?);
        let first = *wrappers.members.first()?;
        let is_alike = |other: &Element<'p>| other.tag() == first.tag() && other.tag() != "body";
        (wrappers.set.len() == self.len() && wrappers.members.iter().all(is_alike)).then_some(wrappers)
    }
}

fn have_trailers<'p>(members: &[Element<'p>], set: &HashSet<Element<'p>>) -> bool {
    let trailers = |member: Element<'p>| {
        let siblings = member.later().take(MAX_TRAILERS).take_while(|next| !set.contains(next));
        siblings.filter(|trailer| trailer.text_length() > 0)
    };
    let Some(&first) = members.first() else { return false };
    let followed = members.iter().filter(|member| trailers(**member).next().is_some()).count();
    // A term may share its definition with the next term.
    let least_share = if first.tag() == "dt" { 0.3 } else { 0.75 };
    // Where each has a parent of its own, that parent is the record.
    let parents: HashSet<_> = members.iter().map(|member| member.parent()).collect();
    // The second rows of records that have two must not be joined to the first rows of the next.
    let before = first.earlier().find(|before| before.text_length() > 0).zip(trailers(first).last());
    let is_out_of_step = first.tag() != "dt"
        && !first.is_heading()
        && before.is_some_and(|(before, last)| {
            are_styled_alike(before, last) && before.shape().likeness(last.shape()) > 0.6
        });
    followed > 1
        && followed as f64 > least_share * members.len() as f64
        && parents.len() * 4 <= members.len() * 3
        && !is_out_of_step
}

/// Whether `other`, which has the same tag, is a record of the same list as `model`.
fn is_peer(model: Element<'_>, other: Element<'_>) -> bool {
    let is_styled_alike = are_styled_alike(model, other);
    let likeness = || model.shape().likeness(other.shape());
    let is_peer = if have_like_paths(model, other) {
        let is_entry = matches!(model.tag(), "li" | "dt" | "tr") || model.is_heading();
        match is_styled_alike {
            true if is_entry && model.parent() == other.parent() && model.subtree().len() < 8 => true,
            true if model.tag() == "dt" => true,
            true => likeness() >= if model.is_named() { 0.25 } else { 0.4 },
            false => !model.shape().is_empty() && likeness() >= 0.7,
        }
    } else {
        // The first post of a thread, a reply and a featured article stand elsewhere, but are built the same way.
        is_styled_alike
            && (model.is_named() || model.tag() == "article" || model.subtree().len() > 8 && likeness() >= 0.8)
            && model.subtree().len() > 3
            && model.style().likeness(other.style()) >= 0.4
            && likeness() >= 0.55
            && other.region() <= model.region()
            && (model.tag() == "li" || !model.contains(other) && !other.contains(model))
    };
    let has_content = || other.text_length() > 0 || model.text_length() == 0;
    is_peer && has_content() && (model.tag() != "tr" || is_like_row(model, other)) && are_in_one_column(model, other)
}

/// Whether the elements around two are alike, all the way up.
pub fn have_like_paths(a: Element<'_>, b: Element<'_>) -> bool {
    let around = a.lineage().zip(b.lineage()).skip(1);
    a.depth() == b.depth()
        && around.take_while(|(a, b)| a != b && a.tag() != "body").all(|(a, b)| are_styled_alike(a, b))
}

/// Whether two elements have the same tag, and classes that do not set them apart.
pub fn are_styled_alike(a: Element<'_>, b: Element<'_>) -> bool {
    if a.tag() != b.tag() || a.style() == b.style() {
        return a.tag() == b.tag();
    }
    let is_only_styled = |element: Element<'_>| element.classes().all(|class| class.kind == ClassKind::Styling);
    match (a.names(), b.names()) {
        ([], []) => a.style().likeness(b.style()) > 0.0 || is_only_styled(a) && is_only_styled(b),
        (ours, theirs) => ours.iter().any(|name| theirs.contains(name)) || a.style().likeness(b.style()) >= 0.6,
    }
}

/// Unless a table is a grid of cards, the cells of a row hold different fields.
fn are_in_one_column<'p>(model: Element<'p>, other: Element<'p>) -> bool {
    let cell_of = |element: Element<'p>| {
        element.lineage().take(3).take_while(|step| step.tag() != "tr").find(|step| step.tag() == "td")
    };
    match cell_of(model).filter(|cell| cell.subtree().len() < 6).zip(cell_of(other)) {
        Some((ours, theirs)) => {
            ours.position() == theirs.position()
                && ours.parent().zip(theirs.parent()).is_some_and(|(a, b)| is_like_row(a, b))
        }
        None => true,
    }
}

fn is_like_row(model: Element<'_>, other: Element<'_>) -> bool {
    let (ours, theirs) = (model.children().count(), other.children().count());
    ours.abs_diff(theirs) * 3 <= ours && is_header_row(other) == is_header_row(model)
}

/// Whether a row names its table's columns, even if it is written with `td` like the others.
pub fn is_header_row(row: Element<'_>) -> bool {
    let filled = || row.children().filter(|cell| cell.text_length() > 0);
    if row.parent().is_some_and(|parent| parent.tag() == "thead") || filled().all(|cell| cell.tag() == "th") {
        return filled().next().is_some();
    }
    let below: Vec<_> =
        row.later().take(8).filter(|other| other.children().count() == row.children().count()).collect();
    let is_first = row.earlier().all(|title| title.children().count() < 2);
    if !is_first || below.len() < 2 || filled().any(|cell| cell.text_length() > 60) {
        return false;
    }
    let is_bold = |cell: Element<'_>| {
        let is_strong = |inner: Element<'_>| matches!(inner.tag(), "b" | "strong" | "th") || inner.is_heading();
        cell.subtree().any(|inner| is_strong(inner) && inner.text_length() == cell.text_length())
    };
    let is_marked = |row: Element<'_>| {
        let mut filled = row.children().filter(|cell| cell.text_length() > 0);
        let is_called_header = |element: Element<'_>| element.is_called(&["header", "head", "heading", "thead"]);
        is_called_header(row) || filled.all(|cell| is_bold(cell) || is_called_header(cell))
    };
    let is_usual_name = |cell: &Element<'_>| COLUMN_NAMES.split(' ').any(|name| cell.text().eq_ignore_ascii_case(name));
    // Words above a column of numbers or of links are its name.
    let has_data = |cell: Element<'_>| has_digit(cell.text()) || cell.subtree().any(|inner| inner.link().is_some());
    let names_a_column =
        |cell: Element<'_>| below.iter().all(|other| other.children().nth(cell.position()).is_some_and(has_data));
    is_marked(row) && !below.iter().all(|other| is_marked(*other))
        || !filled().any(has_data)
            && (filled().any(names_a_column) || filled().filter(is_usual_name).count() * 2 >= filled().count())
}

/// The row that names the columns of a row's table.
pub fn header_row(row: Element<'_>) -> Option<Element<'_>> {
    let table = row.lineage().take(3).find(|above| above.tag() == "table")?;
    let rows = table.subtree().filter(|other| other.tag() == "tr").take(4);
    rows.filter(|other| other.children().count() == row.children().count()).find(|other| is_header_row(*other))
}

/// Whether a row gives one property of the thing that its table describes.
pub fn is_property_row(row: Element<'_>) -> bool {
    row.children().map(Element::tag).eq(["th", "td"])
}
