//! Running statements, which write text.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use parking_lot::Mutex;

use super::eval::{Evaluation, UrlPart};
use super::tree::{Expr, Stmt, Target};
use crate::extract::ValueError;
use crate::extract::{data, query_string};
use crate::model::Name;
use crate::parse;

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// What `namespace()` makes: the one way to carry a value out of a loop.
#[derive(Debug)]
pub struct Namespace(pub Mutex<BTreeMap<Name, Value>>);

impl Object for Namespace {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.lock().get(key.as_str()?).cloned()
    }
}

impl Evaluation<'_> {
    /// The text that `statements` write.
    pub fn capture(&mut self, statements: &[Stmt]) -> Result<String, ValueError> {
        let mut text = String::new();
        self.run(statements, &mut text)?;
        Ok(text)
    }

    fn run(&mut self, statements: &[Stmt], out: &mut String) -> Result<Flow, ValueError> {
        for statement in statements {
            let flow = self.step(statement, out)?;
            data::check_length(out.len())?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn step(&mut self, statement: &Stmt, out: &mut String) -> Result<Flow, ValueError> {
        match statement {
            Stmt::Raw(text) => {
                if self.url_part == UrlPart::Path
                    && let Some(at) = self.delimiter_at.take()
                {
                    super::url_path::encode_if_continued(out, at, text);
                }
                out.push_str(text);
                // In `{{ response.url }}&page={{ n }}` it is the `&` that shows where the text has got to.
                if self.url_part == UrlPart::Path && text.contains(['?', '&']) && out.contains('?') {
                    self.url_part = UrlPart::Query;
                }
            }
            Stmt::Insert { value, is_encoded } => {
                let value = match value {
                    Expr::If(parts) if matches!(parts[2], Expr::Omitted) => match self.truth(&parts[0])? {
                        true => self.eval(&parts[1])?,
                        false => "".into(),
                    },
                    _ => self.eval(value)?,
                };
                self.has_null |= value.is_none();
                let text = data::text(&value)?;
                if self.url_part == UrlPart::Query && !is_encoded && !value.is_safe() {
                    out.extend(query_string::encode(&text));
                } else {
                    if self.url_part == UrlPart::Path && !value.is_safe() && super::url_path::would_end(out, &text) {
                        self.delimiter_at.get_or_insert(out.len());
                    }
                    out.push_str(&text);
                }
            }
            Stmt::If { test, then, otherwise } => {
                let branch = if self.truth(test)? { then } else { otherwise };
                return self.run(branch, out);
            }
            Stmt::For { target, over, only, body, otherwise } => {
                let elements: Arc<[Value]> = self.loop_elements(target, over, only.as_ref())?.into();
                if elements.is_empty() {
                    return self.run(otherwise, out);
                }
                for (at, element) in elements.iter().enumerate() {
                    let flow = self.in_block(|this| {
                        this.assign(target, element.clone())?;
                        this.locals.push(("loop".into(), Value::from_object(Loop { at, elements: elements.clone() })));
                        this.run(body, out)
                    })?;
                    if flow == Flow::Break {
                        break;
                    }
                }
            }
            Stmt::Set(target, value) => {
                let value = self.eval(value)?;
                self.assign(target, value)?;
            }
            Stmt::Block(body) => return self.in_block(|this| this.run(body, out)),
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn in_block<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer_locals = self.locals.len();
        let result = work(self);
        self.locals.truncate(outer_locals);
        result
    }

    fn loop_elements(&mut self, target: &Target, over: &Expr, only: Option<&Expr>) -> Result<Vec<Value>, ValueError> {
        let mut elements = Vec::new();
        for element in data::elements(&self.eval(over)?)? {
            self.spend_fuel()?;
            let passes = |test| self.in_block(|this| this.assign(target, element.clone()).and(this.truth(test)));
            if only.map_or(Ok(true), passes)? {
                elements.push(element);
            }
        }
        Ok(elements)
    }

    fn assign(&mut self, target: &Target, value: Value) -> Result<(), ValueError> {
        match target {
            Target::Name(name) => self.locals.push((name.clone(), value)),
            Target::Unpack(targets) => {
                if value.len().is_some_and(|length| length != targets.len()) {
                    return Err(ValueError::invalid(format!(
                        "cannot unpack {} into {} names",
                        data::describe(&value),
                        targets.len()
                    )));
                }
                for (at, target) in targets.iter().enumerate() {
                    self.assign(target, data::get(&value, &at.into()))?;
                }
            }
            Target::Attribute(owner, name) => {
                let owner = self.eval(owner)?;
                let namespace = owner.downcast_object_ref::<Namespace>().ok_or("only a namespace() can be changed")?;
                // Read back as JSON, it holds no namespace and is of bounded depth, whatever a loop has built.
                let copy = match value.as_object() {
                    Some(_) => data::from_json(parse::json::parse(&data::to_json(&value)?.to_string())?),
                    None => value,
                };
                namespace.0.lock().insert(name.clone(), copy);
            }
        }
        Ok(())
    }
}

/// What a `loop` has. Any other key is refused at load.
pub const LOOP_KEYS: &[&str] =
    &["index", "index0", "revindex", "revindex0", "first", "last", "length", "previtem", "nextitem", "depth", "depth0"];

#[derive(Debug)]
struct Loop {
    at: usize,
    elements: Arc<[Value]>,
}

impl Object for Loop {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "index" => (self.at + 1).into(),
            "index0" => self.at.into(),
            "revindex" => (self.elements.len() - self.at).into(),
            "revindex0" => (self.elements.len() - self.at - 1).into(),
            "first" => (self.at == 0).into(),
            "last" => (self.at + 1 == self.elements.len()).into(),
            "length" => self.elements.len().into(),
            "previtem" => self.elements.get(self.at.checked_sub(1)?)?.clone(),
            "nextitem" => self.elements.get(self.at + 1)?.clone(),
            "depth" => 1.into(),
            "depth0" => 0.into(),
            _ => return None,
        })
    }
}
