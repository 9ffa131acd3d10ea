//! A list of URLs as people save it: a line for each, or one column of a table.

use std::net::Ipv4Addr;

use url::Url;

/// In order of preference where two fit equally well.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// How many rows are looked at to find the separator and the column.
const SAMPLE_ROWS: usize = 1000;
/// What a column of URLs is called, in lower case, best first.
const COLUMN_NAMES: [&str; 14] = [
    "url", "urls", "website", "websites", "link", "links", "homepage", "site", "sites", "domain", "domains", "address",
    "page", "webseite",
];

#[derive(Debug, thiserror::Error)]
pub enum UrlListError {
    #[error("it holds no URL")]
    NoUrl,
    #[error("its columns {0} and {1} both hold URLs; name the one to crawl `url`")]
    TwoColumns(usize, usize),
    #[error("{0:?} is not UTF-8 text; save the file as UTF-8")]
    NotUtf8(String),
    #[error("a cell that starts with {0:?} runs over several lines; close its quotes")]
    OpenQuote(String),
}

/// One line of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedUrl {
    /// As it was written, less any `user:password@`. Empty for a table's row whose cell is.
    pub input: String,
    /// `None` if it is not an http or https URL.
    pub url: Option<Url>,
}

type Row = Vec<String>;

/// The entries in order, repeats and bad ones included. Blank lines, `#` comments and headings are not entries.
///
/// `is_table` says that the file's name promises a table, which settles whether `http://a.test/x,y` is one cell or two.
pub fn url_list(text: &str, is_table: bool) -> Result<Vec<ListedUrl>, UrlListError> {
    let (text, separator) = match text.as_bytes() {
        // Excel's way to state the separator.
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, b'\r' | b'\n', ..] => (&text[5..], Some(*separator)),
        _ => (text, find_separator(text, is_table)),
    };
    let sample: Vec<_> = rows(text, separator).take(SAMPLE_ROWS).collect();
    let column = find_column(&sample)?;
    let cell = |row: &Row| row.get(column).cloned().unwrap_or_default();
    let above_first_url = sample.iter().take_while(|row| !looks_like_url(&cell(row))).count();
    let named = sample[..above_first_url].iter().rposition(|row| name_rank(&cell(row)).is_some());
    // In a plain list a line that is no URL is more likely a mistake than a heading, and gets its error.
    let headings = named.map_or(if is_table || separator.is_some() { above_first_url } else { 0 }, |at| at + 1);
    for row in &sample[..named.unwrap_or(headings)] {
        log::info!("{:?} is left out as a heading of the list", row.join(" ").trim());
    }
    let header = headings.checked_sub(1).map(|at| &sample[at]);
    rows(text, separator).skip(headings).filter(|row| Some(row) != header).map(|row| entry(cell(&row))).collect()
}

fn rows(text: &str, separator: Option<u8>) -> impl Iterator<Item = Row> {
    let rows: Box<dyn Iterator<Item = Row>> = match separator {
        Some(separator) => {
            let mut reader = csv::ReaderBuilder::new();
            let records = reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
            Box::new(records.into_records().flatten().map(|record| record.iter().map(bare).collect()))
        }
        None => Box::new(text.split(['\n', '\r']).map(|line| vec![bare(line)])),
    };
    let is_comment = |row: &Row| {
        row[0].starts_with('#') && !row[1..].iter().any(|cell| looks_like_url(cell) || name_rank(cell).is_some())
    };
    rows.filter(move |row| row.iter().any(|cell| !cell.is_empty()) && !is_comment(row))
}

/// A cell without the spaces, quotes or angle brackets around it.
fn bare(cell: &str) -> String {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    let inner =
        [('"', '"'), ('<', '>')].iter().find_map(|(open, close)| cell.strip_prefix(*open)?.strip_suffix(*close));
    inner.unwrap_or(cell).trim().to_owned()
}

