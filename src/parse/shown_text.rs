//! An element's text for the readers of numbers and dates, which must know where its markup parts the digits.
//!
//! As plain text, `$19<sup>99</sup>` is `$1999`, and `<b>2024</b><i>9:57</i>` is `20249:57`.

use std::borrow::Cow;
use std::collections::HashSet;

use super::ConversionError;
use super::digits::{RAISED_DIGITS, ends_with_digit, split_digits, starts_with_digit};
use super::number::{NumberError, SEAM};
use crate::document::Node;

/// What the classes of an element that holds a price's cents have in them.
const CENTS_CLASSES: [&str; 5] = ["cent", "fraction", "decimal", "penny", "sup"];

/// One text node, as [`Node::text`] writes it.
struct Piece<'d, 't> {
    node: Node<'d>,
    text: &'t str,
    follows_space: bool,
}

/// The text nodes of `element` that are not blank or hidden. `text` is its [`Node::text`].
fn pieces<'d, 't>(element: Node<'d>, mut text: &'t str) -> Vec<Piece<'d, 't>> {
    let (mut pieces, mut hidden, mut follows_space) = (Vec::new(), None::<Node>, false);
    for node in element.descendants() {
        hidden = hidden.filter(|outer| outer.contains(node)).or_else(|| node.is_hidden().then_some(node));
        if !node.is_text() || node.parent().is_some_and(|parent| matches!(parent.name(), "script" | "style")) {
            continue;
        }
        // Only white space differs between a node's own text and its part of the element's.
        let Some(last) = node.raw_text().chars().filter(|c| !c.is_whitespace()).count().checked_sub(1) else {
            continue;
        };
        let mut visible = text.char_indices().filter(|(_, c)| !c.is_whitespace());
        let own;
        (own, text) = text.split_at(visible.nth(last).map_or(text.len(), |(at, c)| at + c.len_utf8()));
        follows_space |= own.starts_with(' ');
        if hidden.is_none() {
            pieces.push(Piece { node, text: own.trim_start(), follows_space: std::mem::take(&mut follows_space) });
        }
    }
    pieces
}

/// Writes each piece with `write`, which gets the one before it. An element that shows nothing gives its whole text.
fn rewritten(element: Node, write: impl Fn(&mut String, &Piece, &Piece)) -> String {
    let text = element.text();
    if element.descendants().len() < 2 {
        return text;
    }
    let pieces = pieces(element, &text);
    let Some(first) = pieces.first() else { return text };
    let mut out = first.text.to_owned();
    pieces.windows(2).for_each(|pair| write(&mut out, &pair[0], &pair[1]));
    out
}

impl Piece<'_, '_> {
    fn write(&self, out: &mut String) {
        out.extend([if self.follows_space { " " } else { "" }, self.text]);
    }

    /// Whether nothing but a comment parts the two, or they are the single digits of a counter.
    fn continues(&self, previous: &Self) -> bool {
        let siblings = std::iter::successors(previous.node.next_sibling(), |node| node.next_sibling());
        let is_same_run = siblings.take(4).take_while(|node| !node.is_element()).any(|node| node == self.node);
        is_same_run || (previous.text.len() == 1 && self.text.len() == 1 && !self.is_raised())
    }

    fn is_raised(&self) -> bool {
        self.node.ancestors().take(2).any(|outer| outer.name() == "sup")
    }

    fn has_cents_class(&self) -> bool {
        let classes = self.node.parent().and_then(|parent| parent.attr("class")).unwrap_or_default().to_lowercase();
        CENTS_CLASSES.iter().any(|part| classes.contains(part))
    }
}

/// The text without that of descendants which are `hidden` or `display: none`.
pub fn visible_text(element: Node) -> String {
    if element.descendants().any(Node::is_hidden) && pieces(element, &element.text()).is_empty() {
        return String::new();
    }
    rewritten(element, |out, _, piece| piece.write(out))
}

/// The visible text, with cents and other raised digits as superscripts, and [`SEAM`] where digits only seem to join.
pub fn number_text(element: Node) -> String {
    rewritten(element, |out, previous, piece| {
        let (digits, after) = split_digits(piece.text);
        let follows_digit = ends_with_digit(out);
        let follows_mark = out.strip_suffix(['.', ',']).is_some_and(ends_with_digit) && !piece.follows_space;
        let is_first = || !out.contains(|c: char| c.is_ascii_digit());
        if digits.is_empty() || follows_mark || is_first() || piece.continues(previous) {
            return piece.write(out);
        }
        let may_be_cents = digits.len() == 2 && !after.contains(|c: char| c.is_alphanumeric() || c == '%');
        if piece.is_raised() || (may_be_cents && ((follows_digit && !piece.follows_space) || piece.has_cents_class())) {
            out.extend(digits.bytes().map(|digit| RAISED_DIGITS[usize::from(digit - b'0')]));
            return out.push_str(after);
        }
        // The space between two blocks is no group mark.
        let is_spaced_in_source =
            || previous.node.raw_text().ends_with(char::is_whitespace) || !starts_with_digit(&piece.node.raw_text());
        match piece.follows_space {
            false if follows_digit => out.extend([SEAM].into_iter().chain(piece.text.chars())),
            true if follows_digit && digits.len() == 3 && !is_spaced_in_source() => {
                out.extend([' ', SEAM].into_iter().chain(piece.text.chars()));
            }
            _ => piece.write(out),
        }
    })
}

