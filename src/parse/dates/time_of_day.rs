//! Finds the time that belongs to a date.
//!
//! Whatever stands by the date and looks like a time, or changes one, is either read or makes the value fail.

use std::ops::Range;

use super::DateError;
use super::clock::{self, Clock, Lead};
use super::cursor::{Cursor, starts};
use super::day_part::DayPart;
use crate::parse::digits::{ends_with_digit, split_digits, starts_with_digit};

/// How far from its date a time may stand, in bytes: room for ` (Tuesday), starting at `.
const REACH: usize = 40;
/// How far from a date anything counts as standing by it.
pub(super) const WINDOW: usize = 120;

const ANNOUNCING_WORDS: &str = "at|um|om|alle|ore|às|à|las|kl|klo|klokken|pukul|godz|saat|в";
const LABELS: &str =
    "room|hall|gate|floor|stage|screen|episode|ep|part|day|week|round|session|track|issue|vol|no|nr|chapter";
const SPELLED_HOURS: &str = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve";
/// These move the hour that follows them.
const SHIFTING_WORDS: &str = "past|half|quarter|halb|viertel|dreiviertel|kwart";

struct Found<'t> {
    clock: Result<Clock<'t>, DateError>,
    span: Range<usize>,
}

/// The time in the text `before` or `after` a date. If both have one, the nearer wins.
pub(super) fn beside<'t>(before: &'t str, after: &'t str) -> Result<Option<Clock<'t>>, DateError> {
    // `2024-03-05+01:00` is a date with a zone.
    let is_offset = after.len() == 6 && (after.starts_with('+') || (after.starts_with('-') && after.ends_with(":00")));
    let after = if is_offset { "" } else { after };
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(WINDOW))..];
    let distance = |gap: &str| gap.chars().filter(|c| c.is_alphanumeric()).count();
    let following = all_in(after, false).next().map(|found| (&after[..found.span.start], found, true));
    let preceding = all_in(before, false).map(|found| (&before[found.span.end..], found, false));
    let preceding = preceding.reduce(|first, next| if first.0.len() <= REACH { first } else { next });
    let nearest = following.into_iter().chain(preceding).min_by_key(|(gap, ..)| distance(gap));
    let Some((gap, found, is_after)) = nearest else {
        return if hints_at_time(before) || hints_at_time(after) { Err(DateError::UnclearTime) } else { Ok(None) };
    };
    let clock = found.clock?;
    // Past other numbers, `45:10` may be anything.
    let is_apart = gap.len() > REACH || (is_after && !clock.is_marked && gap.contains(|c: char| c.is_ascii_digit()));
    if is_apart || is_in_doubt(clock, &[before, after]) { Err(DateError::UnclearTime) } else { Ok(Some(clock)) }
}

/// The first time in a text that has no date.
pub(super) fn alone(text: &str) -> Result<Clock<'_>, DateError> {
    let Some(found) = all_in(text, false).next().or_else(|| all_in(text, true).next()) else {
        // With nothing beside it, `1830` can be nothing else.
        let mut cursor = Cursor(text);
        let whole = clock::read(&mut cursor, Lead { is_iso: true, ..Lead::default() });
        return whole.filter(|_| cursor.0.is_empty() && text.len() > 3).unwrap_or(Err(DateError::NoTime));
    };
    found.clock.and_then(|clock| if is_in_doubt(clock, &[text]) { Err(DateError::UnclearTime) } else { Ok(clock) })
}

/// Whether a `pm` or an `evening` nearby may be meant for this time.
fn is_in_doubt(clock: Clock, around: &[&str]) -> bool {
    clock.may_be_pm && around.iter().flat_map(|text| DayPart::all_in(text)).any(|(part, _)| part != DayPart::Am)
}

fn last_word_is(lead: &str, words: &str) -> bool {
    let lead = lead.trim_end_matches(|c: char| c.is_whitespace() || c == '.');
    Cursor(&lead[lead.trim_end_matches(char::is_alphabetic).len()..]).phrase_among(words)
}

