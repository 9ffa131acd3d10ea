//! An item's `markdown`, under YAML front matter that holds its other fields.

use std::io::{self, Write};

use serde_json::Value;

use super::{Resumed, Syntax, TextFormat};
use crate::model::Fields;

const BODY: &str = "markdown";
/// The keys that YAML 1.1 would not read as text.
const RESERVED: [&str; 9] = ["true", "false", "yes", "no", "y", "n", "on", "off", "null"];

pub const FORMAT: TextFormat = TextFormat {
    start: |_| resumed(""),
    resume: |sample, _| Ok(resumed(if sample.lacks_last_newline() { "\n\n" } else { "\n" })),
};

struct Markdown {
    /// Without an empty line before it, `---` would make a heading of the line above.
    separator: &'static str,
}

fn resumed(separator: &'static str) -> Resumed {
    Resumed { syntax: Box::new(Markdown { separator }), cut: 0, lead: Vec::new() }
}

impl Syntax for Markdown {
    fn push_item(&mut self, fields: &Fields, out: &mut Vec<u8>) -> io::Result<()> {
        writeln!(out, "{}---", std::mem::replace(&mut self.separator, "\n"))?;
        let mut body = "";
        for (name, value) in fields.iter() {
            match (&**name, value) {
                (BODY, Value::String(text)) => body = text,
                (BODY, Value::Null) => {}
                (name, value) => push_entry(name, value, out)?,
            }
        }
        out.extend(b"---\n");
        if !body.is_empty() {
            writeln!(out, "\n{}", body.strip_suffix('\n').unwrap_or(body))?;
        }
        Ok(())
    }
}

fn push_entry(name: &str, value: &Value, out: &mut Vec<u8>) -> io::Result<()> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name));
    let line = if is_plain { format!("{name}: {value}\n") } else { format!("{}: {value}\n", Value::from(name)) };
    // JSON is YAML, but for some characters that YAML forbids or takes for the end of a line.
    for c in line.chars() {
        match c {
            '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                write!(out, "\\u{:04x}", u32::from(c))?;
            }
            _ => out.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Ok(())
}

/// The `url` of the first item in a document that starts with `head`.
pub fn url_in_front_matter(head: &str) -> Option<String> {
    let mut entries = head.strip_prefix("---\n")?.lines().take_while(|line| *line != "---");
    serde_json::from_str(entries.find_map(|line| line.strip_prefix("url: "))?).ok()
}
