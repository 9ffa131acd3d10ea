//! Feeds, as the command line makes them.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier};

use serde_json::json;

use crate::support::{Project, Reply, Run, Running, Site, wait_until};

const SPIDER: &str = "start_urls = ['SITE/']\n[parse]\neach = 'li'\nfields = { a = 'b', c = 'i' }\n";

fn two_items() -> Site {
    Site::serving("<li><b>=A1, \"é\"</b><i>-1</i><li><b>a &lt; b&#1;</b>")
}

/// Pages without end, of 20 items each.
fn endless() -> Site {
    let site = Site::new();
    site.route("*", |hit| {
        let next = hit.path()[1..].parse().unwrap_or(0) + 1;
        format!("{}<a href=/{next}></a>", "<li><b>some text</b>".repeat(20))
    });
    site
}

#[test]
fn each_format_is_written_exactly() {
    let project = Project::new();
    let args = ["-O", "f.json", "-o", "f.jl", "-O", "out/f.csv", "-o", "f:xml", "-o", "-:csv"];
    let run = project.crawl(SPIDER, &two_items(), &args).ok().says("forbids, in 1 of its items");
    let [first, second] = [r#"{"a":"=A1, \"é\"","c":"-1"}"#, r#"{"a":"a < b\u0001","c":null}"#];
    assert_eq!(project.read("f.json"), format!("[\n{first},\n{second}\n]\n"));
    assert_eq!(project.read("f.jl"), format!("{first}\n{second}\n"));
    assert_eq!(project.read("out/f.csv"), "a,c\r\n\"'=A1, \"\"é\"\"\",-1\r\na < b\u{1},\r\n");
    assert_eq!(run.out, project.read("out/f.csv"));
    assert_eq!(
        project.read("f"),
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<items>\n<item><a>=A1, \"é\"</a><c>-1</c></item>\n\
         <item><a>a &lt; b\u{fffd}</a><c/></item>\n</items>\n"
    );
}

#[test]
fn settings_choose_fields_escaping_and_empty_files() {
    let project = Project::new();
    let args = ["-o", "-:csv", "-s", "feed_export_fields=c,a", "-s", "feed_escape_formulas=false"];
    assert!(project.crawl(SPIDER, &two_items(), &args).ok().out.starts_with("c,a\r\n-1,\"=A1"));

    let (empty, may_be_empty) = (Site::serving(""), format!("expect.min_items = 0\n{SPIDER}"));
    project.crawl(&may_be_empty, &empty, &["-O", "f.json", "-o", "f.csv"]).ok();
    assert_eq!((project.read_json("f.json"), project.read("f.csv")), (json!([]), "a,c\r\n".into()));
    project.crawl(&may_be_empty, &empty, &["-O", "g.json", "-o", "g.csv", "-s", "feed_store_empty=false"]).ok();
    assert!(["g.json", "g.json.partial", "g.csv"].iter().all(|name| !project.path(name).exists()));
}

#[test]
fn kinds_and_batches_get_their_own_files() {
    let project = Project::new();
    let spider = format!("{SPIDER}also = 'parse_page'\n[parse_page]\nkind = 'page'\nfields.count = {{ value = 3 }}");
    let args = ["-O", "%(kind)s/%(batch_id)02d.csv", "-s", "feed_export_batch_item_count=2"];
    project.crawl(&spider, &Site::serving("<li><b>1</b><li><b>2</b><li><b>3</b>"), &args).ok();
    assert_eq!(project.read("s/01.csv"), "a,c\r\n1,\r\n2,\r\n");
    assert_eq!(project.read("s/02.csv"), "a,c\r\n3,\r\n");
    assert_eq!(project.read("page/01.csv"), "count\r\n3\r\n");
    assert!(!project.path("page/02.csv").exists());
}

#[test]
fn mistakes_are_refused_before_anything_is_touched() {
    let (project, site) = (Project::new(), two_items());
    for (args, cause) in [
        (&["-O", "f.txt"][..], "format"),
        (&["-O", "%(nam)s.json"], "did you mean `name`"),
        (&["-O", "f.json", "-o", "./f.json"], "two feeds"),
        (&["-O", "f.json", "-s", "feed_export_batch_item_count=5"], "%(batch_id)d"),
        (&["-O", "f.json", "-s", "feed_export_fields=title"], "no item has"),
        (&["-o", "f.parquet"], "parquet"),
        (&["-o", "f.xlsx"], "xlsx"),
        (&["-O", "f.xlsx.gz"], "xlsx"),
        (&["-O", "ftp://host/f.csv"], "ftp://"),
        (&["-O", "%(url_path)s.md"], "no item has the field `url`"),
        (&["-O", "%(url_path)s:md"], "needs an extension"),
    ] {
        project.crawl(SPIDER, &site, args).exits(2).says(cause);
    }
    project.write("old.csv", "a,b\n1,2\n");
    project.crawl(SPIDER, &site, &["-O", "f.json", "-o", "old.csv"]).exits(1).says("no column for `c`");
    assert_eq!(project.read("old.csv"), "a,b\n1,2\n");
    assert!(site.hits().is_empty() && !project.path("f.json").exists() && !project.path("f.json.partial").exists());
}

#[test]
fn a_failed_crawl_leaves_the_old_file_and_names_the_partial_one() {
    let project = Project::new();
    project.write("f.json", "[1]");
    project.crawl(SPIDER, &Site::serving(Reply::status(404)), &["-O", "f.json"]).exits(1).says("f.json.partial");
    assert_eq!((project.read("f.json"), project.read_json("f.json.partial")), ("[1]".into(), json!([])));
}

#[test]
fn links_and_modes_survive() {
    let project = Project::new();
    project.write("data/real.json", "[1]");
    fs::set_permissions(project.path("data/real.json"), Permissions::from_mode(0o640)).unwrap();
    symlink("data/real.json", project.path("f.json")).unwrap();
    for (flag, length) in [("-o", 3), ("-O", 2)] {
        project.crawl(SPIDER, &two_items(), &[flag, "f.json"]).ok();
        assert_eq!(project.read_json("data/real.json").as_array().unwrap().len(), length);
        assert_eq!(fs::metadata(project.path("f.json")).unwrap().permissions().mode() & 0o777, 0o640);
        assert!(project.path("f.json").is_symlink());
    }
}

#[test]
fn special_files_are_written_in_place() {
    let project = Project::new();
    let pipe = project.path("pipe.json");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(move || fs::read_to_string(pipe).unwrap());
    let run = project.crawl(SPIDER, &two_items(), &["-O", "pipe.json", "-O", "/dev/stdout:json"]).ok();
    assert_eq!(reader.join().unwrap(), run.out);
    assert!(run.out.ends_with("null}\n]\n") && fs::metadata(project.path("pipe.json")).unwrap().file_type().is_fifo());
}

#[test]
fn a_file_that_cannot_grow_stays_a_valid_document() {
    let project = Project::new();
    let site = endless();
    project.spider(&format!("{SPIDER}follow = 'a'"), &site);
    for (flag, written) in [("-O", "f.json.partial"), ("-o", "f.json")] {
        project.write("f.json", "[1]");
        // The limit on file size stands in for a full disk.
        let mut limited = Command::new("sh");
        limited.args([
            "-c",
            "trap '' XFSZ; ulimit -f 64; exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_crawl"),
            "s",
            flag,
            "f.json",
        ]);
        limited.current_dir(project.path("")).env("no_proxy", "*");
        Running::spawn(limited).wait().exits(1).says("cannot write");
        assert!(project.read_json(written).is_array());
        assert_eq!(project.read_json("f.json")[0], 1);
    }
}

