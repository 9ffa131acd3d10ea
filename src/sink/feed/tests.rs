//! Feeds as a whole: existing files of every schema, and jobs that are killed at random.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::json;

use super::journal::Progress;
use super::*;
use crate::model::{Field, FieldType};

const KINDS: [&str; 2] = ["book", "shelf"];

fn context(batch_size: u64) -> FeedContext {
    let fields = ["n", "text"].map(|name| Field { name: name.into(), field_type: FieldType::Unknown }).to_vec();
    FeedContext {
        spider_name: "s".into(),
        args: json!({ "tag": "../up", "page": 7 }).as_object().unwrap().clone(),
        started: jiff::Timestamp::UNIX_EPOCH,
        schemas: KINDS
            .map(|kind| ItemSchema { kind: kind.into(), fields: fields.clone(), is_open: false, nested: Vec::new() })
            .to_vec(),
        settings: Arc::new(Settings { feed_export_batch_item_count: batch_size, ..Settings::default() }),
    }
}

fn item(n: u64) -> Item {
    let fields = serde_json::from_value(json!({ "n": n, "text": "é, \"x\"" })).unwrap();
    Item { kind: KINDS[usize::from(n.is_multiple_of(3))].into(), fields }
}

fn spec(path: &Path, append: bool) -> FeedSpec {
    FeedSpec::parse(path.to_str().unwrap(), append).unwrap()
}

