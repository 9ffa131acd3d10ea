//! Certificates: the server's, the intermediates that it leaves out, and our own.

use std::io::{Read, Write};

use crate::http::TEXT;
use crate::support::{Authority, Project, Reply, Site, der, in_turn, links};

const TRUSTING: &[&str] = &["-s", "download_ca_file=ca.pem"];

fn trusting(authority: &Authority) -> Project {
    let project = Project::new();
    project.write("ca.pem", authority.pem());
    project
}

fn front_page(authority: &Authority) -> Site {
    let site = authority.site("127.0.0.1");
    site.page("/", "<p>ok");
    site
}

#[test]
fn certificates_are_verified_and_their_faults_named() {
    let (project, authority) = (Project::new(), Authority::new());
    project.write("ca.pem", authority.pem());
    let trusting = ["-s", "download_ca_file=ca.pem"];
    let site = authority.site("127.0.0.1");
    // It ends by closing, without TLS's own goodbye.
    site.page("/", Reply::raw("HTTP/1.0 200 OK\r\n\r\n<p>ok"));
    project.crawl(TEXT, &site, &[]).exits(1).says("not signed by a known authority");
    assert_eq!(project.crawl(TEXT, &site, &trusting).column("text"), ["ok"]);
    assert_eq!(project.crawl(TEXT, &site, &["-s", "download_verify_certificates=false"]).column("text"), ["ok"]);
    project.crawl(TEXT, &authority.site("other.test"), &trusting).exits(1).says("for another host name");
    project.write("ca.pem", "not a certificate").crawl(TEXT, &site, &trusting).exits(2).says("download_ca_file");
}

#[test]
fn missing_intermediates_are_fetched_once_in_any_of_their_formats() {
    let (root, store) = (Authority::new(), Site::new());
    let upper = root.below("upper").published_at(format!("{}/upper", store.url));
    let middle = upper.below("middle").published_at(format!("{}/middle", store.url));
    let lower = middle.below("lower").published_at(format!("{}/moved", store.url));
    let signed_data = [der(2, &[1]), der(0x31, &[]), der(0x30, &[]), der(0xa0, &upper.der()), der(0x31, &[])].concat();
    let bundle =
        der(0x30, &[der(6, b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"), der(0xa0, &der(0x30, &signed_data))].concat());
    store.page("/upper", Reply::typed("application/pkcs7-mime", bundle)).page("/middle", middle.pem());
    store.page("/moved", Reply::redirect("/lower")).page("/lower", Reply::typed("application/pkix-cert", lower.der()));

    let sites = [(); 3].map(|()| front_page(&lower));
    let spider = format!("start_urls = {:?}\nparse.fields.text = 'p'", sites.each_ref().map(|site| &site.url));
    let run = trusting(&root).crawl(&spider, &store, &[TRUSTING, &["-s", "httpauth_user=u"]].concat());
    assert_eq!(run.column("text"), ["ok"; 3]);
    assert_eq!(store.targets(), ["/moved", "/lower", "/middle", "/upper"]);
    assert!(store.hits().iter().all(|hit| hit.header("authorization").is_none()));
}

#[test]
fn a_fetched_certificate_is_never_a_root() {
    let store = Site::new();
    let stranger = Authority::new().below("stranger").published_at(format!("{}/", store.url));
    store.page("/", stranger.pem());
    let run = trusting(&Authority::new()).crawl(TEXT, &front_page(&stranger), TRUSTING);
    run.exits(1).says("the TLS certificate is not");
    assert_eq!(store.hit_count(), 1);
}

#[test]
fn an_issuers_address_meets_the_rules_for_remote_content() {
    let (root, store) = (Authority::new(), Site::new());
    store.page("/large", "x".repeat(100_000)).page("/page", "<p>no certificate");
    let private = format!("http://localhost:{}/private", store.address.port());
    for (url, cause) in [
        (private, "private address"),
        (format!("{}/large", store.url), "too large"),
        (format!("{}/page", store.url), "holds no certificate"),
        (format!("{}/gone", store.url), "404"),
    ] {
        let site = front_page(&root.below("middle").published_at(url));
        trusting(&root).crawl(TEXT, &site, TRUSTING).exits(1).says("sends no intermediate").says(cause);
    }
    assert_eq!(store.targets(), ["/large", "/page", "/gone"]);

    let middle = root.below("middle").published_at(format!("{}/busy", store.url));
    store.route("/busy", in_turn([Reply::status(503), middle.pem().into()]));
    assert_eq!(trusting(&root).crawl(TEXT, &front_page(&middle), TRUSTING).column("text"), ["ok"]);
}

#[test]
fn a_client_certificate_goes_only_where_credentials_do() {
    let authority = Authority::new();
    let (project, site, other) = (trusting(&authority), authority.site_for_clients(), authority.site_for_clients());
    site.page("/", "<p>ok").page("/links", links([&other.url]));
    other.page("/", "<p>other");
    let (certificate, key) = authority.issue("client");
    project.write("cert.pem", certificate.pem()).write("key.pem", key.serialize_pem());
    project.write("both.pem", format!("\u{feff}{}{}", key.serialize_pem(), certificate.pem()).replace('\n', "\r\n"));
    project.write("wrong.pem", authority.issue("client").1.serialize_pem());
    let crawl = |spider: &str, settings: &[&str]| {
        let settings = settings.iter().flat_map(|setting| ["-s", setting]);
        project.crawl(spider, &site, &TRUSTING.iter().copied().chain(settings).collect::<Vec<_>>())
    };

    crawl(TEXT, &[]).exits(1).says("wants a client certificate");
    assert_eq!(crawl(TEXT, &["download_client_cert=both.pem"]).column("text"), ["ok"]);
    assert_eq!(crawl(TEXT, &["download_client_cert=cert.pem", "download_client_key=key.pem"]).column("text"), ["ok"]);
    crawl(TEXT, &["download_client_cert=cert.pem"]).exits(2).says("no PEM private key");
    crawl(TEXT, &["download_client_cert=cert.pem", "download_client_key=wrong.pem"]).exits(2).says("is not the key");

    let following = TEXT.replace("SITE/", "SITE/links");
    crawl(&following, &["download_client_cert=both.pem"]).exits(4).says("wants a client certificate");
    assert_eq!(other.hit_count(), 0);
    crawl(&following, &["download_client_cert=both.pem", "httpauth_domain=127.0.0.1"]).ok();
}

#[test]
fn a_server_with_none_of_our_ciphers_is_refused_with_advice() {
    const HANDSHAKE_FAILURE: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];
    let site = Site::with_connections("127.0.0.1", "https", |_, mut stream| {
        stream.write_all(&HANDSHAKE_FAILURE)?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    });
    Project::new().crawl(TEXT, &site, &[]).exits(1).says("CBC ciphers, RSA key exchange").says("through a proxy");
}