/// Whether `found`, which is a part of the element's plain text, runs digits together that its markup keeps apart.
pub fn joins_digits(element: Node, found: &str) -> bool {
    if element.descendants().len() < 2 {
        return false;
    }
    let (mut parted, mut was_raised) = (String::new(), false);
    for c in number_text(element).chars() {
        let lowered =
            RAISED_DIGITS.iter().position(|raised| *raised == c).and_then(|at| char::from_digit(at as u32, 10));
        parted.extend((lowered.is_some() && !was_raised).then_some(SEAM).into_iter().chain([lowered.unwrap_or(c)]));
        was_raised = lowered.is_some();
    }
    found.split(|c: char| !c.is_ascii_digit()).any(|run| !parted.contains(run))
}

/// The runs of digits that a page's plain text has only because markup is left out, as `1999` for `19<sup>99</sup>`.
#[derive(Default)]
pub struct JoinedDigits(HashSet<String>);

impl JoinedDigits {
    pub fn of(root: Node) -> Self {
        let (mut runs, mut previous) = (HashSet::new(), None::<(Node, Cow<str>)>);
        for node in root.descendants() {
            let Some(text) = node.as_text() else {
                previous = previous.filter(|_| !node.is_block());
                continue;
            };
            if let Some((before, before_text)) = previous.filter(|_| starts_with_digit(&text)) {
                let whole = &before_text[before_text.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
                let piece = |node, text| Piece { node, text, follows_space: false };
                let ends_block = || before.ancestors().take_while(|outer| !outer.contains(node)).any(Node::is_block);
                if !whole.is_empty() && !piece(node, &text).continues(&piece(before, &before_text)) && !ends_block() {
                    runs.insert([whole, split_digits(&text).0].concat());
                }
            }
            previous = Some((node, text));
        }
        if !runs.is_empty() {
            // One that the source has as it is may come from there.
            root.document().source().split(|c: char| !c.is_ascii_digit()).for_each(|run| _ = runs.remove(run));
        }
        Self(runs)
    }

    /// Refuses a text whose number ends in such a run. Its group marks may have been taken out.
    pub fn check(&self, text: &str) -> Result<(), ConversionError> {
        const LONGEST_RUN: usize = 40;
        let ends_in_run =
            |run: &str| (run.len().saturating_sub(LONGEST_RUN)..run.len()).any(|at| self.0.contains(&run[at..]));
        match !self.0.is_empty() && text.split(|c: char| !c.is_ascii_digit()).any(ends_in_run) {
            true => Err(ConversionError::new(text, NumberError::Joined)),
            false => Ok(()),
        }
    }
}

/// The visible text, with a space where one element's digits or words run into the next one's.
pub fn date_text(element: Node) -> String {
    rewritten(element, |out, previous, piece| {
        let meets_digit = ends_with_digit(out) && starts_with_digit(piece.text);
        let joins_words = out.ends_with(char::is_alphabetic) && piece.text.starts_with(char::is_uppercase);
        if !piece.follows_space && (meets_digit || joins_words) && !piece.continues(previous) {
            out.push(' ');
        }
        piece.write(out);
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::{first, page};
    use super::{date_text, number_text, visible_text};

    #[test]
    fn markup_that_parts_digits_leaves_a_trace() {
        for (html, expected) in [
            ("$19<sup>99</sup>", "$19⁹⁹"),
            ("<sup>$</sup><b>19</b><span>99</span> each", "$19⁹⁹ each"),
            ("<div>303</div><div class=price__fraction>95</div>", "303⁹⁵"),
            ("19.<sup>99</sup>", "19.99"),
            ("€98<span>9% off</span>", "€98¦9% off"),
            ("<div>4</div><div>120 reviews</div>", "4 ¦120 reviews"),
            ("<b>1</b><b>2</b><b>3</b>", "123"),
            ("12<!-- -->34", "1234"),
            ("<i hidden>004</i>250<script>1</script>", "250"),
        ] {
            assert_eq!(number_text(first(&page(&format!("<main>{html}</main>")), "main")), expected);
        }
        let page = page("<p>By Ann<b>May 5, 2024</b><i>9:57 am</i></p><nav><i style='display: none'>x</i></nav>");
        assert_eq!(date_text(first(&page, "p")), "By Ann May 5, 2024 9:57 am");
        assert_eq!(visible_text(first(&page, "nav")), "");
    }
}