/// The separator that leaves the most URLs in one column; `None` if whole lines do as well.
fn find_separator(text: &str, is_table: bool) -> Option<u8> {
    let sample = |separator| rows(text, separator).take(SAMPLE_ROWS).collect::<Vec<_>>();
    let most_urls = |rows: &[Row]| url_counts(rows).into_iter().max().unwrap_or(0);
    let in_lines = most_urls(&sample(None));
    let fitness = |separator: u8| {
        let rows = sample(Some(separator));
        let widths = || rows.iter().filter(|row| row.iter().any(|cell| looks_like_url(cell))).map(Vec::len);
        let has_header = rows.iter().any(|row| row.len() > 1 && row.iter().any(|cell| name_rank(cell).is_some()));
        let is_one_column = rows.iter().any(|row| row.len() == 1 && name_rank(&row[0]).is_some());
        let is_even = widths().min() == widths().max() && (is_table || separator == b'\t');
        let splits_all = widths().min() > Some(1);
        let urls = most_urls(&rows);
        let is_better = urls > in_lines || (urls == in_lines && (has_header || (splits_all && is_even)));
        (is_better && !is_one_column).then_some((has_header, urls, splits_all))
    };
    SEPARATORS
        .into_iter()
        .rev()
        .filter_map(|separator| Some((fitness(separator)?, separator)))
        .max_by_key(|fit| fit.0)
        .map(|fit| fit.1)
}

fn url_counts(rows: &[Row]) -> Vec<usize> {
    let mut counts = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        counts.iter_mut().zip(row).for_each(|(count, cell)| *count += usize::from(looks_like_url(cell)));
    }
    counts
}

fn find_column(sample: &[Row]) -> Result<usize, UrlListError> {
    let counts = url_counts(sample);
    let most = counts.iter().copied().max().filter(|most| *most > 0).ok_or(UrlListError::NoUrl)?;
    let headings = || sample.iter().take_while(|row| !row.iter().any(|cell| looks_like_url(cell)));
    let rank = |column: usize| headings().filter_map(|row| name_rank(row.get(column)?)).min();
    let mut columns: Vec<_> =
        (0..counts.len()).filter(|at| counts[*at] * 2 > most || (counts[*at] > 0 && rank(*at).is_some())).collect();
    columns.sort_by_key(|column| rank(*column).unwrap_or(usize::MAX));
    match columns[..] {
        [first, second, ..] if rank(first) == rank(second) => Err(UrlListError::TwoColumns(first + 1, second + 1)),
        [first, ..] => Ok(first),
        [] => Err(UrlListError::NoUrl),
    }
}

/// How well a heading names a column of URLs, 0 being best: `URL` beats `Website`, which beats `Logo URL`.
fn name_rank(heading: &str) -> Option<usize> {
    if heading.len() > 30 || heading.contains(['.', '/', ',', ';', '\t', '|']) {
        return None;
    }
    let heading = heading.to_lowercase();
    let words: Vec<_> = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let rank = COLUMN_NAMES.iter().position(|name| words.contains(name)).filter(|_| words.len() <= 2)?;
    Some(rank + (words.len() - 1) * COLUMN_NAMES.len())
}

