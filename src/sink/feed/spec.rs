//! A feed as the command line gives it.

use super::error::{FeedError, Mistake};
use super::exporter::{FORMATS, Format, JSON_LINES, Style};
use super::stream::STDOUT;
use crate::sink::storage;

/// Where a feed goes, in which format, and whether it extends what is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedSpec {
    /// A path or an `s3://` address, with its placeholders still in it.
    pub(super) name: String,
    pub(super) format: &'static Format,
    pub(super) gzip: bool,
    pub(crate) append: bool,
}

impl FeedSpec {
    /// Reads the value of `-o` (`append`) or `-O`: `NAME` or `NAME:FORMAT`.
    pub fn parse(text: &str, append: bool) -> Result<Self, FeedError> {
        Self::read(text, append).map_err(|mistake| mistake.in_feed(text))
    }

    fn read(text: &str, append: bool) -> Result<Self, Mistake> {
        let (name, suffix) = match text.rsplit_once(':').map(|(name, suffix)| (name, read_format(suffix))) {
            Some((name, Some(suffix))) => (name, Some(suffix)),
            _ => (text, None),
        };
        let name = match name.strip_prefix("file://").unwrap_or(name) {
            "-" | "stdout:" | "/dev/fd/1" => STDOUT,
            name => name,
        };
        let is_remote = storage::is_remote(name)?;
        if name.is_empty() || name.ends_with('/') || is_remote && !name[storage::S3_SCHEME.len()..].contains('/') {
            return Err(Mistake::NoFileName);
        }
        let (stem, is_named_gzip) = without_gz(name);
        let by_extension = stem.rsplit_once('.').and_then(|(_, extension)| Format::named(extension));
        let is_device = name.strip_prefix("/dev/").is_some_and(|device| !device.contains(['.', ':']));
        let unnamed = by_extension.or(is_device.then_some(&JSON_LINES)).map(|format| (format, false));
        let (format, gzip) = suffix
            .or(unnamed)
            .ok_or_else(|| Mistake::UnknownFormat(FORMATS.map(|format| format!(".{}", format.name())).join(", ")))?;
        let gzip = gzip || is_named_gzip;
        match format.style {
            Style::Typed(None) => Err(Mistake::LeftOut(format.name())),
            Style::Typed(_) if append => Err(Mistake::CannotAppend(format!("a .{} file", format.name()))),
            Style::Typed(_) if gzip => Err(Mistake::AlreadyCompressed(format.name())),
            Style::Text(_) if append && is_remote => Err(Mistake::CannotAppend("an object in S3".to_owned())),
            Style::Typed(_) | Style::Text(_) => Ok(Self { name: name.to_owned(), format, gzip, append }),
        }
    }

    /// JSON Lines on standard output.
    pub fn stdout() -> Self {
        Self { name: STDOUT.to_owned(), format: &JSON_LINES, gzip: false, append: true }
    }

    /// Whether it goes to standard output.
    pub fn is_stdout(&self) -> bool {
        self.name == STDOUT
    }

    /// Whether it goes to a pipe or a device, whose reader may stall.
    pub(crate) fn is_stream(&self) -> bool {
        super::stream::is_stream(self.name.as_ref())
    }

    pub(super) fn is_remote(&self) -> bool {
        self.name.starts_with(storage::S3_SCHEME)
    }
}

fn read_format(suffix: &str) -> Option<(&'static Format, bool)> {
    let (name, gzip) = without_gz(suffix);
    Some((Format::named(name)?, gzip))
}

fn without_gz(name: &str) -> (&str, bool) {
    match name.rsplit_once('.') {
        Some((stem, extension)) if extension.eq_ignore_ascii_case("gz") => (stem, true),
        _ => (name, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_the_suffix_or_else_the_extension() {
        for (text, name, format, gzip) in [
            ("a.JSON", "a.JSON", "json", false),
            ("a.jl.gz", "a.jl.gz", "jsonl", true),
            ("12:30.csv", "12:30.csv", "csv", false),
            ("a.json:xml", "a.json", "xml", false),
            ("a.gz:csv", "a.gz", "csv", true),
            ("-:csv.gz", STDOUT, "csv", true),
            ("-", STDOUT, "jsonl", false),
            ("/dev/null", "/dev/null", "jsonl", false),
        ] {
            let spec = FeedSpec::parse(text, true).unwrap();
            assert_eq!((&*spec.name, spec.format.name(), spec.gzip), (name, format, gzip));
        }
        for text in ["a", "a.gz", "a.xlsx", "-:yaml", ":json", "out/:json", "s3://bucket/a.json", "ftp://host/a.csv"] {
            assert!(FeedSpec::parse(text, true).is_err(), "{text}");
        }
    }
}
