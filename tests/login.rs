//! `--spider`: the commands that fetch one page first log in as the spider does.

use crate::support::{Hit, Project, Reply, Site};

const SPIDER: &str = r#"
start_urls = ["SITE/login"]
settings.user_agent = "reader"
parse.follow = { from_form = "form", formdata.user = "me", callback = "parse_in", cookiejar = "mine" }
parse_in.fields.text = "p"
"#;

/// A site whose form has this `input`, and which shows its orders only after the form was sent.
fn site_with(input: &str) -> (Project, Site) {
    let (project, site) = (Project::new(), Site::new());
    let orders = |hit: &Hit| match hit.header("cookie") {
        Some(_) => "<p>Orders</p><ul><li class=order><b>A1</b><i>Tea</i><li class=order><b>A2</b><i>Mate</i></ul>",
        None => "<p>Sign in first</p>",
    };
    site.page("/login", format!("<form method=post action=/in><input name=user>{input}</form>"))
        .page("/in", Reply::redirect("/orders").header("Set-Cookie", "sid=1"))
        .route("/orders", orders);
    project.spider(SPIDER, &site);
    (project, site)
}

fn submissions(site: &Site) -> usize {
    site.hits().iter().filter(|hit| hit.path() == "/in").count()
}

#[test]
fn each_command_logs_in_once() {
    let (project, site) = site_with("<input type=password name=secret>");
    let url = format!("{}/orders", site.url);
    let commands: [&[&str]; 4] = [
        &["fetch", &url, "--spider", "s"],
        &["shell", &url, "--spider", "s", "-c", "p"],
        &["parse", "s", &url, "-c", "parse_in"],
        &["parse", &url, "--spider", "s", "-c", "parse_in"],
    ];
    for command in commands {
        site.forget_hits();
        assert!(project.run(command).ok().says("logged in").out.contains("Orders"), "{command:?}");
        assert_eq!(submissions(&site), 1);
        assert!(site.last("/in").header("referer").is_some());
    }
}

#[test]
fn nothing_is_submitted_where_no_login_is_wanted() {
    let (project, site) = site_with("<input type=password name=secret>");
    project.write("saved.html", "<p>Saved</p>");
    assert!(
        project
            .run(&["fetch", &format!("{}/orders", site.url), "--spider", "s", "--no-login"])
            .ok()
            .out
            .contains("Sign in")
    );
    project.run(&["shell", "saved.html", "--spider", "s", "-c", "p"]).ok();
    assert!(project.run(&["parse", "s", &format!("{}/login", site.url)]).ok().out.contains("POST"));
    project.run(&["fetch", &site.url, "--login"]).exits(2).says("needs --spider");
    assert_eq!(submissions(&site), 0);
}

#[test]
fn a_form_with_no_password_is_submitted_only_on_request() {
    let (project, site) = site_with("");
    let command = ["shell", &format!("{}/orders", site.url), "--spider", "s", "-c", "p"];
    assert_eq!(project.run(&command).ok().out, "Sign in first\n");
    assert_eq!(project.run(&[&command[..], &["--login"]].concat()).ok().out, "Orders\n");
}

#[test]
fn a_refused_login_is_an_error() {
    let (project, site) = site_with("<input type=password name=secret>");
    site.page("/in", Reply::status(401));
    project.run(&["fetch", &format!("{}/orders", site.url), "--spider", "s"]).exits(1).says("cannot log in");
    assert_eq!(submissions(&site), 1);
}

#[test]
fn a_generated_spider_logs_in_too() {
    let (project, site) = site_with("<input type=password name=secret>");
    project
        .run(&[
            "genspider",
            "orders",
            &format!("{}/orders", site.url),
            "--spider",
            "s",
            "-e",
            "code=A1",
            "-e",
            "what=Tea",
        ])
        .ok();
    site.forget_hits();
    assert_eq!(project.run(&["orders"]).column("what"), ["Mate", "Tea"]);
    assert_eq!(site.last("/orders").header("user-agent"), Some("reader"));
}
