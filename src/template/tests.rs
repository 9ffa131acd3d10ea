use http::HeaderValue;
use serde_json::{Value as Json, json};

use super::filters::Filter;
use super::{Files, Phase, Template, Vocabulary};
use crate::extract::data;
use crate::extract::page::Page;
use crate::extract::scope::{Context, Scope};
use crate::model::{Request, Response};
use crate::stats::Stats;

const PAGE: &str = r#"<base href="/d/"><p>3</p><i class=mark></i><ul><li><a href="x?q=a+b">b</a><li><a href=/y>a</a></ul>
    <table><tr><th>K<th>V<tr><td>k<td>1</table><script id=s>var s = {rows: [{n: 2}, {n: null}, {n: 1}]};</script>"#;

fn compile(source: &str) -> Result<Template, String> {
    let args = json!({ "gone": null, "names": { "1": "one" }, "rows": [{ "n": 2 }, { "n": null }, {}, { "n": 1 }] });
    Ok(Template::new(source, &Vocabulary::new(data::from_json(args), Files::none(), true).at(Phase::Response))?)
}

fn on_page<T>(work: impl FnOnce(&Scope) -> T) -> T {
    let mut response = Response::saved(Request::get("http://shop.test/a/b?p=1".parse().unwrap()), PAGE);
    response.headers.insert("content-type", HeaderValue::from_static("text/html"));
    let (stats, page) = (Stats::default(), Page::new(&response, None));
    work(&Scope::new(&Context::of_page(&stats, &page)))
}

fn render(source: &str) -> Result<Json, String> {
    let template = compile(source)?;
    Ok(on_page(|scope| data::to_json(&template.render(scope)?.value))?)
}

#[track_caller]
fn assert_gives(cases: &[(&str, Json)]) {
    for (expression, value) in cases {
        assert_eq!(render(&format!("{{{{ {expression} }}}}")).as_ref(), Ok(value), "{expression}");
    }
}

#[test]
fn null_passes_through_everything() {
    let expressions = "N.a.b; N[0]; N[1:]; 'abc'[N:]; N + 1; 2 * N; -N; N.upper(); 'a'.replace('a', N); '{}'.format(N); \
        '%s' | format(N); 'a' | replace('a', N); range(N); [N] | sum; [N] | join; '2024-01-01' | date_add(days=N); \
        'x' | re(N); args.rows[9].n; [] | first; [] | max; 1 if false; N | map('upper')";
    let filters = Filter::names().filter(|name| !["d", "default"].contains(name)).map(|name| format!("N | {name}"));
    let filters = filters.filter(|expression| compile(&format!("{{{{ {} }}}}", expression.replace('N', "1"))).is_ok());
    let own = ["css('p')", "json('a')", "to('int')", "re_all('a')", "table", "md5", "urljoin", "ceil"];
    let all = expressions.split("; ").map(str::to_owned).chain(filters).chain(own.map(|own| format!("N | {own}")));
    for expression in all {
        assert_gives(&[(&expression.replace('N', "css('h1')"), Json::Null)]);
    }
}

#[test]
fn null_is_never_a_word_nor_in_any_order() {
    assert_eq!(render("<{{ args.gone }}|{{ 'a' ~ args.gone }}|{{ [1, none, 2] | join('-') }}>"), Ok(json!("<|a|1-2>")));
    assert_gives(&[
        ("[args.gone < 1, args.gone >= 1, 1 > args.gone, none <= none, 0 < args.gone < 9]", json!(vec![false; 5])),
        ("['a' in args.gone, args.gone in 'None', args.gone is lt 1, args.gone is even]", json!(vec![false; 4])),
        ("[args.rows[2].n is none, args.rows[2].n == none, args.gone is not defined]", json!(vec![true; 3])),
        ("args.rows | selectattr('n', '<', 2) | list", json!([{ "n": 1 }])),
        ("args.rows | rejectattr('n', 'none') | length", json!(2)),
        ("args.rows | map(attribute='n') | min", json!(1)),
        ("(args.rows | min(attribute='n')).n", json!(1)),
        ("args.rows | sum(attribute='n')", json!(3)),
        ("args.rows | map(attribute='n', default=0)", json!([2, 0, 0, 1])),
        ("[args.gone | default(1), '' | default(1), '' | default(1, true)]", json!([1, "", 1])),
    ]);
}