async fn append(path: &Path, batches: &[&[Item]]) -> anyhow::Result<SinkReport> {
    let mut feed = open(&spec(path, true), &context(0), None).await?;
    for &items in batches {
        feed.write(items.into()).await?;
    }
    feed.close(Completeness::Whole).await
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn text(path: &Path) -> String {
    if path.extension().unwrap() != "gz" {
        return fs::read_to_string(path).unwrap();
    }
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

/// The `n` of each item in a file, which must be a valid document.
fn numbers(path: &Path) -> Vec<u64> {
    let text = text(path);
    let n = |item: Value| item["n"].as_u64().unwrap();
    match spec(path, true).format.name() {
        "json" => serde_json::from_str::<Vec<Value>>(&text).unwrap().into_iter().map(n).collect(),
        "jsonl" => text.lines().map(|line| n(serde_json::from_str(line).unwrap())).collect(),
        "csv" => {
            csv::Reader::from_reader(text.as_bytes()).records().map(|row| row.unwrap()[0].parse().unwrap()).collect()
        }
        "md" => text.lines().filter_map(|line| line.strip_prefix("\"n\": ")).map(|n| n.parse().unwrap()).collect(),
        _ => {
            let items = text.split_once("<items>\n").unwrap().1.strip_suffix("</items>\n").unwrap();
            let n =
                |line: &str| line.strip_prefix("<item><n>")?.strip_suffix("</item>")?.split_once('<')?.0.parse().ok();
            items.lines().map(|line| n(line).unwrap()).collect()
        }
    }
}

#[tokio::test]
async fn files_are_extended_as_people_save_them() {
    let json = r#"{"n":1,"text":"é, \"x\""}"#;
    let xml = "<item><n>1</n><text>é, \"x\"</text></item>";
    let cases = [
        (
            "json",
            "\u{feff}[\r\n  {\r\n    \"n\": 0\r\n  }\r\n]\r\n\r\n",
            format!("\u{feff}[\r\n  {{\r\n    \"n\": 0\r\n  }},\r\n{json}\r\n]\r\n"),
        ),
        ("json", " [ ] ", format!(" [\n{json}\n]\n")),
        ("json", "\n", format!("[\n{json}\n]\n")),
        ("jsonl", "{\"n\": 0}\r\n{}", format!("{{\"n\": 0}}\r\n{{}}\r\n{json}\r\n")),
        ("csv", "\u{feff}Text;note;N\nold;;0", "\u{feff}Text;note;N\nold;;0\n\"é, \"\"x\"\"\";;1\n".into()),
        ("csv", "My list\r\n\r\nn\ttext\r\n", "My list\r\n\r\nn\ttext\r\n1\t\"é, \"\"x\"\"\"\r\n".into()),
        ("csv", "n,text\n0,a\0b\n", "n,text\n0,a\0b\n1,\"é, \"\"x\"\"\"\n".into()),
        ("xml", "<items />\n<!-- end -->", format!("<items >\n{xml}\n</items>\n<!-- end -->")),
        ("xml", "<books><item/></books >", format!("<books><item/>\n{xml}\n</books >")),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (extension, old, new) in cases {
        for (extension, bytes) in
            [(extension.to_owned(), old.into()), (format!("{extension}.gz"), gzip(old.as_bytes()))]
        {
            let path = folder.path().join("f").with_extension(extension);
            fs::write(&path, bytes).unwrap();
            append(&path, &[]).await.unwrap();
            assert_eq!(text(&path), old);
            append(&path, &[&[item(1)]]).await.unwrap();
            assert_eq!(text(&path), new);
        }
    }
}

#[tokio::test]
async fn files_that_cannot_be_extended_are_refused_untouched() {
    let cases: [(&str, &[u8], &str); 13] = [
        ("f.json", b"{\"n\": 0}", "not a JSON array"),
        ("f.json", b"[{\"n\": [0]", "not valid JSON"),
        ("f.json", b"[1][2]", "not valid JSON"),
        ("f.jsonl", b"[{\"n\": 0}]", "not JSON Lines"),
        ("f.jsonl", b"{\"n\": 0}\n{\"n\":", "line 2"),
        ("f.csv", b"n,other\n", "no column for `text`"),
        ("f.csv", b"n,text\n0,\"open", "quoted cell"),
        ("f.csv", b"n,text\n0,caf\xe9\n", "UTF-8"),
        ("f.xml", b"<items><item>", "not closed"),
        ("f.xml", b"<html><body/></html>", "not a list"),
        ("f.xml", b"<?xml version='1.0' encoding='latin1'?><items/>", "encoding"),
        ("f.jsonl.gz", b"{}\n", "not compressed"),
        ("f.jsonl.gz", &gzip(b"{}\n")[..14], "cut short"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (name, old, cause) in cases {
        let path = folder.path().join(name);
        fs::write(&path, old).unwrap();
        let error = format!("{:#}", append(&path, &[&[item(1)]]).await.unwrap_err());
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read(&path).unwrap(), old);
    }
}

#[tokio::test]
async fn large_files_are_extended_from_their_ends() {
    let folder = tempfile::tempdir().unwrap();
    let long =
        |n| Item { fields: serde_json::from_value(json!({ "n": n, "text": "é".repeat(3000) })).unwrap(), ..item(n) };
    let items: Vec<_> = (0..202).map(long).collect();
    for name in ["f.json", "f.jsonl", "f.csv", "f.xml", "f.json.gz", "f.jsonl.gz", "f.csv.gz", "f.xml.gz"] {
        let path = folder.path().join(name);
        let mut feed = open(&spec(&path, false), &context(0), None).await.unwrap();
        feed.write(items[..200].into()).await.unwrap();
        feed.close(Completeness::Whole).await.unwrap();
        append(&path, &[&items[200..201]]).await.unwrap();
        append(&path, &[&items[201..]]).await.unwrap();
        assert_eq!(numbers(&path), Vec::from_iter(0..202), "{name}");
    }
}

#[tokio::test]
async fn a_csv_gains_columns_for_fields_that_come_late() {
    let folder = tempfile::tempdir().unwrap();
    let late = Item { fields: serde_json::from_value(json!({ "tags": ["a", 1], "n": 2 })).unwrap(), ..item(2) };
    for name in ["f.csv", "f.csv.gz"] {
        let path = folder.path().join(name);
        append(&path, &[&[item(1)], std::slice::from_ref(&late)]).await.unwrap();
        assert_eq!(text(&path), "n,text,tags\r\n1,\"é, \"\"x\"\"\",\r\n2,,\"a,1\"\r\n");
    }
}

#[test]
fn placeholders_stay_inside_one_component() {
    let path = |name| {
        let names = FileNames::new(&FeedSpec::parse(name, true)?, &context(0))?;
        Ok::<_, FeedError>(names.path(&names.lane(".."), 3).display().to_string())
    };
    assert_eq!(path("%(tag)s/%(kind)s/%(page)03d-%(batch_id)02d.csv").unwrap(), ".._up/__/007-03.csv");
    assert_eq!(path("%(name)s 5% %%(x) %(time)s.csv").unwrap(), "s 5% %(x) 1970-01-01T00-00-00.csv");
    assert!(path("%(tags)s.csv").unwrap_err().to_string().contains("did you mean `tag`"));
    assert!(path("%(name).csv").unwrap_err().to_string().contains("unfinished"));
}

/// Checkpoints of a process that dies at a chosen save, just before or just after it takes effect.
#[derive(Default)]
struct Mortal {
    saved: Mutex<HashMap<String, String>>,
    half_saves_left: Mutex<u32>,
}

impl Mortal {
    fn live_on(&self) -> anyhow::Result<()> {
        let mut left = self.half_saves_left.lock();
        *left = left.checked_sub(1).context("killed")?;
        Ok(())
    }
}

#[async_trait]
impl Checkpoints for Mortal {
    fn job_id(&self) -> &str {
        "job"
    }

    async fn load(&self, name: &str) -> anyhow::Result<Option<String>> {
        Ok(self.saved.lock().get(name).cloned())
    }

    async fn save(&self, name: &str, value: &str) -> anyhow::Result<()> {
        self.live_on()?;
        self.saved.lock().insert(name.to_owned(), value.to_owned());
        self.live_on()
    }
}

async fn replay(
    spec: &FeedSpec,
    context: &FeedContext,
    job: &Arc<Mortal>,
    log: &[Item],
    step: usize,
) -> anyhow::Result<()> {
    let mut feed = open(spec, context, Some(job.clone())).await?;
    for items in log[feed.position() as usize..].chunks(step) {
        feed.write(items.into()).await?;
    }
    feed.close(Completeness::Whole).await.map(drop)
}

/// Leaves the write that was recorded last as a kill in the middle of it would.
fn tear(job: &Mortal, names: &FileNames, random: &mut fastrand::Rng) {
    let Some(saved) =
        job.saved.lock().iter().find(|(name, _)| name.starts_with("feed:")).map(|(_, saved)| saved.clone())
    else {
        return;
    };
    let Some(pending) = serde_json::from_str::<(u32, Progress)>(&saved).unwrap().1.pending else { return };
    let [old_tail, bytes] = [&pending.old_tail, &pending.bytes].map(|text| BASE64_STANDARD.decode(text).unwrap());
    let Ok(file) = fs::File::options().read(true).write(true).open(names.path(&pending.lane, pending.batch_id)) else {
        return;
    };
    if sample::read_at(&file, pending.offset, usize::MAX).unwrap() == bytes {
        file::put_end(&file, pending.offset, &old_tail, usize::MAX).unwrap();
        let written =
            if random.bool() { random.usize(..bytes.len()) } else { bytes.len().saturating_sub(random.usize(..12)) };
        file.write_all_at(&bytes[..written], pending.offset).unwrap();
    }
}

#[tokio::test]
async fn a_job_that_is_killed_at_random_writes_each_item_once() {
    let log: Vec<_> = (0..60).map(item).collect();
    for seed in 0..240 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let (stem, batch_size) =
            [("f", 0), ("%(kind)s", 0), ("%(batch_id)d", 7), ("%(kind)s-%(batch_id)d", 10)][seed as usize % 4];
        let extension = ["json", "jsonl", "csv", "xml", "md"][seed as usize / 4 % 5];
        let path = folder.path().join(format!("{stem}.{extension}{}", ["", ".gz"][seed as usize / 20 % 2]));
        let (spec, context, job) = (spec(&path, seed >= 40), context(batch_size), Arc::new(Mortal::default()));
        let names = FileNames::new(&spec, &context).unwrap();

        // The log grows between the runs, as it does with --retry-failed, and the last run finds nothing new.
        for length in [20, 41, 60, 60] {
            loop {
                *job.half_saves_left.lock() = random.u32(..20);
                match replay(&spec, &context, &job, &log[..length], random.usize(1..15)).await {
                    Ok(()) => break,
                    Err(error) => assert_eq!(error.to_string(), "killed", "seed {seed}: {error:#}"),
                }
                tear(&job, &names, &mut random);
            }
            let mut found: Vec<_> =
                fs::read_dir(&folder).unwrap().flat_map(|file| numbers(&file.unwrap().path())).collect();
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(0..length as u64), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_job_keeps_what_others_add_and_rewrites_what_is_deleted() {
    let log: Vec<_> = (0..9).map(item).collect();
    for name in ["f.json", "f.jsonl", "f.csv", "f.xml", "f.json.gz", "f.csv.gz"] {
        for half_saves in 0..14 {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join(name);
            let (spec, job) = (spec(&path, true), Arc::new(Mortal::default()));
            *job.half_saves_left.lock() = half_saves;
            replay(&spec, &context(0), &job, &log, 3).await.unwrap_err();
            append(&path, &[&[item(9)]]).await.unwrap();

            *job.half_saves_left.lock() = u32::MAX;
            replay(&spec, &context(0), &job, &log, 2).await.unwrap();
            let mut found = numbers(&path);
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(0..10), "{name}, {half_saves}");

            fs::remove_file(&path).unwrap();
            replay(&spec, &context(0), &job, &log, 2).await.unwrap();
            assert_eq!(numbers(&path), Vec::from_iter(0..9));
        }
    }
}
