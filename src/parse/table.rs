//! HTML tables as rows keyed by their header.

use std::rc::Rc;

use super::budget::{Budget, OverBudget, VALUE_BYTES};
use super::csv::column_names;
use super::shown_text::visible_text;
use crate::document::Node;

/// A table's names, and for each row the cell under each name.
#[derive(Debug, Default)]
pub struct HtmlTable<'d> {
    pub names: Vec<String>,
    pub rows: Vec<Vec<Option<Node<'d>>>>,
}

/// The rows of the table that `node` is, holds or is a section of.
///
/// A cell that spans rows or columns counts in each. Stacked header rows are joined, and without any the keys are
/// `column_1` and so on. A table of labels and values, with one `th` and one `td` to a row, gives one object.
pub fn html_table(node: Node<'_>) -> Result<HtmlTable<'_>, OverBudget> {
    let table = match node.name() {
        "table" => Some(node),
        "thead" | "tbody" | "tfoot" => node.parent(),
        _ => node.descendants().find(|node| node.name() == "table"),
    };
    let Some(table) = table else { return Ok(HtmlTable::default()) };
    let budget = Budget::for_input(table.document().source());
    let rows = grid(table, &budget)?;
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let rows: Vec<_> = rows.iter().filter(|row| !row.is_blank() && !row.is_title(width)).collect();
    if width == 2 && !rows.is_empty() && rows.iter().all(|row| row.is_labelled_value()) {
        let names = column_names(rows.iter().map(|row| row.text(0).unwrap_or_default().trim_end_matches(':').into()));
        return Ok(HtmlTable { names, rows: vec![rows.iter().map(|row| row.node(1)).collect()] });
    }

    let (header, body) = rows.split_at(header_length(&rows));
    budget.spend(header.len() * width * VALUE_BYTES)?;
    let names = column_names((0..width).map(|column| {
        let mut parts: Vec<_> = header.iter().filter_map(|row| row.text(column)).filter(|t| !t.is_empty()).collect();
        parts.dedup();
        parts.join(" ")
    }));
    budget.spend(body.len().saturating_mul(names.iter().map(|name| name.len() + VALUE_BYTES).sum()))?;
    let repeats_header = |row: &Row| header.iter().take(8).any(|known| known.texts().eq(row.texts()));
    let body = body.iter().filter(|row| !repeats_header(row));
    Ok(HtmlTable { names, rows: body.map(|row| (0..width).map(|column| row.node(column)).collect()).collect() })
}

/// Where a table's cells lie.
pub struct TableLayout<'d> {
    /// The cell that covers each column of each row.
    pub rows: Vec<Vec<Option<Node<'d>>>>,
    pub header_rows: usize,
}

/// `None` if spans make the table far larger than its markup.
pub fn table_layout(table: Node<'_>) -> Option<TableLayout<'_>> {
    let rows = grid(table, &Budget::for_nodes(table.descendants().len())).ok()?;
    let header_rows = header_length(&rows.iter().collect::<Vec<_>>());
    let rows = rows.iter().map(|row| row.cells.iter().map(|cell| Some(cell.as_ref()?.node)).collect()).collect();
    Some(TableLayout { rows, header_rows })
}

struct Cell<'d> {
    node: Node<'d>,
    text: String,
}

struct Row<'d> {
    /// One for each column, where a cell covers it.
    cells: Vec<Option<Rc<Cell<'d>>>>,
    is_in_head: bool,
}

impl<'d> Row<'d> {
    fn text(&self, column: usize) -> Option<&str> {
        Some(&self.cells.get(column)?.as_ref()?.text)
    }

