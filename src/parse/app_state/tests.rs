use serde_json::{Value, json};

use super::super::testing::{page, soup};
use super::{AppStateError, app_state};

fn state(attributes: &str, script: &str) -> Result<Value, AppStateError> {
    app_state(&page(&format!("<script {attributes}>{script}</script>")))
}

#[test]
fn reads_nuxt_2() {
    let script = r#"window.__NUXT__=(function(a,b,c,d){c.id=b;c["up"]=c;d[0]=c;return {price:a,all:d,at:new Date(0)}}(12.5,7,{},Array(1)));"#;
    let expected = json!({"price": 12.5, "all": [{"id": 7, "up": null}], "at": "1970-01-01T00:00:00+00:00"});
    assert_eq!(state("", script), Ok(expected));
    assert_eq!(state("", "window.__NUXT__ = {a: 1};"), Ok(json!({"a": 1})));
    assert_eq!(state("", "var a = {b: 1}"), Ok(Value::Null));
}

#[test]
fn reads_nuxt_3() {
    let table = r#"[["Reactive",1],{"a":2,"b":3,"c":-1,"d":5,"e":6},["Date","2024-03-05"],[4,4],7,["Map",4,4],["EmptyRef",7],"0"]"#;
    let expected = json!({"a": "2024-03-05", "b": [7, 7], "c": null, "d": {"7": 7}, "e": 0});
    assert_eq!(state("id=__NUXT_DATA__", table), Ok(expected));
}

#[test]
fn reads_both_routers_of_next() {
    assert_eq!(state("id=__NEXT_DATA__", r#"{"props": 1}"#), Ok(json!({"props": 1})));
    let flight = "1:I[5,[],\"\"]\n2:T4,é:\n3:{\"text\":\"$2\",\"price\":\"$$5\",\"gone\":\"$undefined\"}\n\
                  0:[\"$\",\"$L1\",null,{\"item\":\"$3\",\"again\":\"$3:price\"}]\n";
    let pushes = [&flight[..30], &flight[30..]].map(|chunk| format!("self.__next_f.push({})", json!([1, chunk])));
    let item = json!({"text": "é:\n", "price": "$5", "gone": null});
    assert_eq!(state("", &pushes.join(";")), Ok(json!({"0": ["$", "$L1", null, {"item": item, "again": "$5"}]})));
}

#[test]
fn references_cannot_multiply_without_end() {
    let doubling: Value = (1..40).map(|next| json!([next, next])).chain(["x".repeat(50_000).into()]).collect();
    assert!(matches!(state("id=__NUXT_DATA__", &doubling.to_string()), Err(AppStateError::TooLarge(_))));
    let chain: Value = (1..5000).map(|next| json!(["Ref", next])).chain([1.into()]).collect();
    assert_eq!(state("id=__NUXT_DATA__", &chain.to_string()), Err(AppStateError::TooDeep));
}

#[test]
fn no_script_panics() {
    let mut rng = fastrand::Rng::with_seed(14);
    let pieces =
        ["a", ".", "=", ";", "return ", "{", "}", "(", ")", "[", "]", ",", "0", "1:", "T2,", "é", "\"$1\"", "\n"];
    for _ in 0..5000 {
        let text = soup(&mut rng, &pieces, 14);
        _ = state("", &format!("__NUXT__=(function(a){{{text}"));
        _ = state("", &format!("self.__next_f.push({})", json!([1, text])));
    }
}
