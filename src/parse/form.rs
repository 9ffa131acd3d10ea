//! Submits a form as a browser does.

use std::collections::{HashMap, HashSet};

use encoding_rs::Encoding;
use http::Method;
use url::{Url, form_urlencoded};

use super::{LinkBase, postback, quote};
use crate::document::{Node, collapse_whitespace};

/// How many of a fieldset's first children are searched for its legend, once for each control.
const LEGEND_REACH: usize = 16;

/// Which button submits the form.
#[derive(Clone, Copy, Debug)]
pub enum Click<'d> {
    /// Its first one, if it has any.
    First,
    /// None, as when a script submits it.
    Nothing,
    /// This button or postback link, or the one around this element.
    Element(Node<'d>),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FormError {
    #[error("the selected <{0}> is no form")]
    NotAForm(String),
    #[error("`click` selects no button of this form, nor a link that calls __doPostBack")]
    NotAButton,
    #[error("the form's action {0} is no web address")]
    BadAction(String),
}

/// The request that a form makes.
#[derive(Clone, Debug)]
pub struct Submission {
    /// Where it goes; for GET, with the fields as its query.
    pub url: Url,
    /// GET or POST.
    pub method: Method,
    /// The type of a POST's body.
    pub content_type: Option<String>,
    /// Empty for GET.
    pub body: Vec<u8>,
}

struct Entry {
    name: String,
    value: String,
    /// A file input, with no file chosen.
    is_file: bool,
}

impl Entry {
    fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), is_file: false }
    }
}

/// Submits the form that `form` is, is inside or holds. Each override replaces all fields of its name.
pub fn submit_form(
    form: Node<'_>,
    click: Click<'_>,
    overrides: &[(String, Vec<String>)],
    links: &LinkBase,
) -> Result<Submission, FormError> {
    let mut near = [form].into_iter().chain(form.ancestors()).chain(form.descendants());
    let form = near.find(|node| node.name() == "form").ok_or_else(|| FormError::NotAForm(form.name().into()))?;
    let controls = controls(form);
    let mut posted_back = None;
    let button = match click {
        Click::First => controls.iter().copied().find(|node| is_submit_button(*node) && !is_disabled(*node)),
        Click::Nothing => None,
        Click::Element(node) => {
            let mut around = [node].into_iter().chain(node.ancestors());
            let control = around.clone().find(|node| controls.contains(node));
            posted_back = around.find_map(postback::fields).filter(|_| !control.is_some_and(is_submit_button));
            if posted_back.is_some() { None } else { Some(control.ok_or(FormError::NotAButton)?) }
        }
    };
    // The button's `formaction`, `formmethod` and `formenctype` beat the form's own.
    let setting = |name| {
        let value = button.and_then(|button| button.attr(&format!("form{name}"))).or_else(|| form.attr(name));
        value.unwrap_or_default().trim().to_owned()
    };

    let action = setting("action");
    let mut url = match action.is_empty() {
        true => links.page().clone(),
        false => links.link(&action).map_err(|_| FormError::BadAction(quote(&action)))?,
    };
    let accepted = form.attr("accept-charset").unwrap_or_default();
    let encoding = accepted.split([' ', ',']).find_map(|label| Encoding::for_label(label.as_bytes()));
    let encoding = encoding.map_or(links.encoding(), Encoding::output_encoding);
    let mut entries = entries(&controls, button, encoding);
    for (name, values) in posted_back.iter().flatten().chain(overrides) {
        let at = entries.iter().position(|entry| entry.name == *name).unwrap_or(entries.len());
        entries.retain(|entry| entry.name != *name);
        entries.splice(at..at, values.iter().map(|value| Entry::new(name, value)));
    }

    if !setting("method").eq_ignore_ascii_case("post") {
        url.set_query(Some(urlencoded(&entries, encoding)).filter(|query| !query.is_empty()).as_deref());
        return Ok(Submission { url, method: Method::GET, content_type: None, body: Vec::new() });
    }
    let (content_type, body) = match setting("enctype").to_ascii_lowercase().as_str() {
        "multipart/form-data" => multipart(&entries, encoding),
        "text/plain" => {
            let lines = entries.iter().flat_map(|entry| encode(&format!("{}={}\n", entry.name, entry.value), encoding));
            ("text/plain".into(), lines.collect())
        }
        _ => ("application/x-www-form-urlencoded".into(), urlencoded(&entries, encoding).into_bytes()),
    };
    Ok(Submission { url, method: Method::POST, content_type: Some(content_type), body })
}

