//! A throwaway Redis that keeps its data through a restart.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::servers::Server;
use super::wait_until;

pub struct Redis {
    pub url: String,
    pub server: Server,
}

impl Redis {
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with(options: &[&str]) -> Self {
        let command = ["redis-server", "--bind", "127.0.0.1", "--port", "PORT", "--appendonly", "yes"];
        let server = Server::new(&[], &[&command, options].concat());
        Self { url: format!("redis://127.0.0.1:{}", server.port), server }
    }

    /// Three primaries that share the slots.
    pub fn cluster() -> [Self; 3] {
        let nodes = [(); 3].map(|()| {
            let bus = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
            Self::with(&["--cluster-enabled", "yes", "--cluster-port", &bus])
        });
        let [a, b, c] = nodes.each_ref().map(Self::address);
        nodes[0].ask(&["--cluster", "create", &a, &b, &c, "--cluster-yes"]);
        wait_until(|| nodes.iter().all(|node| node.ask(&["CLUSTER", "INFO"]).contains("cluster_state:ok")));
        nodes
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.server.port)
    }

    pub fn restart(&mut self) {
        self.server.stop("KILL");
        self.server.start();
    }

    /// What `redis-cli` prints for these arguments.
    pub fn ask(&self, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&self.client().args(arguments).output().unwrap().stdout).trim().to_owned()
    }

    /// Runs commands that are written in Redis's protocol.
    pub fn load(&self, commands: &[u8]) {
        let mut client = self.client().arg("--pipe").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        client.stdin.take().unwrap().write_all(commands).unwrap();
        assert!(client.wait().unwrap().success());
    }

    /// Suspends the server until the result is dropped.
    pub fn freeze(&self) -> Frozen {
        let info = self.ask(&["INFO", "server"]);
        let pid = info.lines().find_map(|line| line.strip_prefix("process_id:")).unwrap();
        let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        Frozen(pid)
    }

    fn client(&self) -> Command {
        let mut client = Command::new("redis-cli");
        client.args(["-h", "127.0.0.1", "-p", &self.server.port.to_string()]);
        client
    }
}

pub struct Frozen(Pid);

impl Drop for Frozen {
    fn drop(&mut self) {
        let _may_have_ended = kill_process(self.0, Signal::CONT);
    }
}
