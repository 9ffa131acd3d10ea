//! Filters that query markup, JSON and links.

use minijinja::Value;

use super::{Call, Compiled, Role};
use crate::document::Query;
use crate::extract::data::{self, null};
use crate::extract::{ValueError, query_string, steps};
use crate::model::FieldType;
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
    Compiled::new(Role::Selects, move |input, context| {
        steps::gather(all, |found| steps::select(&query, input, true, context, found))
    })
}

pub fn json(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let query = steps::json_query(args.optional_text("query")?.as_deref().unwrap_or("@"))?;
    Ok(Compiled::new(Role::ReadsJson, move |input, context| steps::query_json(&query, None, input, context)))
}

pub fn re<const ALL: bool>(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let pattern = steps::pattern(&args.text("pattern")?)?;
    Ok(Compiled::new(Role::Plain, move |input, _| steps::gather(ALL, |found| steps::find(&pattern, input, found))))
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
    };
    let conversion = steps::conversion(&type_name, options)?;
    let role = if conversion.field_type() == FieldType::Text { Role::MakesUrl } else { Role::Plain };
    Ok(Compiled::new(role, move |input, context| steps::convert(&conversion, input, context)))
}

pub fn table(call: &Call) -> Result<Value, ValueError> {
    let element = call.context.markup(&call.input)?;
    let element = call.context.embedded_markup(&element)?.unwrap_or(element);
    Ok(data::from_json(parse::html_table(element.node())?.into()))
}

pub fn find_key(call: &Call) -> Result<Value, ValueError> {
    let (document, name) = (steps::as_json(&call.input, None, call.context)?, call.args.text("name")?);
    Ok(data::with_json(&document, |json| parse::json::find_key(json, &name).cloned())?
        .map_or_else(null, data::from_json))
}

pub fn urljoin(args: &Args<Value>) -> Result<Compiled, Diagnostic> {
    let base = args.optional_text("base")?;
    Ok(Compiled::new(Role::MakesUrl, move |input, context| {
        let link = steps::link_text(input)?;
        let url = match &base {
            Some(base) => context.resolve(base).and_then(|base| base.join(&link).ok()),
            None => context.resolve(&link),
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
