//! Feeds and stored files in S3. Every crawl here has keys and an endpoint on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use super::{Place, ROWS, SUITE, read_numbers, rows};
use crate::support::{Project, Reply, Server, Site, in_turn, links, wait_until};

const KEY_ID: &str = "AKIDOFTHETESTS";
const SECRET: &str = "s3cretOfTheTests";

fn project(endpoint: &str, secret: &str) -> Project {
    Project::new()
        .with_env("AWS_ENDPOINT_URL", endpoint)
        .with_env("AWS_ENDPOINT_URL_S3", endpoint)
        .with_env("AWS_ACCESS_KEY_ID", KEY_ID)
        .with_env("AWS_SECRET_ACCESS_KEY", secret)
}

/// SeaweedFS, with the bucket `data`, which anyone may read.
struct Seaweed {
    server: Server,
    project: Project,
}

impl Seaweed {
    fn start() -> Self {
        let weed = std::env::var("CRAWL_TEST_WEED").unwrap_or_else(|_| "weed".to_owned());
        let identities = serde_json::json!({ "identities": [
            { "name": "tests", "credentials": [{ "accessKey": KEY_ID, "secretKey": SECRET }], "actions": ["Read", "Write", "List"] },
            { "name": "anonymous", "actions": ["Read"] },
        ] });
        let services = [
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
            "filer.port",
            "filer.port.grpc",
            "s3.port.grpc",
        ];
        let ports =
            services.map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).map(|held| held.local_addr().unwrap().port());
        let own: Vec<_> = services.iter().zip(ports).map(|(service, port)| format!("-{service}={port}")).collect();
        let fixed = "server -dir=FOLDER -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=100 \
                     -master.volumeSizeLimitMB=64 -volume.minFreeSpace=0 -volume.preStopSeconds=0 \
                     -s3 -s3.port=PORT -s3.port.iceberg=0 -s3.config=FOLDER/s3.json";
        let command: Vec<_> = [&*weed].into_iter().chain(fixed.split_whitespace()).chain(super::words(&own)).collect();
        let server = Server::new(&["sh", "-c", &format!("echo '{identities}' >s3.json")], &command);
        wait_until(|| ask(ports[4], "POST /buckets/data/").is_some());
        Self { project: project(&format!("http://127.0.0.1:{}", server.port), SECRET), server }
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.server.stop("KILL");
    }
}

/// The body of a 2xx answer.
fn ask(port: u16, request: &str) -> Option<Vec<u8>> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, Vec::new());
    write!(stream, "{request} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(memchr::memmem::find(&answer, b"\r\n\r\n")? + 4);
    answer.starts_with(b"HTTP/1.0 2").then_some(body)
}

impl Place for Seaweed {
    fn project(&self) -> &Project {
        &self.project
    }

    fn address(&self, name: &str) -> String {
        format!("s3://data/{name}")
    }

    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        ask(self.server.port, &format!("GET /data/{name}"))
    }
}

#[test]
#[ignore = "needs SeaweedFS: `weed` on the PATH, or its path in CRAWL_TEST_WEED"]
fn feeds_follow_the_same_rules_in_a_bucket() {
    let bucket = Seaweed::start();
    SUITE.iter().for_each(|case| case(&bucket));

    let (stranger, site) = (project(&format!("http://127.0.0.1:{}", bucket.server.port), "wrong"), rows(0..1, false));
    stranger.crawl(ROWS, &site, &["-O", "s3://data/f.json"]).exits(1).says("SignatureDoesNotMatch");
    bucket.project.crawl(ROWS, &site, &["-O", "s3://missing/f.json"]).exits(1).says("s3://missing/f.json");
    assert!(site.hits().is_empty());
}

#[test]
#[ignore = "needs SeaweedFS: `weed` on the PATH, or its path in CRAWL_TEST_WEED"]
fn files_of_any_size_are_stored_in_a_bucket_once() {
    let (bucket, site) = (Seaweed::start(), Site::serving(links(["large.bin", "get?id=1"])));
    let mut large = vec![0; 17 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    site.page("/large.bin", Reply::typed("application/octet-stream", large.clone()));
    site.page("/get", Reply::typed("application/pdf", "%PDF"));
    let spider = "start_urls = 'SITE/'
        parse.fields.links = { css = 'a::attr(href)', type = 'url', all = true }
        pipelines = { type = 'files', field = 'links', store = 's3://data/store/' }";
    let [first, second] = [(); 2].map(|()| bucket.project.crawl(spider, &site, &[]).items()[0]["files"].clone());
    assert_eq!(second.to_string(), first.to_string().replace("downloaded", "uptodate"));
    let stored = |file: &Value| bucket.bytes(&format!("store/{}", file["path"].as_str().unwrap())).unwrap();
    assert!(stored(&first[0]) == large && stored(&first[1]) == b"%PDF");
    assert_eq!(site.sorted_targets(), ["/", "/", "/get?id=1", "/large.bin"]);
}

/// An endpoint that passes the check before the crawl, and answers uploads with `replies`.
fn endpoint(replies: impl Into<Vec<Reply>> + 'static) -> Site {
    let (endpoint, upload) = (Site::new(), in_turn(replies));
    let started = "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>";
    endpoint.route("*", move |hit| if hit.method == "PUT" { upload(hit) } else { Reply::typed("text/xml", started) });
    endpoint
}

#[test]
fn a_mistake_in_an_address_or_a_variable_is_named() {
    let (endpoint, site) = (endpoint([Reply::status(200)]), rows(0..1, false));
    for (address, secret, feed, cause) in [
        (&endpoint.url["http://".len()..], SECRET, "s3://data/f.json", "must start with http://"),
        (&*endpoint.url, "secret\r", "s3://data/f.json", "AWS_SECRET_ACCESS_KEY ends in a line break"),
        (&*endpoint.url, SECRET, "s3://data/../f.json", "in its key"),
    ] {
        project(address, secret).crawl(ROWS, &site, &["-O", feed]).exits(1).says(cause);
    }
    project(&endpoint.url, SECRET).crawl(ROWS, &site, &["-o", "s3://data/f.json"]).exits(2).says("needs -O");
    assert!(site.hits().is_empty() && endpoint.hits().is_empty());
}

#[test]
fn an_upload_is_tried_again() {
    let endpoint = endpoint([Reply::status(503), Reply::raw(""), Reply::status(200).header("ETag", "\"1\"")]);
    let project = project(&endpoint.url, SECRET);
    project.crawl(ROWS, &rows(0..3, false), &["-O", "s3://data/f.json"]).ok();
    assert_eq!(read_numbers("json", endpoint.last("/data/f.json").body), [0, 1, 2]);
    assert_eq!(std::fs::read_dir(project.path(".crawl/s3")).unwrap().count(), 0);
}

#[test]
fn a_failed_upload_names_a_local_copy_and_no_key() {
    let refusal = format!("<Error><Code>AccessDenied</Code><AWSAccessKeyId>{KEY_ID}</AWSAccessKeyId></Error>");
    let endpoint = endpoint([Reply::typed("text/xml", refusal).with_status(403)]);
    let project = project(&endpoint.url, SECRET);
    let run = project.crawl(ROWS, &rows(0..3, false), &["-O", "s3://data/f.json"]).exits(1).says("AccessDenied");
    let copy = run.err.split_whitespace().find(|word| word.ends_with(".partial")).unwrap();
    assert_eq!(read_numbers("json", project.bytes(copy).unwrap()), [0, 1, 2]);
    assert!(!run.err.contains(KEY_ID) && !run.err.contains(SECRET), "{}", run.err);
}
