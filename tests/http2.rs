//! HTTP/2, against servers of our own and against nginx.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::http::TEXT;
use crate::support::{Authority, Hit, Project, Server, Site, links};

#[test]
fn http2_carries_a_whole_crawl_on_one_connection() {
    let (project, authority) = (Project::new(), Authority::new());
    let (opened, config) = (Arc::new(AtomicUsize::new(0)), authority.server_config("127.0.0.1", &["h2", "http/1.1"]));
    let counter = opened.clone();
    let site = Site::with_connections("127.0.0.1", "https", move |_, stream| {
        counter.fetch_add(1, SeqCst);
        serve_either_version(config.clone(), stream)
    });
    let mut args = vec!["-s", "download_ca_file=ca.pem"];
    assert_eq!(project.write("ca.pem", authority.pem()).crawl(TEXT, &site, &args).column("text"), ["HTTP/2.0"; 31]);
    assert_eq!(opened.load(SeqCst), 1);
    args.extend(["-s", "http2_enabled=false"]);
    assert_eq!(project.crawl(TEXT, &site, &args).column("text"), ["HTTP/1.1"; 31]);
}

#[test]
fn a_server_whose_http2_is_broken_gets_http1() {
    let (project, authority) = (Project::new(), Authority::new());
    let config = authority.server_config("127.0.0.1", &["h2", "http/1.1"]);
    let site = Site::with_connections("127.0.0.1", "https", move |routes, stream| {
        let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
        stream.conn.complete_io(&mut stream.sock)?;
        if stream.conn.alpn_protocol() == Some(b"h2") {
            return Hit::read(&mut std::io::BufReader::new(stream)).map(drop);
        }
        routes.serve(stream)
    });
    site.page("/", "<p>ok");
    let args = ["-s", "download_ca_file=ca.pem", "-s", "retry_times=0"];
    assert_eq!(project.write("ca.pem", authority.pem()).crawl(TEXT, &site, &args).column("text"), ["ok"]);
}

/// Answers with the version of HTTP in use, and links to thirty pages.
fn serve_either_version(config: Arc<rustls::ServerConfig>, stream: std::net::TcpStream) -> std::io::Result<()> {
    use hyper::server::conn::{http1, http2};
    use hyper_util::rt::{TokioExecutor, TokioIo};

    let answer = hyper::service::service_fn(async |request: http::Request<hyper::body::Incoming>| {
        let page = format!("<p>{:?}</p>{}", request.version(), links(0..30));
        http::Response::builder().header("Content-Type", "text/html").header("X-Long", "x".repeat(20_000)).body(page)
    });
    stream.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stream = tokio_rustls::TlsAcceptor::from(config).accept(tokio::net::TcpStream::from_std(stream)?).await?;
        let served = if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
            http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), answer).await
        } else {
            http1::Builder::new().serve_connection(TokioIo::new(stream), answer).await
        };
        served.map_err(std::io::Error::other)
    })
}

/// A server that resets its first two streams with `reason`, and counts the streams that it has had.
fn resetting(authority: &Authority, reason: h2::Reason) -> (Site, Arc<AtomicUsize>) {
    let (streams, config) = (Arc::new(AtomicUsize::new(0)), authority.server_config("127.0.0.1", &["h2"]));
    let counter = streams.clone();
    let site = Site::with_connections("127.0.0.1", "https", move |_, stream| {
        stream.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let stream = tokio::net::TcpStream::from_std(stream)?;
            let stream = tokio_rustls::TlsAcceptor::from(config.clone()).accept(stream).await?;
            let mut connection = h2::server::handshake(stream).await.map_err(std::io::Error::other)?;
            while let Some(Ok((_request, mut respond))) = connection.accept().await {
                match counter.fetch_add(1, SeqCst) {
                    0 | 1 => respond.send_reset(reason),
                    _ => drop(respond.send_response(http::Response::new(()), true)),
                }
            }
            Ok(())
        })
    });
    (site, streams)
}

#[test]
fn a_post_goes_again_only_if_the_server_says_that_it_was_not_processed() {
    let (project, authority) = (Project::new(), Authority::new());
    project.write("ca.pem", authority.pem());
    let spider = "start = [{ url = 'SITE/', method = 'POST', dont_retry = true }]\nparse.fields.status = '{{ response.status }}'";
    let args = ["-s", "download_ca_file=ca.pem", "-s", "robotstxt_obey=false"];
    let (site, streams) = resetting(&authority, h2::Reason::REFUSED_STREAM);
    assert_eq!((project.crawl(spider, &site, &args).items().len(), streams.load(SeqCst)), (1, 3));
    let (site, streams) = resetting(&authority, h2::Reason::INTERNAL_ERROR);
    project.crawl(spider, &site, &args).exits(1).says("reset the HTTP/2 stream (INTERNAL_ERROR)");
    assert_eq!(streams.load(SeqCst), 1);
}

/// An nginx that says goodbye after every 50 requests, and answers with what it saw.
fn nginx(project: &Project) -> (Server, String) {
    const CONFIGURATION: &str = "daemon off; master_process off; pid nginx.pid; events {}
        http {
            access_log off;
            client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
            server {
                listen 127.0.0.1:PORT ssl http2;
                ssl_certificate PROJECT/site.pem;
                ssl_certificate_key PROJECT/site.pem;
                keepalive_requests 50;
                return 200 '$server_protocol $host $connection';
            }
        }";
    let authority = Authority::new();
    let (certificate, key) = authority.issue("127.0.0.1");
    project.write("ca.pem", authority.pem()).write("site.pem", certificate.pem() + &key.serialize_pem());
    // The server may run as another user.
    std::fs::set_permissions(project.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    let configuration = CONFIGURATION.replace("PROJECT", project.path("").to_str().unwrap());
    let server = Server::new(
        &["sh", "-c", r#"printf %s "$0" > nginx.conf"#, &configuration],
        &["nginx", "-e", "stderr", "-p", "FOLDER", "-c", "FOLDER/nginx.conf"],
    );
    let url = format!("https://127.0.0.1:{}", server.port);
    (server, url)
}

fn answers(project: &Project, start: &str) -> Vec<String> {
    project.write("spiders/s.toml", format!("start = [{start}]\nparse.fields.text = '{{{{ response.text }}}}'"));
    let texts = project.run(&["s", "-s", "download_ca_file=ca.pem"]).column("text");
    texts.iter().map(|text| text.as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs nginx"]
fn nginx_takes_a_requests_own_host() {
    let project = Project::new();
    let (_server, url) = nginx(&project);
    let answers = answers(&project, &format!("{{ url = '{url}/', headers.Host = 'shop.test' }}"));
    assert!(answers[0].starts_with("HTTP/2.0 shop.test "), "{answers:?}");
}

#[test]
#[ignore = "needs nginx"]
fn nginxs_goodbyes_cost_no_post_and_one_connection_each() {
    let project = Project::new();
    let (_server, url) = nginx(&project);
    let start =
        format!("{{ each = '{{{{ range(1000) }}}}', url = '{url}/{{{{ this }}}}', body = 'a', dont_retry = true }}");
    let answers = answers(&project, &start);
    assert!(answers.len() == 1000 && answers.iter().all(|answer| answer.starts_with("HTTP/2.0")));
    assert_eq!(answers.iter().collect::<HashSet<_>>().len(), 21);
}
