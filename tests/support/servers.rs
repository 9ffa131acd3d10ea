//! Throwaway servers, such as databases, on loopback.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::wait_until;

/// Databases refuse to run as root.
const NOBODY: u32 = 65534;

/// Runs a server until a line comes, which is the signal to send it, or until the tests have gone, however they went.
const KEEPER: &str = r#"
"$@" </dev/null &
if read -r signal; then kill -s "$signal" $!; wait; else kill -s INT $!; kill $!; wait; rm -rf "$FOLDER"; fi
"#;

/// A server with its own folder and port, for which `FOLDER` and `PORT` stand in its command lines.
pub struct Server {
    pub port: u16,
    folder: PathBuf,
    command: Vec<String>,
    keeper: Option<Child>,
}

impl Server {
    /// Runs `setup` to its end, unless it is empty, and then starts `command`.
    pub fn new(setup: &[&str], command: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        if is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let fill = |words: &[&str]| -> Vec<String> {
            let fill =
                |word: &&str| word.replace("PORT", &port.to_string()).replace("FOLDER", folder.to_str().unwrap());
            words.iter().map(fill).collect()
        };
        let (setup, command) = (fill(setup), fill(command));
        let mut server = Self { port, folder, command, keeper: None };
        if let Some((program, arguments)) = setup.split_first() {
            let status = server.prepare(program).args(arguments).status();
            assert!(status.as_ref().is_ok_and(|status| status.success()), "{program}: {status:?}\n{}", server.log());
        }
        server.start();
        server
    }

    /// Starts it, or starts it again with the data that it had, and waits until it takes connections.
    pub fn start(&mut self) {
        let mut keeper = self.prepare("sh");
        keeper.args(["-c", KEEPER, "keeper"]).args(&self.command).stdin(Stdio::piped());
        self.keeper = Some(keeper.spawn().unwrap());
        wait_until(|| {
            assert!(!self.log().contains("keeper:"), "{}", self.log());
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// Sends it a signal, such as `TERM` or `KILL`, and waits until it has gone.
    pub fn stop(&mut self, signal: &str) {
        if let Some(mut keeper) = self.keeper.take() {
            writeln!(keeper.stdin.as_ref().unwrap(), "{signal}").unwrap();
            keeper.wait().unwrap();
        }
    }

    /// What it has written to standard output and standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    fn prepare(&self, program: &str) -> Command {
        let log = File::options().create(true).append(true).open(self.folder.join("log")).unwrap();
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("FOLDER", &self.folder).env("PATH", search_path());
        command.stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut keeper) = self.keeper.take() {
            keeper.wait().unwrap();
        }
        let _may_be_gone = fs::remove_dir_all(&self.folder);
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Debian keeps its servers off an ordinary `PATH`.
fn search_path() -> String {
    let postgres =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|version| version.path()).max();
    format!("{}:/usr/sbin:{}/bin", std::env::var("PATH").unwrap(), postgres.unwrap_or_default().display())
}
