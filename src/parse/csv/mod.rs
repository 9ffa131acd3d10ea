//! CSV files and plain lists, as people and spreadsheets save them.

mod header;

use std::collections::{HashMap, HashSet};

use csv::{Reader, ReaderBuilder, StringRecord};
use serde_json::{Map, Value};

use super::budget::{Budget, OverBudget, VALUE_BYTES};
use super::{SheetOptions, quote};

/// In order of preference where two fit equally well: the rarer in ordinary text, the more likely a separator.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// Stands for the separator of a file with one column.
const NO_SEPARATOR: u8 = 0x1f;
/// How many rows are looked at to find the separator and the header.
const SAMPLE_ROWS: usize = 100;
/// How many lines may stand above a header that is no wider than they are.
const MAX_TITLE_LINES: usize = 4;

/// What a spider says about a CSV file. What it leaves open is found out from the text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsvOptions {
    pub delimiter: Option<u8>,
    pub header: Option<Header>,
    /// How many lines stand above the table.
    pub skip_rows: Option<usize>,
    /// For a workbook, whose sheet is read as CSV.
    pub sheet: SheetOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Header {
    FirstRow,
    /// The file has none, and its columns take these names, or else `column_1` and so on.
    Names(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CsvError {
    #[error("line {line}, {text}, may be the header under a title, or data; say which with `skip_rows` or `delimiter`")]
    UnclearHeader { line: usize, text: String },
    #[error("a quote on line {0} is never closed")]
    UnclosedQuote(usize),
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    TooLarge(#[from] OverBudget),
}

#[derive(Debug, Default)]
pub struct CsvTable {
    /// Objects keyed by the header, with trimmed text for values and null for cells that a row lacks.
    pub rows: Vec<Value>,
    /// The titles, skipped rows and repeats of the header, each as a message quotes it.
    pub left_out: Vec<String>,
}

/// The rows of a file about which nothing is known.
pub fn csv_rows(text: &str) -> Result<Vec<Value>, CsvError> {
    Ok(csv_table(text, &CsvOptions::default())?.rows)
}

pub fn csv_table(text: &str, options: &CsvOptions) -> Result<CsvTable, CsvError> {
    let text = text.trim_start_matches('\u{feff}');
    let stated = match text.as_bytes() {
        // Excel's way to state the separator.
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, b'\r' | b'\n', ..] => Some(*separator),
        _ => None,
    };
    let (mut body, mut left_out) = (text, Vec::new());
    for at in 0..options.skip_rows.unwrap_or(0).saturating_add(stated.is_some().into()).min(text.len()) {
        let (line, rest) = body.split_at(body.find(['\r', '\n']).unwrap_or(body.len()));
        body = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or_default();
        left_out.extend((!bare_cell(line).is_empty() && (at > 0 || stated.is_none())).then(|| quote(line)));
    }
    let given = options.delimiter.or(stated);
    let reader = TableReader { text, body, options, is_separator_given: given.is_some() };
    let mut table = reader.read(given.unwrap_or_else(|| find_separator(body)))?;
    table.left_out.splice(..0, left_out);
    Ok(table)
}

struct TableReader<'t> {
    text: &'t str,
    /// The end of `text`, after the lines that are skipped.
    body: &'t str,
    options: &'t CsvOptions,
    is_separator_given: bool,
}

impl TableReader<'_> {
    fn read(&self, separator: u8) -> Result<CsvTable, CsvError> {
        let Self { text, body, options, .. } = *self;
        let skipped_lines = text[..text.len() - body.len()].matches('\n').count();
        let line = |row: &Row| skipped_lines + row.line(body);
        let source = |row: &Row| quote(body[row.start()..].trim_start().split(['\n', '\r']).next().unwrap_or_default());
        let rows = || {
            rows(body, separator).map(|row| match row {
                Err(CsvError::UnclosedQuote(line)) => Err(CsvError::UnclosedQuote(skipped_lines + line)),
                row => row,
            })
        };
        let sample: Vec<_> = rows().take(SAMPLE_ROWS).collect::<Result<_, _>>()?;
        let titles = match options.header.is_some() || options.skip_rows.is_some() {
            true => 0,
            false => header::position(&sample)
                .map_err(|row| CsvError::UnclearHeader { line: line(row), text: source(row) })?,
        };
        let Some(first) = sample.get(titles) else { return Ok(CsvTable::default()) };
        // Under a lone name, what looked like separators is part of the text.
        if first.record.len() == 1 && !self.is_separator_given && separator != NO_SEPARATOR {
            return self.read(NO_SEPARATOR);
        }
        let mut table = CsvTable { rows: Vec::new(), left_out: sample[..titles].iter().map(source).collect() };
        for title in &sample[..titles] {
            log::warn!("CSV line {} is left out as a title above the header: {}", line(title), source(title));
        }
        let given_names = match &options.header {
            Some(Header::Names(names)) => Some(&names[..]),
            None if header::is_missing(&sample[titles..]) => {
                log::warn!("a CSV file starts with data, {}, so its columns are called column_N", source(first));
                Some(&[][..])
            }
            Some(Header::FirstRow) | None => None,
        };
        let mut names = match given_names {
            Some([]) => padded(Vec::new(), first.width),
            Some(names) => padded(names.to_vec(), names.len()),
            None => column_names(first.cells().map(Into::into)),
        };
        let (columns, budget) = (names.len(), Budget::for_input(text));
        for row in rows().skip(titles + usize::from(given_names.is_none())) {
            let row = row?;
            if given_names.is_none() && row.width > 1 && row.cells().eq(first.cells()) {
                table.left_out.push(source(&row));
                continue;
            }
            if row.width > names.len() {
                let (line, cells) = (line(&row), row.width);
                log::warn!("CSV line {line} has {cells} cells under {columns} names; the rest are kept as column_N");
                names = padded(names, row.width);
            }
            let cell = |at| row.record.get(at).map(str::trim).into();
            let names = &names[..row.width.max(columns)];
            budget.spend(names.iter().map(|name| name.len() + VALUE_BYTES).sum())?;
            table
                .rows
                .push(Value::Object(names.iter().cloned().enumerate().map(|(at, name)| (name, cell(at))).collect()));
        }
        Ok(table)
    }
}

