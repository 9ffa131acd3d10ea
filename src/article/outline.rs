//! A page as a run of text blocks, and the elements that hold them.

use std::ops::Range;

use crate::document::{Node, NodeId, attribute_hides};
use crate::markdown::{self, Role};

/// A paragraph, a heading, a list item, a table row: text that stands between two block boundaries.
#[derive(Clone)]
pub struct Block {
    /// Where it is in [`Outline::text`].
    pub text: Range<usize>,
    pub first_node: NodeId,
    pub last_node: NodeId,
    /// The innermost holder of all its text.
    pub holder: usize,
    /// The kinds of element around its first text.
    pub within: Kinds,
    /// 1 to 6, or 0 outside a heading.
    pub heading: u8,
    pub counts: Counts,
}

/// Lengths are in bytes, which suits scripts whose every character is a word or a syllable.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub length: u32,
    pub linked: u32,
    pub bold: u32,
    pub italic: u32,
    pub code: u32,
    pub links: u32,
    pub fragment_links: u32,
    /// This and `controls` count from the end of the block before.
    pub images: u32,
    pub controls: u32,
}

/// An element with text in it.
pub struct Holder<'d> {
    pub node: Node<'d>,
    /// The root is its own parent.
    pub parent: usize,
    pub depth: u32,
    pub class: &'d str,
    /// Its `id`, `role`, `itemprop` and test id.
    pub labels: [&'d str; 4],
    /// Its own kind.
    pub kind: Kinds,
    /// The blocks that lie wholly inside it.
    pub blocks: Range<usize>,
}

/// A set of the kinds of element that tell something about the text inside them.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Kinds(u32);

macro_rules! kinds {
    ($($kind:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($kind),* }

        impl Kinds {
            $(pub const $kind: Kinds = Kinds(1 << Bit::$kind as u32);)*
            pub const ALL: &[Kinds] = &[$(Kinds::$kind),*];
        }
    };
}

kinds!(MAIN ARTICLE NAV HEADER FOOTER ASIDE FORM DIALOG FIGURE QUOTE DETAILS PARAGRAPH LIST ITEM DEFINITIONS TERM DATA_TABLE PRE
    BUTTON TIME LINK BOLD ITALIC CODE HIDDEN ARIA_HIDDEN NOSCRIPT);

impl Kinds {
    pub fn has(self, any: Kinds) -> bool {
        self.0 & any.0 != 0
    }

    pub const fn or(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    fn of(element: Node<'_>, role: Role, aria_role: &str) -> Self {
        let by_aria = match aria_role {
            "main" => Self::MAIN,
            "navigation" | "menu" | "menubar" => Self::NAV,
            "banner" => Self::HEADER,
            "contentinfo" => Self::FOOTER,
            "complementary" => Self::ASIDE,
            "dialog" | "alertdialog" => Self::DIALOG,
            "button" | "tab" => Self::BUTTON,
            _ => Self::default(),
        };
        by_aria.or(match role {
            Role::Quote => Self::QUOTE,
            Role::ListItem => Self::ITEM,
            Role::DefinitionList => Self::DEFINITIONS,
            Role::Term => Self::TERM,
            Role::BulletList | Role::NumberedList => Self::LIST,
            Role::Table if !markdown::is_for_layout(element) => Self::DATA_TABLE,
            Role::Preformatted => Self::PRE,
            Role::Button => Self::BUTTON,
            Role::Strong => Self::BOLD,
            Role::Emphasis => Self::ITALIC,
            Role::Code => Self::CODE,
            _ => match element.name() {
                "p" => Self::PARAGRAPH,
                "main" => Self::MAIN,
                "article" => Self::ARTICLE,
                "nav" => Self::NAV,
                "header" => Self::HEADER,
                "footer" => Self::FOOTER,
                "aside" => Self::ASIDE,
                "form" => Self::FORM,
                "dialog" => Self::DIALOG,
                "figure" => Self::FIGURE,
                "details" => Self::DETAILS,
                "time" => Self::TIME,
                "noscript" => Self::NOSCRIPT,
                _ => Self::default(),
            },
        })
    }
}

pub struct Outline<'d> {
    /// The blocks' text, end to end.
    pub text: String,
    pub blocks: Vec<Block>,
    /// In document order, so a parent comes before its children. The first is the root.
    pub holders: Vec<Holder<'d>>,
}

impl<'d> Outline<'d> {
    pub fn of(root: Node<'d>) -> Self {
        let text = String::with_capacity(root.document().source().len().min(16 << 10));
        let outline = Outline { text, blocks: Vec::new(), holders: Vec::new() };
        let (open, counts, gap, texts_seen, shallowest) = Default::default();
        let mut reader = Reader { outline, open, counts, gap, texts_seen, shallowest };
        reader.element(root, Around::default());
        reader.end_block();

        reader.outline.link_holders();
        reader.outline
    }

