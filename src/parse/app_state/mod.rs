//! The data that Next.js and Nuxt embed in a page, as plain JSON. No script is run.

mod next;
mod nuxt;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(super) use self::next::pushed_jsonld;
use super::budget::{Budget, OverBudget, VALUE_BYTES};
use super::json::{self, JsonError};
use crate::document::{Document, Node};

/// As deep as any other JSON may be.
const MAX_DEPTH: usize = 120;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AppStateError {
    #[error("the page's state cannot be read: {0}")]
    Json(#[from] JsonError),
    #[error("the page's state is in an unknown form")]
    UnknownForm,
    #[error("the page's state is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error(transparent)]
    TooLarge(#[from] OverBudget),
}

/// Null if the page has none. Code that stands in place of a value is marked, for [`json::take_code`].
pub fn app_state(page: &Document) -> Result<Value, AppStateError> {
    let budget = Budget::for_input(page.source());
    let with_id = |id: &str| scripts(page).find(|script| script.attr("id").is_some_and(|own| own == id));
    if let Some(script) = with_id("__NEXT_DATA__") {
        return Ok(json::parse(&script.raw_text())?);
    }
    if let Some(script) =
        with_id("__NUXT_DATA__").or_else(|| scripts(page).find(|one| one.attr("data-nuxt-data").is_some()))
    {
        return nuxt::version_3(&script.raw_text(), &budget);
    }
    let assigned = |script: Node| {
        let text = script.raw_text();
        let after_name = |(at, name): (usize, &str)| {
            text[at + name.len()..].trim_start_matches(['"', '\'', ']', ' ']).strip_prefix('=')
        };
        text.match_indices("__NUXT__").find_map(after_name).filter(|code| !code.starts_with('=')).map(str::to_owned)
    };
    match scripts(page).find_map(assigned) {
        Some(code) => nuxt::version_2(&code, &budget),
        None => next::app_router(page, &budget),
    }
}

fn scripts(page: &Document) -> impl Iterator<Item = Node<'_>> {
    page.root().descendants().filter(|node| node.name() == "script")
}

/// Follows the references with which all these formats write a value once and use it many times.
struct Expansion<'b, K> {
    budget: &'b Budget,
    /// The references that are being followed.
    open: Vec<K>,
    depth: usize,
}

impl<'b, K: PartialEq> Expansion<'b, K> {
    fn new(budget: &'b Budget) -> Self {
        Self { budget, open: Vec::new(), depth: 0 }
    }

    /// What `expand` gives; or null if `key` is being followed already, since JSON cannot hold a cycle.
    fn follow(
        &mut self,
        key: K,
        expand: impl FnOnce(&mut Self) -> Result<Value, AppStateError>,
    ) -> Result<Value, AppStateError> {
        if self.open.contains(&key) {
            return Ok(Value::Null);
        }
        if self.open.len() > 2 * MAX_DEPTH {
            return Err(AppStateError::TooDeep);
        }
        self.open.push(key);
        let value = expand(self);
        self.open.pop();
        value
    }

    /// A copy of `value`, in which each member of an array or an object is what `expand` makes of it.
    fn copy(
        &mut self,
        value: &Value,
        expand: &dyn Fn(&mut Self, &Value) -> Result<Value, AppStateError>,
    ) -> Result<Value, AppStateError> {
        self.budget.spend(VALUE_BYTES + value.as_str().map_or(0, str::len))?;
        if self.depth == MAX_DEPTH {
            return Err(AppStateError::TooDeep);
        }
        self.depth += 1;
        let copy = match value {
            Value::Array(values) => values.iter().map(|value| expand(self, value)).collect(),
            Value::Object(members) => (members.iter())
                .map(|(key, value)| {
                    self.budget.spend(key.len())?;
                    Ok((key, expand(self, value)?))
                })
                .collect(),
            scalar => Ok(scalar.clone()),
        };
        self.depth -= 1;
        copy
    }
}
