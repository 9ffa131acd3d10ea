//! Finding, starting and ending the browser's process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use super::HOUSEKEEPING_TIME;
use super::devtools::DevTools;
use crate::settings::Settings;

const PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

/// Hands the browser our pipes as the descriptors 3 and 4. It exits when they close, however we end, and the shell
/// then removes the profile, which is `$0`.
const WRAPPER: &str = r#""$@" 3<&0 4>&1 </dev/null >/dev/null; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }"#;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    // No route to the network: everything goes to a proxy whose name does not resolve, nor does any other.
    "--proxy-server=http://proxy.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--block-new-web-contents",
    // Frames stay in their page's process, where its interception covers them. The address bar gets no process at all.
    "--disable-site-isolation-trials",
    "--disable-features=IsolateSandboxedIframes,BackForwardCache,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,\
     MediaRouter,DialMediaRouteProvider,OptimizationHints,Translate,PaintHolding,Prerender2,RenderDocument,\
     SpareRendererForSitePerProcess,WebRtcHideLocalIpsWithMdns,\
     WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,InitialWebUI",
    // Nothing of its own in the background.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--no-first-run",
    "--no-default-browser-check",
    "--password-store=basic",
    "--use-mock-keychain",
    // Every tab runs as if it were in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--mute-audio",
    "--window-size=1366,900",
];

/// The first with everything that crawl's scripts use.
const OLDEST_VERSION: u32 = 112;
const QUITTING_TIME: Duration = Duration::from_secs(5);

/// A running browser with a fresh profile.
pub struct Chromium {
    pub devtools: Arc<DevTools>,
    wrapper: Child,
    _profile: TempDir,
}

impl Chromium {
    pub async fn start(settings: &Settings) -> anyhow::Result<Self> {
        let program = find(settings.browser_path.as_deref())?;
        let profile = TempDir::with_prefix("crawl-").context("cannot make a folder for the browser's profile")?;
        let mut profile_flag = OsString::from("--user-data-dir=");
        profile_flag.push(profile.path());
        let mut wrapper = Command::new("/bin/sh")
            .args(["-c", WRAPPER])
            .args([profile.path(), &program])
            .args(FLAGS)
            .arg(profile_flag)
            // The sandbox refuses to start as root.
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, profile.path())))
            // Ctrl-C is for us, who let the pages under way finish.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start the browser")?;
        let (Some(input), Some(output), Some(errors)) =
            (wrapper.stdin.take(), wrapper.stdout.take(), wrapper.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let complaint = tokio::spawn(last_complaint(errors));
        let chromium = Self { devtools: DevTools::over(input, output), wrapper, _profile: profile };
        if let Ok(Ok(version)) =
            timeout(HOUSEKEEPING_TIME, chromium.devtools.call(None, "Browser.getVersion", json!({}))).await
        {
            let product = version["product"].as_str().unwrap_or_default();
            log::debug!("Started the browser {product}");
            let major = product.split(['/', '.']).nth(1).and_then(|major| major.parse::<u32>().ok());
            if major.is_some_and(|major| major < OLDEST_VERSION) {
                chromium.quit().await;
                bail!(
                    "the browser {} is {product}, and `render` needs version {OLDEST_VERSION} or later; \
                     update it, or set browser_path",
                    program.display()
                );
            }
            return Ok(chromium);
        }
        chromium.kill();
        let complaint = timeout(QUITTING_TIME, complaint).await.ok().and_then(Result::ok).flatten();
        bail!(
            "the browser {} did not start: {}",
            program.display(),
            complaint.as_deref().unwrap_or("it gave no reason")
        )
    }

    pub async fn quit(mut self) {
        self.devtools.tell(None, "Browser.close", json!({}));
        if timeout(QUITTING_TIME, self.wrapper.wait()).await.is_err() {
            self.kill();
        }
    }

    pub fn kill(&self) {
        if let Some(group) = self.wrapper.id().and_then(|id| Pid::from_raw(id as i32)) {
            // It fails only if they have all ended.
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

fn find(configured: Option<&Path>) -> anyhow::Result<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let on_path =
        |name: &Path| std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    match configured {
        Some(path) if path.is_file() => Ok(std::path::absolute(path)?),
        Some(path) => {
            on_path(path).with_context(|| format!("there is no browser at {} (browser_path)", path.display()))
        }
        None => PROGRAMS.iter().find_map(|name| on_path(Path::new(name))).context(
            "`render` needs Chromium or Chrome, and neither is on PATH; install one (`apt install chromium`, \
             `brew install --cask google-chrome`) or set browser_path",
        ),
    }
}

/// Drains the browser's chatter, and keeps the line most likely to say why it ended.
async fn last_complaint(errors: ChildStderr) -> Option<String> {
    let mut lines = BufReader::new(errors).split(b'\n');
    let mut complaint: Option<String> = None;
    while let Ok(Some(line)) = lines.next_segment().await {
        if !line.trim_ascii().is_empty() && !complaint.as_ref().is_some_and(|known| known.contains("FATAL")) {
            complaint = Some(String::from_utf8_lossy(&line).into_owned());
        }
    }
    complaint
}
