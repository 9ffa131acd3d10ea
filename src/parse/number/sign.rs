//! Whether a number is negative.

use super::NumberError;
use super::currency::Currency;
use super::scale::split_word;

pub(super) const MINUS_SIGNS: [char; 9] = ['-', '−', '–', '—', '‑', '‐', '‒', '－', '﹣'];

/// `before` and `after` are the text around the number and its scale. `places` is its count of decimal places.
pub(super) fn is_negative(before: &str, after: &str, places: i64) -> Result<bool, NumberError> {
    if has_doubtful_suffix(after, places) {
        return Err(NumberError::Sign);
    }
    if before.is_empty() {
        return Ok(false);
    }
    if before.trim_end().ends_with(['▼', '▽', '△', '↓']) || (before.trim_end().ends_with('▲') && after.contains('円'))
    {
        return Err(NumberError::Sign);
    }
    Ok(ends_with_minus(before) || (before.contains('(') && is_in_brackets(before, after, places)?))
}

/// Whether the text before a number ends in its minus sign, perhaps with a currency between: `-`, `-$`, `-R$ `.
fn ends_with_minus(before: &str) -> bool {
    let Some((lead, between)) = before.rsplit_once(MINUS_SIGNS) else {
        return ["minus", "negative"].iter().any(|word| before.trim().eq_ignore_ascii_case(word));
    };
    let is_adjacent =
        between.trim().is_empty() || Currency::ending(between).is_some_and(|(_, rest)| rest.trim().is_empty());
    // The hyphen of `SKU-12` and the dash of `Mug - $5` are no signs, but that of `EUR-5` is.
    let follows_currency = || Currency::ending(lead).is_some_and(|(_, rest)| rest.is_empty());
    let is_hyphen = lead.ends_with(|c: char| (c.is_alphanumeric() && c < '\u{3000}') || MINUS_SIGNS.contains(&c));
    let is_dash = (between.starts_with(char::is_whitespace) || before[lead.len()..].starts_with('—'))
        && !matches!(lead.trim_end().chars().last(), None | Some(':' | '('));
    is_adjacent && (!(is_hyphen || is_dash) || follows_currency())
}

/// Accounts write a loss as `($1,234.50)`, but shops put counts, ratings and the prices of options in brackets too.
fn is_in_brackets(before: &str, after: &str, places: i64) -> Result<bool, NumberError> {
    let (Some((label, opening)), Some((closing, tail))) = (before.rsplit_once('('), after.split_once(')')) else {
        return Ok(false);
    };
    let (inner_before, inner_after) = (Currency::ending(opening), Currency::starting(closing));
    let (outer_before, outer_after) = (Currency::ending(label), Currency::starting(tail));
    let is_bare =
        |found: Option<(Currency, &str)>, whole: &str| found.map_or(whole, |(_, rest)| rest).trim().is_empty();
    if !(is_bare(inner_before, opening) && is_bare(inner_after, closing)) {
        return Ok(false);
    }
    let is_money = [inner_before, inner_after, outer_before, outer_after].iter().any(Option::is_some);
    let is_alone = is_bare(outer_before, label) && is_bare(outer_after, tail);
    match (is_money, is_alone) {
        (true, true) => Ok(true),
        _ if places == 2 && (is_money || is_alone) => Err(NumberError::Sign),
        (true, false) if label.trim_end().ends_with(':') => Err(NumberError::Sign),
        _ if tail.trim_start().starts_with('%') => Err(NumberError::Sign),
        _ => Ok(false),
    }
}

/// The trailing minus and the `DR` or `CR` of ledgers, and the south and west of coordinates.
fn has_doubtful_suffix(after: &str, places: i64) -> bool {
    if let Some(direction) = after.trim_start().strip_prefix(['°', 'º']) {
        return matches!(split_word(direction).0, "S" | "W" | "South" | "West");
    }
    let after =
        if after.ends_with(MINUS_SIGNS) { Currency::starting(after).map_or(after, |(_, rest)| rest) } else { after };
    let ends_amount =
        |rest: &str| rest.trim().is_empty() || Currency::starting(rest).is_some_and(|(_, end)| end.is_empty());
    places > 0
        && (after.strip_prefix(MINUS_SIGNS).is_some_and(ends_amount) || matches!(after.trim(), "DR" | "CR" | "Dr"))
}
