//! The request key `render`, from its value.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::keys::flag;
use crate::extract::{ValueError, data, steps};
use crate::model::{Render, Step, StepAction};
use crate::template::Diagnostic;

/// The keys that say what a step does. It has exactly one.
pub const ACTIONS: [&str; 7] = ["click", "fill", "select", "press", "scroll", "wait_for", "script"];
/// The key under which the compiler adds a step's place in the spider file.
pub const PLACE: &str = "at";

pub fn render(value: &Value) -> Result<Option<Render>, ValueError> {
    if value.kind() != ValueKind::Map {
        return Ok(flag(value)?.then(Render::default));
    }
    let mut render = Render::default();
    for (key, value) in data::entries(value)?.into_iter().filter(|(_, value)| !value.is_none()) {
        match key.as_str() {
            "wait_for" => render.wait_for = Some(selector(&value)?),
            "click" => render.click = Some(selector(&value)?),
            "scroll" => render.scroll = scrolls(&value)?,
            "steps" => render.steps = data::one_or_many(value)?.map(|one| step(&one)).collect::<Result<_, _>>()?,
            "screenshot" => {
                render.screenshot = Some(value.as_str().ok_or_else(|| ValueError::expected("a folder", &value))?.into())
            }
            _ => {
                let keys = ["steps", "wait_for", "scroll", "click", "screenshot"];
                return Err(Diagnostic::not_among("key", &key, &keys).into());
            }
        }
    }
    Ok(Some(render))
}

pub fn step(table: &Value) -> Result<Step, ValueError> {
    let entries = data::entries(table)?;
    let get = |name: &str| entries.iter().find(|(key, _)| key == name).map(|(_, value)| value);
    let (name, value) = ACTIONS
        .iter()
        .find_map(|name| Some((*name, get(name)?)))
        .ok_or_else(|| ValueError::invalid(format!("a step needs one of: {}", ACTIONS.join(", "))))?;
    let text = || match get("with") {
        Some(text) if !text.is_none() => Ok(data::scalar_text(text)?.into_owned()),
        Some(_) => Err(ValueError::invalid("`with` is null")),
        None => Err(ValueError::invalid(format!("`{name}` needs `with`"))),
    };
    let (action, options): (_, &[&str]) = match name {
        "click" => (click(selector(value)?, get("repeat"))?, &["repeat", "optional"]),
        "fill" => (StepAction::Fill(selector(value)?, text()?), &["with", "optional"]),
        "select" => (StepAction::Select(selector(value)?, text()?), &["with", "optional"]),
        "press" => (StepAction::Press(key(value)?), &[]),
        "scroll" => (StepAction::Scroll(scrolls(value)?), &[]),
        "wait_for" => (StepAction::WaitFor(selector(value)?), &[]),
        _ => (StepAction::Script(data::scalar_text(value)?.into_owned()), &[]),
    };
    let is_known = |key: &str| key == name || key == PLACE || options.contains(&key);
    if let Some((stray, _)) = entries.iter().find(|(key, _)| !is_known(key)) {
        return Err(ValueError::invalid(format!("`{stray}` cannot go with `{name}`")));
    }
    let is_optional = get("optional").map_or(Ok(false), flag)?;
    Ok(Step { action, is_optional, place: get(PLACE).and_then(Value::as_str).map(Into::into) })
}

fn click(selector: String, repeat: Option<&Value>) -> Result<StepAction, ValueError> {
    Ok(match repeat.filter(|repeat| !repeat.is_none()).map(|repeat| (flag(repeat), repeat)) {
        None | Some((Ok(false), _)) => StepAction::Click(selector),
        Some((Ok(true), _)) => StepAction::Repeat(selector, Render::UNTIL_THE_END),
        Some((Err(_), most)) => StepAction::Repeat(selector, count(most, "true or a number of clicks")?),
    })
}

fn scrolls(value: &Value) -> Result<u32, ValueError> {
    if value.as_str() == Some("end") {
        Ok(Render::UNTIL_THE_END)
    } else {
        count(value, "\"end\" or a number of scrolls")
    }
}

fn count(value: &Value, expected: &'static str) -> Result<u32, ValueError> {
    let count = data::integer(value).ok().and_then(|count| count.try_into().ok());
    count.ok_or_else(|| ValueError::expected(expected, value))
}

fn selector(value: &Value) -> Result<String, ValueError> {
    let selector = data::scalar_text(value)?;
    steps::css(&selector)?;
    Ok(selector.into_owned())
}

fn key(value: &Value) -> Result<String, ValueError> {
    let (key, names) = (data::scalar_text(value)?, StepAction::NAMED_KEYS.map(|(name, _)| name));
    if key.chars().count() != 1 && !names.contains(&&*key) {
        return Err(Diagnostic::not_among("key", &key, &names).into());
    }
    Ok(key.into_owned())
}
