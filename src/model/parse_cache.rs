//! Where a response keeps its parsed form.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

/// The parsed body of a [`Response`](super::Response), so that its middlewares and its callback parse it once between
/// them. It starts empty, also in a clone.
#[derive(Default)]
pub struct ParseCache(Mutex<Option<Arc<dyn Any + Send + Sync>>>);

impl ParseCache {
    /// What is kept, if it `is_current`; or else what `make` gives, which is kept from then on.
    pub(crate) fn get_or_replace<T: Any + Send + Sync>(
        &self,
        is_current: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        let mut kept = self.0.lock();
        let current = kept.take().and_then(|kept| kept.downcast().ok()).filter(|kept: &Arc<T>| is_current(kept));
        let current = current.unwrap_or_else(|| Arc::new(make()));
        *kept = Some(current.clone());
        current
    }
}

impl Clone for ParseCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for ParseCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ParseCache")
    }
}
