//! Keeps a `#` or `?` in an inserted value from ending a URL's path early, as `C#` would in `/tags/{{ tag }}/top`.
//!
//! At the end of the path they are left alone, since the value may be a link with a query of its own.

/// Whether inserting `value` after `url` would end the path. A value that starts a URL is no part of a path.
pub fn would_end(url: &str, value: &str) -> bool {
    value.contains(['#', '?']) && !(url.is_empty() && value.contains("://"))
}

/// Encodes the delimiters in `url` from `at` on, if the template's `next` text is more of the path.
pub fn encode_if_continued(url: &mut String, at: usize, next: &str) {
    let segment = next.split(['/', '?', '#']).next().unwrap_or_default();
    let is_path = next.starts_with('/') || !(segment.trim().is_empty() || segment.contains(['=', '&']));
    if let Some(inserted) = url.get(at..).filter(|_| is_path) {
        let encoded = inserted.replace('#', "%23").replace('?', "%3F");
        url.replace_range(at.., &encoded);
    }
}
