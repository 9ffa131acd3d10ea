//! Repairs to response heads that browsers accept and hyper has no option for.

use memchr::memchr_iter;

/// The largest response head.
pub const MAX_HEAD: usize = 128 << 10;
/// How far into a response its status line may start, after a byte order mark or stray line ends.
const MAX_LEAD: usize = 8;

/// The length of the head that `received` starts with, blank line included.
pub fn head_length(received: &[u8]) -> Option<usize> {
    memchr_iter(b'\n', received).find_map(|at| match received[at + 1..] {
        [b'\n', ..] => Some(at + 2),
        [b'\r', b'\n', ..] => Some(at + 3),
        _ => None,
    })
}

fn status_line_start(received: &[u8]) -> Option<usize> {
    received.windows(5).take(MAX_LEAD).position(|window| window.eq_ignore_ascii_case(b"HTTP/"))
}

/// Whether `received` may be the beginning of a head.
pub fn needs_more(received: &[u8]) -> bool {
    match status_line_start(received) {
        Some(start) => received.len() < MAX_HEAD && head_length(&received[start..]).is_none(),
        None => received.len() < MAX_LEAD + 5,
    }
}

/// `received` with its head mended, if it needs that. A mended head also ends the connection.
pub fn head(received: Vec<u8>) -> Vec<u8> {
    mended(&received).unwrap_or(received)
}

fn mended(received: &[u8]) -> Option<Vec<u8>> {
    let start = status_line_start(received)?;
    let (head, body) = received[start..].split_at(head_length(&received[start..])?);
    let mut lines = head.split_inclusive(|&byte| byte == b'\n');
    let status_line = lines.next()?;
    let mut words = status_line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let (version, code) = (words.next()?, words.next()?.get(..3)?);

    let is_chunked = lines.clone().any(|line| value(line, "transfer-encoding").is_some());
    let lengths =
        || lines.clone().filter_map(|line| value(line, "content-length")).flat_map(|v| v.split(|&b| b == b','));
    let has_bad_length = lengths().map(<[u8]>::trim_ascii).any(|length| !is_number(length));
    let after_version = &status_line[version.len()..];
    let is_tidy = start == 0
        && (version == b"HTTP/1.1" || version == b"HTTP/1.0" && !is_chunked)
        && after_version.strip_prefix(b" ").is_some_and(|rest| rest.starts_with(code))
        && matches!(after_version.get(4), Some(b' ' | b'\r' | b'\n'))
        && !status_line.trim_ascii_end().iter().any(u8::is_ascii_control);
    if is_tidy && !has_bad_length {
        return None;
    }

    let mut mended = [b"HTTP/1.1 ", code, b" \r\nConnection: close\r\n"].concat();
    mended.extend(lines.filter(|line| !has_bad_length || value(line, "content-length").is_none()).flatten());
    mended.extend(body);
    Some(mended)
}

fn value<'l>(line: &'l [u8], name: &str) -> Option<&'l [u8]> {
    let (found, rest) = line.split_at_checked(name.len())?;
    found.eq_ignore_ascii_case(name.as_bytes()).then(|| rest.trim_ascii().strip_prefix(b":"))?
}

fn is_number(text: &[u8]) -> bool {
    (1..19).contains(&text.len()) && text.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mend(text: &str) -> String {
        String::from_utf8(head(text.into())).unwrap()
    }

    #[test]
    fn tidy_heads_are_left_alone() {
        for text in ["HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx", "HTTP/1.0 404\n\n", "<p>not HTTP at all"] {
            assert_eq!(mend(text), text);
        }
    }

    #[test]
    fn sloppy_heads_are_mended() {
        let mended = "HTTP/1.1 200 \r\nConnection: close\r\nA: b\r\n\r\nx";
        for start in
            ["http/1.1  200  OK", "\u{feff}HTTP/1.1 200", "HTTP/2 200OK", "HTTP/1.1 200 OK\nContent-Length: -1"]
        {
            assert_eq!(mend(&format!("{start}\r\nA: b\r\n\r\nx")), mended);
        }
    }

    #[test]
    fn mending_is_final_and_never_panics() {
        let pieces = ["HTTP/", "1.1", "1.0", " ", "200", "\r\n", "\n", "Content-Length", "Transfer-Encoding", ":", "x"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let rest: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let once = mend(&format!("HTTP/{rest}\r\n\r\n"));
            assert_eq!(mend(&once), once);
        }
    }
}
