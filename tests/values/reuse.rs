//! Bases and named filters.

use serde_json::json;

use crate::support::{Project, Site};

fn project() -> Project {
    let project = Project::new();
    project.write("crawl.toml", "filters = { tidy = 'value | trim | lower', loud = 'value' }");
    let grandparent = "parse.fields = { name = 'b', mail = 'i' }\n\
                       pipelines = [{ type = 'set', fields.order = { value = 'a' } }]";
    project.write("spiders/_a.toml", grandparent);
    project.write("spiders/_b.toml", "extends = '_a.toml'\nparse.fields.name = '{{ base | tidy }}s'");
    project
}

#[test]
fn a_child_builds_on_all_its_bases() {
    let spider = r#"extends = "_b.toml"
        start_urls = "SITE/"
        filters = { loud = "(value | upper) ~ '!'", sure = "value | default('none')" }
        pipelines = [{ base = true }, { type = "set", fields.order = "{{ item.order }}b" }]
        middlewares = [{ base = true }]
        [parse]
        remove = "mail"
        fields = { name = "{{ base | loud }}", gone = "{{ [css('u') | loud, css('u') | sure] }}" }"#;
    let run = project().crawl(spider, &Site::serving("<b>Mug</b><i>x</i>"), &[]).ok();
    assert_eq!(run.items(), [json!({ "name": "MUGS!", "gone": [null, "none"], "order": "ab" })]);
}

#[test]
fn mistakes_are_found_at_load() {
    for (lines, message) in [
        ("parse.remove = 'mial'", "did you mean `mail`?"),
        ("parse.fields.new = '{{ base }}'", "there is no `base` here"),
        ("filters.a = 'value | uper'", "did you mean `upper`?"),
        ("filters = { a = 'value | b', b = 'value | a' }", "unknown filter `a`"),
        ("parse.fields.name = '{{ 1 | tidy(2) }}'", "take no arguments"),
        ("parse.group = { by = 'nmae' }", "did you mean `name`?"),
        ("parse.delimiter = ';'", "needs format = \"csv\""),
        ("parse.fields.day = { css = 'b', type = 'date', year = 27 }", "a year of four digits"),
        ("parse.fields.n = '{% for a in [1] %}{{ loop.cycle }}{% endfor %}'", "unknown `loop` key"),
    ] {
        project()
            .crawl(&format!("extends = '_b.toml'\nstart_urls = 'SITE/'\n{lines}"), &Site::new(), &[])
            .exits(2)
            .says(message);
    }
}
