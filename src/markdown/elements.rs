//! What each HTML element means to a reader.

use std::borrow::Cow;

use crate::document::{Node, attribute_hides};

/// The part that an element plays in a page's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Holds nothing to read, as a script or a drop-down list.
    Silent,
    /// Its text runs on with the text around it.
    Inline,
    /// Its text starts a new paragraph.
    Block,
    Heading(u8),
    Quote,
    Preformatted,
    BulletList,
    NumberedList,
    ListItem,
    DefinitionList,
    Term,
    Table,
    Rule,
    Break,
    Link,
    Image,
    Strong,
    Emphasis,
    Code,
    /// Markdown has no sign for it and its meaning would be lost, so it stays an HTML tag of this name.
    Tag(&'static str),
    Quotation,
    Formula,
    Button,
}

impl Role {
    #[inline]
    pub fn of(element: Node<'_>) -> Self {
        match element.name() {
            "div" | "p" | "td" | "th" | "tr" | "dd" | "section" | "article" | "main" | "header" | "footer" | "nav"
            | "aside" | "figure" | "figcaption" | "form" | "fieldset" | "legend" | "address" | "details"
            | "summary" | "dialog" | "center" | "hgroup" | "search" | "caption" | "thead" | "tbody" | "tfoot"
            | "noscript" | "body" | "html" => Self::Block,
            "a" => Self::Link,
            "li" => Self::ListItem,
            "ul" | "menu" | "dir" => Self::BulletList,
            "ol" => Self::NumberedList,
            "dl" => Self::DefinitionList,
            "dt" => Self::Term,
            "img" => Self::Image,
            "br" => Self::Break,
            "hr" => Self::Rule,
            "h1" => Self::Heading(1),
            "h2" => Self::Heading(2),
            "h3" => Self::Heading(3),
            "h4" => Self::Heading(4),
            "h5" => Self::Heading(5),
            "h6" => Self::Heading(6),
            "b" | "strong" => Self::Strong,
            "i" | "em" | "dfn" | "var" => Self::Emphasis,
            "code" | "kbd" | "samp" | "tt" => Self::Code,
            "del" | "s" | "strike" => Self::Tag("del"),
            "sub" => Self::Tag("sub"),
            "sup" => Self::Tag("sup"),
            "q" => Self::Quotation,
            "math" => Self::Formula,
            "button" => Self::Button,
            "blockquote" => Self::Quote,
            "pre" | "xmp" | "listing" | "plaintext" => Self::Preformatted,
            "table" => Self::Table,
            "head" | "title" | "script" | "style" | "template" | "svg" | "canvas" | "iframe" | "embed" | "video"
            | "audio" | "select" | "datalist" | "textarea" | "input" | "noembed" | "noframes" | "rp" | "rt"
            | "annotation" | "annotation-xml" => Self::Silent,
            _ => Self::Inline,
        }
    }

    /// Whether the element's text stands apart from the text around it.
    #[inline]
    pub fn is_block(self) -> bool {
        use Role::*;
        matches!(self, Block | Heading(_) | Quote | Preformatted | Table | Rule)
            || matches!(self, BulletList | NumberedList | ListItem | DefinitionList | Term)
    }
}

/// Whether no reader sees this node. The panel of a tab is one click away, so it counts as seen.
pub fn is_invisible(node: Node<'_>) -> bool {
    let (mut is_hidden, mut is_decoration, mut is_tab) = (false, false, false);
    for (name, value) in node.raw_attrs() {
        is_hidden |= attribute_hides(name, value);
        is_decoration |= name == "aria-hidden" && value == "true";
        is_tab |= name == "role" && value == "tabpanel";
    }
    // On a block, `aria-hidden` often means only that a dialog is open over it.
    let is_icon = is_decoration && matches!(node.name(), "span" | "i");
    (is_hidden && !is_tab) || is_icon || node.name() == "noscript"
}

/// Whether this link is the `¶` or `#` by which documentation links to a heading.
pub fn is_anchor_sign(link: Node<'_>, href: &str) -> bool {
    let is_sign = |c: char| {
        c.is_whitespace() || matches!(c, '¶' | '#' | '§' | '🔗' | '⚓' | '\u{200b}' | '\u{e000}'..='\u{f8ff}')
    };
    let is_blank = |node: Node| {
        node.as_text().map_or(node.name() != "img", |text| text.trim() == "Permalink" || text.chars().all(is_sign))
    };
    href.contains('#') && link.descendants().all(is_blank)
}

/// Whether two elements that touch are two labels, which a style sheet sets apart, as in
/// `<span class=name>Tea</span><span class=price>$3</span>`.
pub fn are_separate_labels(first: Node<'_>, second: Node<'_>) -> bool {
    let is_label = |node: Node| matches!(node.name(), "span" | "a" | "time" | "label" | "small" | "button");
    let is_styled = |node: Node| node.name() != "span" || node.attr("class").is_some();
    // One letter is an initial, or part of an animation.
    let ends_word =
        |text: Cow<str>| text.chars().rev().take(2).filter(|c| c.is_alphanumeric() || ":%".contains(*c)).count() == 2;
    let starts_word =
        |text: Cow<str>| text.starts_with(|c: char| c.is_uppercase() || c.is_ascii_digit() || "$€£".contains(c));
    is_label(first)
        && is_label(second)
        && second.descendants().take(8).find_map(Node::as_text).is_some_and(starts_word)
        && first.descendants().rev().take(8).find_map(Node::as_text).is_some_and(ends_word)
        && (is_styled(first) || is_styled(second))
}

/// Where an image's file is. A lazy loader keeps that in a `data-` attribute, and a placeholder in `src`.
pub fn image_source(image: Node<'_>) -> Option<Cow<'_, str>> {
    let is_pixel =
        ["width", "height"].iter().all(|side| image.attr(side).is_some_and(|size| size == "1" || size == "0"));
    let is_file = |source: &Cow<str>| !source.trim().is_empty() && !source.trim_start().starts_with("data:");
    let first_of_set = || {
        let set = image.attr("srcset").or_else(|| image.attr("data-srcset"))?;
        Some(set.split_whitespace().next()?.trim_end_matches(',').to_owned().into()).filter(is_file)
    };
    let mut sources =
        ["data-src", "data-lazy-src", "data-original", "src"].into_iter().filter_map(|name| image.attr(name));
    sources.find(is_file).or_else(first_of_set).filter(|_| !is_pixel)
}

/// The TeX source of a MathML formula, if the page kept it.
pub fn tex_source(formula: Node<'_>) -> Option<String> {
    let is_tex = |node: &Node| node.name() == "annotation" && node.attr("encoding").is_some_and(|e| e.ends_with("tex"));
    formula.descendants().find(is_tex).map(Node::raw_text).or_else(|| Some(formula.attr("alttext")?.into_owned()))
}
