//! Repairs to responses that browsers accept and hyper has no option for.

use memchr::{memchr, memchr_iter};

/// The largest response head.
pub const MAX_HEAD: usize = 128 << 10;
/// How far into a response its status line may start, after a byte order mark or stray line ends.
const MAX_LEAD: usize = 8;

/// Repairs one response as it arrives, and passes on whatever it does not understand.
#[derive(Default)]
pub struct Repairer {
    stage: RepairState,
    /// The beginning of a head or a line.
    held: Vec<u8>,
    /// Whether a line of the chunks was not as it should be.
    pub has_repaired_chunks: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum RepairState {
    #[default]
    Head,
    /// A chunk's size, or the line end after its data.
    ChunkLine,
    /// This many bytes of a chunk are left.
    Data(usize),
    /// The body has been ended, so nobody waits for these lines.
    Trailer,
    Done,
}

impl Repairer {
    pub fn is_done(&self) -> bool {
        self.stage == RepairState::Done
    }

    /// Whether all of the response that anyone waits for has been handed on.
    pub fn is_past_body(&self) -> bool {
        self.stage == RepairState::Trailer
    }

    /// Takes the next bytes, of which none mean the end, and gives those that can be handed on.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut held = std::mem::take(&mut self.held);
        held.extend(bytes);
        if bytes.is_empty() {
            self.stage = RepairState::Done;
        }
        let (mut rest, mut output) = (&held[..], Vec::with_capacity(held.len()));
        while !rest.is_empty()
            && let Some(used) = self.step(rest, &mut output)
        {
            rest = &rest[used..];
        }
        self.held = rest.to_vec();
        output
    }

    /// How much of `rest` was dealt with, or `None` if more must come first.
    fn step(&mut self, rest: &[u8], output: &mut Vec<u8>) -> Option<usize> {
        let line = || memchr(b'\n', rest).map(|end| &rest[..=end]).or((rest.len() > MAX_HEAD).then_some(rest));
        let (used, next) = match self.stage {
            RepairState::Head if needs_more(rest) => return None,
            RepairState::Head => {
                match status_line_start(rest).and_then(|start| Some(start + head_length(&rest[start..])?)) {
                    Some(length) => {
                        let head = head(rest[..length].to_vec());
                        output.extend(&head);
                        (length, stage_after(&head))
                    }
                    None => (0, RepairState::Done),
                }
            }
            RepairState::ChunkLine => {
                let text = line()?.trim_ascii();
                let digits = text.split(|byte| b"; \t".contains(byte)).next().unwrap_or_default();
                let size = str::from_utf8(digits).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok());
                let (end, next): (&[u8], _) = match size {
                    Some(0) => (b"\r\n\r\n", RepairState::Trailer),
                    Some(size) => (b"\r\n", RepairState::Data(size)),
                    None if text.is_empty() => (b"\r\n", RepairState::ChunkLine),
                    None => {
                        self.stage = RepairState::Done;
                        return Some(0);
                    }
                };
                self.has_repaired_chunks |= !line()?.ends_with(b"\r\n");
                output.extend(digits.iter().chain(end));
                (line()?.len(), next)
            }
            RepairState::Data(left) => {
                let length = left.min(rest.len());
                output.extend(&rest[..length]);
                (length, if length == left { RepairState::ChunkLine } else { RepairState::Data(left - length) })
            }
            RepairState::Trailer => match line()? {
                line if status_line_start(line) == Some(0) => (0, RepairState::Done),
                line => {
                    self.has_repaired_chunks |= line != b"\r\n";
                    (line.len(), if line.trim_ascii().is_empty() { RepairState::Done } else { RepairState::Trailer })
                }
            },
            RepairState::Done => {
                output.extend(rest);
                (rest.len(), RepairState::Done)
            }
        };
        self.stage = next;
        Some(used)
    }
}

fn stage_after(repaired_head: &[u8]) -> RepairState {
    let mut codings = repaired_head.split(|&byte| byte == b'\n').filter_map(|line| value(line, "transfer-encoding"));
    match codings.next_back() {
        _ if repaired_head.get("HTTP/1.1 ".len()) == Some(&b'1') => RepairState::Head,
        Some(codings) if codings.to_ascii_lowercase().ends_with(b"chunked") => RepairState::ChunkLine,
        _ => RepairState::Done,
    }
}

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
fn needs_more(received: &[u8]) -> bool {
    match status_line_start(received) {
        Some(start) => received.len() < MAX_HEAD && head_length(&received[start..]).is_none(),
        None => received.len() < MAX_LEAD + 5,
    }
}

/// `received` with its head repaired, if it needs that. A repaired head also ends the connection.
fn head(received: Vec<u8>) -> Vec<u8> {
    repaired(&received).unwrap_or(received)
}

fn repaired(received: &[u8]) -> Option<Vec<u8>> {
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
    let has_bare_return = memchr_iter(b'\r', head).any(|at| head.get(at + 1) != Some(&b'\n'));
    if is_tidy && !has_bad_length && !has_bare_return {
        return None;
    }

    let mut repaired = [b"HTTP/1.1 ", code, b" \r\nConnection: close\r\n"].concat();
    for line in lines.filter(|line| !has_bad_length || value(line, "content-length").is_none()) {
        let text = line.strip_suffix(b"\r\n").unwrap_or(&line[..line.len() - 1]);
        repaired.extend(text.iter().map(|&byte| if byte == b'\r' { b' ' } else { byte }).chain(*b"\r\n"));
    }
    repaired.extend(body);
    Some(repaired)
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

    fn repair(text: &str) -> String {
        String::from_utf8(head(text.into())).unwrap()
    }

    #[test]
    fn tidy_heads_are_left_alone() {
        for text in ["HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx", "HTTP/1.0 404\n\n", "<p>not HTTP at all"] {
            assert_eq!(repair(text), text);
        }
    }

    #[test]
    fn sloppy_heads_are_repaired() {
        let repaired = "HTTP/1.1 200 \r\nConnection: close\r\nA: b\r\n\r\nx";
        for start in
            ["http/1.1  200  OK", "\u{feff}HTTP/1.1 200", "HTTP/2 200OK", "HTTP/1.1 200 OK\nContent-Length: -1"]
        {
            assert_eq!(repair(&format!("{start}\r\nA: b\r\n\r\nx")), repaired);
        }
    }

    #[test]
    fn chunks_are_repaired_however_they_arrive() {
        let head = "HTTP/1.1 103 \r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
        let next = "HTTP/1.1 204 \r\n\r\n";
        for end in ["0\n", "0\r\n\r\n", "0\r\nbad trailer\n\n"] {
            let sloppy = format!("{head}3;x\n0\n\n\n1 \r\na\r\n{end}{next}");
            for size in 1..sloppy.len() {
                let mut repairer = Repairer::default();
                let output: Vec<_> = sloppy.as_bytes().chunks(size).flat_map(|piece| repairer.feed(piece)).collect();
                assert_eq!(output, format!("{head}3\r\n0\n\n\r\n1\r\na\r\n0\r\n\r\n{next}").as_bytes());
            }
        }
    }

    #[test]
    fn repairing_is_final_and_never_panics() {
        let pieces = ["HTTP/", "1.1", "1.0", " ", "200", "\r\n", "\n", "Content-Length", "Transfer-Encoding", ":", "x"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let rest: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let once = repair(&format!("HTTP/{rest}\r\n\r\n"));
            assert_eq!(repair(&once), once);
        }
    }
}