/// If a time `is_expected`, `18.30` is one and no price.
fn all_in(text: &str, is_expected: bool) -> impl Iterator<Item = Found<'_>> {
    let mut read_to = 0;
    starts(text).filter_map(move |at| {
        let (lead, mut cursor) = (&text[text.ceil_char_boundary(at.saturating_sub(REACH))..at], Cursor(&text[at..]));
        let may_start = starts_with_digit(cursor.0) || cursor.0.starts_with(['n', 'N', 'm', 'M']);
        if at < read_to || !may_start || lead.strip_suffix([':', '.', '/']).is_some_and(ends_with_digit) {
            return None;
        }
        let clues = Lead {
            is_iso: lead.eq_ignore_ascii_case("T"),
            is_announced: is_expected || last_word_is(lead, ANNOUNCING_WORDS),
            is_label: lead.ends_with('#') || last_word_is(lead, LABELS),
            part: DayPart::before(lead),
        };
        let clock = clock::read(&mut cursor, clues)?;
        read_to = text.len() - cursor.0.len();
        // `quarter to 7 pm`, and `6 15 pm` with its colon lost.
        let is_shifted = |clock: &Clock| {
            let is_spoken = starts(lead).any(|at| Cursor(&lead[at..]).phrase_among(SHIFTING_WORDS));
            !clock.has_minutes
                && (is_spoken || ends_with_digit(lead.trim_end_matches([' ', ','])) && !is_labelled(lead))
        };
        let clock = clock.and_then(|clock| if is_shifted(&clock) { Err(DateError::UnclearTime) } else { Ok(clock) });
        Some(Found { clock, span: at..read_to })
    })
}

/// Whether `lead` ends with a number that is known to be no hour, as in `Room 12, `.
fn is_labelled(lead: &str) -> bool {
    let lead = lead.trim_end_matches([' ', ',']);
    let label = lead.trim_end_matches(|c: char| c.is_ascii_digit());
    lead.len() - label.len() > 2 || label.ends_with(['/', '#']) || last_word_is(label, LABELS)
}

/// Whether a text in which no time could be read still speaks of one.
fn hints_at_time(text: &str) -> bool {
    let is_only_word = || text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1).count() == 1;
    // `Evening Standard` is a name.
    let names_part = DayPart::all_in(text)
        .any(|(_, rest)| !rest.starts_with(char::is_uppercase) || rest.starts_with("PM") || is_only_word());
    let has_figures = starts(text).any(|at| {
        let (lead, (digits, rest)) = (&text[..at], split_digits(&text[at..]));
        if digits.is_empty() {
            let mut cursor = Cursor(rest);
            let is_spelled_hour =
                last_word_is(lead, "at") && cursor.phrase_among(SPELLED_HOURS) && cursor.skip(".").0.is_empty();
            return is_spelled_hour || Cursor(rest).phrase_among("uhr|o'clock|o’clock");
        }
        let minutes = rest.strip_prefix('.').map(split_digits).filter(|(minutes, _)| minutes.len() == 2);
        let has_no_word =
            !minutes.map_or(rest, |(_, rest)| rest).trim_start().starts_with(|c: char| c.is_alphabetic() || c == '%');
        let is_first = lead.trim_matches([' ', ',', '-', '|', 'T']).is_empty();
        rest.strip_prefix([':', '：']).is_some_and(starts_with_digit)
            || (has_no_word && digits.len() <= 4 && last_word_is(lead, ANNOUNCING_WORDS))
            || (has_no_word && is_first && digits.len() <= 2 && minutes.is_some())
            || (matches!(lead, " " | "T") && rest.trim_end_matches('Z').is_empty() && matches!(digits.len(), 2 | 4 | 6))
    });
    // `19-30`, or the `7 30` of `7<sup>30</sup>`.
    let runs: Vec<_> = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).map(str::len).collect();
    let is_bare_clock =
        matches!(runs[..], [1 | 2, 2] | [1 | 2, 2, 2]) && !text.trim_start_matches('T').contains(char::is_alphabetic);
    names_part || has_figures || is_bare_clock
}
