//! CSS pseudo-classes and pseudo-elements.

use cssparser::{Parser, ParserInput, Token, parse_nth};

use super::QueryError;
use super::checks::{Among, Check, Nth};
use super::css::Compiler;
use super::css_parts::{Parsed, attribute_name, next, text_argument};
use super::expr::Expr;
use super::functions::Function;
use super::path::{Axis, Path, Start, Step, Test, unique_id};

/// Pseudo-classes that a page's markup settles, as the selectors that they stand for.
const SHORTHANDS: [(&str, &str); 19] = [
    ("first-child", ":nth-child(1)"),
    ("last-child", ":nth-last-child(1)"),
    ("only-child", ":first-child:last-child"),
    ("first-of-type", ":nth-of-type(1)"),
    ("last-of-type", ":nth-last-of-type(1)"),
    ("only-of-type", ":first-of-type:last-of-type"),
    ("link", ":any-link"),
    ("any-link", "a[href], area[href]"),
    ("checked", "input[checked]:is([type=checkbox], [type=radio]), option[selected]"),
    (
        "disabled",
        ":is(button, fieldset, input, optgroup, option, select, textarea)[disabled], optgroup[disabled] > option, \
         fieldset[disabled] :is(button, fieldset, input, select, textarea):not(fieldset > legend:first-of-type *)",
    ),
    ("enabled", ":is(button, fieldset, input, optgroup, option, select, textarea):not(:disabled)"),
    ("required", ":is(input, select, textarea)[required]"),
    ("optional", ":is(input, select, textarea):not([required])"),
    (
        "read-write",
        ":is(input, textarea):not([readonly], :disabled, [type=button], [type=checkbox], [type=color], [type=file], \
         [type=hidden], [type=image], [type=radio], [type=range], [type=reset], [type=submit]), \
         [contenteditable]:not([contenteditable=false i])",
    ),
    ("read-only", ":not(:read-write)"),
    ("placeholder-shown", "input[placeholder]:is(:not([value]), [value='']), textarea[placeholder]:empty"),
    ("default", ":checked"),
    ("open", "details[open], dialog[open]"),
    ("defined", "*"),
];

/// States that take a user to bring about.
const NEVER_ON_A_STATIC_PAGE: [&str; 7] =
    ["active", "focus", "focus-visible", "focus-within", "hover", "target", "visited"];

impl Compiler {
    /// Reads what follows a `:` at `start`.
    pub fn pseudo_class(&mut self, input: &mut Parser<'_, '_>, start: usize) -> Parsed<Expr> {
        match next(input) {
            Some(Token::Ident(name)) => self.plain_class(&name.to_ascii_lowercase(), start),
            Some(Token::Function(name)) => {
                self.inside(input, |compiler, input| compiler.function_class(&name.to_ascii_lowercase(), input, start))
            }
            _ => Err(QueryError::new("expected the name of a pseudo-class after `:`", start)),
        }
    }

    fn plain_class(&mut self, name: &str, start: usize) -> Parsed<Expr> {
        if let Some((_, selector)) = SHORTHANDS.iter().find(|(known, _)| *known == name) {
            let expanded = self.matches_any(&mut Parser::new(&mut ParserInput::new(selector)));
            return expanded.map_err(|error| QueryError { offset: start, ..error });
        }
        match name {
            "root" => Ok(Expr::Check(Check::IsOutermost)),
            "empty" => Ok(Expr::Check(Check::IsEmpty)),
            "scope" => Ok(self.scope_check(Check::IsScope)),
            _ if NEVER_ON_A_STATIC_PAGE.contains(&name) => Ok(Expr::FALSE),
            _ => Err(unknown_class(name, start)),
        }
    }

    fn function_class(&mut self, name: &str, input: &mut Parser<'_, '_>, start: usize) -> Parsed<Expr> {
        match name {
            "is" | "where" | "matches" => self.matches_any(input),
            "not" => Ok(self.matches_any(input)?.not()),
            "has" => self.leads_anywhere(input),
            "contains" => {
                let own_text = Path::expr(Start::Context, Vec::new(), start)?;
                Ok(Expr::Call(Function::Contains, vec![own_text, Expr::Text(text_argument(input)?)]))
            }
            "nth-child" | "nth-last-child" | "nth-of-type" | "nth-last-of-type" => self.nth(name, input, start),
            "dir" => Ok(Expr::Check(Check::Direction(text_argument(input)?))),
            "lang" => {
                let mut languages = Vec::new();
                while languages.is_empty() || input.try_parse(Parser::expect_comma).is_ok() {
                    languages.push(Expr::Check(Check::Language(text_argument(input)?)));
                }
                Ok(Expr::Or(languages))
            }
            _ => Err(unknown_class(name, start)),
        }
    }

    fn nth(&mut self, name: &str, input: &mut Parser<'_, '_>, start: usize) -> Parsed<Expr> {
        let (step, offset) = parse_nth(input).map_err(|_| {
            QueryError::new(format!(":{name}() takes a number, odd, even or a formula like 2n+1"), start)
        })?;
        let among = if name.ends_with("type") {
            Among::SameName
        } else if input.try_parse(|input| input.expect_ident_matching("of")).is_ok() {
            Among::Matching(Box::new(self.matches_any(input)?))
        } else {
            Among::Elements
        };
        let from_end = name.contains("last");
        Ok(Expr::Check(Check::Nth(Nth { step: step.into(), offset: offset.into(), from_end, among, id: unique_id() })))
    }

    /// Reads what follows a `::` at `start`.
    pub fn pseudo_element(&mut self, input: &mut Parser<'_, '_>, start: usize) -> Parsed<Step> {
        match next(input) {
            Some(Token::Ident(name)) if name.eq_ignore_ascii_case("text") => Ok(Step::bare(Axis::Child, Test::Text)),
            Some(Token::Ident(name)) if name.eq_ignore_ascii_case("html") => {
                Ok(Step::bare(Axis::OuterMarkup, Test::AnyNode))
            }
            Some(Token::Ident(name)) if name.eq_ignore_ascii_case("inner-html") => {
                Ok(Step::bare(Axis::InnerMarkup, Test::AnyNode))
            }
            Some(Token::Ident(name)) if name.eq_ignore_ascii_case("markdown") => {
                Ok(Step::bare(Axis::Markdown, Test::AnyNode))
            }
            Some(Token::Function(name)) if name.eq_ignore_ascii_case("attr") => {
                let name = self.inside(input, |_, input| match input.try_parse(Parser::expect_string_cloned) {
                    Ok(quoted) => Ok(quoted.to_string()),
                    Err(_) => attribute_name(input),
                })?;
                Ok(Step::bare(Axis::Attribute, Test::name(&name)))
            }
            _ => Err(QueryError::new(
                "unknown pseudo-element; there are ::text, ::attr(name), ::html, ::inner-html and ::markdown",
                start,
            )),
        }
    }
}

fn unknown_class(name: &str, start: usize) -> QueryError {
    let hint = match name {
        "text" | "attr" | "html" | "inner-html" | "markdown" => format!("; did you mean ::{name}, with two colons?"),
        "first" | "last" => format!("; did you mean :{name}-child?"),
        "eq" | "nth" => "; did you mean :nth-child()?".to_owned(),
        _ => String::new(),
    };
    QueryError::new(format!("unknown pseudo-class :{name}{hint}"), start)
}
