//! Tables of data as GitHub's tables, which have one header row, no spans and a line for each row.

use super::code::is_line_number;
use super::elements::Role;
use crate::document::Node;
use crate::parse::TableLayout;

/// A cell that spans rows or columns is repeated in each, unless its Markdown is longer than this.
const LONGEST_REPEATED: usize = 200;

/// Whether a table only places blocks beside each other, as those of older pages and of code with line numbers do.
pub fn is_for_layout(table: Node<'_>) -> bool {
    let (mut cells, mut has_header, mut has_blocks) = (0, false, false);
    for node in table.descendants() {
        match node.name() {
            "table" => return true,
            "td" if is_line_number(node) => return true,
            "td" => cells += 1,
            "th" => has_header = true,
            _ => has_blocks |= matches!(Role::of(node), Role::Heading(_) | Role::Preformatted | Role::Quote),
        }
    }
    let is_presentation = table.attr("role").is_some_and(|role| role == "presentation" || role == "none");
    is_presentation || (!has_header && (has_blocks || cells < 2))
}

/// The table's lines. `write_cell` gives a cell's Markdown on one line.
pub fn write<'d>(layout: &TableLayout<'d>, mut write_cell: impl FnMut(Node<'d>) -> String) -> String {
    let width = layout.rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut rows: Vec<Vec<String>> = Vec::new();
    for (at, cells) in layout.rows.iter().enumerate() {
        let is_one_cell = cells.len() == width && cells.iter().all(|cell| *cell == cells[0]);
        let mut row: Vec<String> = Vec::with_capacity(width);
        for (column, cell) in cells.iter().enumerate() {
            let repeat = |text: &String| if text.len() > LONGEST_REPEATED { String::new() } else { text.clone() };
            row.push(match cell {
                None => String::new(),
                _ if column > 0 && is_one_cell => String::new(),
                _ if column > 0 && cells[column - 1] == *cell => repeat(&row[column - 1]),
                _ if at > 0 && layout.rows[at - 1].get(column) == Some(cell) => repeat(&rows[at - 1][column]),
                Some(cell) => write_cell(*cell).replace('|', "\\|"),
            });
        }
        row.resize(width, String::new());
        rows.push(row);
    }
    if rows.iter().flatten().all(String::is_empty) {
        return String::new();
    }

    let (header, body) = rows.split_at(layout.header_rows);
    let name = |column: usize| {
        let mut parts: Vec<_> = header.iter().map(|row| row[column].as_str()).filter(|part| !part.is_empty()).collect();
        parts.dedup();
        parts.join(" ")
    };
    let top = [(0..width).map(name).collect(), vec!["---".to_owned(); width]];
    let body = body.iter().filter(|row| row.iter().any(|cell| !cell.is_empty()));
    top.iter().chain(body).map(|row| format!("| {} |", row.join(" | "))).collect::<Vec<_>>().join("\n")
}
