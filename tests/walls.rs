//! Challenges and sign-in pages are gaps, and pages that only look like them are not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::{Hit, Project, Reply, Run, Site, in_turn, links};

const SHOP: &str = "start_urls = ['SITE/']
    parse.follow = { css = 'a', callback = 'parse_item' }
    parse_item.fields.name = 'h1'\n";
const PASSWORD: &str = "<form method=post action=/in><input name=user><input TYPE=Password name=pass></form>";
const ONE_BY_ONE: &[&str] = &["-s", "concurrent_requests=1"];

/// Eight products, of which the first two load and the others get `afterwards`.
fn shop(afterwards: impl Fn(&Hit) -> Reply + Send + Sync + 'static) -> Site {
    let site = Site::serving(format!("<h1>Front</h1>{PASSWORD}{}", links((0..8).map(|number| format!("/p/{number}")))));
    site.page("/p/0", "<h1>Mug</h1>").page("/p/1", "<h1>Mug</h1>").route("*", afterwards);
    site.route("/login", |hit: &Hit| format!("<h1>Sign in</h1><input type=hidden value={:?}>{PASSWORD}", hit.target));
    site
}

fn count(run: &Run, name: &str) -> usize {
    run.out.matches(&format!("\"{name}\"")).count()
}

fn blocked(run: &Run) -> u64 {
    run.stats["failed/blocked"].as_u64().unwrap_or(0)
}

#[test]
fn a_challenge_is_a_gap_whatever_its_status() {
    for (header, status) in [("cf-mitigated", 403), ("x-amzn-waf-action", 202), ("cf-mitigated", 200)] {
        let site = shop(move |_| Reply::from("<h1>Wait</h1>").with_status(status).header(header, "challenge"));
        let run = Project::new().crawl(SHOP, &site, &["-s", "httperror_allow_all=true"]).exits(4).says(header);
        assert_eq!((count(&run, "Mug"), count(&run, "Wait"), blocked(&run)), (2, 0, 6));
    }
}

#[test]
fn a_page_that_only_comes_through_cloudflare_is_a_page() {
    let site = shop(|_| Reply::from("<h1>Mug</h1>cf-mitigated").header("Server", "cloudflare").header("cf-ray", "1"));
    assert_eq!(Project::new().crawl(SHOP, &site, &[]).column("name"), ["Mug"; 8]);
}

#[test]
fn a_sign_in_page_whose_address_carries_the_page_is_a_wall_at_once() {
    let site = shop(|hit| Reply::redirect(format!("/login?next={}", hit.target.replace('/', "%2F"))));
    let run = Project::new().crawl(SHOP, &site, ONE_BY_ONE).exits(4).says("sign-in page").says("/p/2");
    assert_eq!((count(&run, "Sign in"), blocked(&run)), (0, 6));
}

#[test]
fn a_return_address_without_a_password_field_is_no_wall() {
    let site = shop(|hit| Reply::redirect(format!("/view?page={}", hit.target)));
    site.page("/view", "<h1>Mug</h1><script>field = '<input type=password>'</script>");
    assert_eq!(Project::new().crawl(SHOP, &site, &[]).column("name"), ["Mug"; 8]);
}

#[test]
fn three_pages_that_lead_to_one_sign_in_page_make_it_a_wall() {
    let same = shop(|_| Reply::redirect("/login"));
    let varying = shop(|hit| Reply::redirect(format!("/login?state={}", &hit.target[3..])));
    for site in [same, varying] {
        for args in [ONE_BY_ONE, &[]] {
            let run = Project::new().crawl(SHOP, &site, args).exits(4);
            assert_eq!(blocked(&run) + run.stats["blocked/passed"].as_u64().unwrap_or(0), 6, "{}", run.err);
            assert!(blocked(&run) >= 4 && count(&run, "Sign in") <= 2);
            assert!(count(&run, "Sign in") == 0 || run.err.contains("an item made from it stays"));
        }
    }
}

