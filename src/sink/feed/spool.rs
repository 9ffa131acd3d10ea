//! Items that wait on disk until the crawl ends, for a format that must first know each column's type.
//!
//! Only this process reads the file, so its encoding is simply the quickest: a tag for each value, and lengths.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use indexmap::IndexSet;
use serde_json::Value;

use crate::model::{Item, Name};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const NUMBER: u8 = 3;
const TEXT: u8 = 4;
const LIST: u8 = 5;
const OBJECT: u8 = 6;

pub struct Spool {
    file: File,
    /// The size in bytes of each write.
    lengths: Vec<usize>,
    /// The kinds and the fields, which the file holds by their number.
    names: IndexSet<Name, foldhash::fast::RandomState>,
}

impl Spool {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, lengths: Vec::new(), names: IndexSet::default() })
    }

    pub fn push(&mut self, items: &[Item]) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(self.lengths.last().copied().unwrap_or(0));
        for item in items {
            self.push_name(&item.kind, &mut bytes);
            push_count(item.fields.iter().len(), &mut bytes);
            for (name, value) in item.fields.iter() {
                self.push_name(name, &mut bytes);
                push_value(value, &mut bytes);
            }
        }
        self.file.write_all(&bytes)?;
        self.lengths.push(bytes.len());
        Ok(())
    }

    /// The items again, as they were pushed.
    pub fn batches(&self) -> impl Iterator<Item = io::Result<Vec<Item>>> {
        let mut offset = 0;
        self.lengths.iter().map(move |&length| {
            let mut bytes = vec![0; length];
            self.file.read_exact_at(&mut bytes, offset)?;
            offset += length as u64;
            let (mut reader, mut items) = (Reader(&bytes), Vec::new());
            while !reader.0.is_empty() {
                items.push(self.read_item(&mut reader).ok_or_else(|| io::Error::other("a temporary file is damaged"))?);
            }
            Ok(items)
        })
    }

    fn push_name(&mut self, name: &Name, bytes: &mut Vec<u8>) {
        let number = self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.clone()).0);
        push_count(number, bytes);
    }

    fn read_item(&self, reader: &mut Reader) -> Option<Item> {
        let name = |reader: &mut Reader| self.names.get_index(reader.count()?).cloned();
        let (kind, count) = (name(reader)?, reader.count()?);
        let mut fields = Vec::with_capacity(count.min(self.names.len()));
        for _ in 0..count {
            fields.push((name(reader)?, reader.value()?));
        }
        Some(Item { kind, fields: fields.into_iter().collect() })
    }
}

/// Seven bits to a byte, the lowest first.
fn push_count(mut count: usize, bytes: &mut Vec<u8>) {
    while count >= 0x80 {
        bytes.push(count as u8 | 0x80);
        count >>= 7;
    }
    bytes.push(count as u8);
}

fn push_text(text: &str, bytes: &mut Vec<u8>) {
    push_count(text.len(), bytes);
    bytes.extend_from_slice(text.as_bytes());
}

fn push_value(value: &Value, bytes: &mut Vec<u8>) {
    match value {
        Value::Null => bytes.push(NULL),
        Value::Bool(flag) => bytes.push(if *flag { TRUE } else { FALSE }),
        Value::Number(number) => {
            bytes.push(NUMBER);
            push_text(number.as_str(), bytes);
        }
        Value::String(text) => {
            bytes.push(TEXT);
            push_text(text, bytes);
        }
        Value::Array(values) => {
            bytes.push(LIST);
            push_count(values.len(), bytes);
            values.iter().for_each(|value| push_value(value, bytes));
        }
        Value::Object(values) => {
            bytes.push(OBJECT);
            push_count(values.len(), bytes);
            for (key, value) in values {
                push_text(key, bytes);
                push_value(value, bytes);
            }
        }
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn count(&mut self) -> Option<usize> {
        let length = self.0.iter().position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.0.split_off(..length)?.iter().rfold(0, |count, byte| count << 7 | usize::from(byte & 0x7f)))
    }

    fn text(&mut self) -> Option<&'a str> {
        let length = self.count()?;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    fn value(&mut self) -> Option<Value> {
        match *self.0.split_off_first()? {
            NULL => Some(Value::Null),
            FALSE => Some(false.into()),
            TRUE => Some(true.into()),
            NUMBER => self.text()?.parse().ok().map(Value::Number),
            TEXT => Some(self.text()?.into()),
            LIST => (0..self.count()?).map(|_| self.value()).collect(),
            OBJECT => (0..self.count()?).map(|_| Some((self.text()?, self.value()?))).collect(),
            _ => None,
        }
    }
}
