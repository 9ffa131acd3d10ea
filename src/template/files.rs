//! `lines()` and `csv()`, and the files that they read.

use std::collections::HashMap;
use std::sync::Arc;

use minijinja::Value;
use parking_lot::Mutex;

use super::args::Args;
use crate::extract::ValueError;
use crate::extract::data::{self, Generator};
use crate::parse;

type ReadText = dyn Fn(&str) -> Result<String, String> + Send + Sync;

/// The files that templates may read, each read once.
pub struct Files {
    read_text: Box<ReadText>,
    /// By path and way of reading.
    lists: Mutex<HashMap<(String, String), Value>>,
}

impl Files {
    /// `read_text` decides what a path means and which paths are allowed.
    pub fn new(read_text: impl Fn(&str) -> Result<String, String> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { read_text: Box::new(read_text), lists: Mutex::default() })
    }

    /// For templates that belong to no project.
    pub fn none() -> Arc<Self> {
        Self::new(|_| Err("only a spider can read files".into()))
    }

    fn read(
        &self,
        path: &str,
        way: String,
        parse: impl FnOnce(String) -> Result<Value, ValueError>,
    ) -> Result<Value, ValueError> {
        let mut lists = self.lists.lock();
        let key = (path.to_owned(), way);
        if let Some(list) = lists.get(&key) {
            return Ok(list.clone());
        }
        let list = parse((self.read_text)(path)?).map_err(|why| ValueError::invalid(format!("{path}: {why}")))?;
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
    files.read(&args.text("path")?, "csv".into(), |text| data::from_csv(&text))
}
