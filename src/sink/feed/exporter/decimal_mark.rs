//! Which columns of an existing sheet write 2,75 for 2.75.

use csv::ByteRecord;

use crate::model::Name;
use crate::sink::feed::columns::{Columns, ValueType};

/// How many cells show each mark.
#[derive(Clone, Copy, Default)]
struct Votes {
    commas: u64,
    points: u64,
    /// Such as `1,250`, whose comma may group thousands.
    doubtful_commas: u64,
}

impl Votes {
    fn count(&mut self, cell: &str) {
        let number = cell.trim_matches(|c: char| c.is_whitespace() || "+-%$€£¥".contains(c));
        let Some(at) = number.rfind([',', '.']) else { return };
        let (whole, is_comma, fraction) = (&number[..at], number[at..].starts_with(','), &number[at + 1..]);
        let is_grouping = |c: char| c == if is_comma { '.' } else { ',' } || " '\u{a0}\u{202f}".contains(c);
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(fraction) || !whole.split(is_grouping).all(is_digits) {
            return;
        }
        let is_doubtful = fraction.len() == 3 && whole.len() <= 3 && whole != "0";
        match (is_comma, is_doubtful) {
            (true, false) => self.commas += 1,
            (false, false) => self.points += 1,
            (true, true) => self.doubtful_commas += 1,
            (false, true) => {}
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            commas: self.commas + other.commas,
            points: self.points + other.points,
            doubtful_commas: self.doubtful_commas + other.doubtful_commas,
        }
    }

    fn is_comma(self) -> Option<bool> {
        (self.commas + self.points > 0).then_some(self.commas >= self.points)
    }
}

/// For each of the header's `names`, whether its numbers take a decimal comma.
///
/// A column's own numbers decide; or else those of the columns that are declared as numbers, or else any others.
pub fn comma_columns(
    rows: impl Iterator<Item = ByteRecord>,
    names: &[Name],
    declared: &Columns,
    delimiter: u8,
) -> Vec<bool> {
    let mut votes = vec![Votes::default(); names.len()];
    for row in rows {
        votes.iter_mut().zip(&row).for_each(|(votes, cell)| votes.count(&String::from_utf8_lossy(cell)));
    }
    let (mut numeric, mut others) = (Votes::default(), Votes::default());
    for (name, votes) in names.iter().zip(&mut votes) {
        match declared.get(name).map(|column| &column.value_type) {
            Some(ValueType::Number(_)) => numeric = numeric.plus(*votes),
            // Where commas separate the cells, "1,2" in a column of no known type is most likely a list.
            None | Some(ValueType::Unknown) if delimiter != b',' => others = others.plus(*votes),
            _ => *votes = Votes::default(),
        }
    }
    // Spreadsheets separate with `;` where the comma is taken.
    let hint = delimiter == b';' && numeric.plus(others).doubtful_commas > 0;
    let sheet = numeric.is_comma().or(others.is_comma()).unwrap_or(hint);
    votes.into_iter().map(|votes| votes.is_comma().unwrap_or(sheet)).collect()
}
