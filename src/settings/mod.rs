//! Settings. Each is declared once, in `declared.rs`; parsing, help, the schema and the manual derive from that.

mod declared;
mod scrapy;
mod types;

use serde_json::Value;

pub use declared::{DECLARED, Settings};
pub use types::{CachePolicy, FeedEncoding, Kind, LogLevel, ReferrerPolicy, Seconds, Slot};

use crate::model::nearest;

/// What is known about one setting.
#[derive(Debug)]
pub struct Declaration {
    /// Its name, in lower case.
    pub name: &'static str,
    /// The heading that it stands under in the manual.
    pub group: &'static str,
    /// What it does.
    pub help: &'static str,
    /// The values that it takes.
    pub kind: Kind,
}

/// Why a setting was refused. The text never quotes a value that could be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SettingError {
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub hint: Option<String>,
}

impl Settings {
    /// Sets `name`, in either letter case. Text is converted to the setting's type, as on the command line.
    ///
    /// A Scrapy setting that means nothing here is logged as a warning.
    pub fn set(&mut self, name: &str, value: Value) -> Result<(), SettingError> {
        let name = name.to_ascii_lowercase();
        if scrapy::is_meaningless(&name) {
            log::warn!("the setting `{name}` has no meaning in crawl, and is ignored");
            return Ok(());
        }
        let declaration = Self::declaration(&name)?;
        let assigned = declaration.kind.coerce(value).and_then(|value| self.assign(&name, value).ok());
        let message = || format!("the setting `{name}` takes {}", declaration.kind);
        assigned.ok_or_else(|| SettingError { message: message(), hint: None })
    }

    /// The declaration of `name`, in either letter case.
    pub fn declaration(name: &str) -> Result<&'static Declaration, SettingError> {
        let name = name.to_ascii_lowercase();
        DECLARED.iter().find(|declaration| declaration.name == name).ok_or_else(|| match scrapy::replacement(&name) {
            Some(replacement) => SettingError {
                message: format!("`{name}` is a Scrapy setting that crawl replaces"),
                hint: Some(format!("use {replacement}")),
            },
            None => SettingError {
                message: format!("unknown setting `{name}`"),
                hint: Some(match nearest(&name, DECLARED.iter().map(|declaration| declaration.name)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "`crawl settings` lists them all".to_owned(),
                }),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_is_converted_to_the_settings_type() {
        let mut settings = Settings::default();
        settings.set("DOWNLOAD_DELAY", json!("0.5")).unwrap();
        settings.set("robotstxt_obey", json!("False")).unwrap();
        settings.set("retry_http_codes", json!("500, 503")).unwrap();
        settings.set("user_agent", json!("Mozilla/5.0 (KHTML, like Gecko)")).unwrap();
        settings.set("download_slots", json!(r#"{"a.test": {"delay": 2}}"#)).unwrap();
        assert_eq!(settings.download_delay.0.as_millis(), 500);
        assert!(!settings.robotstxt_obey);
        assert_eq!(settings.retry_http_codes, [500, 503]);
        assert_eq!(settings.user_agent, ["Mozilla/5.0 (KHTML, like Gecko)"]);
        assert_eq!(settings.download_slots["a.test"].delay, Some(Seconds::of(2.0)));
    }

    #[test]
    fn bad_names_and_values_are_explained() {
        let refuse = |name, value| Settings::default().set(name, value).unwrap_err();
        assert!(refuse("download_dealy", json!(1)).hint.unwrap().contains("download_delay"));
        assert!(refuse("ITEM_PIPELINES", json!({})).hint.unwrap().contains("[[pipelines]]"));
        for value in [json!(-1), json!("soon"), json!(1e300)] {
            assert!(refuse("download_delay", value).message.contains("seconds"));
        }
    }
}
