//! Pure readers: text, JSON and markup to values. Their errors are plain words, fit to show to the user.

mod archive;
mod budget;
mod convert;
mod csv;
pub mod dates;
mod decimal;
mod form;
mod format;
pub mod json;
mod jsonld;
mod links;
mod microdata;
mod number;
mod pattern;
mod sitemap;
mod table;
#[cfg(test)]
mod testing;
mod url_list;
mod workbook;

pub use archive::{ArchiveError, MemberPattern};
pub use convert::{Conversion, ConversionOptions, TYPE_NAMES};
pub use csv::{csv_rows, find_column, list_lines};
pub use decimal::{Decimal, Rounding};
pub use form::{Click, Submission, submit_form};
pub use format::Format;
pub use json::{JsonQuery, JsonStep};
pub use jsonld::jsonld;
pub use links::{LinkBase, NotALink};
pub use microdata::microdata;
pub use pattern::Pattern;
pub use sitemap::{SitemapEntry, sitemap};
pub use table::{TableLayout, html_table, table_layout};
pub use url_list::{ListedUrl, url_list};
pub use workbook::{WorkbookError, sheet_as_csv};

/// Scraped text as an error shows it: quoted, with control codes escaped, and cut to a line's length.
fn quote(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
