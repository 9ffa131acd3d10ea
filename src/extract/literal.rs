//! Data as a spider file writes it, with templates anywhere inside.

use minijinja::Value;
use serde_json::Value as Json;

use super::data;
use super::scope::{Scope, Site};
use crate::extract::ValueError;
use crate::template::{Rendered, Template};

/// A value whose strings are text or templates, never selectors.
pub enum Literal {
    Fixed(Value),
    Template(Template),
    List(Vec<Literal>),
    Table(Vec<(String, Literal)>),
}

impl Literal {
    pub fn render(&self, scope: &Scope) -> Result<Rendered, ValueError> {
        let mut has_null = false;
        let mut member = |literal: &Self| -> Result<Json, ValueError> {
            let rendered = literal.render(scope)?;
            has_null |= rendered.has_null;
            data::to_json(&rendered.value)
        };
        let value = match self {
            Self::Fixed(value) => value.clone(),
            Self::Template(template) => return template.render(scope),
            Self::List(list) => data::from_json(list.iter().map(member).collect::<Result<_, _>>()?),
            Self::Table(table) => {
                let members = table.iter().map(|(name, literal)| Ok((name, member(literal)?)));
                data::from_pairs(members.collect::<Result<Vec<_>, ValueError>>()?)
            }
        };
        Ok(Rendered { value, has_null })
    }

    pub fn value(&self, scope: &Scope) -> Result<Value, ValueError> {
        Ok(self.render(scope)?.value)
    }

    /// Whether it is the same at every use.
    pub fn is_constant(&self) -> bool {
        match self {
            Self::Fixed(_) => true,
            Self::Template(template) => template.is_constant(),
            Self::List(list) => list.iter().all(Self::is_constant),
            Self::Table(table) => table.iter().all(|(_, literal)| literal.is_constant()),
        }
    }
}

/// A `when`, or any other expression that decides something.
pub struct Condition {
    pub site: Site,
    pub expression: Template,
}

impl Condition {
    /// One that fails is reported, and is false.
    pub fn holds(&self, scope: &Scope) -> bool {
        self.site.check(scope.context, self.expression.test(scope)).unwrap_or(false)
    }
}
