//! The mouse and the keyboard. The browser makes real events of these, which a page cannot tell from a person's.

use serde::Deserialize;
use serde_json::{Value, json};

use super::devtools::Fault;
use super::tab::TabChannel;
use crate::model::StepAction;

/// Longer text is pasted.
const LONGEST_TYPED: usize = 200;

/// A place in the viewport. The numbers stay JSON, as they only go back to the browser.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Point {
    x: Value,
    y: Value,
}

impl TabChannel {
    pub async fn click(&self, Point { x, y }: &Point) -> Result<(), Fault> {
        self.call("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": x, "y": y })).await?;
        let event = |kind| json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
        self.tell("Input.dispatchMouseEvent", event("mousePressed"));
        self.call("Input.dispatchMouseEvent", event("mouseReleased")).await.map(drop)
    }

    pub async fn turn_wheel(&self, Point { x, y }: &Point) -> Result<(), Fault> {
        let event = json!({ "type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": 50 });
        self.call("Input.dispatchMouseEvent", event).await.map(drop)
    }

    /// Types over the selection. A line break or a tab is text here, and never the key that submits or leaves a field.
    pub async fn type_text(&self, text: &str) -> Result<(), Fault> {
        if text.is_empty() {
            return self.press("Delete").await;
        }
        if text.chars().count() > LONGEST_TYPED || text.chars().any(|c| c.is_control() || c.len_utf16() > 1) {
            return self.call("Input.insertText", json!({ "text": text })).await.map(drop);
        }
        for character in text.chars() {
            self.press(&character.to_string()).await?;
        }
        Ok(())
    }

    pub async fn press(&self, name: &str) -> Result<(), Fault> {
        let name = if name == " " { "Space" } else { name };
        let named = StepAction::NAMED_KEYS.iter().find(|(known, _)| *known == name);
        let (key, code, key_code, text) = match (named, name.to_ascii_uppercase().as_bytes()) {
            (Some(&("Space", key_code)), _) => (" ", name.to_owned(), key_code, " "),
            (Some(&("Enter", key_code)), _) => (name, name.to_owned(), key_code, "\r"),
            (Some(&(_, key_code)), _) => (name, name.to_owned(), key_code, ""),
            (None, &[letter @ b'A'..=b'Z']) => (name, format!("Key{}", char::from(letter)), letter, name),
            (None, &[digit @ b'0'..=b'9']) => (name, format!("Digit{name}"), digit, name),
            (None, _) => (name, String::new(), 0, name),
        };
        let event = |kind| json!({ "type": kind, "key": key, "code": code, "windowsVirtualKeyCode": key_code });
        let mut down = event(if text.is_empty() { "rawKeyDown" } else { "keyDown" });
        down["text"] = text.into();
        self.tell("Input.dispatchKeyEvent", down);
        self.call("Input.dispatchKeyEvent", event("keyUp")).await.map(drop)
    }
}
