//! The walk over an element.

use std::mem;

use url::Url;

use super::code::{self, backticks, code_text};
use super::elements::{self, Role};
use super::inline::{Mark, Paragraph};
use super::lines::Lines;
use super::table;
use crate::document::{Node, collapse_whitespace};
use crate::parse::{LinkBase, table_layout};

/// A list's numbers have at most nine digits.
const LARGEST_NUMBER: u32 = 999_999_999;
/// A long base URL, or a link around many paragraphs, is repeated many times. So the URLs in all may be only this
/// many bytes, and this many times the size of the page.
const URL_BUDGET: (usize, usize) = (4 << 20, 16);

/// Where text is going. All but `Blocks` must stay on one line.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Blocks,
    Heading,
    Term,
    Cell,
}

#[derive(Clone, Copy)]
struct List {
    role: Role,
    /// The depth of [`Lines`] outside its items.
    depth: usize,
    next_number: u32,
    /// The bullet, or what follows the number.
    sign: char,
    /// How much was written before it.
    start: usize,
}

pub struct Writer<'a> {
    base: Option<&'a LinkBase>,
    is_left_out: &'a dyn Fn(Node<'_>) -> bool,
    lines: Lines,
    paragraph: Paragraph,
    place: Place,
    is_in_code: bool,
    list: Option<List>,
    /// The list that ended last, and where.
    last_list: Option<(List, usize)>,
}