    /// Takes out a run of blocks, which makes a shorter page to train on.
    pub fn remove(&mut self, run: Range<usize>) {
        self.blocks.drain(run);
        self.holders.iter_mut().for_each(|holder| holder.blocks = 0..0);
        self.link_holders();
    }

    fn link_holders(&mut self) {
        let cover = |range: &mut Range<usize>, inner: Range<usize>| {
            if !inner.is_empty() {
                let is_first = range.start == range.end;
                *range = if is_first { inner } else { range.start.min(inner.start)..range.end.max(inner.end) };
            }
        };
        for (at, block) in self.blocks.iter().enumerate() {
            cover(&mut self.holders[block.holder].blocks, at..at + 1);
        }
        for at in (1..self.holders.len()).rev() {
            let (parent, blocks) = (self.holders[at].parent, self.holders[at].blocks.clone());
            cover(&mut self.holders[parent].blocks, blocks);
        }
    }

    pub fn text_of(&self, block: &Block) -> &str {
        &self.text[block.text.clone()]
    }

    /// For each holder, what `step` makes of it and of its parent's result. The root gets `outermost`.
    pub fn inherit<T: Copy>(&self, outermost: T, mut step: impl FnMut(T, usize, &Holder<'d>) -> T) -> Vec<T> {
        let mut results = Vec::with_capacity(self.holders.len());
        results.push(outermost);
        for (at, holder) in self.holders.iter().enumerate().skip(1) {
            results.push(step(results[holder.parent], at, holder));
        }
        results
    }
}

#[derive(Clone, Copy, Default)]
struct Around {
    holder: usize,
    depth: u32,
    kinds: Kinds,
    heading: u8,
}

/// What separates the next text from the last, weakest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    #[default]
    None,
    Space,
    Line,
    Cell,
}

struct Reader<'d> {
    outline: Outline<'d>,
    open: Option<Block>,
    counts: Counts,
    gap: Gap,
    texts_seen: usize,
    /// The outermost holder that the walk has come back to since the open block began. Its index is the lowest.
    shallowest: usize,
}

impl<'d> Reader<'d> {
    fn element(&mut self, node: Node<'d>, outer: Around) {
        let role = Role::of(node);
        match role {
            Role::Silent => {
                self.counts.controls += u32::from(matches!(node.name(), "input" | "select" | "textarea"));
                return;
            }
            Role::Image => return self.counts.images += 1,
            Role::Break if self.gap == Gap::Line => return self.end_block(),
            Role::Break => return self.gap = self.gap.max(Gap::Line),
            _ => {}
        }
        let (mut holder, href) = describe(node, role, outer);
        let is_cell = outer.kinds.has(Kinds::DATA_TABLE) && matches!(node.name(), "td" | "th");
        if role == Role::Button && outer.heading > 0 && self.open.is_some() {
            return;
        }
        let is_loose_button = role == Role::Button && outer.heading == 0 && !outer.kinds.has(Kinds::PARAGRAPH);
        let is_block = (role.is_block() && !is_cell) || is_loose_button;
        let is_hidden_inline = !role.is_block() && holder.kind.has(Kinds::HIDDEN.or(Kinds::ARIA_HIDDEN));
        if outer.depth > 0 && is_hidden_inline && markdown::is_invisible(node) {
            return;
        }
        if let Some(href) = href {
            if markdown::is_anchor_sign(node, href) {
                return;
            }
            // Documentation links each heading to itself.
            if outer.heading == 0 || !href.starts_with('#') {
                holder.kind = holder.kind.or(Kinds::LINK);
            }
        }

        let at = self.outline.holders.len();
        let heading = if let Role::Heading(level) = role { level } else { outer.heading };
        let around = Around { holder: at, depth: outer.depth + 1, kinds: outer.kinds.or(holder.kind), heading };
        self.outline.holders.push(holder);
        if is_block {
            self.end_block();
        } else if is_cell {
            self.gap = Gap::Cell;
        } else if role == Role::Button {
            self.gap = self.gap.max(Gap::Space);
        }
        let texts_before = self.texts_seen;
        match role {
            Role::Preformatted => self.code(node, around),
            Role::Formula if let Some(tex) = markdown::tex_source(node) => self.text(node, &tex, around),
            _ => self.children(node, around),
        }
        if self.texts_seen == texts_before {
            self.outline.holders.truncate(at.max(1));
        } else if let Some(href) = href {
            self.counts.links += 1;
            self.counts.fragment_links += u32::from(href.starts_with('#'));
        }
        self.shallowest = self.shallowest.min(outer.holder);
        if is_block {
            self.end_block();
        }
    }