#[test]
fn what_would_be_a_wrong_value_fails() {
    let cases = [
        ("css('p') > 9", "cannot compare \"3\" with 9"),
        ("[1, '2'] | max", "cannot compare"),
        ("[1, '2'] | sort", "cannot compare"),
        ("css('p') * 2", "to('number')"),
        ("'x' | int", "`int` failed on \"x\""),
        ("css_all('li') | upper", "map('upper')"),
        ("1 // 0", "divides by zero"),
        ("2 ** 200", "out of range"),
        ("args.rows | css('p')", "this is JSON"),
        ("range(10 ** 12) | list", "[[start]]"),
        ("range(10 ** 12)", "[[start]]"),
    ];
    for (expression, message) in cases {
        let error = render(&format!("{{{{ {expression} }}}}")).unwrap_err();
        assert!(error.contains(message), "{expression}: {error}");
    }
}

#[test]
fn default_and_map_get_over_an_error_but_keep_it_for_the_log() {
    let template = compile("{{ ['free' | to('int') | default(0), ['1', 'x'] | map('to', 'int')] }}").unwrap();
    on_page(|scope| {
        assert_eq!(data::to_json(&template.render(scope).unwrap().value), Ok(json!([0, [1, null]])));
        assert_eq!(scope.context.take_deferred_errors().len(), 2);
    });
}

#[test]
fn operators_and_methods_are_pythons() {
    assert_gives(&[
        (
            "[7 // 2, -7 // 2, -7 % 3, 7 % -3, 7 / 2, 2 ** 10, 2 ** -1, 1.5 + 1]",
            json!([3, -4, 2, -2, 3.5, 1024, 0.5, 2.5]),
        ),
        (
            "['héllo'[1:3], 'abc'[::-1], 'abc'[-1], [1, 2, 3][-2:], [1] + [2]]",
            json!(["él", "cba", "c", [2, 3], [1, 2]]),
        ),
        ("['%03d' % 7, '%s-%s' % ('a', 1), '{:.1f}'.format(2.25 + 1)]", json!(["007", "a-1", "3.2"])),
        (
            "['-7'.zfill(4), 'a.b.c'.rsplit('.', 1), ' a b c '.rsplit(maxsplit=1)]",
            json!(["-007", ["a.b", "c"], [" a b", "c"]]),
        ),
        (
            "['a=b'.partition('='), 'ab'.removeprefix('a'), 'éb'.index('b'), 'a'.index('z')]",
            json!([["a", "=", "b"], "b", 1, null]),
        ),
        ("['a b'.split(), 'ab'.startswith(('x', 'a')), '-'.join(['a', none, 1])]", json!([["a", "b"], true, "a-1"])),
        ("[args.names[1], args.names.get('2', 'other'), args.names.keys() | list]", json!(["one", "other", ["1"]])),
        (r"['a b' | re('\bb'), 'ab' | re_sub('(a)(b)', '\2\1'), 'a\nb' | length]", json!(["b", "ba", 3])),
        ("['one two three' | truncate(9, leeway=0), 2.1 | ceil, 'a' | tojson]", json!(["one...", 3, "\"a\""])),
    ]);
}