/// The form's controls, in document order.
fn controls<'d>(form: Node<'d>) -> Vec<Node<'d>> {
    let id = form.attr("id");
    let is_control = |node: &Node| matches!(node.name(), "input" | "button" | "select" | "textarea");
    let all = form.document().root().descendants().filter(is_control);
    let (mut owned, mut free): (Vec<_>, Vec<_>) =
        all.partition(|node| node.attr("form").map_or_else(|| form.contains(*node), |owner| Some(owner) == id));
    free.retain(|node| node.attr("form").is_none() && !node.ancestors().any(|outer| outer.name() == "form"));
    if !free.is_empty() {
        // Misnested markup may have left some of its controls outside its element, mostly after it.
        let mut missing = HashMap::new();
        form.written_controls().into_iter().for_each(|name| *missing.entry(name).or_insert(0) += 1);
        let mut claim = |node: &Node<'d>| {
            missing
                .get_mut(&node.attr("name").unwrap_or_default())
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_some()
        };
        owned.iter().filter(|node| node.attr("form").is_none()).for_each(|node| _ = claim(node));
        let (before, after) = free.split_at(free.partition_point(|node| node.id() < form.id()));
        owned.extend(after.iter().chain(before.iter().rev()).copied().filter(claim));
        owned.sort_by_key(|node| node.id());
    }
    owned.retain(|node| !node.ancestors().any(|outer| matches!(outer.name(), "datalist" | "template")));
    owned
}

fn control_type(control: Node) -> String {
    match (control.name(), control.attr("type").unwrap_or_default().to_ascii_lowercase()) {
        ("button", kind) if kind != "reset" && kind != "button" => "submit".into(),
        ("input" | "button", kind) => kind,
        (name, _) => name.into(),
    }
}

fn is_submit_button(control: Node) -> bool {
    matches!(control_type(control).as_str(), "submit" | "image")
}

fn is_disabled(control: Node) -> bool {
    let disables = |outer: Node| {
        let in_legend = || {
            outer
                .children()
                .take(LEGEND_REACH)
                .find(|node| node.name() == "legend")
                .is_some_and(|l| l.contains(control))
        };
        matches!(outer.name(), "fieldset" | "optgroup") && outer.attr("disabled").is_some() && !in_legend()
    };
    control.attr("disabled").is_some() || control.ancestors().any(disables)
}

fn entries(controls: &[Node], button: Option<Node>, encoding: &'static Encoding) -> Vec<Entry> {
    // Of several radio buttons marked as checked, the last one stays so.
    let mut groups = HashSet::new();
    let checked =
        controls.iter().rev().filter(|node| control_type(**node) == "radio" && node.attr("checked").is_some());
    let radios: HashSet<_> = checked.filter(|node| groups.insert(node.attr("name"))).map(|node| node.id()).collect();

    let mut entries = Vec::new();
    for &control in controls.iter().filter(|control| Some(**control) == button || !is_disabled(**control)) {
        let (name, value) = (control.attr("name").unwrap_or_default(), control.attr("value"));
        match control_type(control).as_str() {
            "submit" | "image" | "reset" | "button" if Some(control) != button => {}
            "image" => {
                let dot = if name.is_empty() { "" } else { "." };
                entries.extend(["x", "y"].map(|axis| Entry::new(format!("{name}{dot}{axis}"), "0")));
            }
            _ if name.is_empty() => {}
            "checkbox" if control.attr("checked").is_none() => {}
            "radio" if !radios.contains(&control.id()) => {}
            "checkbox" | "radio" => entries.push(Entry::new(name, value.unwrap_or("on".into()))),
            "submit" if control.name() == "input" => entries.push(Entry::new(name, value.unwrap_or("Submit".into()))),
            "select" => entries.extend(chosen_options(control).into_iter().map(|value| Entry::new(&*name, value))),
            "textarea" => entries.push(Entry::new(name, control.raw_text())),
            "file" => entries.push(Entry { is_file: true, ..Entry::new(name, "") }),
            "hidden" if name.eq_ignore_ascii_case("_charset_") => entries.push(Entry::new(name, encoding.name())),
            _ => entries.push(Entry::new(name, value.unwrap_or_default())),
        }
    }
    entries
}