    fn children(&mut self, parent: Node<'d>, around: Around) {
        let mut previous = None;
        for child in parent.children() {
            let before = previous.replace(child);
            if child.is_element() {
                let may_touch = self.gap == Gap::None && self.open.is_some() && !around.kinds.has(Kinds::CODE);
                if may_touch && before.is_some_and(|first| markdown::are_separate_labels(first, child)) {
                    self.gap = Gap::Space;
                }
                self.element(child, around);
            } else if let Some(text) = child.as_text() {
                self.text(child, &text, around);
            }
        }
    }

    fn code(&mut self, pre: Node<'d>, around: Around) {
        let code = markdown::code_text(pre);
        let is_line_numbers = pre.ancestors().take(2).any(markdown::is_line_number);
        if !code.trim().is_empty() && !is_line_numbers {
            let start = self.outline.text.len();
            self.outline.text.push_str(&code);
            self.extend_block(pre, start, around);
        }
    }

    fn text(&mut self, node: Node<'d>, text: &str, around: Around) {
        let is_blank = |c: char| c.is_whitespace() || c == '\u{200b}' || c == '\u{feff}';
        let from_word = text.trim_ascii_start().trim_start_matches(is_blank);
        if from_word.len() < text.len() {
            self.gap = self.gap.max(Gap::Space);
        }
        let words = from_word.trim_ascii_end().trim_end_matches(is_blank);
        if words.is_empty() {
            return;
        }
        let out = &mut self.outline.text;
        let start = out.len();
        if self.open.is_some() {
            out.push_str(["", " ", "\n", "\t"][self.gap as usize]);
        }
        push_collapsed(out, words);
        self.extend_block(node, start, around);
        self.gap = if words.len() < from_word.len() { Gap::Space } else { Gap::None };
    }

    /// Adds the text from `start` on to the open block, or opens one.
    fn extend_block(&mut self, node: Node<'d>, start: usize, around: Around) {
        let end = self.outline.text.len();
        if self.open.is_none() {
            self.shallowest = around.holder;
        }
        let block = self.open.get_or_insert(Block {
            text: start..end,
            first_node: node.id(),
            last_node: node.id(),
            holder: around.holder,
            within: around.kinds,
            heading: around.heading,
            counts: Counts::default(),
        });
        block.text.end = end;
        block.last_node = node.descendants().next_back().unwrap_or(node).id();
        block.holder = self.shallowest;
        let length = (end - start) as u32;
        let inside = |kind| if around.kinds.has(kind) { length } else { 0 };
        self.counts.length += length;
        self.counts.linked += inside(Kinds::LINK);
        self.counts.bold += inside(Kinds::BOLD);
        self.counts.italic += inside(Kinds::ITALIC);
        self.counts.code += inside(Kinds::CODE);
        self.texts_seen += 1;
    }

    fn end_block(&mut self) {
        self.gap = Gap::None;
        if let Some(block) = self.open.take() {
            self.outline.blocks.push(Block { counts: std::mem::take(&mut self.counts), ..block });
        }
    }
}

/// Reads an element's attributes in one pass. Also gives a link's `href`.
fn describe<'d>(node: Node<'d>, role: Role, outer: Around) -> (Holder<'d>, Option<&'d str>) {
    let (mut class, mut labels, mut href, mut kind) = ("", [""; 4], None, Kinds::default());
    for (name, value) in node.raw_attrs() {
        match name {
            "class" | "CLASS" => class = value,
            "href" | "HREF" if role == Role::Link => href = Some(value),
            "id" => labels[0] = value,
            "role" => labels[1] = value,
            "itemprop" => labels[2] = value,
            "data-testid" => labels[3] = value,
            "aria-hidden" if value == "true" => kind = kind.or(Kinds::ARIA_HIDDEN),
            _ if attribute_hides(name, value) => kind = kind.or(Kinds::HIDDEN),
            _ => {}
        }
    }
    if labels[1] == "tabpanel" {
        kind = Kinds::default();
    }
    let kind = kind.or(Kinds::of(node, role, labels[1]));
    (Holder { node, parent: outer.holder, depth: outer.depth, class, labels, kind, blocks: 0..0 }, href)
}

/// Appends trimmed text, with each run of white space as one space.
fn push_collapsed(out: &mut String, text: &str) {
    // Without branches, so that it is vectorised. 0xC2 starts a no-break space.
    let bytes = text.as_bytes();
    let is_odd = |a: u8, b: u8| (a < b' ') | (a == 0xC2) | ((a == b' ') & (b == b' '));
    if !bytes.iter().zip(&bytes[1..]).fold(false, |any, (a, b)| any | is_odd(*a, *b)) {
        return out.push_str(text);
    }
    for word in text.split_whitespace() {
        out.extend([word, " "]);
    }
    out.pop();
}
