//! One JSON array, with an item a line.

use std::io;

use anyhow::{Context, bail, ensure};
use serde::de::IgnoredAny;

use super::{Layout, Resumed, Sample, Syntax, TextFormat};
use crate::model::Fields;

pub const FORMAT: TextFormat = TextFormat { start, resume };

struct Json {
    is_empty: bool,
    newline: &'static str,
}

fn start(_: &Layout) -> Resumed {
    Resumed { syntax: Box::new(Json { is_empty: true, newline: "\n" }), cut: 0, lead: b"[".to_vec() }
}

fn resume(sample: &Sample, _: &Layout) -> anyhow::Result<Resumed> {
    let elements = sample.head().trim_ascii_start().strip_prefix(b"[").context("it is not a JSON array")?;
    match serde_json::from_slice::<IgnoredAny>(sample.head()) {
        // The head of a large file stops anywhere, even inside a number.
        Err(error) if sample.is_whole || !error.is_eof() && !ends_in_number(sample.head()) => {
            bail!("it is not valid JSON: {error}")
        }
        _ => {}
    }
    let before = sample.end.trim_ascii_end().strip_suffix(b"]").context("its JSON array is not closed")?;
    let kept = before.trim_ascii_end();
    ensure!(!kept.ends_with(b","), "its JSON array ends in a comma");
    let json =
        Json { is_empty: elements.trim_ascii_start().starts_with(b"]"), newline: sample.newline().unwrap_or("\n") };
    Ok(Resumed { syntax: Box::new(json), cut: sample.end.len() - kept.len(), lead: Vec::new() })
}

fn ends_in_number(text: &[u8]) -> bool {
    matches!(text.last(), Some(b'-' | b'+' | b'.' | b'e' | b'E'))
}

impl Syntax for Json {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) {
            out.push(b',');
        }
        out.extend(self.newline.as_bytes());
        Ok(serde_json::to_writer(out, fields)?)
    }

    fn closing(&self) -> Vec<u8> {
        [self.newline, "]", self.newline].concat().into_bytes()
    }
}
