//! Why a value could not be computed.

use minijinja::Value;

use super::data;
use crate::parse::{
    AppStateError, ConversionError, CsvError, FormError, JsonError, OverBudget, PatternError, QueryError,
};
use crate::template::Diagnostic;

/// A failed step, filter or operator. The value becomes null, and this is counted and logged.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("expected {expected}, found {found}")]
    WrongType { expected: &'static str, found: String },
    #[error("a generator may give more than {0} values only in the `each` of a [[start]]")]
    TooManyValues(usize),
    #[error("the text grows past 1 GiB")]
    TextTooLong,
    #[error("the template loops more than {0} times")]
    TooManyLoops(usize),
    #[error("the response is binary; set the callback's `format` to read it anyway")]
    Binary,
    #[error("the script has code, {0}, in place of a value, and no script is run; `app_state()` reads Nuxt's")]
    Code(String),
    #[error("{text} holds no JSON: {why}")]
    NoJson { text: String, why: JsonError },
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Conversion(#[from] ConversionError),
    #[error(transparent)]
    Csv(#[from] CsvError),
    #[error(transparent)]
    Form(#[from] FormError),
    #[error(transparent)]
    AppState(#[from] AppStateError),
    #[error(transparent)]
    TooLarge(#[from] OverBudget),
    /// A selector or a pattern that a template put together does not compile.
    #[error(transparent)]
    Compile(#[from] Diagnostic),
    /// Anything else that is wrong with a value or an argument.
    #[error("{0}")]
    Invalid(String),
}

impl ValueError {
    pub fn expected(expected: &'static str, found: &Value) -> Self {
        Self::WrongType { expected, found: data::describe(found) }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }
}

impl From<String> for ValueError {
    fn from(message: String) -> Self {
        Self::Invalid(message)
    }
}

impl From<&str> for ValueError {
    fn from(message: &str) -> Self {
        Self::invalid(message)
    }
}

impl From<ValueError> for String {
    fn from(error: ValueError) -> Self {
        error.to_string()
    }
}

impl From<ValueError> for Diagnostic {
    fn from(error: ValueError) -> Self {
        match error {
            ValueError::Compile(diagnostic) => diagnostic,
            other => Self::new(other.to_string()),
        }
    }
}

impl From<crate::parse::OptionError> for Diagnostic {
    fn from(error: crate::parse::OptionError) -> Self {
        Self::new(error.to_string())
    }
}
