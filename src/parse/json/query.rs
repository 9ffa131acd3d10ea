//! JMESPath queries.

use std::borrow::Cow;

use jpx_core::ast::Ast;
use jpx_core::{ErrorReason, Expression, JmespathError};
use serde_json::Value;

use super::numbers::{RUNTIME, comparison_name};
use crate::model::nearest;

/// A compiled JMESPath query.
#[derive(Clone, Debug)]
pub struct JsonQuery {
    source: String,
    plan: Plan,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum QueryError {
    #[error("it ends too soon{hint}")]
    EndsEarly { hint: &'static str },
    #[error("it cannot be read from `{rest}` on{hint}")]
    Syntax { rest: String, hint: &'static str },
    #[error("JMESPath has no function `{name}`{hint}")]
    UnknownFunction { name: String, hint: String },
    /// The query met a value that it cannot work on.
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Debug)]
enum Plan {
    /// Keys and indexes only, as most queries are. The result is a part of the input.
    Path(Vec<JsonStep>),
    /// `rows[*]` or `rows[]`, which often is the array at that path as it stands.
    Elements(Vec<JsonStep>, Expression<'static>),
    General(Expression<'static>),
}

/// One step of a plain path.
#[derive(Clone, Debug)]
pub enum JsonStep {
    /// A member of an object.
    Key(String),
    /// An element of an array; from the end, if negative.
    Index(i64),
}

impl JsonQuery {
    /// Compiles `source`, and checks the names of its functions.
    pub fn new(source: &str) -> Result<Self, QueryError> {
        let mut ast = jpx_core::parse(source).map_err(|error| explain(source, &error))?;
        if let Some(steps) = path(&ast) {
            return Ok(Self { source: source.into(), plan: Plan::Path(steps) });
        }
        prepare(&mut ast)?;
        let array = projected_array(&ast);
        let expression = Expression::new(source, ast, &RUNTIME);
        let plan = match array {
            Some(steps) => Plan::Elements(steps, expression),
            None => Plan::General(expression),
        };
        Ok(Self { source: source.into(), plan })
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// The steps of a query that is made of keys and indexes only; none for `@`.
    pub fn plain_path(&self) -> Option<&[JsonStep]> {
        match &self.plan {
            Plan::Path(steps) => Some(steps),
            _ => None,
        }
    }

    /// The steps before the closing `[*]` or `[]` of a query that has nothing else.
    pub fn projected_path(&self) -> Option<&[JsonStep]> {
        match &self.plan {
            Plan::Elements(steps, _) => Some(steps),
            _ => None,
        }
    }

    /// The result, which is null where nothing matches.
    pub fn search<'v>(&self, value: &'v Value) -> Result<Cow<'v, Value>, QueryError> {
        let expression = match &self.plan {
            Plan::Path(steps) => return Ok(Cow::Borrowed(follow(steps, value))),
            Plan::Elements(steps, expression) => match follow(steps, value) {
                found @ Value::Array(values) if !values.iter().any(|value| value.is_null() || value.is_array()) => {
                    return Ok(Cow::Borrowed(found));
                }
                _ => expression,
            },
            Plan::General(expression) => expression,
        };
        expression.search(value).map(Cow::Owned).map_err(|error| QueryError::Failed(reason(&error)))
    }
}

fn follow<'v>(steps: &[JsonStep], value: &'v Value) -> &'v Value {
    let found = steps.iter().try_fold(value, |value, step| match step {
        JsonStep::Key(key) => value.get(key),
        JsonStep::Index(index) => {
            let (values, distance) = (value.as_array()?, index.unsigned_abs() as usize);
            values.get(if *index < 0 { values.len().checked_sub(distance)? } else { distance })
        }
    });
    found.unwrap_or(&Value::Null)
}

fn path(ast: &Ast) -> Option<Vec<JsonStep>> {
    match ast {
        Ast::Identity { .. } => Some(Vec::new()),
        Ast::Field { name, .. } => Some(vec![JsonStep::Key(name.clone())]),
        Ast::Index { idx, .. } => Some(vec![JsonStep::Index(i64::from(*idx))]),
        Ast::Subexpr { lhs, rhs, .. } => Some([path(lhs)?, path(rhs)?].concat()),
        _ => None,
    }
}

/// The path before a closing `[*]` or `[]`.
fn projected_array(ast: &Ast) -> Option<Vec<JsonStep>> {
    match ast {
        Ast::Subexpr { lhs, rhs, .. } => Some([path(lhs)?, projected_array(rhs)?].concat()),
        Ast::Projection { lhs, rhs, .. } if matches!(**rhs, Ast::Identity { .. }) => match &**lhs {
            Ast::Flatten { node, .. } => path(node),
            array => path(array),
        },
        _ => None,
    }
}

/// Refuses unknown functions, and sends comparisons to the exact ones.
fn prepare(ast: &mut Ast) -> Result<(), QueryError> {
    if let Ast::Comparison { offset, comparator, lhs, rhs } = ast {
        let args = vec![(**lhs).clone(), (**rhs).clone()];
        *ast = Ast::Function { offset: *offset, name: comparison_name(comparator).into(), args };
    }
    match ast {
        Ast::Function { name, .. } if RUNTIME.get_function(name).is_none() => {
            let hint = nearest(name, RUNTIME.function_names()).map(|meant| format!("; did you mean `{meant}`?"));
            Err(QueryError::UnknownFunction { name: name.clone(), hint: hint.unwrap_or_default() })
        }
        Ast::Function { args: nodes, .. } | Ast::MultiList { elements: nodes, .. } => {
            nodes.iter_mut().try_for_each(prepare)
        }
        Ast::MultiHash { elements, .. } => elements.iter_mut().try_for_each(|pair| prepare(&mut pair.value)),
        Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => prepare(lhs).and_then(|()| prepare(rhs)),
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => prepare(node),
        _ => Ok(()),
    }
}

fn reason(error: &JmespathError) -> String {
    match &error.reason {
        ErrorReason::Runtime(error) => error.to_string(),
        other => other.to_string(),
    }
}

/// A syntax error, with the fix for the usual mistakes.
fn explain(source: &str, error: &JmespathError) -> QueryError {
    let hint = if source.starts_with('$') {
        "; this is JMESPath, not JSONPath: write `a.b[*].c`, with no `$`"
    } else if source.contains('?') && !source.contains('`') && source.contains(|c: char| c.is_ascii_digit()) {
        "; a number in a filter goes in backticks, as in [?price > `10`]"
    } else if source.contains(['-', '@', ' ', ':']) || !source.is_ascii() {
        "; a key with other characters than A-Z, digits and _ goes in double quotes, as in '\"@type\"'"
    } else {
        ""
    };
    match source.get(error.offset..).unwrap_or_default() {
        "" => QueryError::EndsEarly { hint },
        rest => QueryError::Syntax { rest: rest.into(), hint },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::super::testing::soup;
    use super::{JsonQuery, QueryError};

    fn search(query: &str, json: &str) -> Result<String, QueryError> {
        Ok(JsonQuery::new(query)?.search(&serde_json::from_str(json).unwrap())?.to_string())
    }

    #[test]
    fn numbers_are_exact_at_any_size() {
        let ids = "[18446744073709551617, 18446744073709551616, 2.50, -1e+999]";
        for (query, json, expected) in [
            ("[?@ == `18446744073709551617`]", ids, "[18446744073709551617]"),
            ("[?@ == `2.5`]", ids, "[2.50]"),
            ("sort(@)", ids, "[-1e+999,2.50,18446744073709551616,18446744073709551617]"),
            ("[max(@), min(@), abs([3])]", ids, "[18446744073709551617,-1e+999,1e+999]"),
            ("sort_by(@, &n)[].id", r#"[{"id": 1, "n": 10}, {"id": 2, "n": 9.5}]"#, "[2,1]"),
            ("max_by(@, &n).id", r#"[{"id": 1, "n": "b"}, {"id": 2, "n": "b"}]"#, "1"),
            ("[sum(@), ceil(`1.2`), floor(`-1.2`)]", "[9007199254740993, 2]", "[9007199254740995,2,-2]"),
            ("sum(@)", "[1.5, 1]", "2.5"),
            ("[sum(@), avg(@)]", "[0.10, null, 0.20]", "[0.3,0.15]"),
            ("[?d > '2024-01'].d", r#"[{"d": "2024-02"}, {"d": "2023"}, {"d": 5}, {}]"#, r#"["2024-02"]"#),
        ] {
            assert_eq!(search(query, json).as_deref(), Ok(expected), "{query}");
        }
        assert!(search("sort(@)", "[1, \"a\"]").is_err());
    }

    #[test]
    fn mistakes_are_explained() {
        assert!(JsonQuery::new("$.a").unwrap_err().to_string().contains("JSONPath"));
        assert!(JsonQuery::new("a[?b > 1]").unwrap_err().to_string().contains("backticks"));
        assert!(JsonQuery::new("@type").unwrap_err().to_string().contains("double quotes"));
        assert!(JsonQuery::new("a[?lenght(b)]").unwrap_err().to_string().contains("did you mean `length`"));
    }

    #[test]
    fn the_short_cuts_agree_with_the_library() {
        let mut rng = fastrand::Rng::with_seed(10);
        let data = json!({"a": [{"a": [1, 2], "b": null}, {"b": [[3], null]}], "b": {"a": [], "b": "x"}});
        for _ in 0..3000 {
            let source = "@".to_owned() + &soup(&mut rng, &[".a", ".b", "[0]", "[-1]", "[-3]", "[*]", "[]", "|@"], 5);
            let expected: Value = jpx_core::compile(&source).unwrap().search(&data).unwrap();
            assert_eq!(*JsonQuery::new(&source).unwrap().search(&data).unwrap(), expected, "{source}");
        }
    }
}
