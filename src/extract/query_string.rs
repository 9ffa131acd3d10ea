//! Reading and setting the parameters of a URL, leaving the others as they were written.

use minijinja::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use url::{Url, form_urlencoded};

use super::data;
use crate::extract::ValueError;

/// Names with their values. A name with none is removed.
pub type Params = Vec<(String, Vec<String>)>;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

/// A table's entries, where a list repeats its name and null removes it.
pub fn params(table: &Value) -> Result<Params, ValueError> {
    data::entries(table)?.into_iter().map(|(name, value)| Ok((name, data::texts(&value)?))).collect()
}

/// As the body of a form.
pub fn form(params: &Params) -> String {
    let pairs = params.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A link's text before the query, the query, and the fragment with its `#`.
fn split(link: &str) -> (&str, &str, &str) {
    let (rest, fragment) = link.split_at(link.find('#').unwrap_or(link.len()));
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    (path, query, fragment)
}

/// The first value of a parameter of `link`, which may be relative.
pub fn get(link: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(split(link).1.as_bytes()).find(|(known, _)| known == name).map(|(_, value)| value.into())
}

pub fn set_in_link(link: &str, params: &Params) -> String {
    let (path, query, fragment) = split(link);
    let query = set(query, params);
    format!("{path}{}{query}{fragment}", if query.is_empty() { "" } else { "?" })
}

pub fn set_in_url(url: &mut Url, params: &Params) {
    if !params.is_empty() {
        replace(url, &set(url.query().unwrap_or_default(), params));
    }
}

/// Puts `query` in place of the URL's own.
pub fn replace(url: &mut Url, query: &str) {
    url.set_query(Some(query).filter(|query| !query.is_empty()));
}

/// Puts the parameters in order of name and value, each encoded in one way.
pub fn sort(url: &mut Url) {
    let recode = |text: &str| {
        let spaced = text.replace('+', " ");
        let bytes: Vec<_> = percent_encoding::percent_decode_str(&spaced).collect();
        form_urlencoded::byte_serialize(&bytes).collect::<String>()
    };
    let pieces = url.query().unwrap_or_default().split('&').filter(|piece| !piece.is_empty());
    let pairs = pieces.map(|piece| piece.split_once('=').unwrap_or((piece, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| [recode(name), recode(value)]).collect();
    pairs.sort();
    replace(url, &pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&"));
}

fn set(query: &str, params: &Params) -> String {
    let mut pieces: Vec<_> = query.split('&').filter(|piece| !piece.is_empty()).map(str::to_owned).collect();
    for (name, values) in params {
        let is_named = |piece: &String| form_urlencoded::parse(piece.as_bytes()).any(|(known, _)| known == *name);
        let at = pieces.iter().position(is_named).unwrap_or(pieces.len());
        pieces.retain(|piece| !is_named(piece));
        pieces.splice(at..at, values.iter().map(|value| format!("{}={}", encode(name), encode(value))));
    }
    pieces.join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_keeps_the_place_and_spelling_of_the_rest() {
        let params =
            vec![("p".into(), vec!["a&b".into()]), ("x".into(), vec![]), ("n".into(), vec!["1".into(), "2".into()])];
        assert_eq!(set_in_link("/s?/t/7&p=1&x=2&q=a+b&p=3#f", &params), "/s?/t/7&p=a%26b&q=a+b&n=1&n=2#f");
        assert_eq!(set_in_link("/s?x=1", &params[1..2].to_vec()), "/s");
    }

    #[test]
    fn whatever_is_set_is_read_back() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut text = || {
            (0..random.usize(1..6))
                .filter_map(|_| random.choice(['a', ' ', '&', '=', '?', '#', '%', '+', 'é', '/', ';']))
                .collect::<String>()
        };
        for _ in 0..500 {
            let (name, value) = (text(), text());
            let link = set_in_link("/s?k=v#f", &vec![(name.clone(), vec![value.clone()])]);
            assert_eq!(get(&link, &name), Some(value), "{link}");
            assert_eq!(get(&link, "k").as_deref(), Some("v"), "{link}");
        }
    }

    #[test]
    fn sorting_keeps_bytes_that_are_not_utf8() {
        let mut url = Url::parse("http://a.test/?b=%e9&a=x%20y&c").unwrap();
        sort(&mut url);
        assert_eq!(url.query(), Some("a=x+y&b=%E9&c="));
    }
}