fn looks_like_url(cell: &str) -> bool {
    let (has_scheme, rest) = split_scheme(cell).map_or((false, cell), |(_, rest)| (true, rest));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if has_scheme {
        return !authority.contains([',', ';', '|', '\t']) && !rest.contains('\t');
    }
    let (host, has_port) = match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => (host, true),
        _ => (authority, false),
    };
    let is_name = host.contains(char::is_alphabetic) && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    let has_ending =
        host.rsplit_once('.').is_some_and(|(_, last)| last.len() > 1 && last.starts_with(char::is_alphabetic));
    !cell.contains('\t')
        && (host.parse::<Ipv4Addr>().is_ok() || (is_name && (has_ending || (has_port && host == "localhost"))))
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://")
        .filter(|(scheme, _)| !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

fn entry(line: String) -> Result<ListedUrl, UrlListError> {
    if line.contains(char::REPLACEMENT_CHARACTER) {
        return Err(UrlListError::NotUtf8(without_credentials(&line)));
    }
    if let Some((first, _)) = line.split_once(['\n', '\r']) {
        return Err(UrlListError::OpenQuote(without_credentials(first)));
    }
    // With a scheme put before it, a word would be looked up as a host, and `me@a.test` would lead to a.test.
    let url = match split_scheme(&line) {
        Some(_) => Url::parse(&line).ok(),
        None => Some(line.trim_start_matches("//"))
            .filter(|rest| looks_like_url(rest))
            .and_then(|rest| Url::parse(&format!("http://{rest}")).ok()),
    };
    Ok(ListedUrl { input: without_credentials(&line), url: url.filter(|url| matches!(url.scheme(), "http" | "https")) })
}

fn without_credentials(line: &str) -> String {
    let hidden = || {
        let (scheme, rest) = split_scheme(line)?;
        let at = rest.split(['/', '?', '#']).next()?.rfind('@')?;
        Some(format!("{scheme}://{}", &rest[at + 1..]))
    };
    hidden().unwrap_or_else(|| line.to_owned())
}

#[cfg(test)]
mod tests {
    use super::super::testing::soup;
    use super::{UrlListError, url_list};

    #[track_caller]
    fn inputs(text: &str, is_table: bool) -> Vec<String> {
        url_list(text, is_table).unwrap().into_iter().map(|entry| entry.input).collect()
    }

    #[test]
    fn every_layout_gives_the_same_entries() {
        for text in [
            "http://a.test/1\nb.test\n",
            "# Shops\r\n\r\n  http://a.test/1 \r\"b.test\"",
            "Our shops\n\nURL\nhttp://a.test/1\nURL\nb.test",
            "Name;Website;Mail\nA;http://a.test/1;x@a.test\n;;\n\"B; Ltd\";b.test;y@b.test",
            "Export of 3 March\nlink,note\nhttp://a.test/1,\"two\nlines\"\nb.test,",
            "#\tLogo URL\tSite\n1\thttp://a.test/a.png\thttp://a.test/1\n2\thttp://b.test/b.png\tb.test",
            "sep=|\nA|http://a.test/1\nB|b.test",
            "http://a.test/1,,\nb.test,,",
        ] {
            assert_eq!(inputs(text, false), ["http://a.test/1", "b.test"], "{text}");
        }
    }

    #[test]
    fn a_comma_is_part_of_a_url_unless_the_file_is_a_table() {
        let text = "http://a.test/1,2\nhttp://a.test/3,4";
        assert_eq!(inputs(text, false), ["http://a.test/1,2", "http://a.test/3,4"]);
        assert_eq!(inputs(text, true), ["http://a.test/1", "http://a.test/3"]);
        assert_eq!(inputs(&format!("url\n{text}"), true), ["http://a.test/1,2", "http://a.test/3,4"]);
    }

    #[test]
    fn a_bad_line_is_an_entry_with_no_url() {
        let text =
            "not a url\nhttp://u:p@a.test/\nme@a.test\nftp://a.test\n42\nhttp://[\n127.0.0.1:81/?to=http://b.test";
        let entries = url_list(text, false).unwrap();
        let urls: Vec<_> = entries.iter().map(|entry| entry.url.as_ref().map_or("", url::Url::as_str)).collect();
        assert_eq!(urls, ["", "http://u:p@a.test/", "", "", "", "", "http://127.0.0.1:81/?to=http://b.test"]);
        assert_eq!(entries[1].input, "http://a.test/");
        assert_eq!(inputs("Name,URL\nA,\nB,b.test", true), ["", "b.test"]);
    }

    #[test]
    fn what_cannot_be_read_one_way_is_refused() {
        assert!(matches!(url_list("Old,New\na.test,b.test", true), Err(UrlListError::TwoColumns(1, 2))));
        assert!(matches!(url_list("Name\nTea", true), Err(UrlListError::NoUrl)));
        assert!(matches!(url_list("a.test/caf\u{fffd}", false), Err(UrlListError::NotUtf8(_))));
        assert!(matches!(url_list("N,URL\nA,a.test\nB,\"b.test\nC,c.test", true), Err(UrlListError::OpenQuote(_))));
    }

    #[test]
    fn no_text_gives_more_entries_than_lines() {
        let mut rng = fastrand::Rng::with_seed(16);
        let pieces =
            ["http://", "a.test", "/", ",", ";", "\t", "\n", "\n", "\"", "url", "#", "é", " ", "sep=", "@", ":1"];
        for _ in 0..5000 {
            let text = soup(&mut rng, &pieces, 14);
            assert!(url_list(&text, rng.bool()).unwrap_or_default().len() <= text.lines().count(), "{text:?}");
        }
    }
}
