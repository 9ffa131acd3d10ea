//! What a browser is asked to do on a page, and what it saw there.
//!
//! Jobs store [`Render`], and the HTTP cache hashes it and stores [`Rendering`]. So a new field needs a default, and
//! must be left out of the JSON while it has that default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::request::is_default;
use super::{Failure, FailureKind, Fingerprint, Name};

/// What a browser does on a page before its document is read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Render {
    /// A CSS selector to wait for; without one, wait until the page is quiet.
    pub wait_for: Option<String>,
    /// How many times to scroll to the bottom, or [`Render::UNTIL_THE_END`].
    pub scroll: u32,
    /// A CSS selector to click.
    pub click: Option<String>,
    /// These run first.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
    /// The folder in which to store a picture of the page.
    #[serde(skip_serializing_if = "is_default")]
    pub screenshot: Option<PathBuf>,
    /// Whether to fill [`Rendering::errors`]. It slows the page, and the page can tell.
    #[serde(skip_serializing_if = "is_default")]
    pub records_errors: bool,
}

/// One entry of `render.steps`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What to do.
    pub action: StepAction,
    /// Whether the page goes on without it if its selector matches nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_optional: bool,
    /// Where the spider has it, as `FILE:LINE:COLUMN`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: Option<Name>,
}

/// What a [`Step`] does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepAction {
    /// Clicks the first match of a selector.
    Click(String),
    /// Clicks it at most so many times, or [`Render::UNTIL_THE_END`].
    Repeat(String, u32),
    /// Types the text into the field that the selector matches.
    Fill(String, String),
    /// Chooses the option with that label or value.
    Select(String, String),
    /// Presses one of the [`StepAction::NAMED_KEYS`], or the key of a character.
    Press(String),
    /// Scrolls to the bottom so many times, or [`Render::UNTIL_THE_END`].
    Scroll(u32),
    /// Waits until a selector matches.
    WaitFor(String),
    /// Runs JavaScript.
    Script(String),
}

impl StepAction {
    /// The keys that are no character, each with the `keyCode` that scripts see.
    pub const NAMED_KEYS: [(&str, u8); 14] = [
        ("Enter", 13),
        ("Tab", 9),
        ("Escape", 27),
        ("Space", 32),
        ("Backspace", 8),
        ("Delete", 46),
        ("ArrowLeft", 37),
        ("ArrowUp", 38),
        ("ArrowRight", 39),
        ("ArrowDown", 40),
        ("PageUp", 33),
        ("PageDown", 34),
        ("End", 35),
        ("Home", 36),
    ];
}

impl Render {
    /// As a number of clicks or scrolls: until nothing more comes.
    pub const UNTIL_THE_END: u32 = u32::MAX;

    /// The same without the steps' places, which change whenever the spider is edited.
    pub fn without_places(&self) -> Self {
        let steps = self.steps.iter().map(|step| Step { place: None, ..step.clone() }).collect();
        Self { steps, ..self.clone() }
    }

    /// Tells apart requests for one URL whose steps differ, as two searches do. With no steps, it is `request`.
    pub fn distinguish(&self, request: Fingerprint) -> Fingerprint {
        if self.steps.is_empty() {
            return request;
        }
        let actions: Vec<_> = self.steps.iter().map(|step| &step.action).collect();
        Fingerprint::of(&[&request.0[..], &serde_json::to_vec(&actions).unwrap_or_default()].concat())
    }
}

/// What a browser learned about a page, besides its document.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rendering {
    /// What the page's scripts fetched: the JSON first, and otherwise in the order of their requests.
    pub fetched: Vec<Fetched>,
    /// The page's script errors, if [`Render::records_errors`] asked for them.
    pub errors: Vec<String>,
    /// The URLs of the frames from other origins, whose content is not in the document.
    pub unread_frames: Vec<String>,
    /// Where the screenshot is stored.
    pub screenshot: Option<String>,
    /// Why the document may lack some of what the page had to give.
    pub unfinished: Option<String>,
}

impl Rendering {
    /// The gap that an unfinished page leaves. Its items are still kept.
    pub fn gap(&self) -> Option<Failure> {
        self.unfinished.as_ref().map(|why| Failure::new(FailureKind::Timeout, why))
    }
}

/// A request that a page's script made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Fetched {
    /// Without any credentials.
    pub url: String,
    /// In upper case.
    pub method: String,
    /// `None` if no answer came.
    pub status: Option<u16>,
    /// The text of the answer, if it is JSON.
    pub json: Option<String>,
    /// The `Content-Type` and the headers that the script added. They may be secret, so the cache leaves them out.
    #[serde(skip)]
    pub request_headers: Vec<(String, String)>,
    /// What the script sent. The cache leaves this out too.
    #[serde(skip)]
    pub request_body: Vec<u8>,
}
