//! A map that forgets what has not been asked for lately.

use std::hash::Hash;

use foldhash::HashMap;

/// It holds at least this many entries, and at most twice as many.
const GENERATION: usize = 25_000;

pub struct Recent<K, V> {
    new: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { new: HashMap::default(), old: HashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V: Default> Recent<K, V> {
    pub fn get_or_default(&mut self, key: K) -> &V {
        let kept = self.old.remove(&key);
        if self.new.len() >= GENERATION && !self.new.contains_key(&key) {
            self.old = std::mem::take(&mut self.new);
        }
        self.new.entry(key).or_insert_with(|| kept.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_goes() {
        let mut recent = Recent::<usize, Cell<bool>>::default();
        for key in 0..5 * GENERATION {
            recent.get_or_default(key).set(true);
            assert!(recent.get_or_default(0).get() && recent.new.len() + recent.old.len() <= 2 * GENERATION);
        }
        assert!(!recent.get_or_default(1).get());
    }
}
