//! The steps that do one thing: a click, typing, a key, a wait, a script.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::devtools::Fault;
use super::input::Point;
use super::page::Page;
use super::quiet::{POLL, Patience};
use super::world::{is_navigation, thrown};
use crate::downloader::handler::Error;
use crate::model::{FailureKind, Step, StepAction, hide_secrets};
use crate::stats::Counter;

/// How late a step's element may be, once the page is quiet.
const LATENESS: Duration = Duration::from_secs(5);
/// The same for an element that may well never come.
const OPTIONAL_LATENESS: Duration = Duration::from_secs(1);

/// What a function of targets.js made of its selector.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Found {
    #[default]
    Missing,
    Hidden,
    Disabled,
    /// It is not the kind of element that the step works on.
    Unfit,
    /// It has no such option, or takes no such value.
    Refused,
    /// It is ready to be clicked.
    Point,
    /// It is ready to be typed into.
    Focused,
    Done,
}

#[derive(Default, Deserialize)]
struct Target {
    state: Found,
    #[serde(default)]
    point: Point,
}

impl Page<'_> {
    pub(super) async fn take_step(&self, step: &Step) -> Result<(), Error> {
        let lateness = if step.is_optional { OPTIONAL_LATENESS } else { LATENESS }.min(self.time_limit / 4);
        let acted = Instant::now();
        let (key, selector, found) = match &step.action {
            StepAction::Click(selector) => ("click", selector, self.click(selector, lateness).await?),
            StepAction::Repeat(selector, most) => match self.repeat_clicks(step, selector, *most, lateness).await? {
                Found::Missing => ("click", selector, Found::Missing),
                _ => return Ok(()),
            },
            StepAction::Fill(selector, text) => {
                let found = self.find("focusField", json!([selector, text]), lateness).await?.state;
                if found == Found::Focused {
                    self.tab.type_text(text).await?;
                }
                ("fill", selector, found)
            }
            StepAction::Select(selector, text) => {
                ("select", selector, self.find("chooseOption", json!([selector, text]), lateness).await?.state)
            }
            StepAction::Press(key) => {
                self.world.run("noteAction", json!([])).await?;
                self.tab.press(key).await?;
                return self.finish_step(acted).await;
            }
            StepAction::Script(script) => {
                self.run_script(step, script).await?;
                return self.finish_step(acted).await;
            }
            StepAction::WaitFor(selector) => {
                self.wait_for(selector, &at(step)).await?;
                return self.finish_step(acted).await;
            }
            StepAction::Scroll(most) => return self.scroll(*most).await,
        };
        let problem = match (found, &step.action) {
            (Found::Point | Found::Focused | Found::Done, _) => return self.finish_step(acted).await,
            (Found::Missing | Found::Hidden | Found::Disabled, _) if step.is_optional => {
                let reason = format!("rendered without the optional step{}, which matched nothing", at(step));
                self.note(Counter::BrowserStepSkipped, &reason);
                return Ok(());
            }
            (Found::Missing, _) => "matched nothing".to_owned(),
            (Found::Hidden, _) => "matched only what is hidden".to_owned(),
            (Found::Disabled, _) => "matched only what is disabled".to_owned(),
            (Found::Unfit, StepAction::Select(..)) => {
                "is no `select`; click a menu of the page's own making".to_owned()
            }
            (Found::Unfit, _) => "is no field that takes text".to_owned(),
            (Found::Refused, StepAction::Select(_, text)) => format!("has no option {:?}", hide_secrets(text)),
            (Found::Refused, _) => "does not take that value; write a date as YYYY-MM-DD".to_owned(),
        };
        Err(step_error(step, &format!("{key} = {selector:?} {problem}")))
    }

    pub(super) async fn finish_step(&self, acted: Instant) -> Result<(), Error> {
        self.settle_fully(acted, Patience::STEP).await?;
        self.world.run("captureRows", json!(["other"])).await
    }

    /// A match that stays hidden is clicked all the same, as styled check boxes and closed menus need.
    pub(super) async fn click(&self, selector: &str, lateness: Duration) -> Result<Found, Error> {
        let mut target = self.find("aimAt", json!([selector, false]), lateness.min(OPTIONAL_LATENESS)).await?;
        if !matches!(target.state, Found::Point | Found::Done) {
            target = self.find("aimAt", json!([selector, true]), lateness.saturating_sub(OPTIONAL_LATENESS)).await?;
        }
        self.click_target(target).await
    }

    pub(super) async fn click_visible(&self, selector: &str, lateness: Duration) -> Result<Found, Error> {
        self.click_target(self.find("aimAt", json!([selector, false]), lateness).await?).await
    }

    async fn click_target(&self, Target { state, point }: Target) -> Result<Found, Error> {
        if state != Found::Point {
            return Ok(state);
        }
        self.tab.click(&point).await?;
        Ok(Found::Done)
    }

    /// Calls a function of targets.js until it finds its element, or for `lateness`.
    async fn find(&self, function: &str, arguments: Value, lateness: Duration) -> Result<Target, Error> {
        let started = Instant::now();
        loop {
            let target: Option<Target> = self.world.call(function, arguments.clone()).await?;
            let is_ready = |target: &Target| matches!(target.state, Found::Point | Found::Focused | Found::Done);
            match target {
                Some(target) if is_ready(&target) || started.elapsed() >= lateness => return Ok(target),
                _ => sleep(5 * POLL).await,
            }
        }
    }

    /// Only the page's time limit ends this wait.
    pub(super) async fn wait_for(&self, selector: &str, place: &str) -> Result<(), Error> {
        *self.awaited.lock() = Some(format!("nothing matched wait_for = {selector:?}{place}"));
        while self.world.call("hasMatch", json!([selector])).await? != Some(true) {
            sleep(2 * POLL).await;
        }
        *self.awaited.lock() = None;
        Ok(())
    }

    /// As in the browser's console: among the page's own variables, with `await`, and waiting for a promise that it gives.
    async fn run_script(&self, step: &Step, script: &str) -> Result<(), Error> {
        self.world.run("noteAction", json!([])).await?;
        *self.awaited.lock() = Some(format!("the script{} did not end", at(step)));
        let run = async {
            let call = json!({ "expression": script, "replMode": true, "awaitPromise": true, "userGesture": true });
            let outcome = self.tab.call("Runtime.evaluate", call).await?;
            match &outcome["result"] {
                result if result["subtype"] == "promise" => {
                    self.tab.call("Runtime.awaitPromise", json!({ "promiseObjectId": result["objectId"] })).await
                }
                _ => Ok(outcome),
            }
        };
        let outcome = match run.await {
            Err(Fault::Refused(why)) if is_navigation(&why) => Value::Null,
            outcome => outcome?,
        };
        *self.awaited.lock() = None;
        thrown(&outcome["exceptionDetails"])
            .map_or(Ok(()), |why| Err(step_error(step, &format!("its script threw {why}"))))
    }
}

/// The step's place in its spider, to follow a noun.
fn at(step: &Step) -> String {
    step.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default()
}

pub fn step_error(step: &Step, problem: &str) -> Error {
    Error::lasting(FailureKind::Parse, format!("the step{} failed: {problem}", at(step)))
}