fn padded(names: Vec<String>, width: usize) -> Vec<String> {
    column_names(names.into_iter().chain(std::iter::repeat(String::new())).take(width))
}

/// The cell under `name`, where the header spells that another way: `In Stock` for `in_stock`.
pub fn find_column<'r>(row: &'r Map<String, Value>, name: &str) -> Option<&'r Value> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !c.is_whitespace() && *c != '_' && *c != '-').flat_map(char::to_lowercase)
    }
    let mut alike = row.iter().filter(|(key, _)| letters(key).eq(letters(name)));
    alike.next().filter(|_| alike.next().is_none()).map(|(_, cell)| cell)
}

/// The line of backticks around a text that was copied from Markdown.
fn is_fence(line: &str) -> bool {
    line.trim().strip_prefix("```").is_some_and(|language| language.chars().all(char::is_alphabetic))
}

/// Makes a header's names usable as keys: a blank one becomes `column_3`, a repeated one `price_2`.
pub(super) fn column_names(header: impl Iterator<Item = String>) -> Vec<String> {
    let header: Vec<_> = header.collect();
    let mut taken: HashSet<String> = header.iter().cloned().collect();
    let mut counts = HashMap::new();
    let mut name = |(name, position): (&String, usize)| {
        let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let mut unique = match (name.as_str(), *count) {
            ("", _) => format!("column_{position}"),
            (_, 1) => return name.clone(),
            (_, count) => format!("{name}_{count}"),
        };
        while !taken.insert(unique.clone()) {
            unique.push('_');
        }
        unique
    };
    header.iter().zip(1..).map(&mut name).collect()
}

