//! Blocks as lines, each behind the markers of the quotes and list items around it.

use std::mem;

/// Deeper quotes and lists are flattened: each level adds to every line, and parsers give up on them too.
const MAX_NESTING: usize = 16;

/// A quote or a list item. Nothing is written for it until it has content.
struct Container {
    /// What starts its first line; `None` once that is written.
    marker: Option<String>,
    is_quote: bool,
    width: usize,
}

#[derive(Default)]
pub struct Lines {
    out: String,
    containers: Vec<Container>,
    /// The next block needs no blank line before it.
    is_tight: bool,
}

impl Lines {
    pub fn depth(&self) -> usize {
        self.containers.len()
    }

    /// How much has been written.
    pub fn len(&self) -> usize {
        self.out.len()
    }

    pub fn open_quote(&mut self) {
        self.open("> ".to_owned(), true);
    }

    pub fn open_item(&mut self, marker: String) {
        self.open(marker, false);
    }

    fn open(&mut self, marker: String, is_quote: bool) {
        if self.depth() < MAX_NESTING {
            self.containers.push(Container { width: marker.len(), marker: Some(marker), is_quote });
        }
    }

    /// Closes the containers that were opened since `depth` was this.
    pub fn close_to(&mut self, depth: usize) {
        self.containers.truncate(depth);
    }

    /// Whether the innermost container is a list item.
    pub fn is_in_item(&self) -> bool {
        self.containers.last().is_some_and(|container| !container.is_quote)
    }

    /// Whether the next block would be the first of its container, or of all.
    pub fn is_at_start(&self) -> bool {
        self.containers.last().map_or(self.out.is_empty(), |container| container.marker.is_some())
    }

    /// Says whether the next block may follow the last with no blank line, as list items do.
    pub fn set_tight(&mut self, is_tight: bool) {
        self.is_tight = is_tight && self.depth() < MAX_NESTING;
    }

    pub fn block(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if !mem::take(&mut self.is_tight) && !self.out.is_empty() {
            self.line("", self.containers.iter().take_while(|container| container.marker.is_none()).count());
        }
        text.split('\n').for_each(|line| self.line(line, self.depth()));
    }

    fn line(&mut self, text: &str, depth: usize) {
        let start = self.out.len();
        for container in &mut self.containers[..depth] {
            match container.marker.take() {
                Some(marker) => self.out.push_str(&marker),
                None if container.is_quote => self.out.push_str("> "),
                None => self.out.extend(std::iter::repeat_n(' ', container.width)),
            }
        }
        if text.is_empty() {
            self.out.truncate(start + self.out[start..].trim_end().len());
        }
        self.out.extend([text, "\n"]);
    }

    pub fn finish(mut self) -> String {
        self.out.pop();
        self.out
    }
}
