//! The file that takes the rows which a table could not.

use std::io;

use tokio::fs::OpenOptions;
use tokio::io::AsyncWriteExt;

use crate::model::Item;

/// JSON Lines in the working directory, made at the first row.
pub struct Unsaved {
    pub path: String,
    pub count: u64,
}

impl Unsaved {
    pub fn new(table: &str) -> Self {
        let name: String = table.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        let time = jiff::Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S");
        Self { path: format!("{name}.unsaved-{time}.jsonl"), count: 0 }
    }

    pub async fn keep(&mut self, items: &[&Item]) -> io::Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let mut lines = Vec::new();
        for item in items {
            serde_json::to_writer(&mut lines, &item.fields)?;
            lines.push(b'\n');
        }
        let mut file = OpenOptions::new().append(true).create(true).open(&self.path).await?;
        file.write_all(&lines).await?;
        file.flush().await?;
        self.count += items.len() as u64;
        Ok(())
    }
}