#[test]
fn a_closed_pipe_ends_the_crawl_quietly() {
    let (project, site) = (Project::new(), endless());
    let mut command = project.spider(&format!("{SPIDER}follow = 'a'"), &site).command(&["s"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().contains("some text"));
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && !String::from_utf8_lossy(&output.stderr).to_lowercase().contains("error"),
        "{output:?}"
    );
}

#[test]
fn a_file_serves_one_crawl_at_a_time() {
    let (project, site) = (Project::new(), endless());
    project.spider(&format!("{SPIDER}follow = 'a'\n[settings]\ndownload_delay = 0.2"), &site);
    let _first = project.start(&["s", "-o", "f.json"]);
    wait_until(|| site.hit_count() > 0);
    for flag in ["-o", "-O"] {
        project.run(&["s", flag, "f.json"]).exits(1).says("another crawl");
    }
}

#[test]
fn a_job_knows_its_feed_after_their_folder_has_moved() {
    let (project, site) = (Project::new(), two_items());
    project.spider(SPIDER, &site).write("here/f.jsonl", "{}\n").write("other/f.jsonl", "{}\n");
    let items_after_run_in = |folder: &str| {
        let mut command = project.command(&["s", "--job", project.path("job").to_str().unwrap(), "-o", "f.jsonl"]);
        command.current_dir(project.path(folder));
        Running::spawn(command).wait().ok();
        project.read_jsonl(&format!("{folder}/f.jsonl")).len()
    };
    assert_eq!(items_after_run_in("here"), 3);
    fs::rename(project.path("here"), project.path("there")).unwrap();
    assert_eq!(["there", "other", "there"].map(items_after_run_in), [3, 3, 3]);
}

