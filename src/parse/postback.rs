//! The links with which ASP.NET pages submit their form.

use std::sync::LazyLock;

use regex::Regex;

use crate::document::Node;

pub const EVENT_TARGET: &str = "__EVENTTARGET";

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let text = r#"\s*\\?['"]([^'"\\]*)\\?['"]\s*"#;
    Regex::new(&format!(r"(?:__doPostBack|WebForm_PostBackOptions)\({text},{text}")).expect("the pattern is valid")
});

/// The hidden fields that a click on `element` sets, if it calls `__doPostBack`.
pub(super) fn fields(element: Node) -> Option<[(String, Vec<String>); 2]> {
    let href = element.attr("href").unwrap_or_default();
    let code = format!(
        "{} {}",
        percent_encoding::percent_decode_str(&href).decode_utf8_lossy(),
        element.attr("onclick").unwrap_or_default()
    );
    let (_, [target, argument]) = CALL.captures(&code)?.extract();
    Some([(EVENT_TARGET, target), ("__EVENTARGUMENT", argument)].map(|(name, value)| (name.into(), vec![value.into()])))
}