fn chosen_options(select: Node) -> Vec<String> {
    let mut options = select.descendants().filter(|node| node.name() == "option");
    let mut chosen: Vec<_> = options.clone().filter(|option| option.attr("selected").is_some()).collect();
    if select.attr("multiple").is_none() {
        let is_list_box = select.attr("size").and_then(|size| size.parse::<u32>().ok()).is_some_and(|size| size > 1);
        chosen = Vec::from_iter(chosen.pop().or_else(|| options.find(|option| !is_list_box && !is_disabled(*option))));
    }
    let value = |option: Node| option.attr("value").map_or_else(|| collapse_whitespace(&option.raw_text()), Into::into);
    chosen.into_iter().filter(|option| !is_disabled(*option)).map(value).collect()
}

/// Text in the form's encoding, with every line break as CRLF.
fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    encoding.encode(&text.replace("\r\n", "\n").replace(['\r', '\n'], "\r\n")).0.into_owned()
}

fn urlencoded(entries: &[Entry], encoding: &'static Encoding) -> String {
    let escape = |text| form_urlencoded::byte_serialize(&encode(text, encoding)).collect::<String>();
    entries
        .iter()
        .map(|entry| format!("{}={}", escape(&entry.name), escape(&entry.value)))
        .collect::<Vec<_>>()
        .join("&")
}

fn multipart(entries: &[Entry], encoding: &'static Encoding) -> (String, Vec<u8>) {
    // Made from the content, so that no value can hold it, and the same form is always the same request.
    let boundary = format!("crawl-{:032x}", xxhash_rust::xxh3::xxh3_128(urlencoded(entries, encoding).as_bytes()));
    let mut text = String::new();
    for Entry { name, value, is_file } in entries {
        let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let file = if *is_file { "; filename=\"\"\nContent-Type: application/octet-stream" } else { "" };
        let value = value.replace("\r\n", "\n").replace('\r', "\n");
        text += &format!("--{boundary}\nContent-Disposition: form-data; name=\"{name}\"{file}\n\n{value}\n");
    }
    (format!("multipart/form-data; boundary={boundary}"), encode(&format!("{text}--{boundary}--\n"), encoding))
}

#[cfg(test)]
mod tests {
    use encoding_rs::{UTF_8, WINDOWS_1252};

    use super::super::testing::{base, first, page, soup};
    use super::{Click, Submission, submit_form};

    fn submit(html: &str, overrides: &[(&str, &[&str])]) -> Submission {
        let page = page(html);
        let overrides: Vec<_> =
            overrides.iter().map(|(k, v)| (k.to_string(), v.iter().map(|v| v.to_string()).collect())).collect();
        submit_form(first(&page, "form"), Click::First, &overrides, &base(&page, UTF_8)).unwrap()
    }

