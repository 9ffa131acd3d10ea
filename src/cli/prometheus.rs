//! Stats in Prometheus's text format, as node_exporter's textfile collector reads it.

use std::collections::BTreeMap;
use std::fmt::Write;

use jiff::Timestamp;
use serde_json::Value;

use super::stats_file::StatsMap;
use crate::model::Name;
use crate::stats::{Fact, Family};

/// Every metric is a gauge, since each run starts again from 0.
pub fn render<'a>(spiders: impl IntoIterator<Item = (&'a Name, &'a StatsMap)>) -> String {
    // The format wants a metric's samples together, and none twice, though two keys can come to one name.
    let mut metrics = BTreeMap::<String, BTreeMap<String, f64>>::new();
    for (spider, stats) in spiders {
        let is_running = !stats.contains_key(Fact::ExitCode.key());
        let samples = stats.iter().filter_map(|(key, value)| sample(key, value));
        for (name, label, value) in samples.chain([("running".to_owned(), None, f64::from(is_running))]) {
            let label = label.map(|(name, text)| format!(",{name}=\"{}\"", escape(text))).unwrap_or_default();
            let labels = format!("spider=\"{}\"{label}", escape(spider));
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            *metrics.entry(name).or_default().entry(labels).or_default() += value;
        }
    }
    let mut text = String::new();
    for (name, samples) in metrics {
        _ = writeln!(text, "# TYPE crawl_{name} gauge");
        samples.iter().for_each(|(labels, value)| _ = writeln!(text, "crawl_{name}{{{labels}}} {value}"));
    }
    text
}

type Label<'a> = (&'static str, &'a str);

fn sample<'a>(key: &'a str, value: &'a Value) -> Option<(String, Option<Label<'a>>, f64)> {
    if let Some(text) = value.as_str() {
        return Some(match text.parse::<Timestamp>() {
            Ok(time) => (format!("{key}_seconds"), None, time.as_millisecond() as f64 / 1000.0),
            Err(_) => (key.to_owned(), Some(("reason", text)), 1.0),
        });
    }
    let in_family =
        Family::ALL.iter().find_map(|family| Some((family.key(), (family.label_name(), family.label(key)?))));
    let (name, label) = in_family.map_or((key, None), |(name, label)| (name, Some(label)));
    Some((name.to_owned(), label, value.as_f64()?))
}

fn escape(label: &str) -> String {
    label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