#[test]
fn a_sheet_of_decimal_commas_gets_decimal_commas() {
    let spider = "start_urls = 'SITE/'\nparse.fields = { name = 'b', price = { css = 'i', type = 'number' } }";
    let (project, site) = (Project::new(), Site::serving("<b>v1.5</b><i>2.75</i>"));
    for (old, added) in [
        ("name;price\na;1,5\n", "v1.5;2,75\n"),
        ("name;price\na;1.299,00 €\n", "v1.5;2,75\n"),
        ("name;price\na;1,250\n", "v1.5;2,75\n"),
        ("name,price\na,\"1,5\"\n", "v1.5,\"2,75\"\n"),
        ("name;price;weight\na;3;0,25\n", "v1.5;2,75;\n"),
        ("name;price\n1,5;1.5\n", "v1.5;2.75\n"),
        ("name;price\n1,5;3\n", "v1.5;2.75\n"),
        ("name,price,ids\na,\"1,250\",\"1,2\"\n", "v1.5,2.75,\n"),
    ] {
        project.write("f.csv", old).crawl(spider, &site, &["-o", "f.csv"]).ok();
        assert_eq!(project.read("f.csv"), [old, added].concat());
    }
}

#[test]
fn utf_8_sig_marks_a_csv_once_and_nothing_else() {
    let (project, site) = (Project::new(), Site::serving("<li><b>é</b>"));
    let args = ["-o", "f.csv", "-o", "blank.csv", "-o", "f.jsonl", "-s", "FEED_EXPORT_ENCODING=UTF-8-SIG"];
    project.write("blank.csv", "\u{feff}").crawl(SPIDER, &site, &args).ok();
    project.crawl(SPIDER, &site, &args).ok();
    assert_eq!(["f.csv", "blank.csv"].map(|name| project.read(name)), ["\u{feff}a,c\r\né,\r\né,\r\n"; 2]);
    assert!(project.read("f.jsonl").starts_with('{'));
}

#[test]
fn a_large_gzip_feed_is_one_stream_of_the_same_text() {
    let mut random = fastrand::Rng::with_seed(1);
    let page: String = (0..20_000).map(|n| format!("<li><b>item {n}</b><i>{:x}</i>", random.u128(..))).collect();
    let project = Project::new();
    project.crawl(SPIDER, &Site::serving(page), &["-O", "f.json", "-O", "f.json.gz"]).ok();
    let one_member = flate2::read::GzDecoder::new(fs::File::open(project.path("f.json.gz")).unwrap());
    assert!(std::io::read_to_string(one_member).unwrap() == project.read("f.json"));
}

/// Runs a crawl of two pages, and calls `meddle` once the first one's items are in `partial`.
fn crawl_while(project: &Project, args: &[&str], partial: &str, meddle: impl FnOnce(&Path)) -> Run {
    let (site, gate) = (Site::serving("<li><b>1</b><li><b>2</b><a href=/next></a>"), Arc::new(Barrier::new(2)));
    let held = gate.clone();
    site.route("/next", move |_| {
        held.wait();
        "<li><b>3</b>"
    });
    let running = project.spider(&format!("{SPIDER}follow = 'a'"), &site).start(&[&["s"], args].concat());
    wait_until(|| fs::read_to_string(project.path(partial)).is_ok_and(|text| text.contains('2')));
    meddle(&project.path(partial));
    gate.wait();
    running.wait()
}

#[test]
fn a_partial_file_that_is_deleted_or_replaced_is_written_again() {
    for replacement in [None, Some("[]")] {
        let project = Project::new();
        let meddle = |partial: &Path| {
            fs::remove_file(partial).unwrap();
            replacement.into_iter().for_each(|text| fs::write(partial, text).unwrap());
        };
        crawl_while(&project, &["-O", "f.json"], "f.json.partial", meddle).ok();
        assert_eq!(project.read_json("f.json").as_array().unwrap().len(), 3);
    }
}

#[test]
fn a_partial_file_that_has_lost_items_is_not_published() {
    let project = Project::new();
    project.write("f.jsonl", "{}\n").write("1.jsonl", "{}\n").write("2.jsonl", "{}\n");
    let empty = |partial: &Path| fs::write(partial, "").unwrap();
    crawl_while(&project, &["-O", "f.jsonl"], "f.jsonl.partial", empty).exits(1).says("was changed");
    let batches = ["-O", "%(batch_id)d.jsonl", "-s", "feed_export_batch_item_count=1"];
    let delete_first = |_: &Path| fs::remove_file(project.path("1.jsonl.partial")).unwrap();
    crawl_while(&project, &batches, "2.jsonl.partial", delete_first).exits(1).says("1.jsonl.partial was deleted");
    assert_eq!(["f.jsonl", "1.jsonl", "2.jsonl"].map(|name| project.read(name)), ["{}\n"; 3]);
}
