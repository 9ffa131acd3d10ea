//! `render.screenshot`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::devtools::Fault;
use super::tab::TabChannel;
use crate::downloader::handler::Error;
use crate::model::{Fingerprint, Render, Request};

/// The picture is made in memory, at four bytes a pixel.
const MAX_WIDTH: f64 = 4096.0;
const MAX_HEIGHT: f64 = 16384.0;

/// Stores a PNG of the whole page in `folder`, under a name that stays the same for `request`, and gives its path.
pub async fn take(tab: &TabChannel, request: &Request, render: &Render, folder: &Path) -> Result<String, Error> {
    let metrics = tab.call("Page.getLayoutMetrics", json!({})).await?;
    let size = |side: &str, most: f64| metrics["cssContentSize"][side].as_f64().unwrap_or(1.0).clamp(1.0, most);
    let (width, height) = (size("width", MAX_WIDTH), size("height", MAX_HEIGHT));
    let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
    let picture = tab.call("Page.captureScreenshot", json!({ "clip": clip, "captureBeyondViewport": true })).await?;
    let png = BASE64_STANDARD.decode(picture["data"].as_str().unwrap_or_default());
    let png = png.map_err(|error| Fault::Refused(error.to_string()))?;

    let context = json!([request.url.fragment(), request.details.cookiejar]).to_string();
    let name = Fingerprint::of(&[&render.distinguish(request.fingerprint()).0[..], context.as_bytes()].concat());
    let path = folder.join(hex::encode(name.0) + ".png");
    let save = || -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(&png)?;
        Ok(file.persist(&path).map(drop)?)
    };
    save().with_context(|| format!("cannot store a screenshot in {}", folder.display())).map_err(Error::Fatal)?;
    Ok(path.display().to_string())
}
