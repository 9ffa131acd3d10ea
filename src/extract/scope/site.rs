//! The places in a spider file where something can go wrong at run time, and how that is told.

use std::fmt::Display;
use std::sync::OnceLock;

use super::Context;
use crate::extract::environment::hide_secrets;
use crate::model::{Location, Name};
use crate::stats::{Counter, Family};

/// How many of one place's failures are logged. All of them are counted.
const LOGGED: u64 = 3;
/// The longest message, in bytes: a reader may quote a whole page.
const LONGEST_MESSAGE: usize = 400;

/// A value, condition or request in a spider file.
#[derive(Clone)]
pub struct Site {
    /// The field or key, as `field_errors/NAME` shows it.
    pub name: Name,
    pub location: Location,
    shown: OnceLock<String>,
}

impl Site {
    pub fn new(name: &str, location: &Location) -> Self {
        Self { name: name.into(), location: location.clone(), shown: OnceLock::new() }
    }

    /// `FILE:LINE:COLUMN`.
    pub fn shown(&self) -> &str {
        self.shown.get_or_init(|| self.location.to_string())
    }

    /// Counts a failed conversion or expression, and warns of the first few.
    pub fn report(&self, context: &Context, message: impl Display) {
        let (name, place, url) = (&self.name, self.shown(), context.shown_url());
        let message = message.to_string();
        let message = hide_secrets(&message);
        let message = message[..message.floor_char_boundary(LONGEST_MESSAGE)].replace(char::is_control, " ");
        let problem = if url.is_empty() { message } else { format!("{message}, on {url}") };
        context.note_doubt();
        context.stats.add(Counter::SpiderErrors, 1);
        let reason = format!("errors in `{name}` at {place}");
        match context.stats.skip(Family::FieldErrors.of(name), &reason, &problem) {
            ..LOGGED => log::warn!("{place}: `{name}`: {problem}"),
            LOGGED => log::warn!("{place}: `{name}`: {problem} (further errors here are only counted)"),
            _ => {}
        }
    }

    /// The value, or `None` once its error has been reported.
    pub fn check<T>(&self, context: &Context, result: Result<T, impl Display>) -> Option<T> {
        context.take_deferred_errors().iter().for_each(|message| self.report(context, message));
        result.map_err(|message| self.report(context, message)).ok()
    }
}

/// A field that came out null, and the step that left it so.
#[derive(Clone, Debug)]
pub struct EmptyField {
    /// The field, `let` or `each`.
    pub field: Name,
    /// The key of the step: `css`, `xpath`, `value`, `json`, `re`, `map`, `type`, `then` and so on.
    pub step: &'static str,
    /// Where it is defined.
    pub location: Location,
    /// In how many records.
    pub count: u64,
}
