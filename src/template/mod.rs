//! Jinja templates and expressions in which null never turns into a wrong value.
//!
//! minijinja parses them and supplies the values and Jinja's own filters. Its virtual machine is not used: there
//! `none < 5` is true and `none + 1` fails, and its context cannot borrow the page. Instead `lower` turns the syntax
//! tree into the small one of `tree`, with names checked and selectors compiled, and `eval` walks that.

mod args;
mod eval;
mod files;
mod filters;
mod functions;
mod jinja;
mod lower;
mod lower_calls;
mod methods;
mod operators;
mod render;
mod source;
mod tree;
mod url_path;
mod vocabulary;

use minijinja::Value;

use self::eval::Evaluation;
pub use self::files::Files;
use self::lower::Lowering;
use self::tree::{Expr, Stmt};
pub use self::vocabulary::{Diagnostic, NamedFilter, Phase, Vocabulary};
use crate::extract::ValueError;
use crate::extract::data;
use crate::extract::scope::Scope;
use crate::model::Name;

/// Among a template's names, stands for any way to the page's content other than `this`.
const PAGE_CONTENT: &str = "response.text";

/// Whether `text` is a template, as opposed to a selector or plain text.
pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// Whether `source`, where an expression is expected, is text with `{{ }}` in it, and not an expression with such a
/// string in it.
pub fn is_text_template(source: &str) -> bool {
    is_template(source) && minijinja::machinery::parse_expr(source).is_err()
}

/// A compiled template or expression.
pub struct Template {
    body: Body,
    names: Vec<Name>,
}

enum Body {
    /// Exactly one `{{ }}`, which keeps its type.
    Sole(Expr),
    Text(Vec<Stmt>),
}

/// What a template gave.
pub struct Rendered {
    pub value: Value,
    /// Whether a null was inserted into the text.
    pub has_null: bool,
}

impl Template {
    /// Compiles text with `{{ }}` and `{% %}` in it.
    pub fn new(source: &str, vocabulary: &Vocabulary) -> Result<Self, Diagnostic> {
        let mut lowering = Lowering::new(vocabulary);
        let mut statements = lowering.template(source)?;
        let is_layout = |stmt: &Stmt| matches!(stmt, Stmt::Raw(text) if text.contains('\n') && text.trim().is_empty());
        let mut content = statements.iter().enumerate().filter(|(_, stmt)| !is_layout(stmt));
        let body = match (content.next(), content.next()) {
            (Some((at, Stmt::Insert { .. })), None) => match statements.swap_remove(at) {
                Stmt::Insert { value, .. } => Body::Sole(value),
                _ => unreachable!("the statement was just matched"),
            },
            _ => Body::Text(statements),
        };
        Ok(Self { body, names: lowering.into_names() })
    }

    /// Compiles a bare expression. One that is wrapped in `{{ }}` means the same.
    pub fn expression(source: &str, vocabulary: &Vocabulary) -> Result<Self, Diagnostic> {
        if source.trim_start().starts_with("{{") {
            let template = Self::new(source.trim(), vocabulary)?;
            if !template.is_sole() {
                return Err(Diagnostic::new("this must be one expression").hint("leave out the `{{` and `}}`"));
            }
            return Ok(template);
        }
        let mut lowering = Lowering::new(vocabulary);
        let body = Body::Sole(lowering.expression(source)?);
        Ok(Self { body, names: lowering.into_names() })
    }

    /// Checks the definition of one of the vocabulary's named filters.
    pub fn check_filter(name: &str, vocabulary: &Vocabulary) -> Result<(), Diagnostic> {
        Lowering::new(&vocabulary.at(Phase::Response)).named_filter(name).transpose().map(drop)
    }

    /// Whether it is exactly one `{{ }}`.
    pub fn is_sole(&self) -> bool {
        matches!(self.body, Body::Sole(_))
    }

    /// The outside names that it reads.
    pub fn names(&self) -> &[Name] {
        &self.names
    }

    /// Whether it gives the same at every use, because it reads nothing but `args` and `env`.
    pub fn is_constant(&self) -> bool {
        self.names.iter().all(|name| matches!(&**name, "args" | "env"))
    }

    /// Whether it reads the content of the page or of the record.
    pub fn reads_page(&self) -> bool {
        self.names.iter().any(|name| matches!(&**name, "this" | PAGE_CONTENT))
    }

    /// Whether it can only give text.
    pub fn gives_text(&self) -> bool {
        match &self.body {
            Body::Sole(expr) => expr.gives_text(),
            Body::Text(_) => true,
        }
    }

    pub fn render(&self, scope: &Scope) -> Result<Rendered, ValueError> {
        self.run(Evaluation::new(scope))
    }

    /// Renders it as a URL: what is inserted after a literal `?` is percent-encoded.
    pub fn render_url(&self, scope: &Scope) -> Result<Rendered, ValueError> {
        self.run(Evaluation::for_url(scope))
    }

    /// Whether it holds, as a condition.
    pub fn test(&self, scope: &Scope) -> Result<bool, ValueError> {
        match &self.body {
            Body::Sole(expr) => Evaluation::new(scope).truth(expr),
            Body::Text(_) => Ok(data::is_true(&self.render(scope)?.value)),
        }
    }

    fn run(&self, mut evaluation: Evaluation) -> Result<Rendered, ValueError> {
        let value = match &self.body {
            Body::Sole(expr) => evaluation.eval(expr)?,
            Body::Text(statements) => evaluation.capture(statements)?.into(),
        };
        Ok(Rendered { value, has_null: evaluation.has_null })
    }
}

#[cfg(test)]
mod tests;
