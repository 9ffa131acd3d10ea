//! Jinja's filters that lay out text, which minijinja lacks.

use minijinja::Error;
use minijinja::value::Kwargs;

pub fn center(text: &str, width: Option<u16>, named: Kwargs) -> Result<String, Error> {
    let width = usize::from(width.or(named.get("width")?).unwrap_or(80));
    named.assert_all_used()?;
    Ok(format!("{text:^width$}"))
}

/// Breaks lines between words. A word longer than `width` stays whole.
pub fn wordwrap(text: &str, width: Option<usize>, named: Kwargs) -> Result<String, Error> {
    let width = width.or(named.get("width")?).unwrap_or(79);
    named.assert_all_used()?;
    let wrap = |line: &str| {
        let (mut wrapped, mut column) = (String::new(), 0);
        for word in line.split_whitespace() {
            let length = word.chars().count();
            let fits = column + 1 + length <= width;
            wrapped.extend((column > 0).then_some(if fits { ' ' } else { '\n' }));
            column = if fits && column > 0 { column + 1 + length } else { length };
            wrapped.push_str(word);
        }
        wrapped
    };
    Ok(text.lines().map(wrap).collect::<Vec<_>>().join("\n"))
}

/// The text as HTML, with its web addresses as links.
pub fn urlize(text: &str) -> String {
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&#34;")
            .replace('\'', "&#39;")
    };
    let link = |word: &str| {
        let (before, rest) = word.split_at(word.len() - word.trim_start_matches(['(', '<']).len());
        let address = rest.trim_end_matches(|c: char| c.is_whitespace() || ".,)>".contains(c));
        let scheme = match address {
            _ if address.starts_with("http://") || address.starts_with("https://") => "",
            _ if address.starts_with("www.") => "https://",
            _ => return escape(word),
        };
        let [before, address, after] = [before, address, &rest[address.len()..]].map(escape);
        format!(r#"{before}<a href="{scheme}{address}" rel="noopener">{address}</a>{after}"#)
    };
    text.split_inclusive(char::is_whitespace).map(link).collect()
}
