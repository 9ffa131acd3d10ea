//! HTTP, HTTPS and SOCKS5 proxies. Each test's proxy also plays the site behind it, so no name is ever resolved.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::{ServerConnection, StreamOwned};

use crate::http::TEXT;
use crate::support::{Authority, Hit, Project, Reply, Run, Site, links};

const LOGIN: &str = "Basic dTpodW50ZXIy";

fn with_login(proxy: &Site) -> String {
    proxy.url.replace("//", "//u:hunter2@")
}

fn crawl(project: &Project, start: &str, proxies: &[&str]) -> Run {
    project.write("spiders/s.toml", format!("{}\nsettings.proxies = {proxies:?}", TEXT.replace("SITE", start)));
    let trust: &[&str] = if project.path("ca.pem").exists() { &["-s", "download_ca_file=ca.pem"] } else { &[] };
    let run = project.run(&[&["s", "-L", "DEBUG", "-s", "retry_times=0"], trust].concat());
    assert!(!run.err.contains("hunter2"), "{}", run.err);
    run
}

/// Answers a CONNECT with the right login, and tells whether the tunnel is open.
fn accept_tunnel(stream: &mut (impl Read + Write)) -> io::Result<bool> {
    let hit = Hit::read(&mut BufReader::new(&mut *stream))?;
    let is_open =
        (&*hit.method, &*hit.target, hit.header("proxy-authorization")) == ("CONNECT", "shop.test:443", Some(LOGIN));
    write!(stream, "HTTP/1.1 {}\r\n\r\n", if is_open { "200 Open" } else { "407 Who" }).map(|()| is_open)
}

#[test]
fn https_is_tunnelled_and_the_login_stays_with_the_proxy() {
    let (project, authority) = (Project::new(), Authority::new());
    project.write("ca.pem", authority.pem());
    for scheme in ["http", "https"] {
        let [outer, inner] = ["127.0.0.1", "shop.test"].map(|name| authority.server_config(name, &[]));
        let proxy = Site::with_connections("127.0.0.1", scheme, move |routes, mut stream| {
            let [outer, inner] = [&outer, &inner].map(|config| ServerConnection::new(config.clone()).unwrap());
            if scheme == "http" {
                return if accept_tunnel(&mut stream)? {
                    routes.serve(StreamOwned::new(inner, stream))
                } else {
                    Ok(())
                };
            }
            let mut stream = StreamOwned::new(outer, stream);
            if accept_tunnel(&mut stream)? { routes.serve(StreamOwned::new(inner, stream)) } else { Ok(()) }
        });
        proxy.page("/", "<p>ok");
        assert_eq!(crawl(&project, "https://shop.test", &[&with_login(&proxy)]).column("text"), ["ok"]);
        assert!(proxy.hits().iter().all(|hit| hit.header("proxy-authorization").is_none()));
        crawl(&project, "https://shop.test", &[&proxy.url]).exits(1).says("wants other credentials");
    }
}

/// Plays a SOCKS5 server's opening, and returns all that the client said.
fn accept_socks(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut heard = Vec::new();
    for answer in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        let mut message = [0; 512];
        let length = stream.read(&mut message)?;
        heard.extend(&message[..length]);
        stream.write_all(answer)?;
    }
    Ok(heard)
}

#[test]
fn socks5_gets_the_login_and_resolves_the_name() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let record = heard.clone();
    let proxy = Site::with_connections("127.0.0.1", "socks5", move |routes, mut stream| {
        *record.lock() = accept_socks(&mut stream)?;
        routes.serve(stream)
    });
    proxy.page("/", "<p>ok");
    assert_eq!(crawl(&Project::new(), "http://shop.test", &[&with_login(&proxy)]).column("text"), ["ok"]);
    assert_eq!(*heard.lock(), b"\x05\x02\x00\x02\x01\x01u\x07hunter2\x05\x01\x00\x03\x09shop.test\x00\x50");
    assert_eq!(proxy.last("/").header("proxy-authorization"), None);
}

