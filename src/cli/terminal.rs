//! Printing, such that a page's text cannot command the terminal and a closed pipe is no panic.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;

use super::exit::of_output;

/// `text` with every control character but tab and newline written as an escape.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_harmful) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::new();
    for c in text.replace("\r\n", "\n").chars() {
        // This form is JSON's too, so that JSON stays valid.
        if is_harmful(c) { shown += &format!("\\u{:04x}", u32::from(c)) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// `text` as one harmless line.
pub fn one_line(text: &str) -> String {
    harmless(text).replace('\n', "\\n").replace('\t', " ")
}

/// Prints a line of our own to standard output.
pub fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(of_output)
}

/// Prints what a site sent: exactly to a file or a pipe, and harmlessly to a terminal.
pub fn print_data(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    let written = if out.is_terminal() {
        out.write_all(harmless(&String::from_utf8_lossy(bytes)).as_bytes())
    } else {
        out.write_all(bytes)
    };
    written.and_then(|()| out.flush()).map_err(of_output)
}

/// Prints a line to standard error.
pub fn tell(line: impl Display) {
    let _nowhere_to_report_it = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// "1 page", "2,048 pages".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// A phrase that starts with a plural noun, such as "nested objects dropped", reworded to follow the number 1.
pub fn singular(phrase: &str) -> String {
    const NOUNS: &str = "requests links pages items records rows files images feeds errors elements objects values \
                         redirects starts responses members lines URLs retries entries";
    let mut words: Vec<String> = phrase.split(' ').map(str::to_owned).collect();
    let is_noun = |word: &String| NOUNS.split(' ').any(|noun| noun == word.trim_end_matches([':', ',']));
    let Some(at) = words.iter().take(2).position(is_noun) else { return phrase.to_owned() };
    let end = words[at].trim_end_matches([':', ',']).len();
    let (plural, ending) = if words[at][..end].ends_with("ies") { (3, "y") } else { (1, "") };
    words[at].replace_range(end - plural..end, ending);
    if let [that, verb, ..] = &mut words[at + 1..]
        && that == "that"
        && let Some((_, one)) = [("are", "is"), ("were", "was"), ("have", "has")].iter().find(|(many, _)| many == verb)
    {
        *verb = (*one).to_owned();
    }
    words.join(" ").replace("to pages that were", "to a page that was")
}

/// "1.25 s", or "01:02:03" from two minutes on.
pub fn duration(elapsed: std::time::Duration) -> String {
    match elapsed.as_secs_f64() {
        seconds @ ..120.0 => format!("{seconds:.2} s"),
        _ => indicatif::FormattedDuration(elapsed).to_string(),
    }
}
