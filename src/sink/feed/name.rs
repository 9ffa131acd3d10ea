//! The placeholders in a feed's name.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::error::{FeedError, Mistake, hint};
use super::{FeedContext, FeedSpec};
use crate::model::ItemSchema;

/// The most bytes that one value adds to a name. File systems allow 255 in all.
const MAX_VALUE: usize = 120;

enum Piece {
    Text(String),
    Kind,
    UrlPath,
    BatchId { width: usize },
}

/// Names each file of a feed.
///
/// A *lane* is the items that share a series of files: those of one kind if the name has `%(kind)s`, else all.
pub struct FileNames {
    pieces: Vec<Piece>,
}

impl FileNames {
    pub fn new(spec: &FeedSpec, context: &FeedContext) -> Result<Self, FeedError> {
        Self::read(spec, context).map_err(|mistake| mistake.in_feed(&spec.name))
    }

    fn read(spec: &FeedSpec, context: &FeedContext) -> Result<Self, Mistake> {
        let mut pieces = Vec::new();
        let mut rest = spec.name.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            pieces.push(Piece::Text(before.to_owned()));
            let Some(placeholder) = after.strip_prefix('(') else {
                pieces.push(Piece::Text("%".to_owned()));
                rest = after.strip_prefix('%').unwrap_or(after);
                continue;
            };
            let (name, width, after) = split_placeholder(placeholder).ok_or(Mistake::UnfinishedPlaceholder)?;
            pieces.push(piece(name, width, context)?);
            rest = after;
        }
        pieces.push(Piece::Text(rest.to_owned()));

        let names = Self { pieces };
        if names.is_by_page() {
            let has_url =
                |schema: &ItemSchema| schema.is_open || schema.fields.iter().any(|field| &*field.name == "url");
            if names.extension().is_empty() {
                return Err(Mistake::NoExtension);
            }
            if !context.schemas.is_empty() && !context.schemas.iter().any(has_url) {
                return Err(Mistake::NoUrlField);
            }
        } else if context.settings.feed_export_batch_item_count > 0 && !names.is_batched() && !spec.is_stdout() {
            return Err(Mistake::NoBatchId);
        }
        Ok(names)
    }

    pub fn is_by_page(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::UrlPath))
    }

    /// What follows the last dot, if every file's name ends so.
    pub fn extension(&self) -> &str {
        let Some(Piece::Text(end)) = self.pieces.last() else { return "" };
        end.rsplit_once('.').map(|(_, extension)| extension).filter(|extension| !extension.contains('/')).unwrap_or("")
    }

    /// The deepest folder that holds all the files.
    pub fn fixed_folder(&self) -> PathBuf {
        let texts =
            self.pieces.iter().map_while(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None });
        let start: String = texts.collect();
        start[..start.rfind('/').map_or(0, |at| at + 1)].into()
    }

    pub fn is_batched(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::BatchId { .. }))
    }

    pub fn is_by_kind(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Kind))
    }

    pub fn lane(&self, kind: &str) -> String {
        if self.is_by_kind() { component(kind) } else { String::new() }
    }

    /// The lanes that are known before the crawl.
    pub fn declared_lanes(&self, schemas: &[ItemSchema]) -> BTreeSet<String> {
        let only = (!self.is_by_kind()).then(String::new);
        schemas.iter().map(|schema| self.lane(&schema.kind)).chain(only).collect()
    }

    pub fn path(&self, lane: &str, batch_id: u64) -> PathBuf {
        self.page_path(lane, batch_id, "url_path")
    }

    pub fn page_path(&self, lane: &str, batch_id: u64, url_path: &str) -> PathBuf {
        let texts = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Kind => lane.to_owned(),
            Piece::UrlPath => url_path.to_owned(),
            Piece::BatchId { width } => format!("{batch_id:0width$}"),
        });
        texts.collect::<String>().into()
    }
}

/// Splits `name)05d...` into the name, the width and what follows.
fn split_placeholder(text: &str) -> Option<(&str, usize, &str)> {
    let (name, after) = text.split_once(')')?;
    let (digits, after) = after.split_at(after.find(|c: char| !c.is_ascii_digit())?);
    let width = if digits.is_empty() { 0 } else { digits.parse::<u8>().ok()? };
    Some((name, width.into(), after.strip_prefix(['s', 'd'])?))
}

fn piece(name: &str, width: usize, context: &FeedContext) -> Result<Piece, Mistake> {
    let text = match (name, context.args.get(name)) {
        ("kind", _) => return Ok(Piece::Kind),
        ("url_path", _) => return Ok(Piece::UrlPath),
        ("batch_id", _) => return Ok(Piece::BatchId { width }),
        ("name", _) => context.spider_name.to_string(),
        ("time", _) => context.started.strftime("%Y-%m-%dT%H-%M-%S").to_string(),
        (_, Some(Value::Number(number))) => format!("{:0>width$}", number.as_str()),
        (_, Some(value)) => argument_text(value),
        ("batch_time", None) => return Err(Mistake::BatchTime),
        (_, None) => {
            let known = ["name", "time", "kind", "batch_id", "url_path"]
                .into_iter()
                .chain(context.args.keys().map(String::as_str));
            return Err(Mistake::UnknownPlaceholder { name: name.to_owned(), hint: hint(name, known) });
        }
    };
    Ok(Piece::Text(component(&text)))
}

fn argument_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(argument_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// `value` in a form that can neither add a folder to a path nor leave one.
pub fn component(value: &str) -> String {
    if value.bytes().all(|byte| byte == b'.') {
        return "_".repeat(value.len().clamp(1, MAX_VALUE));
    }
    let safe = value.replace(|c: char| c == '/' || c == '\\' || c.is_control(), "_");
    if safe.len() <= MAX_VALUE {
        return safe;
    }
    format!("{}-{:016x}", &safe[..safe.floor_char_boundary(MAX_VALUE - 17)], xxh3_64(value.as_bytes()))
}
