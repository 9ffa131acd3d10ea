//! What a rendered page fetched, for `crawl fetch --network`, and the frames that it did not show.

use std::fmt::Write;

use super::terminal::one_line;
use crate::model::{Fetched, Rendering, Response, hide_secrets};

/// How much of a body is shown, in characters.
const EXCERPT: usize = 200;

/// The page's own requests, and then its errors.
pub fn listing(rendering: &Rendering) -> String {
    let mut text = String::new();
    for Fetched { url, method, status, json, request_body, .. } in &rendering.fetched {
        let status = status.map_or("failed".to_owned(), |status| status.to_string());
        _ = writeln!(text, "{status} {} {}", one_line(method), one_line(&hide_secrets(url)));
        if !request_body.is_empty() {
            _ = writeln!(text, "    sent: {}", excerpt(&String::from_utf8_lossy(request_body)));
        }
        if let Some(json) = json {
            _ = writeln!(text, "    JSON, {} bytes: {}", json.len(), excerpt(json));
        }
    }
    if rendering.fetched.is_empty() {
        text.push_str("The page's scripts fetched nothing.\n");
    }
    for error in &rendering.errors {
        _ = writeln!(text, "error: {}", one_line(&hide_secrets(error)));
    }
    text
}

fn excerpt(body: &str) -> String {
    let body = hide_secrets(body);
    let mut characters = body.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let start: String = characters.by_ref().take(EXCERPT).collect();
    one_line(&start) + if characters.next().is_some() { "..." } else { "" }
}

/// Advice for a rendered page on which nothing matched, if it has frames of other origins.
pub fn frames_hint(page: &Response) -> Option<String> {
    let frames = Some(&page.rendering.as_ref()?.unread_frames).filter(|frames| !frames.is_empty())?;
    let shown: Vec<_> = frames.iter().take(5).map(|url| one_line(url)).collect();
    Some(format!("frames of other origins are not read; if one has the data, request its URL: {}", shown.join(" ")))
}
