//! A JSON object a line.

use std::io;

use anyhow::{bail, ensure};
use serde::de::IgnoredAny;

use super::{Layout, Resumed, Sample, Syntax, TextFormat};
use crate::model::Fields;

pub const FORMAT: TextFormat = TextFormat { start, resume };

struct JsonLines {
    newline: &'static str,
}

fn start(_: &Layout) -> Resumed {
    Resumed { syntax: Box::new(JsonLines { newline: "\n" }), cut: 0, lead: Vec::new() }
}

fn resume(sample: &Sample, _: &Layout) -> anyhow::Result<Resumed> {
    let is_line_end = |byte: &u8| *byte == b'\n';
    ensure!(
        sample.head().trim_ascii_start().starts_with(b"{"),
        "it is not JSON Lines: it does not start with an object"
    );
    let mut lines = sample.head().split_inclusive(is_line_end);
    if !sample.is_whole {
        lines.next_back();
    }
    if let Some(at) = lines.position(|line| !is_object_or_blank(line)) {
        bail!("it is not JSON Lines: line {} is not one whole object", at + 1);
    }
    let end = sample.end.trim_ascii_end();
    let is_last_whole = match end.iter().rposition(is_line_end) {
        Some(at) => is_object_or_blank(&end[at..]),
        None => end.is_empty() || end.ends_with(b"}"),
    };
    ensure!(is_last_whole, "its last line is not one whole object");

    let newline = sample.newline().filter(|newline| newline.ends_with('\n')).unwrap_or("\n");
    let lead = if sample.lacks_last_newline() { newline.into() } else { Vec::new() };
    Ok(Resumed { syntax: Box::new(JsonLines { newline }), cut: 0, lead })
}

fn is_object_or_blank(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.is_empty() || line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok()
}

impl Syntax for JsonLines {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()> {
        serde_json::to_writer(&mut *out, fields)?;
        out.extend(self.newline.as_bytes());
        Ok(())
    }
}
