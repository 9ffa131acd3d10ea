//! One paragraph: text, code spans, images, and the links and emphasis around them.
//!
//! A mark is written only around what it holds, so white space moves out of it, an empty one vanishes, neighbours
//! merge, and one that spans several paragraphs is repeated in each.

use std::mem;
use std::rc::Rc;

use super::code::backticks;
use super::escape::{push_destination, push_text};

#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    Strong,
    Emphasis,
    Link(Rc<str>),
    /// An HTML element of this name.
    Tag(&'static str),
}

impl Mark {
    /// Its stars, and the tag to use where stars would not be read as emphasis.
    fn stars(&self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Strong => Some(("**", "strong")),
            Self::Emphasis => Some(("*", "em")),
            Self::Link(_) | Self::Tag(_) => None,
        }
    }
}

enum Piece {
    Text(String),
    Code(String),
    Image { alt: String, url: String },
    Break,
    Open(Mark),
    Close(Mark),
}

/// What separates the next content from the last.
#[derive(Clone, Copy, Default, PartialEq)]
enum Gap {
    #[default]
    None,
    Space,
    Break,
}

#[derive(Default)]
pub struct Paragraph {
    pieces: Vec<Piece>,
    /// The marks around the node that is being read, outermost first.
    wanted: Vec<Mark>,
    /// The marks that are open in `pieces`.
    open: Vec<Mark>,
    gap: Gap,
    /// How many more bytes of URLs may be written.
    url_budget: usize,
}

impl Paragraph {
    /// Past `url_budget`, links are plain text and images are left out.
    pub fn new(url_budget: usize) -> Self {
        Self { url_budget, ..Self::default() }
    }

    fn afford(&mut self, url: &str) -> bool {
        self.url_budget = self.url_budget.saturating_sub(url.len());
        self.url_budget > 0
    }

    /// Starts a mark, unless one of its kind is in force. If it returns true, call [`Paragraph::leave`] at its end.
    pub fn enter(&mut self, mark: Mark) -> bool {
        let is_same_kind = |outer: &Mark| *outer == mark || matches!((outer, &mark), (Mark::Link(_), Mark::Link(_)));
        let is_new = !self.wanted.iter().any(is_same_kind);
        self.wanted.extend(is_new.then_some(mark));
        is_new
    }

    pub fn leave(&mut self) {
        self.wanted.pop();
    }

    /// Adds text, or code, with its white space collapsed.
    pub fn text(&mut self, text: &str, is_code: bool) {
        let is_blank = |c: char| c.is_whitespace() || c.is_control();
        let mut rest = text;
        loop {
            let from_word = rest.trim_ascii_start().trim_start_matches(is_blank);
            if from_word.len() < rest.len() {
                self.space();
            }
            if from_word.is_empty() {
                return;
            }
            let end = match plain_length(from_word.as_bytes()) {
                0 => from_word.find(is_blank).unwrap_or(from_word.len()),
                length => length,
            };
            self.words(&from_word[..end], is_code);
            rest = &from_word[end..];
        }
    }

    fn words(&mut self, words: &str, is_code: bool) {
        if is_code
            && self.gap == Gap::Space
            && self.open == self.wanted
            && let Some(Piece::Code(code)) = self.pieces.last_mut()
        {
            code.push(' ');
            self.gap = Gap::None;
        }
        self.prepare();
        match (self.pieces.last_mut(), is_code) {
            (Some(Piece::Text(last)), false) | (Some(Piece::Code(last)), true) => last.push_str(words),
            (_, false) => self.pieces.push(Piece::Text(words.to_owned())),
            (_, true) => self.pieces.push(Piece::Code(words.to_owned())),
        }
    }

    /// Keeps the code that comes next apart from a code span that stands a space before it.
    pub fn start_code(&mut self) {
        if matches!(self.pieces.last(), Some(Piece::Code(_))) && self.gap == Gap::Space && self.open == self.wanted {
            self.pieces.push(Piece::Text(String::new()));
        }
    }

    pub fn image(&mut self, alt: String, url: String) {
        if self.afford(&url) {
            self.prepare();
            self.pieces.push(Piece::Image { alt, url });
        }
    }

    pub fn space(&mut self) {
        if self.gap == Gap::None {
            self.gap = Gap::Space;
        }
    }

    pub fn line_break(&mut self) {
        self.gap = Gap::Break;
    }

    pub fn ends_in_break(&self) -> bool {
        self.gap == Gap::Break
    }

    /// Brings the open marks in line with the wanted ones, with the gap between those that close and those that open.
    fn prepare(&mut self) {
        let shared = self.open.iter().zip(&self.wanted).take_while(|(open, wanted)| open == wanted).count();
        if shared < self.open.len() {
            self.pieces.extend(self.open.drain(shared..).rev().map(Piece::Close));
        }
        match (mem::take(&mut self.gap), self.pieces.last_mut()) {
            (Gap::None, _) | (_, None) => {}
            (Gap::Space, Some(Piece::Text(last))) => last.push(' '),
            (Gap::Space, _) => self.pieces.push(Piece::Text(" ".to_owned())),
            (Gap::Break, _) => self.pieces.push(Piece::Break),
        }
        for at in shared..self.wanted.len() {
            let mark = self.wanted[at].clone();
            if matches!(&mark, Mark::Link(url) if !self.afford(url)) {
                break;
            }
            self.open.push(mark.clone());
            self.pieces.push(Piece::Open(mark));
        }
    }

