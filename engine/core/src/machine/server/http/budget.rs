//! The amounts that all of an endpoint's requests share.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

/// What one request takes of the budgets, and the headers that let its page read the response.
pub(super) struct Permit {
    pub(super) cors: Option<Box<http::HeaderMap>>,
    pub(super) bytes: Share,
    pub(super) place: Share,
}

/// What is left of it.
#[derive(Debug)]
pub(super) struct Budget(Arc<AtomicUsize>);

/// A part of a budget, given back on drop.
pub(super) struct Share {
    left: Arc<AtomicUsize>,
    size: usize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self(Arc::new(limit.into()))
    }

    pub(super) fn left(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn empty_share(&self) -> Share {
        Share { left: self.0.clone(), size: 0 }
    }
}

impl Share {
    /// Changes nothing, and says so, if not enough is left.
    #[must_use]
    pub(super) fn resize(&mut self, size: usize) -> bool {
        let change = |left: usize| (left + self.size).checked_sub(size);
        let fits = size == self.size
            || self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, change).is_ok();
        if fits {
            self.size = size;
        }
        fits
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        _ = self.resize(0);
    }
}
