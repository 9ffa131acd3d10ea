//! Fixed-size identities for requests and `dedupe` keys. Jobs and the HTTP cache store them, so they never change.

use hashbrown::HashTable;
use percent_encoding::percent_decode_str;
use url::{Position, Url};
use xxhash_rust::xxh3::xxh3_128;

/// 96 bits of XXH3: among a billion of them, the chance of any collision is below one in 10^11.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; Self::SIZE]);

impl Fingerprint {
    /// Its length in bytes.
    pub const SIZE: usize = 12;

    /// The fingerprint of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        let [kept @ .., _, _, _, _] = xxh3_128(bytes).to_le_bytes();
        Self(kept)
    }

    /// Equal for requests that differ only in the fragment, the order of the query, or how characters are escaped.
    pub fn of_request(method: &str, url: &Url, body: &[u8]) -> Self {
        let address = &url[..Position::AfterPath];
        let query = url.query().unwrap_or_default();
        // A URL holds no space, so this short form cannot equal a long one.
        if method == "GET" && body.is_empty() && query.is_empty() && !address.contains('%') {
            return Self::of(address.as_bytes());
        }
        let mut text = Vec::with_capacity(url.as_str().len() + 16);
        push_canonical_address(&mut text, address);
        if method != "GET" || !body.is_empty() || !query.is_empty() {
            let mut pairs: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).map(decoded_pair).collect();
            pairs.sort_unstable();
            text.push(b' ');
            let parts = pairs.iter().flat_map(|(name, value)| [name.as_slice(), value.as_slice()]);
            for part in [method.as_bytes(), body].into_iter().chain(parts) {
                text.extend((part.len() as u64).to_le_bytes());
                text.extend(part);
            }
        }
        Self::of(&text)
    }
}

/// Decodes the escapes that change nothing, and writes the others in upper case.
fn push_canonical_address(text: &mut Vec<u8>, address: &str) {
    let mut pieces = address.split('%');
    text.extend(pieces.next().unwrap_or_default().as_bytes());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match escaped {
            Some(byte) if byte.is_ascii_graphic() && !b"/?;%#".contains(&byte) => text.push(byte),
            Some(_) => text.extend(std::iter::once(b'%').chain(piece[..2].bytes().map(|d| d.to_ascii_uppercase()))),
            None => text.push(b'%'),
        }
        text.extend(&piece.as_bytes()[if escaped.is_some() { 2 } else { 0 }..]);
    }
}

fn decoded_pair(pair: &str) -> (Vec<u8>, Vec<u8>) {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).collect();
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    (decode(name), decode(value))
}

type Tail = [u8; Fingerprint::SIZE - 1];

/// A set that costs about 16 bytes an entry.
///
/// The first byte picks a shard and is not stored. Shards also grow one by one, so growth never doubles the peak.
pub struct FingerprintSet {
    shards: Vec<HashTable<Tail>>,
}

impl Default for FingerprintSet {
    fn default() -> Self {
        Self { shards: vec![HashTable::new(); 256] }
    }
}

impl FingerprintSet {
    /// Adds `fingerprint`, and tells whether it was new.
    pub fn insert(&mut self, fingerprint: Fingerprint) -> bool {
        let (is_new, Fingerprint([shard, tail @ ..])) = (!self.contains(fingerprint), fingerprint);
        if is_new {
            self.shards[usize::from(shard)].insert_unique(hash(&tail), tail, hash);
        }
        is_new
    }

    /// Whether it holds `fingerprint`.
    pub fn contains(&self, Fingerprint([shard, tail @ ..]): Fingerprint) -> bool {
        self.shards[usize::from(shard)].find(hash(&tail), |known| *known == tail).is_some()
    }

    /// Takes `fingerprint` out.
    pub fn remove(&mut self, Fingerprint([shard, tail @ ..]): Fingerprint) {
        if let Ok(entry) = self.shards[usize::from(shard)].find_entry(hash(&tail), |known| *known == tail) {
            entry.remove();
        }
    }
}

fn hash(&[head @ .., _, _, _]: &Tail) -> u64 {
    u64::from_le_bytes(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(url: &str) -> Fingerprint {
        Fingerprint::of_request("GET", &url.parse().unwrap(), b"")
    }

    #[test]
    fn spellings_of_one_url_agree() {
        assert_eq!(get("http://e.test:80/a?b=2&a=1#top"), get("HTTP://E.test/a?a=1&&b=2"));
        assert_eq!(get("http://e.test/%7euser/%c3%a9?"), get("http://e.test/~user/é"));
        assert_eq!(get("http://e.test/?q=a%20b&c"), get("http://e.test/?c=&q=a+b"));
        assert_eq!(get("http://e.test/%41"), get("http://e.test/A"));
    }

    #[test]
    fn different_requests_differ() {
        assert_ne!(get("http://e.test/a%2Fb"), get("http://e.test/a/b"));
        assert_ne!(get("http://e.test/?a=b%26c"), get("http://e.test/?a=b&c"));
        assert_ne!(get("http://e.test/?q=%E9"), get("http://e.test/?q=%E8"));
        let url = "http://e.test/".parse().unwrap();
        assert_ne!(Fingerprint::of_request("POST", &url, b""), get("http://e.test/"));
        assert_ne!(Fingerprint::of_request("POST", &url, b"a"), Fingerprint::of_request("POST", &url, b"b"));
    }

    #[test]
    fn the_set_remembers_and_forgets() {
        let mut set = FingerprintSet::default();
        let all = || (0..5000u32).map(|n| Fingerprint::of(&n.to_le_bytes()));
        assert!(all().all(|fingerprint| set.insert(fingerprint)));
        all().take(10).for_each(|fingerprint| set.remove(fingerprint));
        assert_eq!(all().filter(|&fingerprint| set.insert(fingerprint)).count(), 10);
    }
}
