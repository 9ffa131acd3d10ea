//! A throwaway Redis that keeps its data through a restart.

use super::servers::Server;

pub struct Redis {
    pub url: String,
    server: Server,
}

impl Redis {
    pub fn start() -> Self {
        let server =
            Server::new(&[], &["redis-server", "--bind", "127.0.0.1", "--port", "PORT", "--appendonly", "yes"]);
        Self { url: format!("redis://127.0.0.1:{}", server.port), server }
    }

    pub fn restart(&mut self) {
        self.server.stop("KILL");
        self.server.start();
    }
}
