//! Which row of a CSV file is its header: the first, unless something shows that to be a title.

use super::{MAX_TITLE_LINES, Row, commonest, is_url};

/// Names that mark a header in a table of nothing but text.
const USUAL_NAMES: [&str; 16] = [
    "id", "name", "url", "link", "title", "sku", "code", "zip", "city", "country", "email", "category", "keyword",
    "query", "date", "price",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    /// These two may name a column.
    Year,
    Date,
    /// A number or a URL.
    Datum,
}

fn kind(cell: &str) -> Kind {
    let is_figures = cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
    match cell.parse::<u16>() {
        Ok(1900..2100) => Kind::Year,
        _ if is_figures && cell.trim_start_matches('-').contains(['-', '/']) => Kind::Date,
        _ if is_figures || is_url(cell) => Kind::Datum,
        _ => Kind::Text,
    }
}

impl Row {
    fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.cells().map(kind)
    }

    fn has_usual_name(&self) -> bool {
        self.cells().any(|cell| USUAL_NAMES.iter().any(|name| name.eq_ignore_ascii_case(cell)))
    }

    fn has_phrase(&self) -> bool {
        self.cells().any(|cell| cell.contains(' '))
    }

    /// Whether a space follows each separator, as in `Doe, John`.
    fn is_spaced(&self) -> bool {
        self.width > 1 && self.record.iter().take(self.width).skip(1).all(|cell| cell.starts_with(' '))
    }

    /// Whether it reads like `Stores, March 2024` or `Exported:,2024-03-05`.
    fn is_note(&self) -> bool {
        let has_figures = self.kinds().any(|kind| kind != Kind::Text);
        (self.is_spaced() && (self.has_phrase() || has_figures)) || (self.record[0].ends_with(':') && has_figures)
    }

    fn is_data(&self, below: &[Row]) -> bool {
        let next = below.iter().take(1).flat_map(Row::kinds);
        self.kinds().any(|kind| kind == Kind::Datum) || self.kinds().zip(next).any(|(a, b)| a == b && a != Kind::Text)
    }

    /// Whether it has a name over a column of mostly figures or URLs, or a name that headers usually have.
    fn heads(&self, below: &[Row]) -> bool {
        let differs = |(at, own): (usize, Kind)| {
            let column = below.iter().filter_map(|row| row.cells().nth(at)).map(kind);
            column.filter(|kind| *kind != own && *kind != Kind::Text).count() * 2 > below.len()
        };
        !self.is_data(below) && (self.has_usual_name() || self.kinds().enumerate().any(differs))
    }
}

/// Whether the first of `rows` is a row like the next, with a number or a URL in the same place.
pub(super) fn is_missing(rows: &[Row]) -> bool {
    matches!(rows, [first, next, ..] if first.kinds().any(|kind| kind == Kind::Datum) && first.kinds().eq(next.kinds()))
}

/// How many rows are titles and notes above the header. The error is a row that may be the header or the first data.
pub(super) fn position(sample: &[Row]) -> Result<usize, &Row> {
    let (usual, _) = commonest(sample.iter().map(|row| row.width).filter(|width| *width > 1));
    let Some(first_full) = sample.iter().position(|row| row.width >= usual).filter(|_| usual > 0) else {
        return Ok(position_in_one_column(sample));
    };
    let heads = |at: usize| sample[at].heads(&sample[at + 1..]);
    // A title may happen to have as many commas as the table.
    let past_notes = sample.iter().position(|row| row.width >= usual && !row.is_note());
    let at = past_notes.filter(|at| *at <= MAX_TITLE_LINES && !sample[*at].is_spaced() && heads(*at));
    let at = at.unwrap_or(first_full);
    let (above, full, below) = (&sample[..at], &sample[at], &sample[at + 1..]);
    if above.is_empty() {
        return Ok(0);
    }
    // A header may lack its last names.
    let is_nearly_full =
        |row: &Row| row.width * 2 > usual && !row.is_note() && row.cells().skip(1).all(|cell| !cell.is_empty());
    if let Some(short) = above.iter().position(is_nearly_full).filter(|_| !full.follows_blank) {
        return Ok(short);
    }
    if heads(at) {
        return Ok(at);
    }
    if full.is_data(below) || full.is_spaced() || below.is_empty() {
        let widest =
            above.iter().enumerate().rev().max_by_key(|(_, row)| (!row.is_note(), row.record.len(), row.width));
        return Ok(widest.map_or(0, |(at, _)| at));
    }
    let is_title = full.follows_blank || above.iter().any(|row| row.cells().any(|cell| cell.split(' ').count() > 2));
    if is_title { Ok(at) } else { Err(full) }
}

/// In a single column, only the start of the data shows where the header is.
fn position_in_one_column(sample: &[Row]) -> usize {
    let is_text = |row: &Row| row.kinds().all(|kind| kind == Kind::Text);
    let first_data = sample.iter().take(MAX_TITLE_LINES + 2).position(|row| !is_text(row));
    let Some(at @ 1..) = first_data.and_then(|first| first.checked_sub(1)) else { return 0 };
    let (header, below) = (&sample[at], &sample[at + 1..]);
    let is_titled = sample[0].has_phrase() && (header.follows_blank || below[0].cells().any(is_url));
    if (is_titled || header.has_usual_name()) && !below.iter().any(is_text) { at } else { 0 }
}