    #[test]
    fn sends_the_fields_that_a_browser_would() {
        for (html, query) in [
            (
                "<form><input name=a value='1 &amp; 2'><input name=b><input value=c><input name=d disabled>",
                "a=1+%26+2&b=",
            ),
            ("<form><input type=checkbox name=a checked><input type=CHECKBOX name=b>", "a=on"),
            ("<form><input type=radio name=a value=1 checked><input type=radio name=a value=2 checked>", "a=2"),
            (
                "<form><select name=a><option disabled>0<option> x  y </select><select name=b multiple><option>1</select>",
                "a=x+y",
            ),
            ("<form><select name=a multiple><option selected>1<option value=2 selected>b</select>", "a=1&a=2"),
            ("<form><textarea name=a>\n1\n2</textarea>", "a=1%0D%0A2"),
            (
                "<form><button type=button name=a></button><button name=b value=1></button><input type=submit name=c>",
                "b=1",
            ),
            ("<form><input type=image name=go>", "go.x=0&go.y=0"),
            ("<form><fieldset disabled><legend><input name=a></legend><input name=b></fieldset>", "a="),
            ("<input name=a form=f><form id=f><input name=b form=g><input name=c></form><input name=d>", "a=&c="),
            ("<table><form><tr><td><input name=a></tr></form><form><tr><td><input name=b></table>", "a="),
            ("<table><tr><td><form><input name=a></td><td><input name=b></form><input name=c></table>", "a=&b="),
            (
                "<input name=b><div><form><input name=a></div><input name=b value=1><!-- </form> --><input name=c>",
                "a=&b=1&c=",
            ),
            (
                "<form accept-charset=latin1><input type=hidden name=_charset_><input name=a value=é>",
                "_charset_=windows-1252&a=%E9",
            ),
        ] {
            assert_eq!(submit(html, &[]).url.as_str(), format!("http://shop.test/a/page?{query}"), "{html}");
        }
    }

    #[test]
    fn overrides_replace_in_place_remove_and_add() {
        let html = "<form method=POST action=in><input name=a><input name=b><input name=a><input name=c></form>";
        let sent = submit(html, &[("d", &["4"]), ("a", &["1", "2"]), ("b", &[])]);
        assert_eq!((sent.url.as_str(), sent.method.as_str()), ("http://shop.test/a/in", "POST"));
        assert_eq!(sent.body, b"a=1&a=2&c=&d=4");
    }

    #[test]
    fn the_clicked_button_chooses_where_and_how() {
        let page = page(
            "<form><button name=a></button><button name=b formaction=/b formmethod=post value=é><i>Go</i></button></form><p>",
        );
        let send = |click| submit_form(first(&page, "form"), click, &[], &base(&page, WINDOWS_1252));
        let sent = send(Click::Element(first(&page, "i"))).unwrap();
        assert_eq!((sent.url.path(), sent.body.as_slice()), ("/b", &b"b=%E9"[..]));
        assert_eq!(send(Click::Nothing).unwrap().url.query(), None);
        assert!(send(Click::Element(first(&page, "p"))).unwrap_err().to_string().contains("no button"));
    }

    #[test]
    fn a_postback_link_sets_the_event_and_clicks_no_button() {
        for link in [
            r#"href="javascript:__doPostBack(&#39;a$b&#39;,'Page%242')""#,
            r#"href='javascript:WebForm_DoPostBackWithOptions(new WebForm_PostBackOptions("a$b", "Page$2", true))'"#,
        ] {
            let page =
                page(&format!("<form><input type=hidden name=__EVENTTARGET><input type=submit name=go><a {link}><i>"));
            let sent = submit_form(first(&page, "form"), Click::Element(first(&page, "i")), &[], &base(&page, UTF_8));
            assert_eq!(sent.unwrap().url.query(), Some("__EVENTTARGET=a%24b&__EVENTARGUMENT=Page%242"));
        }
    }

    #[test]
    fn writes_multipart() {
        let sent = submit(
            "<form method=post enctype=multipart/form-data><input name='a\"' value=1><input type=file name=f>",
            &[],
        );
        let content_type = sent.content_type.unwrap();
        let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
        assert_eq!(
            String::from_utf8(sent.body).unwrap().replace(boundary, "B"),
            "--B\r\nContent-Disposition: form-data; name=\"a%22\"\r\n\r\n1\r\n\
             --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n\r\n--B--\r\n"
        );
    }

    #[test]
    fn any_value_arrives_as_it_was_given() {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..300 {
            let value = soup(&mut rng, &["a", "&", "=", "+", " ", "%41", "#", "é", "\r\n"], 8);
            let url = submit("<form><input name=a>", &[("a", &[&value])]).url;
            assert_eq!(url.query_pairs().collect::<Vec<_>>(), [("a".into(), value.into())]);
        }
    }
}
