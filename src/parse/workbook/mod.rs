//! A sheet of an Excel workbook as CSV, so that one reader finds the header of both.

#[cfg(feature = "xlsx")]
mod cells;

#[cfg(feature = "xlsx")]
pub use self::cells::sheet_as_csv;
use super::ArchiveError;

/// Which sheet to read, and how much it may unpack to.
#[derive(Clone, Debug, PartialEq)]
pub struct SheetOptions {
    pub name: Option<String>,
    pub max_size: u64,
}

impl Default for SheetOptions {
    fn default() -> Self {
        Self { name: None, max_size: 256 << 20 }
    }
}

/// Why a workbook cannot be read.
#[derive(Debug, thiserror::Error)]
#[cfg_attr(not(feature = "xlsx"), allow(dead_code))]
pub enum WorkbookError {
    #[error("it is an old .xls file or has a password; only plain .xlsx can be read")]
    OldOrLocked,
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[cfg(feature = "xlsx")]
    #[error("{0}")]
    Damaged(#[from] calamine::XlsxError),
    #[error("its cells are out of order, or outside a sheet's bounds")]
    Misplaced,
    #[error("it has no sheet named `{wanted}`, only {names}")]
    NoSuchSheet { wanted: String, names: String },
    #[error("it has no visible sheet of cells")]
    NoSheet,
    #[cfg(not(feature = "xlsx"))]
    #[error("this build of crawl lacks the cargo feature `xlsx`")]
    NotBuilt,
}

#[cfg(not(feature = "xlsx"))]
pub fn sheet_as_csv(_: &[u8], _: Option<&str>, _: u64) -> Result<String, WorkbookError> {
    Err(WorkbookError::NotBuilt)
}
