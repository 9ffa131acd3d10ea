//! An HTTP/1.1 server on raw sockets, so that it can misbehave in any way.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

/// A request that a site received.
#[derive(Clone, Debug)]
pub struct Hit {
    pub method: String,
    /// The path and query as sent.
    pub target: String,
    /// The request line and headers as sent.
    pub head: String,
    pub body: Vec<u8>,
    pub at: Instant,
}

impl Hit {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        headers.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let (_, query) = self.target.split_once('?')?;
        url::form_urlencoded::parse(query.as_bytes()).find(|(known, _)| known == name).map(|(_, value)| value.into())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let head = String::from_utf8_lossy(&head).into_owned();
        let mut words = head.split(' ').map(str::to_owned);
        let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let mut hit = Self { method, target, head, body: Vec::new(), at: Instant::now() };
        hit.body = vec![0; hit.header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut hit.body)?;
        Ok(hit)
    }
}

type RawWriter = dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync;

/// What a site answers. Text converts to an HTML page.
#[derive(Clone)]
pub enum Reply {
    Framed {
        status: u16,
        headers: Vec<(String, Vec<u8>)>,
        body: Vec<u8>,
    },
    /// Writes what it likes, after which the connection is closed.
    Raw(Arc<RawWriter>),
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self::Framed { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn typed(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::Framed { status: 200, headers: vec![("Content-Type".into(), content_type.into())], body: body.into() }
    }

    pub fn json(value: serde_json::Value) -> Self {
        Self::typed("application/json", value.to_string())
    }

    pub fn redirect(to: impl Into<Vec<u8>>) -> Self {
        Self::status(302).header("Location", to)
    }

    /// Exactly these bytes, then a closed connection.
    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self::Raw(Arc::new(move |out| out.write_all(&bytes)))
    }

    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        let Self::Framed { headers, .. } = &mut self else { panic!("a raw reply has no headers") };
        headers.push((name.into(), value.into()));
        self
    }

    pub fn with_status(mut self, new: u16) -> Self {
        let Self::Framed { status, .. } = &mut self else { panic!("a raw reply has no status") };
        *status = new;
        self
    }

    /// Sends the reply, and tells whether the connection stays open.
    fn send(self, out: &mut impl Write) -> io::Result<bool> {
        match self {
            Self::Raw(write) => write(out).map(|()| false),
            Self::Framed { status, headers, body } => {
                let mut bytes = format!("HTTP/1.1 {status} Test\r\nContent-Length: {}\r\n", body.len()).into_bytes();
                for (name, value) in headers {
                    bytes.extend([name.as_bytes(), b": ", &value, b"\r\n"].concat());
                }
                out.write_all(&[&bytes[..], b"\r\n", &body].concat())?;
                out.flush().map(|()| true)
            }
        }
    }
}

impl From<&str> for Reply {
    fn from(html: &str) -> Self {
        Self::typed("text/html; charset=utf-8", html)
    }
}

impl From<String> for Reply {
    fn from(html: String) -> Self {
        html.as_str().into()
    }
}

/// A route that gives each reply once, then repeats the last.
pub fn in_turn(replies: impl Into<Vec<Reply>>) -> impl Fn(&Hit) -> Reply + Send + Sync {
    let (replies, turn) = (replies.into(), AtomicUsize::new(0));
    move |_| replies[turn.fetch_add(1, SeqCst).min(replies.len() - 1)].clone()
}

/// An anchor for each of `hrefs`.
pub fn links(hrefs: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    hrefs.into_iter().map(|href| format!("<a href=\"{href}\">link</a>")).collect()
}

type Route = Arc<dyn Fn(&Hit) -> Reply + Send + Sync>;

/// Routes and a log of hits, which can answer on any stream.
#[derive(Default)]
pub struct Routes {
    routes: Mutex<HashMap<String, Route>>,
    hits: Mutex<Vec<Hit>>,
    closed: AtomicBool,
}

impl Routes {
    /// Answers requests on `stream` until it closes.
    pub fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let hit = Hit::read(&mut stream)?;
            self.hits.lock().push(hit.clone());
            let fallback = if hit.path().ends_with("/robots.txt") { "/robots.txt" } else { "*" };
            let route =
                [&hit.target, hit.path(), fallback].iter().find_map(|key| self.routes.lock().get(*key).cloned());
            if !route.map_or(Reply::status(404), |route| route(&hit)).send(stream.get_mut())? {
                return Ok(());
            }
        }
    }
}

/// A site on loopback. A route is a whole target, a path, or `*` for everything but robots.txt; the rest is 404.
pub struct Site {
    /// The origin, with no final slash.
    pub url: String,
    pub address: SocketAddr,
    routes: Arc<Routes>,
}

impl Site {
    pub fn new() -> Self {
        Self::on("127.0.0.1")
    }

    /// A site on another loopback address, which makes it another host.
    pub fn on(ip: &str) -> Self {
        Self::with_connections(ip, "http", |routes, stream| routes.serve(stream))
    }

    /// A site whose connections pass through `handle`, which can put TLS or a proxy handshake in front.
    pub fn with_connections(
        ip: &str,
        scheme: &str,
        handle: impl Fn(&Routes, TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let site = Self { url: format!("{scheme}://{address}"), address, routes: Arc::default() };
        let (routes, handle) = (site.routes.clone(), Arc::new(handle));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !routes.closed.load(SeqCst)) {
                let (routes, handle) = (routes.clone(), handle.clone());
                thread::spawn(move || stream.set_nodelay(true).and_then(|()| handle(&routes, stream)));
            }
        });
        site
    }

    /// A site with one page, at `/`.
    pub fn serving(reply: impl Into<Reply>) -> Self {
        let site = Self::new();
        site.page("/", reply);
        site
    }

    pub fn page(&self, key: &str, reply: impl Into<Reply>) -> &Self {
        let reply = reply.into();
        self.route(key, move |_| reply.clone())
    }

    pub fn route<R: Into<Reply>>(&self, key: &str, answer: impl Fn(&Hit) -> R + Send + Sync + 'static) -> &Self {
        self.routes.routes.lock().insert(key.into(), Arc::new(move |hit| answer(hit).into()));
        self
    }

    /// Every request so far, robots.txt included.
    pub fn hits(&self) -> Vec<Hit> {
        self.routes.hits.lock().clone()
    }

    pub fn hit_count(&self) -> usize {
        self.routes.hits.lock().len()
    }

    /// The requests for anything but robots.txt, in order of arrival.
    pub fn pages(&self) -> Vec<Hit> {
        self.hits().into_iter().filter(|hit| !hit.target.ends_with("/robots.txt")).collect()
    }

    pub fn targets(&self) -> Vec<String> {
        self.pages().into_iter().map(|hit| hit.target).collect()
    }

    pub fn sorted_targets(&self) -> Vec<String> {
        let mut targets = self.targets();
        targets.sort();
        targets
    }

    /// The latest request for `path`.
    #[track_caller]
    pub fn last(&self, path: &str) -> Hit {
        self.hits().into_iter().rfind(|hit| hit.path() == path).expect("the path was never requested")
    }

    pub fn forget_hits(&self) {
        self.routes.hits.lock().clear();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.routes.closed.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}
