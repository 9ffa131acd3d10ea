//! `--warc` and `--from-warc`, which stand for settings.

#[derive(clap::Args)]
pub struct WarcOptions {
    /// Add every exchange to a WARC archive
    #[arg(long, value_name = "FILE.warc.gz")]
    warc: Option<String>,
    /// Answer from WARC archives, with no network. A spider with no start gets every HTML page in them
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from_warc: Vec<String>,
}

impl WarcOptions {
    /// As `-s` would give them.
    pub fn settings(&self) -> Vec<(String, String)> {
        let mut settings: Vec<_> = self.warc.iter().map(|path| ("warc_file", path.clone())).collect();
        if !self.from_warc.is_empty() {
            settings.push(("warc_sources", serde_json::json!(self.from_warc).to_string()));
            // No host is asked, and a limit for each would leave cores idle.
            let unlimited = ["concurrent_requests_per_domain", "download_delay", "autothrottle_enabled"];
            settings.extend(unlimited.map(|name| (name, "0".to_owned())));
            settings.push(("download_slots", "{}".to_owned()));
        }
        settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
