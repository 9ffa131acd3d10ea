//! A scratch folder in which to write spiders and run the binary.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Site, wait_until};

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), env: Vec::new() }
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    #[track_caller]
    pub fn read_jsonl(&self, name: &str) -> Vec<Value> {
        json_lines(&self.read(name))
    }

    /// Writes the spider `s`, in whose text `SITE` stands for the site's origin.
    pub fn spider(&self, text: &str, site: &Site) -> &Self {
        self.write("spiders/s.toml", text.replace("SITE", &site.url))
    }

    /// The binary in this folder, with no proxy from the environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crawl"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.to_lowercase().ends_with("_proxy")) {
            command.env_remove(name);
        }
        command.args(args).current_dir(self.folder.path()).envs(self.env.clone()).stdin(Stdio::null());
        command
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::spawn(self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.start(args).wait()
    }

    /// Writes the spider `s` and runs it, collecting its stats. Retries do not wait unless `args` say so.
    #[track_caller]
    pub fn crawl(&self, text: &str, site: &Site, args: &[&str]) -> Run {
        let _absent_is_fine = fs::remove_file(self.path("stats.json"));
        let own = ["s", "--stats", "stats.json", "-s", "retry_backoff=0.001"];
        let mut run = self.spider(text, site).run(&[&own, args].concat());
        if self.path("stats.json").exists() {
            run.stats = self.read_json("stats.json");
        }
        run
    }
}

/// A process that is killed if the test ends first.
pub struct Running {
    pub child: Child,
    out: File,
    err: File,
}

impl Running {
    pub fn spawn(mut command: Command) -> Self {
        let (out, err) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let child = command.stdout(out.try_clone().unwrap()).stderr(err.try_clone().unwrap()).spawn().unwrap();
        Self { child, out, err }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        wait_until(|| self.has_ended());
        let [bytes, err] = [&self.out, &self.err].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            bytes
        });
        let (out, err) = (String::from_utf8_lossy(&bytes).into(), String::from_utf8_lossy(&err).into_owned());
        assert!(!err.contains("panicked"), "{err}");
        Run { code: self.child.wait().unwrap().code(), bytes, out, err, stats: Value::Null }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _may_have_ended = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A finished run.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    /// Standard output, exactly.
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
    pub stats: Value,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "expected {text:?} in:\n{}", self.err);
        self
    }

    /// The items on standard output, of a run that must have succeeded.
    #[track_caller]
    pub fn items(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{}", self.err);
        json_lines(&self.out)
    }

    /// One field of every item, sorted by its JSON text.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<Value> {
        let mut values: Vec<_> = self.items().iter().map(|item| item[field].clone()).collect();
        values.sort_by_key(Value::to_string);
        values
    }
}

#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
