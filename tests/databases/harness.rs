//! An empty database of each kind, and a relay that cuts connections to it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::thread;

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;

use crate::support::{Server, wait_until};

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    MariaDb,
    MySql,
    Postgres,
}

static MARIADB: LazyLock<Server> = LazyLock::new(|| {
    let common = ["--no-defaults", "--datadir=FOLDER/data", "--innodb-log-file-size=8M"];
    Server::new(
        &[&["mariadb-install-db"], &common[..], &["--auth-root-authentication-method=normal"]].concat(),
        &[&["mariadbd"], &common[..], &["--socket=FOLDER/socket", "--port=PORT", "--bind-address=127.0.0.1"]].concat(),
    )
});

static POSTGRES: LazyLock<Server> = LazyLock::new(|| {
    Server::new(
        &["initdb", "-D", "FOLDER/data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
        &["postgres", "-D", "FOLDER/data", "-k", "FOLDER", "-h", "127.0.0.1", "-p", "PORT", "-F"],
    )
});

static MYSQL: LazyLock<Server> = LazyLock::new(|| mysql(&[]));

/// Each transaction starts in a session that has been wiped, as if it always got another server connection.
static PGBOUNCER: LazyLock<Server> = LazyLock::new(|| {
    pgbouncer("pool_mode = transaction\nserver_reset_query = DISCARD ALL\nserver_reset_query_always = 1")
});

/// Oracle's MySQL. MariaDB installs a `mysqld` too, so the `PATH` cannot tell which is meant.
pub fn mysql(options: &[&str]) -> Server {
    let program = std::env::var("CRAWL_TEST_MYSQLD").expect("CRAWL_TEST_MYSQLD must be the path of Oracle's mysqld");
    let common = [&*program, "--no-defaults", "--datadir=FOLDER/data", "--innodb-redo-log-capacity=8M"];
    let listen = ["--socket=FOLDER/socket", "--port=PORT", "--bind-address=127.0.0.1", "--mysqlx=OFF"];
    let quick = ["--skip-log-bin", "--performance-schema=OFF", "--innodb-flush-log-at-trx-commit=2"];
    Server::new(&[&common[..], &["--initialize-insecure"]].concat(), &[&common[..], &listen, &quick, options].concat())
}

/// A PgBouncer in front of the tests' PostgreSQL, with its defaults but for `settings`.
pub fn pgbouncer(settings: &str) -> Server {
    let config = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = PORT\n\
         unix_socket_dir =\nauth_type = trust\nauth_file = FOLDER/users\n{settings}",
        POSTGRES.port
    );
    let write = r#"echo "$0" > FOLDER/pgbouncer.ini; echo '"postgres" ""' > FOLDER/users"#;
    Server::new(&["sh", "-c", write, &config], &["pgbouncer", "FOLDER/pgbouncer.ini"])
}

pub struct Database {
    pub engine: Engine,
    /// The URL for crawl, which may lead through a pooler.
    pub url: String,
    direct_url: String,
    port: u16,
    _folder: TempDir,
}

impl Database {
    pub fn sqlite() -> Self {
        Self::new(Engine::Sqlite, 0)
    }

    pub fn mariadb() -> Self {
        Self::new(Engine::MariaDb, MARIADB.port)
    }

    pub fn mysql() -> Self {
        Self::new(Engine::MySql, MYSQL.port)
    }

    pub fn postgres() -> Self {
        Self::new(Engine::Postgres, POSTGRES.port)
    }

    pub fn pgbouncer() -> Self {
        Self::postgres().through(PGBOUNCER.port)
    }

