//! A feed as the command line gives it.

use super::exporter::Format;
use super::stream::STDOUT;

/// Where a feed goes, in which format, and whether it extends what is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedSpec {
    /// A path, with its placeholders still in it.
    pub(super) name: String,
    pub(super) format: Format,
    pub(super) gzip: bool,
    pub(super) append: bool,
}

impl FeedSpec {
    /// Reads the value of `-o` (`append`) or `-O`: `NAME` or `NAME:FORMAT`.
    pub fn parse(text: &str, append: bool) -> Result<Self, String> {
        let (name, suffix) = match text.rsplit_once(':').map(|(name, suffix)| (name, read_format(suffix))) {
            Some((name, Some(suffix))) => (name, Some(suffix)),
            _ => (text, None),
        };
        let name = match name.strip_prefix("file://").unwrap_or(name) {
            "-" | "stdout:" | "/dev/fd/1" => STDOUT,
            name => name,
        };
        if let Some((scheme, _)) = name.split_once("://") {
            return Err(format!("a feed is a local file or `-`, so it cannot go to {scheme}://"));
        }
        if name.is_empty() || name.ends_with('/') {
            return Err(format!("the feed `{text}` needs a file name"));
        }
        let (stem, is_named_gzip) = without_gz(name);
        let by_extension = stem.rsplit_once('.').and_then(|(_, extension)| Format::from_name(extension));
        let is_device = name.strip_prefix("/dev/").is_some_and(|device| !device.contains(['.', ':']));
        let unnamed = by_extension.or(is_device.then_some(Format::JsonLines)).map(|format| (format, false));
        let (format, gzip) = suffix.or(unnamed).ok_or_else(|| {
            format!(
                "cannot tell the format of the feed `{text}`: end it in .json, .jsonl, .csv or .xml, \
                 or in a suffix such as `:csv`"
            )
        })?;
        Ok(Self { name: name.to_owned(), format, gzip: gzip || is_named_gzip, append })
    }

    /// JSON Lines on standard output.
    pub fn stdout() -> Self {
        Self { name: STDOUT.to_owned(), format: Format::JsonLines, gzip: false, append: true }
    }

    /// Whether it goes to standard output.
    pub fn is_stdout(&self) -> bool {
        self.name == STDOUT
    }

    /// Whether it goes to a pipe or a device, whose reader may stall.
    pub(crate) fn is_stream(&self) -> bool {
        super::stream::is_stream(self.name.as_ref())
    }
}

fn read_format(suffix: &str) -> Option<(Format, bool)> {
    let (name, gzip) = without_gz(suffix);
    Some((Format::from_name(name)?, gzip))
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
            ("a.JSON", "a.JSON", Format::Json, false),
            ("a.jl.gz", "a.jl.gz", Format::JsonLines, true),
            ("12:30.csv", "12:30.csv", Format::Csv, false),
            ("a.json:xml", "a.json", Format::Xml, false),
            ("a.gz:csv", "a.gz", Format::Csv, true),
            ("-:csv.gz", STDOUT, Format::Csv, true),
            ("-", STDOUT, Format::JsonLines, false),
            ("/dev/null", "/dev/null", Format::JsonLines, false),
        ] {
            assert_eq!(FeedSpec::parse(text, true), Ok(FeedSpec { name: name.into(), format, gzip, append: true }));
        }
        for text in ["a", "a.gz", "a.xlsx", "-:yaml", ":json", "out/:json", "s3://bucket/a.json"] {
            assert!(FeedSpec::parse(text, true).is_err(), "{text}");
        }
    }
}
