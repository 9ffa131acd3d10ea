//! Pure readers: text, JSON and markup to values. Their errors read as plain words, fit to show to the user.

mod app_state;
mod archive;
mod budget;
pub mod compression;
mod convert;
mod csv;
pub mod dates;
mod decimal;
mod digits;
mod form;
mod format;
pub mod json;
mod jsonld;
mod links;
mod microdata;
mod number;
mod pattern;
mod postback;
mod shown_text;
mod sitemap;
mod table;
#[cfg(test)]
mod testing;
mod url_list;
mod workbook;

pub use app_state::{AppStateError, app_state};
pub use archive::{ArchiveError, Member, MemberPattern};
pub use budget::OverBudget;
pub use convert::{Conversion, ConversionError, ConversionOptions, OptionError, Surroundings, TYPE_NAMES};
pub use csv::{CsvError, CsvOptions, Header, csv_rows, csv_table, find_column, list_lines};
pub use decimal::{Decimal, Rounding};
pub use form::{Click, FormError, Submission, submit_form};
pub use format::{Format, is_html};
pub use json::{JsonError, JsonQuery, JsonStep, QueryError};
pub use jsonld::jsonld;
pub use links::{LinkBase, NotALink};
pub use microdata::microdata;
pub use number::{Custom, Evidence, two_way_numbers};
pub use pattern::{Pattern, PatternError};
pub use postback::EVENT_TARGET;
pub use shown_text::JoinedDigits;
pub use sitemap::{SitemapEntry, sitemap};
pub use table::{TableLayout, html_table, table_layout};
pub use url_list::{ListedUrl, url_list};
pub use workbook::{SheetOptions, WorkbookError, sheet_as_csv};

/// Scraped text as an error shows it: quoted, with control codes escaped, and cut to a line's length.
fn quote(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
