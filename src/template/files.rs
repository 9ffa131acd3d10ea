//! `lines()` and `csv()`, and the files that they read.

use std::collections::HashMap;
use std::sync::Arc;

use minijinja::Value;
use parking_lot::Mutex;

use super::args::Args;
use crate::document::{self, Syntax};
use crate::extract::ValueError;
use crate::extract::data::{self, Generator};
use crate::parse;
use crate::stats::{Counter, Stats};

type ReadFile = dyn Fn(&str) -> Result<Vec<u8>, ValueError> + Send + Sync;

/// The files that templates may read, each read once.
pub struct Files {
    read_file: Box<ReadFile>,
    /// The crawl's counters. They start here because a file may be read, and lose rows, while the spider is loaded.
    pub stats: Arc<Stats>,
    /// By path and way of reading.
    lists: Mutex<HashMap<(String, String), Value>>,
}

impl Files {
    /// `read_file` decides what a path means and which paths are allowed.
    pub fn new(read_file: impl Fn(&str) -> Result<Vec<u8>, ValueError> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { read_file: Box::new(read_file), stats: Arc::default(), lists: Mutex::default() })
    }

    /// For templates that belong to no project.
    pub fn none() -> Arc<Self> {
        Self::new(|_| Err(ValueError::invalid("only a spider can read files")))
    }

    fn read(
        &self,
        path: &str,
        way: String,
        parse: impl FnOnce(Arc<str>) -> Result<Value, ValueError>,
    ) -> Result<Value, ValueError> {
        let mut lists = self.lists.lock();
        let key = (path.to_owned(), way);
        if let Some(list) = lists.get(&key) {
            return Ok(list.clone());
        }
        let decoded = document::decode_checked(&(self.read_file)(path)?, None, Syntax::Text);
        if decoded.text.contains('\0') {
            return Err(ValueError::invalid(format!("{path} is not text; save it as CSV or text, in UTF-8")));
        }
        if decoded.has_replacements {
            let reason =
                format!("files with bytes that are not valid {}, which became U+FFFD", decoded.encoding.name());
            self.stats.skip(Counter::UndecodableFiles, &reason, path);
        }
        let list = parse(decoded.text).map_err(|why| ValueError::invalid(format!("{path}: {why}")))?;
        Ok(lists.entry(key).or_insert(list).clone())
    }
}

pub fn lines(args: &Args<Value>, files: &Files) -> Result<Value, ValueError> {
    files.read(&args.text("path")?, "lines".into(), |text| {
        let span = |line: &str| (line.as_ptr().addr() - text.as_ptr().addr(), line.len());
        let spans: Vec<_> = parse::list_lines(&text).map(span).collect();
        Ok(Generator::value(spans.len(), move |at| text[spans[at].0..][..spans[at].1].into()))
    })
}

pub fn csv(args: &Args<Value>, files: &Files) -> Result<Value, ValueError> {
    let (path, options) = (args.text("path")?, data::csv_options(|name| args.value(name))?);
    files.read(&path, format!("{options:?}"), |text| {
        let (rows, left_out) = data::from_csv(&text, &options)?;
        data::count_left_out_rows(&left_out, &path, &files.stats);
        Ok(rows)
    })
}