    pub fn new(engine: Engine, port: u16) -> Self {
        let (folder, name) = (TempDir::new().unwrap(), format!("d{}", fastrand::u64(..)));
        let url = match engine {
            Engine::Sqlite => format!("sqlite:{}/items.db?mode=rwc", folder.path().display()),
            Engine::MariaDb | Engine::MySql => format!("mysql://root@127.0.0.1:{port}/mysql?ssl-mode=disabled"),
            Engine::Postgres => format!("postgres://postgres@127.0.0.1:{port}/postgres?sslmode=disable"),
        };
        let mut database = Self { engine, direct_url: url.clone(), url, port, _folder: folder };
        if engine != Engine::Sqlite {
            wait_until(|| database.try_rows("SELECT 1").is_ok());
            database.rows(&format!("CREATE DATABASE {name}"));
            database.url =
                database.url.replace("/mysql?", &format!("/{name}?")).replace("/postgres?", &format!("/{name}?"));
            database.direct_url = database.url.clone();
        }
        database
    }

    /// The same database, which crawl reaches at another port.
    pub fn through(self, port: u16) -> Self {
        Self { url: self.url_at(port), port, ..self }
    }

    fn url_at(&self, port: u16) -> String {
        self.url.replace(&format!(":{}/", self.port), &format!(":{port}/"))
    }

    /// Runs `then` while another client has the table `t` locked.
    pub fn while_locked<T>(&self, then: impl FnOnce() -> T) -> T {
        let lock = match self.engine {
            Engine::Sqlite => "BEGIN IMMEDIATE",
            Engine::MariaDb | Engine::MySql => "LOCK TABLES t WRITE",
            Engine::Postgres => "BEGIN; LOCK TABLE t",
        };
        let mut result = None;
        self.connected(lock, || result = Some(then())).unwrap();
        result.unwrap()
    }

    /// Each row as its values with `|` between them, and `NULL` for a null.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap()
    }

    pub fn try_rows(&self, sql: &str) -> sqlx::Result<Vec<String>> {
        self.connected(sql, || ())
    }

    /// The rows of `sql`. `then` runs before the connection closes.
    fn connected(&self, sql: &str, then: impl FnOnce()) -> sqlx::Result<Vec<String>> {
        macro_rules! rows {
            ($connection:ty) => {{
                let mut connection = <$connection>::connect(&self.direct_url).await?;
                let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
                let texts = rows.iter().map(|row| {
                    let text =
                        |at| row.try_get_unchecked::<Option<String>, usize>(at).unwrap().unwrap_or("NULL".into());
                    (0..row.len()).map(text).collect::<Vec<_>>().join("|")
                });
                let texts = texts.collect();
                then();
                connection.close().await.map(|()| texts)
            }};
        }
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            match self.engine {
                Engine::Sqlite => rows!(SqliteConnection),
                Engine::MariaDb | Engine::MySql => rows!(MySqlConnection),
                Engine::Postgres => rows!(PgConnection),
            }
        })
    }

    /// A URL for this database, through a relay that asks `cut` about each `COMMIT`, counted from 0.
    pub fn relayed(&self, cut: impl Fn(usize) -> Cut + Send + Sync + 'static) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = self.url_at(listener.local_addr().unwrap().port());
        let (port, commits) = (self.port, AtomicUsize::new(0));
        let next_cut = Arc::new(move || cut(commits.fetch_add(1, SeqCst)));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let next_cut = next_cut.clone();
                thread::spawn(move || relay(client, TcpStream::connect(("127.0.0.1", port))?, &*next_cut));
            }
        });
        url
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    Nothing,
    /// The server never sees the `COMMIT`.
    Request,
    /// The server commits, and the client never hears of it.
    Answer,
}

fn relay(mut client: TcpStream, mut server: TcpStream, next_cut: &dyn Fn() -> Cut) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || std::io::copy(&mut from_server, &mut to_client));
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer).unwrap_or(0) {
        let bytes = &buffer[..length];
        let cut = if bytes.ends_with(b"COMMIT") || bytes.ends_with(b"COMMIT\0") { next_cut() } else { Cut::Nothing };
        if cut != Cut::Nothing {
            client.shutdown(Shutdown::Both)?;
        }
        if cut != Cut::Request {
            server.write_all(bytes)?;
        }
    }
    server.shutdown(Shutdown::Write)
}