#[test]
fn a_sign_in_page_that_was_crawled_as_a_link_is_still_a_wall() {
    let site = shop(|_| Reply::redirect("/login"));
    site.page("/", links(["/login", "/p/0", "/p/2", "/p/3", "/p/4", "/p/5"]));
    assert!(blocked(&Project::new().crawl(SHOP, &site, ONE_BY_ONE).exits(4)) >= 2);
}

#[test]
fn a_forum_with_a_login_box_on_every_page_has_no_wall() {
    let places: [fn(&str) -> String; 5] = [
        |number| format!("/topic?t={number}"),
        |number| format!("/topic#post-{number}"),
        |number| format!("/topic?t={}", number.parse::<u8>().unwrap() / 2),
        |_| "/".into(),
        |_| "/index".into(),
    ];
    for place in places {
        let site = shop(move |hit| Reply::redirect(place(&hit.target[3..])));
        site.route("/topic", |hit: &Hit| format!("<h1>Topic {:?}</h1>{PASSWORD}", hit.query("t")))
            .page("/index", PASSWORD);
        Project::new().crawl(&SHOP.replace("'SITE/'", "'SITE/', 'SITE/index'"), &site, &[]).ok();
    }
}

#[test]
fn starts_forms_and_callbacks_that_submit_one_may_land_on_a_sign_in_page() {
    let site = shop(|hit| Reply::redirect(format!("/login?next={}", hit.target)));
    let start = "start_urls = ['SITE/p/2']\nparse.fields.name = 'h1'";
    assert_eq!(Project::new().crawl(start, &site, &[]).column("name"), ["Sign in"]);
    for form in ["from_form = 'form'", "url = '/in', formdata.user = 'u'"] {
        let spider = format!(
            "start_urls = ['SITE/']
             parse.follow = {{ url = '/p/2', callback = 'parse_login' }}
             parse_login.follow = {{ {form}, callback = 'parse_item' }}
             parse_item.fields.name = 'h1'"
        );
        assert_eq!(Project::new().crawl(&spider, &site, &[]).column("name"), ["Sign in"]);
    }
}

#[test]
fn a_sign_in_page_that_may_not_be_fetched_is_known_by_its_name() {
    for (place, code) in [("/login?next=", 4), ("http://id.test/sso/start?to=", 4), ("/archive?next=", 0)] {
        let site = shop(move |hit| Reply::redirect(format!("{place}{}", hit.target)));
        site.page("/robots.txt", "User-agent: *\nDisallow: /login\nDisallow: /archive");
        Project::new().crawl(&format!("allowed_domains = ['127.0.0.1']\n{SHOP}"), &site, &[]).exits(code);
    }
}

#[test]
fn a_retry_of_the_job_asks_for_the_pages_and_not_for_the_wall() {
    let is_open = Arc::new(AtomicBool::new(false));
    let gate = is_open.clone();
    let site = shop(move |hit| match gate.load(SeqCst) {
        true => "<h1>Mug</h1>".into(),
        false => Reply::redirect(format!("/login?next={}", hit.target)),
    });
    let (project, retry) = (Project::new(), ["--job", "job", "-o", "f.jsonl", "--retry-failed"]);
    project.crawl(SHOP, &site, &retry[..4]).exits(4);
    project.crawl(SHOP, &site, &retry).exits(4);
    is_open.store(true, SeqCst);
    project.crawl(SHOP, &site, &retry).ok();
    assert_eq!(project.read("f.jsonl"), "{\"name\":\"Mug\"}\n".repeat(8));
}

#[test]
fn a_wall_is_not_kept_in_the_cache() {
    let site = shop(|_| "<h1>Mug</h1>".into());
    site.route("/p/2", in_turn([Reply::redirect("/login?next=/p/2"), "<h1>Mug</h1>".into()]));
    site.route("/p/3", in_turn([Reply::status(202).header("x-amzn-waf-action", "challenge"), "<h1>Mug</h1>".into()]));
    let (project, cache) = (Project::new(), ["-s", "httpcache_enabled=true"]);
    project.crawl(SHOP, &site, &cache).exits(4);
    assert_eq!(project.crawl(SHOP, &site, &cache).column("name"), ["Mug"; 8]);
}
