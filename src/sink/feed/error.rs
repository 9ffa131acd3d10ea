//! The mistakes in a feed that show before anything is touched.

use crate::sink::storage::Unsupported;

/// A feed that was asked for wrongly.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the feed `{feed}` {mistake}")]
pub struct FeedError {
    pub(super) feed: String,
    pub(super) mistake: Mistake,
}

/// Each reads on from "the feed `NAME`".
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Mistake {
    #[error("cannot be stored: {0}")]
    Storage(#[from] Unsupported),
    #[error("needs a file name")]
    NoFileName,
    #[error("has no known format: end it in one of {0}, or in a suffix such as `:csv`")]
    UnknownFormat(String),
    #[error("needs the cargo feature `{0}`, which this build of crawl lacks")]
    LeftOut(&'static str),
    #[error("needs -O, since -o cannot extend {0}")]
    CannotAppend(String),
    #[error("cannot have .gz, since {0} is compressed already")]
    AlreadyCompressed(&'static str),
    #[error("has an unfinished placeholder: write one as `%(name)s`")]
    UnfinishedPlaceholder,
    #[error("has `%({name})`, which is no placeholder or argument{hint}")]
    UnknownPlaceholder { name: String, hint: String },
    #[error("has `%(batch_time)s`: use `%(time)s` with `%(batch_id)d`")]
    BatchTime,
    #[error("needs `%(batch_id)d` in its name, as feed_export_batch_item_count is set")]
    NoBatchId,
    #[error("needs an extension after `%(url_path)s`, which keeps a page's file apart from its folder")]
    NoExtension,
    #[error("has `%(url_path)s`, and no item has the field `url`")]
    NoUrlField,
    #[error("would make two feeds write to {0}")]
    SharedFile(String),
    #[error("cannot be written: feed_export_fields names `{name}`, which no item has{hint}")]
    UnknownField { name: String, hint: String },
}

impl Mistake {
    pub fn in_feed(self, feed: &str) -> FeedError {
        FeedError { feed: feed.to_owned(), mistake: self }
    }
}

/// The end of a message about a `name` that is not among the `known` ones.
pub(super) fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    crate::model::nearest(name, known).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// The error of a feed whose reader has gone, as with `crawl books | head`.
#[derive(Debug, thiserror::Error)]
#[error("the reader of the output has gone")]
pub(crate) struct PipeClosed;
