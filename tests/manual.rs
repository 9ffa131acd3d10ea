//! The README and the manual, run as a reader would run them.
//!
//! Each page gets an empty folder. A `toml` block whose first line is `# PATH` is saved there, and any other whole
//! spider is checked, and run if it names the practice site. In a `console` block, each `$` line is run, and the lines
//! below it must appear in its output in that order, with `...` standing for anything.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crawl::settings::DECLARED;
use crawl::settings::Settings;
use regex::Regex;

use crate::support::{Project, Running};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let manual = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = manual.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.chain([root().join("README.md")]).map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn run_session(project: &Project, folder: &mut PathBuf, session: &str, page: &Path) {
    for exchange in format!("\n{session}").split("\n$ ").skip(1) {
        let (line, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
        if let Some(name) = line.strip_prefix("cd ") {
            folder.push(name);
            continue;
        }
        let binaries = Path::new(env!("CARGO_BIN_EXE_crawl")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("PATH='{}':$PATH; exec 2>&1 </dev/null; {line}", binaries.display())]);
        shell.current_dir(project.path("").join(&*folder));
        let run = Running::spawn(shell).wait();
        let context = format!("{}: {line}\n{}", page.display(), run.out);
        let is_meant_to_fail = ["error", "FAILED", "Failed"].iter().any(|word| expected.contains(word));
        assert_eq!(run.code != Some(0), is_meant_to_fail, "{context}");
        let mut found = run.out.lines();
        for wanted in expected.lines().map(str::trim).filter(|wanted| !wanted.is_empty() && *wanted != "...") {
            let pieces: Vec<_> = wanted.split("...").map(|piece| regex::escape(piece.trim())).collect();
            let pattern = Regex::new(&format!("^{}$", pieces.join(".*"))).unwrap();
            assert!(found.any(|line| pattern.is_match(line.trim())), "no line is {wanted:?} in {context}");
        }
    }
}

fn try_spider(spider: &str, page: &Path) {
    let project = Project::new();
    project.write("spiders/s.toml", spider);
    let needs_more = ["render", "exec", "env.", "extends", "required_args", "[[tests]]", "mysql:", "postgres:"];
    let can_run = spider.contains("demo.crawl.test") && !needs_more.iter().any(|word| spider.contains(word));
    let quick = ["s", "-s", "download_delay=0", "-s", "autothrottle_enabled=false"];
    let run = project.run(if can_run { &quick } else { &["list"] });
    assert!(run.code == Some(0) && !run.err.contains(" 0 items from"), "{}:\n{spider}\n{}", page.display(), run.err);
}

#[test]
fn the_examples_work() {
    let block = Regex::new(r"(?ms)^```(\w*)\n(.*?)^```$").unwrap();
    let saved_as = Regex::new(r"\A# (\S+\.\w+)\n").unwrap();
    let start = Regex::new(r"(?m)^(start_urls|sitemap_urls|start) =|^\[\[start\]\]").unwrap();
    std::thread::scope(|scope| {
        for (page, text) in pages() {
            let (block, saved_as, start) = (&block, &saved_as, &start);
            scope.spawn(move || {
                let (project, mut folder) = (Project::new(), PathBuf::new());
                for (_, [language, code]) in block.captures_iter(&text).map(|captures| captures.extract()) {
                    if language == "console" {
                        run_session(&project, &mut folder, code, &page);
                    } else if let Some(path) = saved_as.captures(code) {
                        project.write(folder.join(&path[1]).to_str().unwrap(), code);
                        if start.is_match(code) {
                            run_session(&project, &mut folder, "$ crawl list", &page);
                        }
                    } else if language == "toml" && start.is_match(code) {
                        try_spider(code, &page);
                    }
                }
            });
        }
    });
}

#[test]
#[ignore = "needs Python 3"]
fn the_python_recipe_works() {
    let (project, page) = (Project::new(), root().join("docs/recipes.md"));
    let text = fs::read_to_string(&page).unwrap();
    let block = |opening: &str| text.split_once(opening).unwrap().1.split_once("```").unwrap().0;
    project.write("spiders/orders.toml", block("# spiders/orders.toml\n")).write("read.py", block("```python\n"));
    run_session(&project, &mut PathBuf::new(), "$ SHOP_PASSWORD=practice python3 read.py\n[...', '...]", &page);
}

#[test]
fn every_link_leads_to_a_page_and_the_readme_links_to_all() {
    let link = Regex::new(r"\]\(([\w./-]+)(#[\w-]+)?\)").unwrap();
    let mut from_readme = BTreeSet::from([root().join("README.md")]);
    for (page, text) in pages() {
        for target in link.captures_iter(&text).map(|captures| page.with_file_name(&captures[1])) {
            assert!(target.exists(), "{} links to {}", page.display(), target.display());
            from_readme.extend(page.ends_with("README.md").then_some(target));
        }
    }
    pages().iter().for_each(|(page, _)| assert!(from_readme.contains(page), "{} is not in the README", page.display()));
}

#[test]
fn the_command_reference_names_every_command() {
    let (help, reference) =
        (Project::new().run(&["--help"]).ok().out, fs::read_to_string(root().join("docs/commands.md")).unwrap());
    let commands = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    for command in
        commands.lines().filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next())
    {
        assert!(reference.contains(&format!("`crawl {command}")), "{command}");
    }
}

#[test]
fn the_settings_page_matches_the_declarations() {
    let path = root().join("docs/settings.md");
    let written = fs::read_to_string(&path).unwrap();
    let defaults = serde_json::to_value(Settings::default()).unwrap();
    let mut page = written.split("\n## ").next().unwrap().to_owned();
    for group in DECLARED.chunk_by(|a, b| a.group == b.group) {
        write!(page, "\n## {}\n\n| Setting | Default | |\n|---|---|---|\n", group[0].group).unwrap();
        for setting in group {
            let default = match defaults[setting.name].to_string().as_str() {
                "null" | "[]" | "{}" => "none".to_owned(),
                json => format!("`{}`", json.replace("\":\"", "\": \"").replace("\",\"", "\", \"")),
            };
            writeln!(page, "| `{}` | {default} | {} |", setting.name, setting.help).unwrap();
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &page).unwrap();
    } else {
        assert!(page == written, "docs/settings.md is stale; run this test with UPDATE_DOCS=1");
    }
}