    /// Ends the paragraph and gives its Markdown, with `line_break` for each break. The wanted marks stay in force.
    pub fn take(&mut self, line_break: &str, starts_line: bool) -> String {
        self.gap = Gap::None;
        if self.pieces.is_empty() {
            return String::new();
        }
        self.pieces.extend(self.open.drain(..).rev().map(Piece::Close));
        let mut out = String::new();
        // For each open emphasis, whether it was opened with stars.
        let mut starred = Vec::new();
        for (at, piece) in self.pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => {
                    let is_first = if out.is_empty() { starts_line } else { out.ends_with('\n') };
                    push_text(&mut out, text, is_first);
                }
                Piece::Code(code) => {
                    let (fence, pad) = (backticks(code, 1), if code.contains('`') { " " } else { "" });
                    out.extend([&fence, pad, code, pad, &fence]);
                }
                Piece::Image { alt, url } => {
                    out.push_str("![");
                    push_text(&mut out, alt, false);
                    out.push(']');
                    push_destination(&mut out, url);
                }
                Piece::Break => out.push_str(line_break),
                Piece::Open(Mark::Link(_)) => {
                    if out.ends_with('!') {
                        out.insert(out.len() - 1, '\\');
                    }
                    out.push('[');
                }
                Piece::Close(Mark::Link(url)) => {
                    out.push(']');
                    push_destination(&mut out, url);
                }
                Piece::Open(Mark::Tag(name)) => out.extend(["<", name, ">"]),
                Piece::Close(Mark::Tag(name)) => out.extend(["</", name, ">"]),
                Piece::Open(mark) => {
                    let (stars, tag) = mark.stars().unwrap_or_default();
                    let follows_stars = out.ends_with('*') && at > 0 && matches!(self.pieces[at - 1], Piece::Close(_));
                    let fits = !follows_stars && stars_fit(&self.pieces, at, mark, starred.contains(&true));
                    out.extend(if fits { ["", stars, ""] } else { ["<", tag, ">"] });
                    starred.push(fits);
                }
                Piece::Close(mark) => {
                    let (stars, tag) = mark.stars().unwrap_or_default();
                    out.extend(if starred.pop() == Some(true) { ["", stars, ""] } else { ["</", tag, ">"] });
                }
            }
        }
        self.pieces.clear();
        out
    }
}

/// How much of a text's start is ASCII words with one space between them, and so can be taken in one piece.
fn plain_length(text: &[u8]) -> usize {
    let is_plain = |pair: &[u8]| pair[0].is_ascii_graphic() || (pair[0] == b' ' && pair[1].is_ascii_graphic());
    let length = text.windows(2).take_while(|pair| is_plain(pair)).count();
    length + usize::from(text.get(length).is_some_and(u8::is_ascii_graphic))
}

/// What stands beside a run of stars, which decides whether CommonMark lets the run open or close emphasis.
#[derive(Clone, Copy, PartialEq)]
enum Neighbour {
    Space,
    Word,
    Punctuation,
    /// A symbol, on which parsers disagree.
    Unknown,
}

impl Neighbour {
    /// `pick` takes the nearest character of a text. Any other piece starts and ends with punctuation, as `<br>` does.
    fn of(piece: Option<&Piece>, pick: impl Fn(&str) -> Option<char>) -> Self {
        match piece {
            None => Self::Space,
            Some(Piece::Text(text)) => match pick(text) {
                None | Some(' ') => Self::Space,
                Some(c) if c.is_alphanumeric() => Self::Word,
                Some(c) if c.is_ascii_punctuation() || "«»。、，：；！？（）「」".contains(c) => {
                    Self::Punctuation
                }
                Some('\u{2010}'..='\u{2027}') => Self::Punctuation,
                Some(_) => Self::Unknown,
            },
            Some(_) => Self::Punctuation,
        }
    }
}

/// Whether stars are sure to be read as the `mark` that opens at `start`. They are not in `a**"b"**c`.
fn stars_fit(pieces: &[Piece], start: usize, mark: &Mark, is_inside_stars: bool) -> bool {
    use Neighbour::{Punctuation, Space, Word};
    let closes = |piece: &Piece| matches!(piece, Piece::Close(closed) if closed == mark);
    let end = start + pieces[start..].iter().position(closes).unwrap_or(0);
    let before = |at: usize| Neighbour::of(pieces[..at].last(), |text| text.chars().next_back());
    let after = |at: usize| Neighbour::of(pieces.get(at + 1), |text| text.chars().next());
    let joins_outer_stars = start > 0 && matches!(&pieces[start - 1], Piece::Open(outer) if outer.stars().is_some());
    let opens = match (before(start), after(start)) {
        (Space, _) | (Punctuation, Word) => true,
        _ if joins_outer_stars => true,
        // These runs could also close emphasis, and would if any were open.
        (Punctuation, _) | (_, Word) => !is_inside_stars,
        _ => false,
    };
    opens && (matches!(after(end), Space | Punctuation) || before(end) == Word)
}