#[test]
fn elements_read_as_text_and_can_be_queried_further() {
    assert_gives(&[
        ("[css('p') == '3', css('p') | length, css('p').strip(), css('p') | to('int') + 1]", json!([true, 1, "3", 4])),
        ("css_all('li') | sort", json!(["a", "b"])),
        (
            "css_all('li') | map('css', 'a') | map('urljoin')",
            json!(["http://shop.test/d/x?q=a+b", "http://shop.test/y"]),
        ),
        ("css_all('li') | last | xpath('a/@href')", json!("/y")),
        ("[css('a').href, css('a') | query_param('q')]", json!(["x?q=a+b", "a b"])),
        ("['yes' if css('.mark') else 'no', css('.mark') or 'blank']", json!(["yes", "blank"])),
        ("css('table') | table", json!([{ "K": "k", "V": "1" }])),
        ("dict(css_all('th') | zip(css_all('td')))", json!({ "K": "k", "V": "1" })),
        ("[css('#s') | json('rows[0].n'), css('#s') | find_key('n')]", json!([2, 2])),
        ("'<tr><td>a<td>b' | css_all('td')", json!(["a", "b"])),
        ("[response.headers['Content-Type'], response.headers.content_type]", json!(["text/html", "text/html"])),
        ("response.url | with_query(p=2, q='a&b')", json!("http://shop.test/a/b?p=2&q=a%26b")),
        ("['aGk' | b64decode, ('a' | md5)[:8], ('a' | sha1)[:8]]", json!(["hi", "0cc175b9", "86f7e437"])),
    ]);
}

#[test]
fn generators_of_any_length_are_lazy() {
    assert_gives(&[
        (
            "[range(10 ** 15) | length, range(10 ** 15) | last, range(10 ** 15)[5:7]]",
            json!([10_u64.pow(15), 10_u64.pow(15) - 1, [5, 6]]),
        ),
        ("[range(5, 0, -2), range(0), range(10 ** 12) | reverse | first]", json!([[5, 3, 1], [], 999_999_999_999_u64])),
        ("product(['a', 'b'], range(2))", json!([["a", 0], ["a", 1], ["b", 0], ["b", 1]])),
        ("product(range(10 ** 6), range(10 ** 6))[-2]", json!([999_999, 999_998])),
        ("date_range('2024-02-28', '2024-03-01')", json!(["2024-02-28", "2024-02-29", "2024-03-01"])),
    ]);
}

