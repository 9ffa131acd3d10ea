//! Filters on dates, which are ISO 8601 text.

use minijinja::Value;

use super::Call;
use crate::extract::ValueError;
use crate::parse::dates;

pub fn date_add(call: &Call) -> Result<Value, ValueError> {
    let amount = |unit| call.args.integer(unit).map(Option::unwrap_or_default);
    let (hours, minutes) = (call.args.integer("hours")?, call.args.integer("minutes")?);
    let shift =
        dates::Shift { years: amount("years")?, months: amount("months")?, days: amount("days")?, hours, minutes };
    Ok(dates::add(&call.text()?, shift)?.into())
}

pub fn strftime(call: &Call) -> Result<Value, ValueError> {
    Ok(dates::strftime(&call.text()?, &call.args.text("format")?)?.into())
}
