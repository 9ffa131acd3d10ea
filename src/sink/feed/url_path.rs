//! `%(url_path)s`: a URL, which is remote content, as a path that stays inside the feed's folder.

use percent_encoding::percent_decode_str;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::name::component;

/// Leaves room for the folder within the 1,024 bytes that macOS and S3 allow.
const MAX_LENGTH: usize = 600;
const MAX_EXTENSION: usize = 5;

/// The path of `url` without its extension, and with its query. The feed's files end in `feed_extension`.
pub fn url_path(url: &str, feed_extension: &str) -> String {
    let parsed = Url::parse(url).ok();
    let (path, query) = parsed.as_ref().map_or((url, None), |url| (url.path(), url.query()));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let (folders, leaf) = path.rsplit_once('/').unwrap_or(("", path));
    let mut leaf = match without_extension(&decode(leaf)) {
        "" => "index".to_owned(),
        stem => stem.to_owned(),
    };
    if let Some(query) = query.filter(|query| !query.is_empty()) {
        leaf = format!("{leaf}-{}", decode(query).replace(['&', '+', ' '], "-"));
    }

    let mut safe = String::new();
    for folder in folders.split('/').filter(|folder| !folder.is_empty()) {
        if safe.len() > MAX_LENGTH - 300 {
            safe += &format!("{:016x}/", xxh3_64(folders.as_bytes()));
            break;
        }
        safe += &segment(&decode(folder), feed_extension);
        safe.push('/');
    }
    safe + &segment(&leaf, feed_extension)
}

/// `v1.2` has none.
fn without_extension(name: &str) -> &str {
    let is_extension = |text: &str| {
        text.len() <= MAX_EXTENSION
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    name.rsplit_once('.')
        .filter(|(stem, ending)| !stem.is_empty() && is_extension(ending))
        .map_or(name, |(stem, _)| stem)
}

/// A name that is not hidden as `.git` is, that Windows' disks take too, and that no file of the feed can have.
fn segment(text: &str, feed_extension: &str) -> String {
    let mut name = component(&text.replace(['<', '>', ':', '"', '|', '?', '*'], "_"));
    if name.starts_with('.') {
        name.replace_range(..1, "_");
    }
    let ending = name.rsplit_once('.').map(|(_, ending)| ending);
    if ending.is_some_and(|ending| [feed_extension, "partial", ""].iter().any(|own| own.eq_ignore_ascii_case(ending))) {
        name.push('_');
    }
    name
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use super::*;

    #[test]
    fn a_path_is_readable() {
        for (target, expected) in [
            ("/guide/a.html", "guide/a"),
            ("/guide/", "guide/index"),
            ("", "index"),
            ("/v1.2//os.path.html#top", "v1.2/os.path"),
            ("/whatsnew/3.12", "whatsnew/3.12"),
            ("/caf%C3%A9?page=2&q=a+b", "café-page=2-q=a-b"),
            ("/..%2F..%2Fetc/.git/x", "_._.._etc/_git/x"),
            ("/a.MD/b.md.partial/c", "a.MD_/b.md.partial_/c"),
        ] {
            assert_eq!(url_path(&format!("https://e.test{target}"), "md"), expected);
        }
    }

    #[test]
    fn any_url_gives_a_short_path_that_only_goes_down() {
        let long = "é".repeat(200);
        let pieces = ["/", "/", "..", ".", "%2e", "%2f", "\\", "%00", "%ff", "?", "a", ".md", &long, "http://e.test/"];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let url: String = (0..random.usize(..60)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let path = url_path(&url, "md");
            let is_plain = |part| matches!(part, Component::Normal(name) if name.len() < 200);
            assert!(path.len() <= MAX_LENGTH && !path.is_empty() && !path.contains('\0'), "{url}");
            assert!(Path::new(&path).components().all(is_plain), "{url}");
        }
    }
}
