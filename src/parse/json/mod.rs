//! JSON as servers really send it, and data inside scripts.

mod code;
mod literal;
mod numbers;
mod outline;
mod query;
mod script;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

pub use code::{Code, as_code, take_code};
pub(super) use literal::Parser;
pub use outline::{Outline, Part};
pub use query::{JsonQuery, JsonStep, QueryError};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JsonError {
    #[error("{problem}, at line {line}, column {column}")]
    Syntax { problem: Cow<'static, str>, line: usize, column: usize },
    #[error("in JSON.parse: {0}")]
    InParseCall(Box<JsonError>),
    #[error("there is no JSON, nor any JavaScript object or array")]
    NoLiteral,
}

/// What APIs put before their JSON so that it cannot be run as a script.
const GUARDS: [&str; 6] = [")]}',", ")]}'", "while(1);", "while (1);", "for(;;);", "for (;;);"];

/// How many unreadable lines a message names.
const NAMED_LINES: usize = 5;

/// Reads one JSON value. It may be wrapped as JSONP, follow a guard such as `)]}'`, or be loosely written, with
/// comments, trailing commas, bare keys, raw line breaks or `NaN`. JSON that is cut short is an error.
pub fn parse(text: &str) -> Result<Value, JsonError> {
    let text = without_bom(text);
    Parser::for_data(text, payload_start(text)).document()
}

/// Reads loosely written values that follow one another, as in a sloppy JSON-LD script.
pub(super) fn parse_several(text: &str) -> Result<Vec<Value>, JsonError> {
    let mut parser = Parser::for_data(text, 0);
    let mut values = Vec::new();
    while parser.has_more() {
        values.push(parser.value()?);
    }
    Ok(values)
}

/// What `read` makes of each line of JSON Lines, given where it is, and a message on those that it could not read.
/// Blank lines are passed over. A text that is mostly something else, with no array or object, is an error.
pub fn read_lines<T>(
    text: &str,
    read: impl Fn(Range<usize>) -> Result<T, JsonError>,
) -> Result<(Vec<T>, Option<String>), JsonError> {
    let lines = text.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{1e}')).zip(1..);
    let (mut values, mut errors, mut bad, mut has_records) = (Vec::new(), Vec::new(), 0, false);
    for (line, number) in lines.filter(|(line, _)| !without_bom(line).is_empty()) {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        match read(start..start + line.len()) {
            Ok(value) => {
                values.push(value);
                has_records |= line.starts_with(['{', '[']);
            }
            Err(mut error) => {
                bad += 1;
                if let JsonError::Syntax { line, .. } = &mut error {
                    *line = number;
                }
                errors.extend((bad <= NAMED_LINES).then_some(error));
            }
        }
    }
    if bad >= values.len().max(1) && !has_records {
        return Err(errors.swap_remove(0));
    }
    let errors: Vec<_> = errors.iter().map(ToString::to_string).collect();
    let (total, more) = (values.len() + bad, if bad > NAMED_LINES { "; ..." } else { "" });
    Ok((values, (bad > 0).then(|| format!("{bad} of {total} lines left out as not JSON: {}{more}", errors.join("; ")))))
}

/// Reads `text` as JSON, or else its first JavaScript object or array literal. Code inside a literal gives null.
pub fn find_literal(text: &str) -> Result<Value, JsonError> {
    let mut literal = find_marked_literal(text)?;
    take_code(&mut literal);
    Ok(literal)
}

/// Like [`find_literal`], with the code left marked for [`take_code`].
pub fn find_marked_literal(text: &str) -> Result<Value, JsonError> {
    let text = without_bom(text);
    match serde_json::from_str(text) {
        Ok(value) => Ok(value),
        Err(_) => script::first_literal(text),
    }
}

/// The first value, in the order written, that has the key `name` at any depth and is not null.
pub fn find_key<'v>(value: &'v Value, name: &str) -> Option<&'v Value> {
    match value {
        Value::Array(values) => values.iter().find_map(|value| find_key(value, name)),
        Value::Object(members) => members
            .iter()
            .find_map(|(key, value)| if key == name && !value.is_null() { Some(value) } else { find_key(value, name) }),
        _ => None,
    }
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Where the JSON starts, after any guard or the opening of a JSONP call.
pub(super) fn payload_start(text: &str) -> usize {
    let rest = text.trim_start();
    let rest = GUARDS.iter().find_map(|guard| rest.strip_prefix(guard)).or_else(|| {
        let rest = rest.strip_prefix("/**/").unwrap_or(rest).trim_start();
        let call = if rest.starts_with("typeof ") { rest.split_once("&&")?.1.trim_start() } else { rest };
        let arguments = call.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_$.".contains(c));
        arguments.trim_start().strip_prefix('(').filter(|payload| payload.trim_start().starts_with(['{', '[']))
    });
    rest.map_or(0, |rest| text.len() - rest.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::testing::soup;
    use super::{Part, find_key, find_literal, parse, parse_several, read_lines};

    #[test]
    fn reads_wrapped_and_loose_json() {
        for text in [
            "\u{feff}{\"a\": [1]}",
            ")]}',\n{\"a\": [1]}",
            "for (;;);{\"a\": [1]}",
            "jQuery1_2({\"a\": [1]});",
            "/**/ typeof cb === 'function' && cb({\"a\": [1]});",
            "{a: [1,], /* note */}",
        ] {
            assert_eq!(parse(text), Ok(json!({"a": [1]})), "{text}");
        }
        assert_eq!(parse("[NaN, \"a\nb\\ud83d\", \"\\ud83d\\ude00\"]"), Ok(json!([null, "a\nb\u{fffd}", "😀"])));
    }

    #[test]
    fn broken_json_is_an_error_that_says_where() {
        assert_eq!(parse("{\"a\": [1,\n 2").unwrap_err().to_string(), "the text ends too soon, at line 2, column 3");
        assert!(parse("{}\n{}").unwrap_err().to_string().contains("jsonl"));
        assert!(parse(&"[".repeat(100_000)).unwrap_err().to_string().contains("nested"));
        for text in ["", "<html>", "{\"a\": b}", "{\"a\": \"say \"hi\"\"}", "[1 2]", "Error (500)"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_bad_line_costs_no_other() {
        let lines = |text: &str| read_lines(text, |line| parse(&text[line]));
        assert_eq!(lines("{\"a\":1}\r\n\r\n2\n"), Ok((vec![json!({"a": 1}), json!(2)], None)));
        let problem = "1 of 3 lines left out as not JSON: the text ends too soon, at line 3, column 2";
        assert_eq!(lines("[1]\n\n{\n[2]"), Ok((vec![json!([1]), json!([2])], Some(problem.into()))));
        assert!(lines("[\n1\n]").unwrap_err().to_string().contains("line 1"));
    }

    #[test]
    fn an_outline_has_the_values_and_the_errors_of_a_parse() {
        let mut rng = fastrand::Rng::with_seed(10);
        let typos = ["", ",", ":", "\"", "'", "+'a'", "[", "}", "/**/", "NaN", "a:1,a:2,", "1.", "0", "e", "\\", "\n"];
        for _ in 0..20_000 {
            let json = json!([random_value(&mut rng, 3), {"k": random_value(&mut rng, 1)}]);
            let mut text = if rng.bool() { format!("\u{feff}{json}") } else { format!("f({json:#});") };
            text.insert_str(text.floor_char_boundary(rng.usize(..text.len())), rng.choice(typos).unwrap());
            let outlined = Part::outlining(&text, rng.usize(..40)).map(|part| part.read(&text).to_string());
            assert_eq!(outlined, parse(&text).map(|value| value.to_string()), "{text}");
        }
    }

    #[test]
    fn finds_the_first_literal_in_a_script() {
        for (script, expected) in [
            ("var s = [{geo: [1, 2], n: '}',}];", json!([{"geo": [1, 2], "n": "}"}])),
            (
                "x={a:!0,b:!1,c:void 0,d:undefined,1:.5,e:-0x10}",
                json!({"a":true,"b":false,"c":null,"d":null,"1":0.5,"e":-16}),
            ),
            (r#"window["s"] = JSON.parse('{"a":"it\'s \\"\x41\\""}');"#, json!({"a": "it's \"A\""})),
            (r#" "{\"a\":1}"; var b = [2]"#, json!({"a": 1})),
            (r#"":[{"a":1}],"b":"c"}"#, json!([{"a": 1}])),
            ("//<![CDATA[\n$(function () { if (a[0]) {} var s = '[1]', r = /[{]/; go({a: 1}) })", json!({"a": 1})),
            (
                "x = {f: function (a) { return '}' }, g() {}, d: new Date(1, 2), n: 5 * 60, s: 'a' + `b`, t: `${a}`, u}",
                json!({"f": null, "g": null, "d": null, "n": null, "s": "ab", "t": null, "u": null}),
            ),
            ("x = [1,,2]", json!([1, null, 2])),
            ("It's [see below] here: {\"a\": 1}", json!({"a": 1})),
        ] {
            assert_eq!(find_literal(script), Ok(expected), "{script}");
        }
    }

    #[test]
    fn a_broken_literal_never_yields_a_part_of_itself() {
        for script in ["x = {a: {b: 1}, c: [", "x = [{a: 1}, {b: 'c]", "x = {a: 'b' c: {}}", "no data"] {
            assert!(find_literal(script).is_err(), "{script}");
        }
    }

    #[test]
    fn finds_a_key_at_any_depth() {
        let value = json!({"id": null, "a": [{"b": {"id": 1}}], "c": {"id": 2}});
        assert_eq!(find_key(&value, "id"), Some(&json!(1)));
        assert_eq!(find_key(&value, "x"), None);
    }

    fn random_value(rng: &mut fastrand::Rng, depth: u8) -> Value {
        let text =
            |rng: &mut fastrand::Rng| soup(rng, &["a", "\"", "'", "\\", "\n", "\u{1}", "😀", "/*", "}", "${"], 5);
        match rng.u8(..if depth == 0 { 4 } else { 6 }) {
            0 => rng.choice([Value::Null, true.into(), false.into()]).unwrap(),
            1 => rng.i64(..).into(),
            2 => (rng.f64() * 10_f64.powi(rng.i32(-30..30))).into(),
            3 => text(rng).into(),
            4 => (0..rng.u8(..4)).map(|_| random_value(rng, depth - 1)).collect(),
            _ => (0..rng.u8(..4)).map(|_| (text(rng), random_value(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn the_loose_reader_agrees_with_the_strict_one() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text = format!("{:#}", json!([random_value(&mut rng, 3)]));
            let value: Value = serde_json::from_str(&text).unwrap();
            assert_eq!(find_literal(&format!("var a = {text};")).as_ref(), Ok(&value), "{text}");
            assert_eq!(parse(&text).as_ref(), Ok(&value), "{text}");
            assert_eq!(parse_several(&text), Ok(vec![value]));
        }
    }

    #[test]
    fn whatever_is_found_in_any_text_is_a_container() {
        let mut rng = fastrand::Rng::with_seed(9);
        let pieces =
            ["{", "}", "[", "]", "(", ")", "'", "\"", "`", "\\", "\\u", "/", "*", ":", ",", "é", "1", "-", "!", "\n"];
        for _ in 0..20_000 {
            let text = soup(&mut rng, &pieces, 12);
            assert!(find_literal(&format!("x={text}")).ok().is_none_or(|v| v.is_array() || v.is_object()), "{text}");
            assert_eq!(parse(&text).is_ok(), parse(&format!("{text}\n")).is_ok(), "{text}");
        }
    }
}