impl<'a> Writer<'a> {
    pub fn new(base: Option<&'a LinkBase>, is_left_out: &'a dyn Fn(Node<'_>) -> bool) -> Self {
        let (lines, paragraph, is_in_code, list, last_list) = Default::default();
        Self { base, is_left_out, lines, paragraph, place: Place::Blocks, is_in_code, list, last_list }
    }

    pub fn document(mut self, node: Node<'_>) -> String {
        self.paragraph = Paragraph::new(URL_BUDGET.0 + URL_BUDGET.1 * node.document().source().len());
        self.node(node);
        self.end_paragraph();
        self.lines.finish()
    }

    fn children(&mut self, parent: Node<'_>) {
        let mut previous = None;
        for child in parent.children() {
            if previous
                .replace(child)
                .is_some_and(|first| !self.is_in_code && elements::are_separate_labels(first, child))
            {
                self.paragraph.space();
            }
            if !(self.is_left_out)(child) {
                self.node(child);
            } else if Role::of(child).is_block() {
                self.end_paragraph();
            }
        }
    }

    fn node(&mut self, node: Node<'_>) {
        if let Some(text) = node.as_text() {
            return self.paragraph.text(&text, self.is_in_code);
        }
        let role = Role::of(node);
        if role.is_block() {
            self.end_paragraph();
            if self.place == Place::Blocks {
                self.block(node, role)
            } else {
                self.flattened(node, role)
            }
            self.end_paragraph();
        } else {
            self.inline(node, role);
        }
    }

    fn end_paragraph(&mut self) {
        match self.place {
            Place::Blocks => self.lines.block(&self.paragraph.take("  \n", true)),
            Place::Cell => self.paragraph.line_break(),
            Place::Heading | Place::Term => self.paragraph.space(),
        }
    }

    fn block(&mut self, node: Node<'_>, role: Role) {
        match role {
            Role::Heading(level) => self.heading(node, level),
            Role::Preformatted => self.fenced_code(node),
            Role::BulletList | Role::NumberedList | Role::DefinitionList => self.list(node, role),
            Role::ListItem => {
                self.next_item(node);
                self.children(node);
            }
            Role::Term => {
                self.next_item(node);
                let term = self.one_line(Place::Term, |writer| writer.marked(node, Mark::Strong));
                self.lines.block(&term);
            }
            Role::Quote => {
                let (depth, outer_list) = (self.lines.depth(), self.list.take());
                self.lines.open_quote();
                self.children(node);
                self.end_paragraph();
                self.lines.close_to(depth);
                self.list = outer_list;
            }
            Role::Table => self.table(node),
            // At the top it would read as front matter, and behind a bullet as one longer rule.
            Role::Rule if !self.lines.is_at_start() => self.lines.block("---"),
            _ if node.name() == "td" && code::is_line_number(node) => {}
            _ => self.children(node),
        }
    }

    /// A block inside a heading, a term or a cell.
    fn flattened(&mut self, node: Node<'_>, role: Role) {
        match role {
            Role::Preformatted => code_text(node).lines().for_each(|line| {
                self.paragraph.start_code();
                self.paragraph.text(line, true);
                self.end_paragraph();
            }),
            _ => self.children(node),
        }
    }

    fn inline(&mut self, node: Node<'_>, role: Role) {
        match role {
            Role::Silent => {}
            Role::Break if self.place == Place::Blocks && !self.paragraph.ends_in_break() => {
                self.paragraph.line_break()
            }
            Role::Break => self.end_paragraph(),
            Role::Link => self.link(node),
            Role::Image => self.image(node),
            Role::Strong | Role::Emphasis if self.is_in_code || self.place == Place::Term => self.children(node),
            Role::Strong => self.marked(node, Mark::Strong),
            Role::Emphasis => self.marked(node, Mark::Emphasis),
            Role::Tag(name) => self.marked(node, Mark::Tag(name)),
            Role::Code => self.in_code(|writer| writer.children(node)),
            Role::Formula => match elements::tex_source(node) {
                Some(tex) => self.in_code(|writer| writer.paragraph.text(&tex, true)),
                None => self.children(node),
            },
            Role::Quotation => {
                self.paragraph.text("“", self.is_in_code);
                self.children(node);
                self.paragraph.text("”", self.is_in_code);
            }
            Role::Button if is_beside_code(node) => {}
            Role::Button => {
                self.paragraph.space();
                self.children(node);
                self.paragraph.space();
            }
            _ => self.children(node),
        }
    }

    fn marked(&mut self, node: Node<'_>, mark: Mark) {
        let is_new = self.paragraph.enter(mark);
        self.children(node);
        if is_new {
            self.paragraph.leave();
        }
    }

    fn in_code(&mut self, write: impl FnOnce(&mut Self)) {
        let was_in_code = mem::replace(&mut self.is_in_code, true);
        if !was_in_code {
            self.paragraph.start_code();
        }
        write(self);
        self.is_in_code = was_in_code;
    }

    fn one_line(&mut self, place: Place, write: impl FnOnce(&mut Self)) -> String {
        self.place = place;
        write(self);
        self.place = Place::Blocks;
        self.paragraph.take("<br>", false)
    }

    fn heading(&mut self, node: Node<'_>, level: u8) {
        let mut text = self.one_line(Place::Heading, |writer| writer.children(node));
        // Hashes at the end, after a space, would be taken for the heading's closing signs.
        let kept = text.trim_end_matches('#');
        if kept.len() < text.len() && (kept.is_empty() || kept.ends_with(' ')) {
            text.insert(kept.len(), '\\');
        }
        if !text.is_empty() {
            self.lines.block(&format!("{} {text}", "#".repeat(level.into())));
        }
    }

    fn fenced_code(&mut self, pre: Node<'_>) {
        let text = code_text(pre);
        if !text.trim().is_empty() {
            let (fence, language) = (backticks(&text, 3), code::language(pre).unwrap_or_default());
            self.lines.block(&format!("{fence}{language}\n{text}\n{fence}"));
        }
    }

    fn list(&mut self, node: Node<'_>, role: Role) {
        let (depth, start) = (self.lines.depth(), self.lines.len());
        let [usual, other] = if role == Role::NumberedList { ['.', ')'] } else { ['-', '*'] };
        // Only another sign keeps a list apart from the one just before it. Definition lists may as well join.
        let would_join = self.last_list.is_some_and(|(last, end)| {
            (end, last.depth, last.sign, last.role) == (start, depth, usual, role) && !self.lines.is_at_start()
        });
        let sign = if would_join && role != Role::DefinitionList { other } else { usual };
        let list = List { role, depth, next_number: number(node, "start").unwrap_or(1), sign, start };
        let outer = self.list.replace(list);
        self.children(node);
        self.end_paragraph();
        self.lines.close_to(depth);
        self.list = outer;
        if self.lines.len() > start {
            self.last_list = Some((list, self.lines.len()));
        }
        if !self.lines.is_at_start() {
            self.lines.set_tight(false);
        }
    }

    /// An item stays open until the next, so that a definition, or a list that is not inside its `li`, nests under it.
    fn next_item(&mut self, item: Node<'_>) {
        let Some(list) = &mut self.list else { return };
        self.lines.close_to(list.depth);
        let number = number(item, "value").unwrap_or(list.next_number).min(LARGEST_NUMBER);
        list.next_number = number + 1;
        let is_numbered = list.role == Role::NumberedList;
        if !self.lines.is_at_start() {
            // A list can start right under a paragraph only with a bullet or a 1.
            let can_follow =
                self.lines.len() > list.start || (self.lines.is_in_item() && (!is_numbered || number == 1));
            self.lines.set_tight(can_follow && list.role != Role::DefinitionList);
        }
        self.lines.open_item(if is_numbered { format!("{number}{} ", list.sign) } else { format!("{} ", list.sign) });
    }

    fn table(&mut self, node: Node<'_>) {
        let layout = (!table::is_for_layout(node)).then(|| table_layout(node)).flatten();
        let Some(layout) = layout else { return self.children(node) };
        let is_left_out = self.is_left_out;
        for caption in node.children().filter(|child| child.name() == "caption" && !is_left_out(*child)) {
            self.node(caption);
        }
        let text = table::write(&layout, |cell| {
            let mut around = cell.ancestors().take_while(|outer| *outer != node);
            if is_left_out(cell) || around.any(is_left_out) {
                return String::new();
            }
            self.one_line(Place::Cell, |writer| writer.children(cell))
        });
        self.lines.block(&text);
    }

    fn link(&mut self, node: Node<'_>) {
        let Some(href) = node.attr("href") else { return self.children(node) };
        if elements::is_anchor_sign(node, &href) {
            return;
        }
        let is_to_itself = matches!(self.place, Place::Heading | Place::Term) && href.starts_with('#');
        match self.absolute(&href).filter(|_| !is_to_itself) {
            Some(url) => self.marked(node, Mark::Link(url.into())),
            None => self.children(node),
        }
    }

    fn image(&mut self, node: Node<'_>) {
        if let Some(url) = elements::image_source(node).and_then(|source| self.absolute(&source)) {
            self.paragraph.image(collapse_whitespace(&node.attr("alt").unwrap_or_default()), url);
        }
    }

    /// `None` for a link that would run code where the Markdown is shown.
    fn absolute(&self, link: &str) -> Option<String> {
        let mut url = match self.base.map_or_else(|| Url::parse(link).ok(), |base| base.resolve(link)) {
            Some(url) => url,
            None => return (self.base.is_none() && !link.contains(':')).then(|| link.trim().to_owned()),
        };
        // A relative link inherits the page's credentials. URLs that cannot have any refuse the change.
        _ = url.set_password(None).and(url.set_username(""));
        let is_safe = !matches!(url.scheme(), "javascript" | "vbscript" | "data");
        is_safe.then(|| url.into())
    }
}

fn number(node: Node<'_>, attribute: &str) -> Option<u32> {
    node.attr(attribute)?.trim().parse().ok()
}

/// Whether a button is one of those, such as "Copy", that stand by a block of code.
fn is_beside_code(button: Node<'_>) -> bool {
    let holds_code = |outer: Node| outer.children().take(8).any(|child| child.name() == "pre");
    button.ancestors().take(2).take_while(|outer| outer.name() == "div").any(holds_code)
}