#[test]
fn proxies_rotate_with_their_own_logins_while_dead_ones_rest() {
    let [first, second, dead, locked] = [(); 4].map(|()| Site::new());
    for proxy in [&first, &second] {
        proxy.page("*", links(0..20));
    }
    dead.page("*", Reply::raw("")).page("/robots.txt", Reply::raw(""));
    locked.page("*", Reply::status(407)).page("/robots.txt", Reply::status(407));
    let run = crawl(&Project::new(), "http://shop.test", &[&dead.url, &locked.url, &with_login(&first), &second.url]);
    assert_eq!(run.items().len(), 21);
    assert!(dead.hit_count() < 5 && locked.hit_count() < 5);
    for (proxy, login) in [(first, Some(LOGIN)), (second, None)] {
        assert!(proxy.hit_count() > 5);
        let is_right =
            |hit: &Hit| hit.header("proxy-authorization") == login && hit.target.starts_with("http://shop.test/");
        assert!(proxy.hits().iter().all(is_right));
    }
}

#[test]
fn a_proxy_that_cannot_be_used_never_means_a_direct_connection() {
    let (site, dead) = (Site::serving(""), Site::with_connections("127.0.0.1", "http", |_, _| Ok(())));
    crawl(&Project::new(), &site.url, &[&with_login(&dead)]).exits(1).says("the proxy 127.0.0.1:");
    crawl(&Project::new(), &site.url, &["ftp://u:hunter2@proxy.test"]).exits(2).says("socks5://");
    crawl(&Project::new().with_env("http_proxy", "ftp://u:hunter2@proxy.test"), &site.url, &[])
        .exits(1)
        .says("environment");
    assert_eq!(site.hit_count(), 0);
}

#[test]
fn the_environment_names_proxies_and_exceptions() {
    let (site, proxy) = (Site::serving("<p>direct"), Site::new());
    proxy.page("*", "<p>proxied");
    let project = || Project::new().with_env("ALL_PROXY", &proxy.url);
    assert_eq!(project().crawl(TEXT, &site, &[]).column("text"), ["proxied"]);
    assert_eq!(project().crawl(TEXT, &site, &["-s", "httpproxy_enabled=false"]).column("text"), ["direct"]);
    assert_eq!(
        project().with_env("no_proxy", "a.test, 127.0.0.0/8").crawl(TEXT, &site, &[]).column("text"),
        ["direct"]
    );
}

#[test]
fn a_proxy_of_the_request_or_a_middleware_carries_robots_txt_too() {
    let (site, proxy) = (Site::serving(""), Site::new());
    proxy.page("*", "<p>proxied");
    let own = format!("start = [{{ url = 'SITE/', proxy = '{}' }}]\nparse.fields.text = 'p'", proxy.url);
    let by_middleware = format!("{TEXT}\nmiddlewares = [{{ on = 'request', proxy = '{}' }}]", proxy.url);
    for spider in [own, by_middleware] {
        assert_eq!(Project::new().crawl(&spider, &site, &[]).column("text"), ["proxied"]);
    }
    assert_eq!((site.hit_count(), proxy.hit_count()), (0, 4));
}

#[test]
fn a_page_cannot_steer_a_proxy_to_a_private_address() {
    let (proxy, inner) = (Site::new(), Site::new());
    proxy.page("*", links([inner.url.clone(), inner.url.replace("127.0.0.1", "localhost")]));
    crawl(&Project::new(), "http://shop.test", &[&proxy.url]).ok().says("allow_private_addresses");
    assert_eq!(proxy.hit_count(), 2);
}

#[test]
fn a_requests_own_proxy_authorization_opens_the_tunnel_and_goes_no_further() {
    let (project, authority) = (Project::new(), Authority::new());
    let config = authority.server_config("shop.test", &[]);
    let proxy =
        Site::with_connections("127.0.0.1", "http", move |routes, mut stream| match accept_tunnel(&mut stream)? {
            true => routes.serve(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream)),
            false => Ok(()),
        });
    proxy.page("/", "<p>ok");
    let spider = format!(
        "start = [{{ url = 'https://shop.test/', proxy = 'SITE', headers.Proxy-Authorization = '{LOGIN}' }}]
         parse.fields.text = 'p'"
    );
    let run = project.write("ca.pem", authority.pem()).crawl(&spider, &proxy, &["-s", "download_ca_file=ca.pem"]);
    assert_eq!(run.column("text"), ["ok"]);
    assert!(proxy.hits().iter().all(|hit| hit.header("proxy-authorization").is_none()));
}
