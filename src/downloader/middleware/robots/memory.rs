//! What is known of each origin's robots.txt, in bounded memory.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::rules::Rules;
use crate::model::{Failure, Fingerprint};

const LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How long an origin stays closed after its robots.txt could not be read.
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 32 << 20;

struct Known {
    rules: Result<Rules, Failure>,
    until: Instant,
}

impl Known {
    fn size(&self) -> usize {
        size_of::<(Fingerprint, Self)>() + self.rules.as_ref().map_or_else(|failure| failure.message.len(), Rules::size)
    }
}

/// Two generations: when the newer is full, the older is forgotten, and its origins are asked again if need be.
#[derive(Default)]
pub struct Memory {
    newer: HashMap<Fingerprint, Known>,
    newer_bytes: usize,
    older: HashMap<Fingerprint, Known>,
}

impl Memory {
    /// The rules of an origin, or why it is closed, unless that is out of date.
    pub fn get(&self, origin: Fingerprint, now: Instant) -> Option<&Result<Rules, Failure>> {
        let known = self.newer.get(&origin).or_else(|| self.older.get(&origin))?;
        (now < known.until).then_some(&known.rules)
    }

    /// After a failure, yesterday's rules are better than none.
    pub fn insert(&mut self, origin: Fingerprint, rules: Result<Rules, Failure>, now: Instant) {
        let until = now + if rules.is_ok() { LIFETIME } else { FAILURE_LIFETIME };
        let previous = self.newer.remove(&origin).inspect(|known| self.newer_bytes -= known.size());
        let previous = previous.or_else(|| self.older.remove(&origin)).and_then(|known| known.rules.ok());
        let known = Known { rules: rules.or_else(|failure| previous.ok_or(failure)), until };
        if self.newer_bytes > MAX_BYTES / 2 {
            (self.older, self.newer_bytes) = (std::mem::take(&mut self.newer), 0);
        }
        self.newer_bytes += known.size();
        self.newer.insert(origin, known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FailureKind;

    fn origin(number: usize) -> Fingerprint {
        Fingerprint::of(&number.to_le_bytes())
    }

    #[test]
    fn failures_pass_soon_and_do_not_replace_rules() {
        let (mut memory, now) = (Memory::default(), Instant::now());
        let failure = || Err(Failure::new(FailureKind::Dns, "down"));
        memory.insert(origin(0), failure(), now);
        assert!(
            memory.get(origin(0), now).unwrap().is_err() && memory.get(origin(0), now + FAILURE_LIFETIME).is_none()
        );
        memory.insert(origin(0), Ok(Rules::default()), now);
        assert!(memory.get(origin(0), now + LIFETIME).is_none());
        memory.insert(origin(0), failure(), now + LIFETIME);
        assert!(memory.get(origin(0), now + LIFETIME).unwrap().is_ok());
    }

    #[test]
    fn the_oldest_origins_make_way() {
        let (mut memory, now) = (Memory::default(), Instant::now());
        for number in 0..40 {
            memory.insert(origin(number), Err(Failure::new(FailureKind::Dns, "x".repeat(1 << 20))), now);
        }
        assert_eq!([0, 30, 39].map(|number| memory.get(origin(number), now).is_some()), [false, true, true]);
    }
}