    fn node(&self, column: usize) -> Option<Node<'d>> {
        Some(self.cells.get(column)?.as_ref()?.node)
    }

    fn texts(&self) -> impl Iterator<Item = Option<&str>> {
        (0..self.cells.len()).map(|column| self.text(column))
    }

    fn filled(&self) -> impl Iterator<Item = &Cell<'d>> {
        self.cells.iter().flatten().map(Rc::as_ref).filter(|cell| !cell.text.is_empty())
    }

    fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }

    fn is_heading(&self) -> bool {
        self.is_in_head || self.filled().all(|cell| cell.node.name() == "th")
    }

    /// A heading that is one cell across the whole table.
    fn is_title(&self, width: usize) -> bool {
        let first = self.filled().next().map(|cell| cell.node);
        width > 1 && self.filled().filter(|cell| Some(cell.node) == first).count() == width && self.is_heading()
    }

    fn is_labelled_value(&self) -> bool {
        self.cells.iter().flatten().map(|cell| cell.node.name()).eq(["th", "td"])
    }

    /// Older pages make a header of plain cells in bold.
    fn is_bold(&self) -> bool {
        let is_bold = |cell: &Cell, node: Node| matches!(node.name(), "b" | "strong") && node.text() == cell.text;
        self.filled().all(|cell| cell.node.descendants().take(8).any(|node| is_bold(cell, node)))
    }
}

fn header_length(rows: &[&Row]) -> usize {
    let in_head = rows.iter().take_while(|row| row.is_in_head).count();
    // Under the first row, a `th` beside empty cells labels a row of data.
    let is_stacked =
        |row: &&&Row| row.is_heading() && row.cells.iter().skip(1).flatten().all(|c| c.node.name() == "th");
    match rows {
        _ if in_head > 0 => in_head,
        [first, rest @ ..] if first.is_heading() => {
            1 + rest.iter().take_while(is_stacked).count().min(rest.len().max(1) - 1)
        }
        [first, second, ..] => usize::from(first.is_bold() && !second.is_bold()),
        _ => 0,
    }
}

/// Lays the cells out as a browser does. What is hidden is left out, and footers come last wherever they are written.
fn grid<'d>(table: Node<'d>, budget: &Budget) -> Result<Vec<Row<'d>>, OverBudget> {
    let mut sections: Vec<_> = table
        .children()
        .filter(|node| matches!(node.name(), "thead" | "tbody" | "tfoot") && !node.is_hidden())
        .collect();
    sections.sort_by_key(|section| section.name() == "tfoot");
    let mut rows = Vec::new();
    for section in [table].into_iter().chain(sections) {
        // For each column, the cell that reaches down into it, and for how many more rows.
        let mut spans: Vec<Option<(Rc<Cell>, usize)>> = Vec::new();
        for tr in section.children().filter(|node| node.name() == "tr" && !node.is_hidden()) {
            let mut column = 0;
            for node in tr.children().filter(|node| matches!(node.name(), "td" | "th") && !node.is_hidden()) {
                let cell = Rc::new(Cell { node, text: visible_text(node) });
                let height = span(node, "rowspan").map_or(1, |rows| if rows == 0 { usize::MAX } else { rows });
                column += spans.iter().skip(column).take_while(|span| span.is_some()).count();
                let end = column + span(node, "colspan").unwrap_or(1).clamp(1, 1000);
                budget.spend((end - column) * VALUE_BYTES / 4)?;
                spans.resize(spans.len().max(end), None);
                spans[column..end].fill(Some((cell, height)));
                column = end;
            }
            budget.spend(
                spans.iter().map(|span| VALUE_BYTES / 4 + span.as_ref().map_or(0, |(c, _)| c.text.len())).sum(),
            )?;
            let cells = spans.iter().map(|span| span.as_ref().map(|(cell, _)| cell.clone())).collect();
            rows.push(Row { cells, is_in_head: section.name() == "thead" });
            for span in &mut spans {
                *span = span.take().filter(|(_, rows)| *rows > 1).map(|(cell, rows)| (cell, rows - 1));
            }
            spans.truncate(spans.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        }
    }
    drop_overhang(&mut rows);
    Ok(rows)
}

