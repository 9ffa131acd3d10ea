//! Mistakes in spider files, shown as a compiler shows them.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use regex::Regex;

use crate::extract::environment::hide_secrets;
use crate::model::Location;
use crate::settings::SettingError;
use crate::template::{Diagnostic, is_template};

pub type Result<T> = std::result::Result<T, LoadError>;

/// Why a spider or a project cannot be loaded. It displays as [`LoadError::render`] without colour.
#[derive(Debug)]
pub struct LoadError {
    message: String,
    location: Option<Location>,
    hint: Option<String>,
}

impl LoadError {
    /// A mistake that is in no file.
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None, hint: None }
    }

    pub(super) fn at(location: &Location, message: impl Into<String>) -> Self {
        Self { location: Some(location.clone()), ..Self::new(message) }
    }

    /// A mistake in the text at `location`, narrowed to its culprit if that can be found there.
    pub(super) fn within(location: &Location, diagnostic: impl Into<Diagnostic>) -> Self {
        let Diagnostic { message, hint, culprit } = diagnostic.into();
        let mut location = location.clone();
        let written = location.source.text.get(location.span.clone()).unwrap_or_default();
        if let Some(culprit) = culprit.filter(|culprit| !culprit.is_empty()) {
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let stands_alone =
                |&at: &usize| !written[..at].ends_with(is_word) && !written[at + culprit.len()..].starts_with(is_word);
            let places = || written.match_indices(&culprit).map(|(at, _)| at);
            if let Some(at) = places().find(stands_alone).or_else(|| places().last()) {
                location.span = location.span.start + at..location.span.start + at + culprit.len();
            }
        }
        Self { message, location: Some(location), hint }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// The message, then the place with its line, then the likely fix.
    pub fn render(&self, colour: bool) -> String {
        let mut report = Group::with_title(Level::ERROR.primary_title(hide_secrets(&self.message)));
        if let Some(Location { source, span }) = &self.location {
            let span = source.text.floor_char_boundary(span.start)..source.text.floor_char_boundary(span.end);
            let first_line = source.text[span.clone()].lines().next().unwrap_or_default();
            let mark = AnnotationKind::Primary.span(span.start..span.start + first_line.len());
            report =
                report.element(Snippet::source(without_passwords(&source.text)).path(&source.path).annotation(mark));
        }
        if let Some(hint) = &self.hint {
            report = report.element(Level::HELP.message(hide_secrets(hint)));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[report])
    }
}

/// The file with stars, byte for byte, over the password of each URL and each `httpauth_pass`.
fn without_passwords(text: &str) -> String {
    let pattern = r#"(?i)://[^\s:/'"]*:([^\s'"]+)@|httpauth_pass\s*=\s*(?:"([^"{\n]*)"|'([^'{\n]*)')"#;
    let passwords = Regex::new(pattern).expect("the pattern is valid");
    let mut shown = text.to_owned();
    for password in passwords.captures_iter(text).filter_map(|groups| groups.iter().skip(1).flatten().next()) {
        if !is_template(password.as_str()) {
            shown.replace_range(password.range(), &"*".repeat(password.len()));
        }
    }
    shown
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for LoadError {}

impl From<Diagnostic> for LoadError {
    fn from(Diagnostic { message, hint, .. }: Diagnostic) -> Self {
        Self { message, location: None, hint }
    }
}

impl From<SettingError> for Diagnostic {
    fn from(SettingError { message, hint }: SettingError) -> Self {
        Self { message, hint, culprit: None }
    }
}
