//! Filters that query markup, JSON and links.

use minijinja::Value;

use super::{Call, Compiled, Role};
use crate::document::{Node, Query};
use crate::extract::data::{self, Dict, null};
use crate::extract::surroundings::{Origin, Place};
use crate::extract::{ValueError, query_string, steps};
use crate::parse::{self, ConversionOptions};
use crate::template::Diagnostic;
use crate::template::args::Args;

pub fn css<const ALL: bool>(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    Ok(select(steps::css(&args.text("query")?)?, ALL))
}

pub fn xpath<const ALL: bool>(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    Ok(select(steps::xpath(&args.text("query")?)?, ALL))
}

fn select(query: Query, all: bool) -> Compiled {
    Compiled::new(Role::Selects, move |input, scope| {
        steps::gather(all, |found| steps::select(&query, input, true, scope.context, found))
    })
}

pub fn json(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let query = steps::json_query(args.optional_text("query")?.as_deref().unwrap_or("@"))?;
    Ok(Compiled::new(Role::ReadsJson, move |input, scope| steps::query_json(&query, None, input, scope.context)))
}

pub fn re<const ALL: bool>(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let pattern = steps::pattern(&args.text("pattern")?)?;
    Ok(Compiled::new(Role::Plain, move |input, _| steps::gather(ALL, |found| steps::find(&pattern, input, found))))
}

/// The named groups as a table, or else all groups as a list.
pub fn re_groups(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let pattern = steps::pattern(&args.text("pattern")?)?;
    Ok(Compiled::new(Role::Plain, move |input, _| {
        let text = data::scalar_text(input)?;
        let Some(groups) = pattern.groups(&text)? else { return Ok(null()) };
        Ok(match groups.iter().any(|(name, _)| name.is_some()) {
            true => Dict::value(groups.into_iter().filter_map(|(name, text)| Some((name?.into(), text.into())))),
            false => groups.into_iter().map(|(_, text)| Value::from(text)).collect(),
        })
    }))
}

pub fn re_sub(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let (pattern, with) = (steps::pattern(&args.text("pattern")?)?, args.text("with")?.into_owned());
    Ok(Compiled::new(Role::Plain, move |input, _| Ok(pattern.replace_all(&data::scalar_text(input)?, &with)?.into())))
}

pub fn to(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let Some(type_name) = args.optional_text("type")? else {
        return Ok(Compiled::new(Role::Plain, |_, _| Ok(null())));
    };
    let options = ConversionOptions {
        date_format: args.value("date_format").map(data::texts).transpose()?.unwrap_or_default(),
        locale: args.optional_text("locale")?,
        timezone: args.optional_text("timezone")?,
        decimal_mark: args.optional_text("decimal_mark")?,
        has_year: args.named("year").is_some(),
    };
    let year = args.value("year").map_or(Ok(None), steps::year)?;
    let conversion = steps::conversion(&type_name, options)?;
    let role = if conversion.makes_url() { Role::MakesUrl } else { Role::Plain };
    Ok(Compiled::new(role, move |input, scope| {
        steps::convert(&conversion, input, Place::new(scope, Origin::Unknown, year))
    }))
}

pub fn table(call: &Call) -> Result<Value, ValueError> {
    let element = call.context.markup(&call.input)?;
    let element = call.context.embedded_markup(&element)?.unwrap_or(element);
    let table = parse::html_table(element.node())?;
    let names: Vec<Value> = table.names.into_iter().map(Value::from).collect();
    let cell = |node: Node| node.without_hidden().map_or_else(|| element.at(node), |shown| element.of_excerpt(shown));
    let row = |cells: Vec<Option<Node>>| {
        Dict::value(names.iter().cloned().zip(cells.into_iter().map(|node| node.map_or_else(null, cell))))
    };
    Ok(table.rows.into_iter().map(row).collect())
}

pub fn find_key(call: &Call) -> Result<Value, ValueError> {
    let (script, name) = (steps::as_json(&call.input, None, call.context)?, call.args.text("name")?);
    let found = data::with_json(&script.json, |json| parse::json::find_key(json, &name).cloned())?;
    let found = found.map_or_else(null, data::from_json);
    script.check(&name, &found, call.context);
    Ok(found)
}

pub fn urljoin(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let base = args.optional_text("base")?;
    Ok(Compiled::new(Role::MakesUrl, move |input, scope| {
        let link = steps::link_text(input)?;
        let url = match &base {
            Some(base) => scope.context.resolve(base).and_then(|base| base.join(&link).ok()),
            None => scope.context.resolve(&link),
        };
        Ok(url.ok_or_else(|| ValueError::invalid(format!("{} is not a URL", data::quote(&link))))?.as_str().into())
    }))
}

pub fn query_param(call: &Call) -> Result<Value, ValueError> {
    Ok(query_string::get(&steps::link_text(&call.input)?, &call.args.text("name")?).into())
}

pub fn with_query(call: &Call) -> Result<Value, ValueError> {
    let mut params = Vec::new();
    for table in &call.args.positional {
        if table.is_none() {
            return Ok(null());
        }
        params.extend(query_string::params(table)?);
    }
    for (name, value) in &call.args.named {
        params.push((name.to_string(), data::texts(value)?));
    }
    Ok(query_string::set_in_link(&steps::link_text(&call.input)?, &params).into())
}
