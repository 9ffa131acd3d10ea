//! Digits as pages write them, in the one form that the readers of numbers and dates take.

use std::borrow::Cow;

/// The digit zero of each script that has digits of its own, from Arabic to full-width forms.
const ZEROS: [u32; 19] = [
    0x660, 0x6f0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xe50, 0xed0, 0xf20, 0x1040, 0x17e0,
    0x1d7ce, 0x1d7ec, 0xff10,
];

pub(super) const RAISED_DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

fn foreign_digit(c: char) -> Option<char> {
    ZEROS.iter().find_map(|zero| char::from_digit((c as u32).checked_sub(*zero)?, 10))
}

fn wide_letter(c: char) -> Option<char> {
    matches!(c, 'Ａ'..='Ｚ' | 'ａ'..='ｚ').then(|| char::from_u32(c as u32 - 0xfee0))?
}

/// Soft hyphens, zero-width spaces and the marks that set the direction of writing.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// The text with other scripts' digits and their marks in ASCII, and without what a reader cannot see.
pub(super) fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii()
        || !text.chars().any(|c| is_invisible(c) || (c >= '\u{660}' && foreign_digit(c).or(wide_letter(c)).is_some()))
    {
        return Cow::Borrowed(text);
    }
    let plain = |c| match c {
        '٫' | '．' => '.',
        '，' => ',',
        '／' => '/',
        c => foreign_digit(c).or(wide_letter(c)).unwrap_or(c),
    };
    text.chars().filter(|c| !is_invisible(*c)).map(plain).collect()
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

pub(super) fn ends_with_digit(text: &str) -> bool {
    text.as_bytes().last().is_some_and(u8::is_ascii_digit)
}