#[test]
fn statements_write_text() {
    let cases = [
        ("{% for k, v in {'a': 1, 'b': 2}.items() %}{{ k }}={{ v }}{{ '&' if not loop.last }}{% endfor %}", "a=1&b=2"),
        ("{% for n in range(9) if n is odd %}{% if n > 3 %}{% break %}{% endif %}{{ n }}{% endfor %}", "13"),
        ("{% for n in args.gone %}x{% else %}none{% endfor %}", "none"),
        ("{% set s = namespace(n=0) %}{% for n in range(4) %}{% set s.n = s.n + n %}{% endfor %}{{ s.n }}", "6"),
        ("{% set a = 1 %}{% with a = 2 %}{{ a }}{% endwith %}{{ a }}{% filter upper %}x{% endfilter %}", "21X"),
        ("{{ true }} {{ 1.0 }} {{ [1, 'a'] }} {% raw %}{{ x }}{% endraw %}", r#"true 1.0 [1,"a"] {{ x }}"#),
    ];
    for (source, text) in cases {
        assert_eq!(render(source), Ok(json!(text)), "{source}");
    }
    assert_eq!(render("\n  {{ 1 }}\n"), Ok(json!(1)));
}

#[test]
fn urls_encode_what_follows_the_question_mark_once() {
    let template =
        compile("/{{ 'a/b' }}?q={{ 'a&b c' }}&r={{ 'a&b' | urlencode }}&{{ 'x=1' | safe }}{{ args.gone }}").unwrap();
    let rendered = on_page(|scope| template.render_url(scope)).unwrap();
    assert_eq!(rendered.value.as_str(), Some("/a/b?q=a%26b%20c&r=a%26b&x=1"));
    assert!(rendered.has_null);
    for source in ["{{ '/s?' ~ 'q=' ~ 'a&b'.lower() }}", "{{ '/s?'.lower() }}{{ 'x' if false }}&q={{ 'a&b' }}"] {
        let rendered = on_page(|scope| compile(source).unwrap().render_url(scope)).unwrap();
        assert!(rendered.value.to_string().ends_with("q=a%26b") && !rendered.has_null, "{source}");
    }
}

#[test]
fn mistakes_are_found_at_load() {
    let cases = [
        ("{{ 1 | uper }}", "did you mean `upper`?"),
        ("{{ response.ulr }}", "did you mean `url`?"),
        ("{{ args.row }}", "did you mean `rows`?"),
        ("{{ 'a'.stirp() }}", "did you mean `strip`?"),
        ("{{ [] | select('evn') }}", "did you mean `even`?"),
        ("{{ [] | map('re', '(') }}", "invalid regex"),
        ("{{ css('a[') }}", "invalid CSS selector"),
        ("{{ css() }}", "write `css(query)`"),
        ("{{ 1 | to('integr') }}", "unknown type"),
        ("{{ len(this) }}", "| length"),
        ("{{ value }}", "only in `then`"),
        ("{% for a in [] %}{% endfor %}{{ a }}", "unknown name `a`"),
        ("{% include 'x' %}", "not supported"),
        ("{{ 1 + }}", "invalid template"),
        (&format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(900)), "lookup table"),
        (&format!("{{{{ {}1 }}}}", "not ".repeat(50_000)), "more than 4000"),
        (&format!("{{{{ 1{} }}}}", " + 1".repeat(300)), "deep"),
    ];
    for (source, message) in cases {
        let error = compile(source).err().unwrap_or_default();
        assert!(error.contains(message), "{source}: {error}");
    }
}

#[test]
fn no_expression_panics_or_spells_out_a_null() {
    let atoms = [
        "css('h1')",
        "args.gone",
        "0",
        "-3",
        "2.5",
        "'é b'",
        "''",
        "css('p')",
        "args.rows",
        "args.names",
        "range(3)",
        "[1, none]",
        "true",
        "9223372036854775807",
        "css_all('li')",
    ];
    let operators = ["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in", "or", "and"];
    let filters: Vec<_> = Filter::names().collect();
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..4000 {
        let mut expression = random.choice(atoms).unwrap().to_owned();
        for _ in 0..random.usize(1..4) {
            let (atom, filter) = (random.choice(atoms).unwrap(), random.choice(&filters).unwrap());
            expression = match random.usize(..6) {
                0 => format!("({expression}) {} {atom}", random.choice(operators).unwrap()),
                1 => format!("({expression}) | {filter}"),
                2 => format!("({expression}) | {filter}({atom})"),
                3 => format!("({expression}).{}({atom})", random.choice(super::methods::NAMES).unwrap()),
                4 => format!("({expression})[{atom}:]"),
                _ => format!("({expression})[{atom}]"),
            };
        }
        let text = render(&format!("<{{{{ {expression} }}}}>")).unwrap_or_default().to_string().to_lowercase();
        assert!(!text.contains("none"), "{expression} gave {text}");
    }
}

#[test]
fn decimals_add_and_multiply_exactly() {
    assert_gives(&[
        ("['1.10' | to('decimal') * 3, 0.10 + 0.2, 0.1 - 0.3, [0.1, 0.2] | sum]", json!([3.3, 0.3, -0.2, 0.3])),
        ("[1.5 * 2, 1 / 3 * 3, 1e30 * 1e30 > 9e59]", json!([3.0, 1.0, true])),
    ]);
    assert_eq!(render("={{ '12345678901234567.89' | to('decimal') + 0.02 }}"), Ok(json!("=12345678901234567.91")));
}

