//! What a crawl learns as it goes, and a job must keep: cookies, and the origins of the start requests.

/// State that a job saves and shares between workers, as entries that are opaque to it.
pub trait Session: Send + Sync {
    /// The entries set since the last call, oldest first. A later entry replaces an earlier one with its key.
    fn take_changes(&self) -> Vec<(String, String)>;

    /// Applies an entry from an earlier run or another worker, without reporting it as a change.
    fn restore(&self, key: &str, value: &str);
}