/// The entries of a list with one a line, trimmed, without blank lines and `# comments`.
/// A list of URLs may also have a heading, and the quotes and empty columns that a spreadsheet adds.
pub fn list_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    let lines =
        lines.filter(|line| !(bare_cell(line).is_empty() || is_fence(line) || *line == "#" || line.starts_with("# ")));
    let first_url = lines.clone().take(MAX_TITLE_LINES + 1).position(|line| is_url(bare_cell(line)));
    let heading = first_url.filter(|first| {
        // A host or a path on its own is an entry, though it has no scheme.
        let is_entry = |line: &str| line.contains(['.', '/']) && !line.contains(' ') && !line.starts_with('#');
        !lines.clone().take(*first).any(is_entry)
            && lines.clone().skip(*first).take(SAMPLE_ROWS).all(|line| is_url(bare_cell(line)) || line.starts_with('#'))
    });
    for line in lines.clone().take(heading.unwrap_or(0)) {
        log::info!("{} is left out as the heading of a list of URLs", quote(line));
    }
    lines.skip(heading.unwrap_or(0)).filter_map(move |line| match bare_cell(line) {
        url if is_url(url) => Some(url),
        _ => (heading.is_none() || !line.starts_with('#')).then_some(line),
    })
}

fn bare_cell(line: &str) -> &str {
    let cell = line.trim_matches([',', ';', '\t', ' ']);
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
}

fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].iter().any(|s| s.eq_ignore_ascii_case(scheme)))
}

/// A row that is not blank.
struct Row {
    record: StringRecord,
    /// The number of cells up to the last that is filled.
    width: usize,
    follows_blank: bool,
}

impl Row {
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().take(self.width).map(str::trim)
    }

    fn start(&self) -> usize {
        self.record.position().map_or(0, |position| position.byte() as usize)
    }

    fn line(&self, text: &str) -> usize {
        let breaks = text.as_bytes()[self.start()..].iter().take_while(|b| b"\r\n".contains(b)).count();
        text.as_bytes()[..self.start() + breaks].split(|b| *b == b'\n').count()
    }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Result<Row, CsvError>> {
    let mut reader: Reader<&[u8]> =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    std::iter::from_fn(move || {
        let mut row = Row { record: StringRecord::new(), width: 0, follows_blank: false };
        while row.width == 0 {
            match reader.read_record(&mut row.record) {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(CsvError::Malformed(error.to_string()))),
            }
            row.width = row.record.len() - row.record.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
            row.width -= usize::from(row.width == 1 && is_fence(&row.record[0]));
            row.follows_blank |= row.width == 0;
        }
        // The reader passes over empty lines itself, and counts them, with the LF of a CRLF, to the next row.
        let source = &text.as_bytes()[row.start()..reader.position().byte() as usize];
        let ends_crlf = text.as_bytes()[..row.start()].ends_with(b"\r") && source.starts_with(b"\n");
        row.follows_blank |= matches!(source.get(usize::from(ends_crlf)), Some(b'\r' | b'\n'));
        let has_line_break = row.record.iter().next_back().is_some_and(|cell| cell.trim_end().contains(['\n', '\r']));
        if has_line_break && row.start() + source.len() == text.len() && !source.trim_ascii_end().ends_with(b"\"") {
            return Some(Err(CsvError::UnclosedQuote(row.line(text))));
        }
        Some(Ok(row))
    })
}

/// The commonest of some sizes, and how common it is. The larger wins a tie.
fn commonest(sizes: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    sizes.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|(_, count)| *count).unwrap_or((0, 0))
}