#[test]
fn filters_do_what_jinja_users_expect() {
    assert_gives(&[
        (
            "['a' | center(3), 'aa b cc' | wordwrap(width=4), [7] | random, [] | random]",
            json!([" a ", "aa b\ncc", 7, null]),
        ),
        (
            "'<b> (www.a.test).' | urlize",
            json!(r#"&lt;b&gt; (<a href="https://www.a.test" rel="noopener">www.a.test</a>)."#),
        ),
        ("'/s' | with_query(**{'a': 1})", json!("/s?a=1")),
        ("[css('a') | attr('href'), css('h1') | int(0), css('h1') | float(default=1.5)]", json!(["x?q=a+b", 0, 1.5])),
        ("[now().year > 2000, ('2024-03-05' | to('date')).month, 'soon'.year]", json!([true, 3, null])),
        ("('/p/' ~ css('h1')) | urljoin", Json::Null),
    ]);
    assert!(render("{{ response.url.host }}").unwrap_err().contains("has no `host`"));
}

#[test]
fn what_follows_from_the_page_alone_is_computed_once() {
    let template = compile("{{ response.doc | css_all('li') }}").unwrap();
    let [first, second] =
        on_page(|page| [0, 1].map(|at| template.render(&page.enter(Some((at.into(), at)), &[])).unwrap().value));
    let list = |value: &minijinja::Value| value.downcast_object_ref::<Vec<minijinja::Value>>().unwrap().as_ptr();
    assert_eq!(list(&first), list(&second));
}

#[test]
fn elements_stay_elements_in_lists_and_tables() {
    for list in [
        "[{'k': css('li')}.k]",
        "dict(k=css('li')).values() | list",
        "css_all('li') | zip(range(1)) | first",
        "(css_all('li') | groupby('id') | first).list",
        "css_all('li') | sort(reverse=true) | unique | select",
        "[css_all('li') | max]",
    ] {
        assert_gives(&[(&format!("{list} | first | css('a::attr(href)')"), json!("x?q=a+b"))]);
    }
    assert_gives(&[("{'k': css('p')} == {'k': '3'}", json!(true))]);
}

#[test]
fn filters_keep_what_jinja_would_lose() {
    assert_gives(&[
        (
            "[' 42 ' | int(0), '4.7' | int, 'nan' | int(1), ' ff' | int(base=16), ' 1e3 ' | float]",
            json!([42, 4, 1, 255, 1000.0]),
        ),
        ("[['a', 'A', 'a'] | unique, ['a', 'A'] | unique(false)]", json!([["a", "A"], ["a"]])),
        ("args.rows | groupby('n') | map('last') | map('length')", json!([2, 1, 1])),
        (
            "[19.99 | round(2, 'floor'), -2.5 | ceil, [0.1, 0.2] | sum(start=1), [0.1, 0.2] | json('sum(@)')]",
            json!([19.99, -2, 1.3, 0.3]),
        ),
        ("'a%20b+&amp;' | urldecode | unescape | b64encode | b64decode", json!("a b+&")),
        ("('a' | sha256)[:8]", json!("ca978112")),
        (
            r"['a1' | re_groups('(?P<l>\D)(\d)'), 'a' | re_groups('(\D)(\d)?'), 'a' | re_groups('(b)')]",
            json!([{ "l": "a" }, ["a", null], null]),
        ),
        ("'2024-03-05' | date_add(hours=1, minutes=30)", json!("2024-03-05T01:30:00")),
    ]);
    assert_eq!(render("{% for n in [1, 2] %}{{ loop.previtem }}<{{ loop.nextitem }}{% endfor %}"), Ok(json!("<21<")));
}

#[test]
fn the_manual_names_every_filter_and_function() {
    let manual = include_str!("../../docs/templates.md");
    let words: Vec<_> = manual.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let missing: Vec<_> =
        Filter::names().chain(super::functions::Function::names()).filter(|name| !words.contains(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
