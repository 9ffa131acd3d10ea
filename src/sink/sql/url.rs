//! A database's address, and which of the dialects it is for.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::connection::{Fault, Opened};
use super::dialect::{ENGINES, Engine};
use crate::model::{Secret, redact};

/// A checked connection string. It displays without its credentials.
#[derive(Clone, Debug)]
pub struct DatabaseUrl {
    text: Secret,
    engine: &'static Engine,
}

/// Why a text is no [`DatabaseUrl`].
#[derive(Debug, thiserror::Error)]
pub enum InvalidUrl {
    #[error("a database URL starts with `sqlite:`, `mysql://` or `postgres://`")]
    Scheme,
    #[error("this crawl was built without the cargo feature `{0}`")]
    NotBuilt(&'static str),
    #[error("an SQLite database needs a file, as in `sqlite:items.db`")]
    NoFile,
    #[error("this is not a valid URL; in a password, write `/`, `?`, `#` and `%` as %2F, %3F, %23 and %25")]
    Syntax,
    #[error("{0}")]
    Options(#[from] sqlx::Error),
}

impl DatabaseUrl {
    /// Whether the database is a local file, as opposed to a server.
    pub fn is_file(&self) -> bool {
        self.engine.check_file.is_some()
    }

    pub(super) async fn connect(&self, lock_wait: Duration) -> Result<Opened, Fault> {
        (self.engine.connect)(self.text.expose(), lock_wait).await
    }
}

impl FromStr for DatabaseUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, InvalidUrl> {
        let (scheme, _) = text.split_once(':').ok_or(InvalidUrl::Scheme)?;
        let missing = match scheme {
            "mysql" | "mariadb" => InvalidUrl::NotBuilt("mysql"),
            "postgres" | "postgresql" => InvalidUrl::NotBuilt("postgres"),
            _ => InvalidUrl::Scheme,
        };
        let engine = ENGINES.iter().find(|engine| engine.schemes.contains(&scheme)).ok_or(missing)?;
        if let Some(check) = engine.check_file {
            check(text)?;
        } else if !url::Url::parse(text).is_ok_and(|url| url.fragment().is_none() && !url.path().contains('@')) {
            return Err(InvalidUrl::Syntax);
        }
        Ok(Self { text: Secret::new(text), engine })
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_file() { f.write_str(self.text.expose()) } else { f.write_str(&redact(self.text.expose())) }
    }
}