/// The separator that splits the most rows alike, starting with one that could be a header.
fn find_separator(text: &str) -> u8 {
    let fit = |separator| {
        let sample: Vec<_> = rows(text, separator).take(SAMPLE_ROWS).map_while(Result::ok).collect();
        let first_split = sample.iter().position(|row| row.record.len() > 1)?;
        let split = sample[first_split..].iter().map(|row| row.record.len()).filter(|length| *length > 1);
        let (length, count) = commonest(split.clone());
        // The commas in a single column of URLs or names come and go, or start with the data.
        let header = &sample[first_split];
        let is_stray = split.count() * 2 <= sample.len() - first_split || is_url(&header.record[0]);
        let is_lone = count == 1 && !header.follows_blank;
        (!(first_split > 0 && (is_stray || is_lone) || is_stray && count == 1 && sample.len() > 2)).then_some((
            count,
            length == header.record.len(),
            length,
        ))
    };
    let fits = SEPARATORS.into_iter().rev().filter_map(|separator| Some((fit(separator)?, separator)));
    fits.max_by_key(|(fit, _)| *fit).map_or(NO_SEPARATOR, |(_, separator)| separator)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::testing::soup;
    use super::{CsvError, CsvOptions, Header, csv_rows, csv_table, find_column, list_lines};

    fn read(text: &str) -> Value {
        csv_rows(text).unwrap().into()
    }

    #[test]
    fn every_way_to_save_a_table_reads_alike() {
        for text in [
            "id,name\n1,\"a,b\"\n2,c",
            "\u{feff}id,name\r\n1,\"a,b\"\r\n\r\n2,c\r\n",
            "id;name\r1;a,b\r;\r2;c\r",
            "id\tname\t\n1\ta,b\t\n2\tc\t\n",
            "sep=|\nid|name\n1|a,b\n2|c\n",
            "```csv\nid,name\n1,\"a,b\"\n2,c\n```\n",
            "Stock list\nid,name\n1,\"a,b\"\n2,c\n",
            "Stock list, March;\nExported today;\n;\n id ; name \n1;a,b\nid;name\n2; c\n",
        ] {
            assert_eq!(read(text), json!([{"id": "1", "name": "a,b"}, {"id": "2", "name": "c"}]), "{text:?}");
        }
    }

    #[test]
    fn a_single_column_keeps_its_commas() {
        let expected = json!([{"url": "http://a.test/1,2"}, {"url": "http://a.test/3,4"}]);
        for heading in ["url\n", "url\r\n\r\n", "My shops\n\nurl\n"] {
            assert_eq!(read(&format!("{heading}http://a.test/1,2\nhttp://a.test/3,4\n")), expected, "{heading:?}");
        }
        assert_eq!(
            read("city\nRome\n\nOslo\nBath, UK"),
            json!([{"city": "Rome"}, {"city": "Oslo"}, {"city": "Bath, UK"}])
        );
    }

    #[test]
    fn neither_the_header_nor_a_row_is_taken_for_a_title() {
        for text in [
            "name\nDoe, John\nRoe, Jane",
            "price\n1,5\n2,5\n3,5",
            "address\n1 Main St, Leeds\n2 High St, York",
            "Store name\nAnn\n42\n43",
            "film\nAlien,1979\nHeat,1995",
        ] {
            let (name, cells) = text.split_once('\n').unwrap();
            assert_eq!(read(text), cells.lines().map(|cell| json!({name: cell})).collect::<Value>());
        }
        for (text, count, first) in [
            ("a,,\n0,x,z\n1,y,z", 2, json!({"a": "0", "column_2": "x", "column_3": "z"})),
            ("id,name\n1\n2,b,c", 2, json!({"id": "1", "name": null})),
            ("a,b\nx\ny,z,w", 2, json!({"a": "x", "b": null})),
            ("a,b\nnone,x\n1,y\n2,z", 3, json!({"a": "none", "b": "x"})),
            ("Stores, March 2024\nzip,city\n01234,a\n2,b", 2, json!({"zip": "01234", "city": "a"})),
            ("Exported:,2024-03-05\na,b\n1,x", 1, json!({"a": "1", "b": "x"})),
            ("Sales\nregion,2024\nnorth,5", 1, json!({"region": "north", "2024": "5"})),
            ("Sales\n\na,b\nx,y", 1, json!({"a": "x", "b": "y"})),
            ("1,a\n2,b", 2, json!({"column_1": "1", "column_2": "a"})),
        ] {
            let rows = csv_rows(text).unwrap();
            assert_eq!((rows.len(), &rows[0]), (count, &first), "{text:?}");
        }
        assert!(csv_rows("tags\na|b\nc|d").unwrap_err().to_string().starts_with("line 2, \"a|b\", may be the header"));
        assert_eq!(read("tags\n\"a|b\"\n\"c|d\"")[1], json!({"tags": "c|d"}));
    }

    #[test]
    fn odd_headers_and_ragged_rows_lose_nothing() {
        assert_eq!(read(",a,a\n1,2,3"), json!([{"column_1": "1", "a": "2", "a_2": "3"}]));
        assert_eq!(
            read("a,b\n1\n2,\n3,4,5\n6,7"),
            json!([{"a": "1", "b": null}, {"a": "2", "b": ""}, {"a": "3", "b": "4", "column_3": "5"}, {"a": "6", "b": "7"}])
        );
        assert!(
            csv_rows(&("a".repeat(100_000) + &"\n1".repeat(100_000)))
                .unwrap_err()
                .to_string()
                .contains("far more memory")
        );
        assert_eq!((read(""), read("a,b\n")), (json!([]), json!([])));
        assert_eq!(csv_rows("a,b\r\n1,2\r\n3,\"x\r\n4,5\r\n").unwrap_err(), CsvError::UnclosedQuote(3));
    }

    #[test]
    fn a_group_heading_is_no_row_but_a_total_is() {
        let rows =
            json!([{"shop": "a", "town": "x", "n": "1.5", "m": "1"}, {"shop": "b", "town": "y", "n": "2", "m": "1"}]);
        let text = "Where,,Amounts,\nshop,town,n,m\na,x,1.5,1\nb,y,2,1\n";
        assert_eq!(read(text), rows);
        assert_eq!(read(&format!("{text}Total,,3.50,2"))[2]["shop"], "Total");
    }

    #[test]
    fn options_overrule_the_reader() {
        let read = |text, delimiter, header, skip_rows| {
            let table = csv_table(text, &CsvOptions { delimiter, header, skip_rows, ..CsvOptions::default() }).unwrap();
            (Value::from(table.rows), table.left_out.len())
        };
        let named = |names: &[&str]| Some(Header::Names(names.iter().map(|name| name.to_string()).collect()));
        assert_eq!(read("a,b:c\n1,2:3", Some(b':'), None, None), (json!([{"a,b": "1,2", "c": "3"}]), 0));
        assert_eq!(read("1,2\n3,4\n1,2", None, Some(Header::FirstRow), None), (json!([{"1": "3", "2": "4"}]), 1));
        assert_eq!(read("x,y", None, named(&[]), None), (json!([{"column_1": "x", "column_2": "y"}]), 0));
        assert_eq!(read("x,y", None, named(&["a", "b"]), None), (json!([{"a": "x", "b": "y"}]), 0));
        assert_eq!(read("id,\"x\r\n\r\na;b\r\nc;d", None, None, Some(2)), (json!([{"a": "c", "b": "d"}]), 1));
    }

    #[test]
    fn a_column_is_found_under_one_other_spelling() {
        let rows = read("In Stock,URL,Url\nyes,a,b");
        let find = |name| find_column(rows[0].as_object().unwrap(), name);
        assert_eq!((find("in_stock"), find("url")), (Some(&json!("yes")), None));
    }

    #[test]
    fn any_table_survives_any_dialect() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..500 {
            let names: Vec<_> = (0..rng.u8(2..5)).map(|n| format!("name {n}")).collect();
            let mut writer =
                csv::WriterBuilder::new().delimiter(rng.choice(*b",;\t|").unwrap()).from_writer(Vec::new());
            writer.write_record(&names).unwrap();
            let mut expected = Vec::new();
            for _ in 0..rng.u8(1..6) {
                let cell = |_| format!("x{}y", soup(&mut rng, &["a", "é", "1", " ", ",", ";", "\"", "\n"], 3));
                let cells: Vec<_> = names.iter().map(cell).collect();
                writer.write_record(&cells).unwrap();
                expected.push(names.iter().cloned().zip(cells).collect::<Value>());
            }
            let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            assert_eq!(csv_rows(&text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn lists_drop_what_is_no_entry() {
        let lines = |text| list_lines(text).collect::<Vec<_>>();
        let text = "\u{feff}My shops;\r\nurl;\r\n;\r\n \"http://a.test/1\";\r#http://a.test/off\nHTTP://a.test/2\n";
        assert_eq!(lines(text), ["http://a.test/1", "HTTP://a.test/2"]);
        assert_eq!(lines("b.test\nhttp://a.test/"), ["b.test", "http://a.test/"]);
        assert_eq!(lines("# words\nred shoes\n\n#sale\n"), ["red shoes", "#sale"]);
    }
}
