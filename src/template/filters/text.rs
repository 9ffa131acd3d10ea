//! Filters on text.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use md5::Digest;
use minijinja::Value;

use super::Call;
use crate::extract::ValueError;
use crate::extract::data::{self, null};
use crate::template::args::Args;
use crate::template::jinja;

pub fn in_jinja(call: &Call) -> Result<Value, ValueError> {
    call.in_jinja(input_text(call)?)
}

fn input_text(call: &Call) -> Result<Value, ValueError> {
    Ok(if call.input.as_str().is_some() { call.input.clone() } else { call.text()?.into() })
}

pub fn string(call: &Call) -> Result<Value, ValueError> {
    Ok(data::text(&call.input)?.into())
}

pub fn format(call: &Call) -> Result<Value, ValueError> {
    jinja::format(input_text(call)?, call.args)
}

pub fn truncate(call: &Call) -> Result<Value, ValueError> {
    jinja::filter("truncate", input_text(call)?, call.args)
}

/// Unlike in Jinja, a word stays whole unless the arguments say otherwise, so that URLs survive.
pub fn wordwrap(call: &Call) -> Result<Value, ValueError> {
    let mut args = Args { positional: Vec::new(), named: call.args.named.clone() };
    for option in ["break_long_words", "break_on_hyphens"] {
        args.named.extend(call.args.named(option).is_none().then(|| (option.into(), false.into())));
    }
    jinja::filter("wordwrap", input_text(call)?, &args)
}

pub fn wordcount(call: &Call) -> Result<Value, ValueError> {
    Ok(call.text()?.split_whitespace().count().into())
}

pub fn center(call: &Call) -> Result<Value, ValueError> {
    let width = u16::try_from(call.args.integer("width")?.unwrap_or(80).max(0));
    let width = usize::from(width.map_err(|_| ValueError::invalid("`center`: the width is too large"))?);
    Ok(format!("{:^width$}", call.text()?).into())
}

/// Jinja marks its result as safe, which here would mean "already percent-encoded".
pub fn escape(call: &Call) -> Result<Value, ValueError> {
    Ok(in_jinja(call)?.to_string().into())
}

pub fn tojson(call: &Call) -> Result<Value, ValueError> {
    Ok(match call.args.value("indent") {
        None => data::to_json(&call.input)?.to_string().into(),
        Some(_) => super::in_jinja(call)?.to_string().into(),
    })
}

pub fn urlencode(call: &Call) -> Result<Value, ValueError> {
    if data::is_list(&call.input) && data::holds_null(&call.input) {
        return Ok(null());
    }
    data::check_count(&call.input)?;
    Ok(Value::from_safe_string(super::in_jinja(call)?.to_string()))
}

/// The text as HTML, with its web addresses as links.
pub fn urlize(call: &Call) -> Result<Value, ValueError> {
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&#34;")
            .replace('\'', "&#39;")
    };
    let link = |word: &str| {
        let (before, rest) = word.split_at(word.len() - word.trim_start_matches(['(', '<']).len());
        let address = rest.trim_end_matches(|c: char| c.is_whitespace() || ".,)>".contains(c));
        let scheme = match address {
            _ if address.starts_with("http://") || address.starts_with("https://") => "",
            _ if address.starts_with("www.") => "https://",
            _ => return escape(word),
        };
        let [before, address, after] = [before, address, &rest[address.len()..]].map(escape);
        format!(r#"{before}<a href="{scheme}{address}" rel="noopener">{address}</a>{after}"#)
    };
    Ok(call.text()?.split_inclusive(char::is_whitespace).map(link).collect::<String>().into())
}

/// Reads either alphabet, with or without padding.
pub fn b64decode(call: &Call) -> Result<Value, ValueError> {
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let standard = call.text()?.replace('-', "+").replace('_', "/").replace(char::is_whitespace, "");
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(standard).ok();
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Value::from).ok_or_else(|| ValueError::expected("Base64 of text", &call.input))
}

pub fn md5(call: &Call) -> Result<Value, ValueError> {
    Ok(hex::encode(md5::Md5::digest(data::text(&call.input)?.as_bytes())).into())
}

pub fn sha1(call: &Call) -> Result<Value, ValueError> {
    Ok(hex::encode(sha1::Sha1::digest(data::text(&call.input)?.as_bytes())).into())
}

pub fn sha256(call: &Call) -> Result<Value, ValueError> {
    Ok(hex::encode(sha2::Sha256::digest(data::text(&call.input)?.as_bytes())).into())
}

pub fn b64encode(call: &Call) -> Result<Value, ValueError> {
    Ok(base64::prelude::BASE64_STANDARD.encode(data::text(&call.input)?.as_bytes()).into())
}

/// A `+` stays, since it means a space only in a query, which `query_param` reads.
pub fn urldecode(call: &Call) -> Result<Value, ValueError> {
    let text = call.text()?;
    let decoded = percent_encoding::percent_decode_str(&text).decode_utf8();
    decoded.map(Value::from).map_err(|_| ValueError::expected("percent-encoded UTF-8", &call.input))
}

pub fn unescape(call: &Call) -> Result<Value, ValueError> {
    Ok(htmlize::unescape(call.text()?).into())
}
