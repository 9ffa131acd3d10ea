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

pub struct Database {
    pub engine: Engine,
    pub url: String,
    port: u16,
    _folder: TempDir,
}

impl Database {
    pub fn new(engine: Engine) -> Self {
        let (folder, name) = (TempDir::new().unwrap(), format!("d{}", fastrand::u64(..)));
        let (port, url) = match engine {
            Engine::Sqlite => (0, format!("sqlite:{}/items.db?mode=rwc", folder.path().display())),
            Engine::MariaDb => {
                (MARIADB.port, format!("mysql://root@127.0.0.1:{}/mysql?ssl-mode=disabled", MARIADB.port))
            }
            Engine::Postgres => {
                (POSTGRES.port, format!("postgres://postgres@127.0.0.1:{}/postgres?sslmode=disable", POSTGRES.port))
            }
        };
        let mut database = Self { engine, url, port, _folder: folder };
        if engine != Engine::Sqlite {
            wait_until(|| database.try_rows("SELECT 1").is_ok());
            database.rows(&format!("CREATE DATABASE {name}"));
            database.url =
                database.url.replace("/mysql?", &format!("/{name}?")).replace("/postgres?", &format!("/{name}?"));
        }
        database
    }

    /// Each row as its values with `|` between them, and `NULL` for a null.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap()
    }

    pub fn try_rows(&self, sql: &str) -> sqlx::Result<Vec<String>> {
        macro_rules! rows {
            ($connection:ty) => {{
                let mut connection = <$connection>::connect(&self.url).await?;
                let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
                let texts = rows.iter().map(|row| {
                    let text =
                        |at| row.try_get_unchecked::<Option<String>, usize>(at).unwrap().unwrap_or("NULL".into());
                    (0..row.len()).map(text).collect::<Vec<_>>().join("|")
                });
                let texts = texts.collect();
                connection.close().await.map(|()| texts)
            }};
        }
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            match self.engine {
                Engine::Sqlite => rows!(SqliteConnection),
                Engine::MariaDb => rows!(MySqlConnection),
                Engine::Postgres => rows!(PgConnection),
            }
        })
    }

    /// A URL for this database, through a relay that asks `cut` about each `COMMIT`, counted from 0.
    pub fn relayed(&self, cut: impl Fn(usize) -> Cut + Send + Sync + 'static) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            self.url.replace(&format!(":{}/", self.port), &format!(":{}/", listener.local_addr().unwrap().port()));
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
