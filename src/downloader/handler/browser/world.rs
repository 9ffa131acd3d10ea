//! Calling crawl's own JavaScript in a page. It runs in an isolated world, which sees the page's document but not its
//! variables, so a page that redefines `Array.from` or `querySelector` does not disturb it.

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::devtools::Fault;
use super::tab::TabChannel;
use crate::downloader::handler::Error;
use crate::model::FailureKind;

/// Evaluates to an object with the functions that may be called.
const LIBRARY: &str = concat!(
    "(() => {",
    include_str!("scripts/quiet.js"),
    include_str!("scripts/rows.js"),
    include_str!("scripts/scroll.js"),
    include_str!("scripts/targets.js"),
    include_str!("scripts/tree.js"),
    "return { aimAt, beginPass, captureRows, chooseOption, focusField, hasMatch, measure, nextScreen, noteAction, \
     nudge, pendingWork, read, watchRows } })()"
);

pub struct World<'a> {
    tab: &'a TabChannel,
    /// The browser's handle on [`LIBRARY`] in the current document.
    library: Mutex<Option<Value>>,
}

impl<'a> World<'a> {
    pub fn new(tab: &'a TabChannel) -> Self {
        Self { tab, library: Mutex::default() }
    }

    /// Calls a function with a list of arguments. `None` if it gave nothing, or the page went on to another meanwhile.
    pub async fn call<T: DeserializeOwned>(&self, function: &str, arguments: Value) -> Result<Option<T>, Error> {
        let mut outcome = match self.try_call(function, &arguments).await {
            Ok(outcome) => outcome,
            Err(Fault::Refused(why)) if is_navigation(&why) => {
                *self.library.lock() = None;
                return Ok(None);
            }
            Err(fault) => return Err(fault.into()),
        };
        let failure = |why: &str| {
            let message = match why.contains("not a valid selector") {
                true => format!("the browser does not know the selector {}", arguments[0]),
                false => format!("crawl's script `{function}` failed in the browser: {why}"),
            };
            Error::lasting(FailureKind::Parse, message)
        };
        if let Some(thrown) = thrown(&outcome["exceptionDetails"]) {
            return Err(failure(thrown));
        }
        serde_json::from_value(outcome["result"]["value"].take()).map_err(|error| failure(&error.to_string()))
    }

    /// Calls a function for what it does.
    pub async fn run(&self, function: &str, arguments: Value) -> Result<(), Error> {
        self.call::<Value>(function, arguments).await.map(drop)
    }

    async fn try_call(&self, function: &str, arguments: &Value) -> Result<Value, Fault> {
        let known = self.library.lock().clone();
        let library = match known {
            Some(library) => library,
            None => {
                let world = json!({ "frameId": self.tab.frame, "worldName": "crawl" });
                let world = self.tab.call("Page.createIsolatedWorld", world).await?;
                let load = json!({ "expression": LIBRARY, "contextId": world["executionContextId"] });
                let mut loaded = self.tab.call("Runtime.evaluate", load).await?;
                if !loaded["exceptionDetails"].is_null() {
                    return Ok(loaded);
                }
                self.library.lock().insert(loaded["result"]["objectId"].take()).clone()
            }
        };
        let call = json!({
            "objectId": library,
            "functionDeclaration": "function (name, args) { return this[name](...args) }",
            "arguments": [{ "value": function }, { "value": arguments }],
            "returnByValue": true,
            "awaitPromise": true,
        });
        self.tab.call("Runtime.callFunctionOn", call).await
    }
}

/// Whether the browser refused a call because its document has gone. The protocol has no code for that.
pub fn is_navigation(refusal: &str) -> bool {
    let refusal = refusal.to_lowercase();
    ["context", "navigated", "object with given id", "no frame", "was collected", "not attached"]
        .iter()
        .any(|words| refusal.contains(words))
}

/// The first line of the exception that `details` describe, if there was one.
pub fn thrown(details: &Value) -> Option<&str> {
    let exception = &details["exception"];
    let text = exception["description"].as_str().or(exception["value"].as_str()).or(details["text"].as_str())?;
    Some(text.lines().next().unwrap_or_default())
}
