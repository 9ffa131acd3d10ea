//! Data as a message shows it.

/// The start of a value's JSON, for a message. It costs nothing until it is shown.
pub(crate) fn excerpt(value: &impl serde::Serialize) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| {
        let text = serde_json::to_string(value).unwrap_or_default();
        let end = text.floor_char_boundary(160);
        write!(f, "{}{}", &text[..end], if end < text.len() { "..." } else { "" })
    })
}
