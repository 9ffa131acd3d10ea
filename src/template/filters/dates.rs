//! Filters on dates, which are ISO 8601 text.

use minijinja::Value;

use super::Call;
use crate::extract::ValueError;
use crate::parse::dates;

pub fn date_add(call: &Call) -> Result<Value, ValueError> {
    let amount = |unit| call.args.integer(unit).map(Option::unwrap_or_default);
    Ok(dates::add(&call.text()?, amount("days")?, amount("months")?, amount("years")?)?.into())
}

pub fn strftime(call: &Call) -> Result<Value, ValueError> {
    Ok(dates::strftime(&call.text()?, &call.args.text("format")?)?.into())
}