/// Drops the last columns if no cell starts in them, as when `colspan="99"` is written for "all the rest".
fn drop_overhang(rows: &mut [Row]) {
    let same = |a: &Option<Rc<Cell>>, b: &Option<Rc<Cell>>| a.as_ref().map(|c| c.node) == b.as_ref().map(|c| c.node);
    let used = |row: &Row| row.cells.windows(2).rposition(|pair| !same(&pair[0], &pair[1])).map_or(1, |at| at + 2);
    let width = rows.iter().map(used).max().unwrap_or(0);
    rows.iter_mut().for_each(|row| row.cells.truncate(width));
}

fn span(cell: Node, attribute: &str) -> Option<usize> {
    super::digits::split_digits(cell.attr(attribute)?.trim_start()).0.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::testing::{page, soup};
    use super::{html_table, visible_text};

    fn read(rows: &str) -> Value {
        let page = page(&format!("<table>{rows}</table>"));
        let table = html_table(page.root()).unwrap();
        let object = |row: &Vec<_>| {
            table.names.iter().zip(row).map(|(name, cell)| (name, Option::map(*cell, visible_text))).collect::<Value>()
        };
        table.rows.iter().map(object).collect()
    }

    #[test]
    fn finds_the_header_however_it_is_written() {
        for header in [
            "<tr><th>a<th>b",
            "<thead><tr><td>a<td>b</thead>",
            "<tr><td><b>a</b><td><strong>b</strong>",
            "<tr><th colspan=99>Stock<tr><th>a<th>b<tr><td><td>",
        ] {
            let rows = read(&format!("{header}<tr><th>1<td>2<tr><th>a<th>b<tr><td>3"));
            assert_eq!(rows, json!([{"a": "1", "b": "2"}, {"a": "3", "b": null}]), "{header}");
        }
        assert_eq!(read("<tr><td>1<td><table><tr><td>x</table>"), json!([{"column_1": "1", "column_2": "x"}]));
        assert_eq!(read("<tr><th>UPC:<td>a1<tr><th>Tax<td>"), json!([{"UPC": "a1", "Tax": ""}]));
        assert_eq!(read("<tr><th><th>n<th>n<tr><td>1<td>2<td>3"), json!([{"column_1": "1", "n": "2", "n_2": "3"}]));
    }

    #[test]
    fn what_is_hidden_is_left_out() {
        let rows = "<tr><th hidden>id<th>n<tr style='display: none'><td>0<td>0<tr><td hidden>7<td><i hidden>004</i>250";
        assert_eq!(read(rows), json!([{"n": "250"}]));
    }

    #[test]
    fn spans_count_in_every_place_they_cover() {
        let rows = "<tr><th rowspan=2>Shop<th colspan=2>Price<tr><th>old<th>new\
                    <tr><td rowspan=0>A<td>1<td>2<tr><td colspan=2>3";
        assert_eq!(
            read(rows),
            json!([{"Shop": "A", "Price old": "1", "Price new": "2"}, {"Shop": "A", "Price old": "3", "Price new": "3"}])
        );
    }

    #[test]
    fn a_small_page_cannot_make_a_huge_table() {
        let html = format!("<table><tr><td colspan=1000 rowspan=0>{}{}", "x".repeat(10_000), "<tr>".repeat(2000));
        assert!(html_table(page(&html).root()).unwrap_err().to_string().contains("far more memory"));
    }

    #[test]
    fn all_rows_have_the_same_keys() {
        let mut rng = fastrand::Rng::with_seed(12);
        let pieces =
            ["<tr>", "<tr>", "<td>1", "<td>", "<th>a", "<td colspan=3>2", "<th rowspan=2>b", "<thead>", "<tfoot>"];
        for _ in 0..2000 {
            let rows = read(&soup(&mut rng, &pieces, 16));
            let keys: Vec<Vec<_>> =
                rows.as_array().unwrap().iter().map(|r| r.as_object().unwrap().keys().collect()).collect();
            assert!(keys.windows(2).all(|pair| pair[0] == pair[1]), "{rows}");
        }
    }
}
