//! The text and the language of a block of code.

use super::elements::{Role, is_invisible};
use crate::document::Node;

/// How highlighters name a language in a class.
const LANGUAGE_PREFIXES: [&str; 5] = ["language-", "lang-", "highlight-source-", "highlight-", "brush:"];
/// Others give the bare name as a class, which only a list can tell from any other class.
const BARE_LANGUAGES: [&str; 22] = [
    "bash",
    "c",
    "cpp",
    "csharp",
    "css",
    "go",
    "haskell",
    "html",
    "java",
    "javascript",
    "json",
    "kotlin",
    "perl",
    "php",
    "python",
    "r",
    "ruby",
    "rust",
    "sql",
    "toml",
    "xml",
    "yaml",
];
const NO_LANGUAGE: [&str; 4] = ["default", "none", "plaintext", "undefined"];
const LINE_NUMBER_CLASSES: [&str; 7] =
    ["gutter", "line-number", "line-numbers-rows", "lineno", "linenodiv", "linenos", "lnt"];

/// The code in a `pre`, with its white space, and without line numbers and buttons.
pub fn code_text(pre: Node<'_>) -> String {
    let mut text = String::new();
    push_code(pre, &mut text);
    text.truncate(text.trim_end_matches('\n').len());
    text
}

fn push_code(parent: Node<'_>, text: &mut String) {
    let end_line = |text: &mut String| {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
    };
    let mut follows_block = false;
    for node in parent.children() {
        if let Some(own) = node.as_text() {
            // A line that is an element has ended already.
            let own = own.strip_prefix('\n').filter(|_| follows_block).unwrap_or(&own);
            text.extend(own.chars().map(|c| if matches!(c, '\u{a0}' | '\r') { ' ' } else { c }));
            follows_block = false;
        } else if node.is_element() && !is_invisible(node) && !is_line_number(node) {
            let role = Role::of(node);
            // Several `code` elements in one `pre` are lines, or versions of one example.
            follows_block = role.is_block() || (parent.name() == "pre" && node.name() == "code" && is_code_next(node));
            match role {
                Role::Silent | Role::Button => {}
                Role::Break => text.push('\n'),
                _ if follows_block => {
                    end_line(text);
                    push_code(node, text);
                    end_line(text);
                }
                _ => push_code(node, text),
            }
        }
    }
}

fn is_code_next(node: Node<'_>) -> bool {
    node.next_sibling().is_some_and(|next| next.name() == "code")
}

/// Whether a highlighter made this element to number lines.
pub fn is_line_number(node: Node<'_>) -> bool {
    let is_named = |class: &str| class.split_ascii_whitespace().any(|name| LINE_NUMBER_CLASSES.contains(&name));
    let is_digits =
        |node: Node| node.as_text().is_none_or(|text| text.chars().all(|c| c.is_numeric() || c.is_whitespace()));
    node.attr("class").is_some_and(|class| is_named(&class)) && node.descendants().all(is_digits)
}

/// The language that `pre`, its `code` or a wrapper names.
pub fn language(pre: Node<'_>) -> Option<String> {
    let own = pre.children().find(|child| child.name() == "code").into_iter().chain([pre]);
    let bare = |node: Node| {
        let class = node.attr("class")?;
        class.split_ascii_whitespace().find(|name| BARE_LANGUAGES.contains(name)).map(str::to_owned)
    };
    let named = own
        .clone()
        .chain(pre.ancestors().take(2))
        .find_map(declared_language)
        .or_else(|| own.clone().find_map(bare))?;
    let is_name = named.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte));
    (is_name && !NO_LANGUAGE.contains(&named.as_str())).then_some(named)
}

fn declared_language(node: Node<'_>) -> Option<String> {
    if let Some(name) = node.attr("data-language").or_else(|| node.attr("data-lang")) {
        return Some(name.to_ascii_lowercase());
    }
    let class = node.attr("class").filter(|_| !matches!(node.name(), "html" | "body"))?.replace("brush: ", "brush:");
    let name = LANGUAGE_PREFIXES
        .iter()
        .find_map(|prefix| class.split_ascii_whitespace().find_map(|name| name.strip_prefix(prefix)))?;
    name.split([',', ';']).next().map(str::to_ascii_lowercase)
}

/// A run of backticks that is longer than any in `code`, and at least `shortest` long.
pub fn backticks(code: &str, shortest: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}
