//! Items as a table that fits the terminal.

use anyhow::Result;
use console::{Alignment, Term, measure_text_width, pad_str, style};

use super::shell::as_text;
use super::terminal::{one_line, print};
use crate::model::{Item, Name};

const GAP: &str = "  ";
/// A column is not squeezed below this; items with that many fields are listed one field a line.
const NARROWEST: usize = 10;
const WIDTH_OF_A_PIPE: usize = 160;

pub fn print_items(items: &[Item]) -> Result<()> {
    let screen = Term::stdout().size_checked().map_or(WIDTH_OF_A_PIPE, |(_, columns)| columns.into());
    for (number, items) in items.chunk_by(|a, b| a.kind == b.kind).enumerate() {
        if number > 0 {
            print("")?;
        }
        let mut names: Vec<&Name> = Vec::new();
        for (name, _) in items.iter().flat_map(|item| item.fields.iter()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let header: Vec<_> = names.iter().map(|name| style(one_line(name)).bold().to_string()).collect();
        let rows: Vec<Vec<_>> = items.iter().map(|item| names.iter().map(|name| cell(item, name)).collect()).collect();
        if rows.len() > 1 && names.len() * (NARROWEST + GAP.len()) <= screen {
            print_rows(&[vec![header], rows].concat(), screen)?;
            continue;
        }
        for (number, row) in rows.into_iter().enumerate() {
            if number > 0 {
                print("")?;
            }
            print_rows(
                &header.iter().cloned().zip(row).map(|(name, cell)| vec![name, cell]).collect::<Vec<_>>(),
                screen,
            )?;
        }
    }
    Ok(())
}

fn cell(item: &Item, name: &str) -> String {
    match item.fields.get(name).filter(|value| !value.is_null()) {
        Some(value) => one_line(&as_text(value)),
        None => style("null").dim().to_string(),
    }
}

fn print_rows(rows: &[Vec<String>], screen: usize) -> Result<()> {
    let columns = rows.first().map_or(0, Vec::len);
    let widest = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0).min(screen);
    let mut widths: Vec<_> = (0..columns).map(widest).collect();
    while widths.iter().map(|width| width + GAP.len()).sum::<usize>() > screen + GAP.len()
        && let Some(width) = widths.iter_mut().max().filter(|width| **width > NARROWEST)
    {
        *width -= 1;
    }
    for row in rows {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| fit(cell, width)).collect();
        print(cells.join(GAP).trim_end())?;
    }
    Ok(())
}

fn fit(cell: &str, width: usize) -> String {
    let cut = (measure_text_width(cell) > width).then_some("…");
    pad_str(cell, width, Alignment::Left, cut).into_owned()
}
