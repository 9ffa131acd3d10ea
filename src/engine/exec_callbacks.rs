//! The programs behind `exec` callbacks.

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use crate::extract::{EmptyField, Extracted, Extractor};
use crate::model::{Name, Output, Response};
use crate::pipeline::Process;
use crate::spider::Spider;
use crate::stats::Stats;

pub struct ExecCallbacks(Vec<(Name, Process)>);

impl ExecCallbacks {
    pub fn start(spider: &Spider) -> Result<Self> {
        let start = |(callback, command): (Name, Vec<String>)| {
            let process = Process::spawn(&command, &spider.folder, &spider.settings);
            Ok((callback.clone(), process.with_context(|| format!("cannot start the callback `{callback}`"))?))
        };
        spider.extractor.exec_commands().into_iter().map(start).collect::<Result<_>>().map(Self)
    }

    /// The extracted output, with what its `exec` callbacks make of the response.
    pub async fn complete(
        &self,
        extractor: &Extractor,
        stats: &Stats,
        extracted: Extracted,
        response: Option<&Response>,
    ) -> Result<Output> {
        let mut output = extracted.output;
        let Some(response) = response else { return Ok(output) };
        for (callback, process) in self.0.iter().filter(|(callback, _)| extracted.exec.contains(callback)) {
            let line = Box::pin(process.call(extractor.exec_input(response))).await;
            let more = line
                .and_then(|line| extractor.exec_output(callback, response, &line, stats).map_err(|why| anyhow!(why)));
            let more =
                more.with_context(|| format!("the callback `{callback}` failed on {}", response.request.shown_url()))?;
            output.items.extend(more.items);
            output.requests.extend(more.requests);
        }
        Ok(output)
    }

    pub async fn close(&self) -> Result<()> {
        for (_, process) in &self.0 {
            process.close().await?;
        }
        Ok(())
    }
}

/// Runs a response's callback as a crawl would, and also says where each null field became empty.
pub async fn try_callback(
    spider: &Spider,
    response: &Response,
    now: Option<Timestamp>,
) -> Result<(Output, Vec<EmptyField>)> {
    let (extracted, empty) = spider.extractor.explain(response, &spider.stats, now)?;
    if extracted.exec.is_empty() {
        return Ok((extracted.output, empty));
    }
    let exec_callbacks = ExecCallbacks::start(spider)?;
    let output = exec_callbacks.complete(&spider.extractor, &spider.stats, extracted, Some(response)).await?;
    exec_callbacks.close().await.map(|()| (output, empty))
}
