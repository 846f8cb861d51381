//! Values that a legacy session keeps between its calls.

use std::{
    any::Any,
    fmt,
    sync::{Arc, Mutex},
};

use super::{Context, HandlerError, error::discard};
use crate::{runtime::lock, version::Era};

type Value = Arc<dyn Any + Send + Sync>;

/// The values of a connection's session, or `None` while it has none.
#[derive(Default)]
pub(super) struct SessionValues(Mutex<Option<Vec<Value>>>);

impl SessionValues {
    /// Drops the values of any earlier session.
    pub(super) fn begin(&self) {
        let earlier = lock(&self.0).replace(Vec::new());
        discard(earlier);
    }

    pub(super) fn end(&self) {
        let values = lock(&self.0).take();
        discard(values);
    }

    /// The session's `T`, which is `new` if it has none yet.
    fn find_or_keep<T: Any + Send + Sync>(
        &self,
        new: Option<&Arc<T>>,
    ) -> Result<Option<Arc<T>>, HandlerError> {
        let mut values = lock(&self.0);
        let values = values.as_mut().ok_or_else(no_session)?;
        let known = values.iter().find_map(|value| value.clone().downcast().ok());
        if let (None, Some(new)) = (&known, new) {
            values.push(new.clone());
        }
        Ok(known)
    }
}

fn no_session() -> HandlerError {
    HandlerError::message(
        "This keeps its state in a session, and the request has none. Only a client of a revision before \
             2026-07-28 has one, and only where the server keeps sessions",
    )
}

impl Context {
    /// Whether the request belongs to a session: a legacy client's connection, or its session over HTTP.
    /// A modern request never does, nor does a task's run.
    pub fn has_session(&self) -> bool {
        (self.request().revision().era() == Era::Legacy || self.call.inbox.is_for_test)
            && lock(&self.call.inbox.session.0).is_some()
    }

    /// The `T` of this request's session, which starts as the default and is dropped when the session ends.
    /// Calls run side by side, so put what changes in a `Mutex` or an atomic.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering};
    ///
    /// use mcp_engine::{Context, Tool};
    ///
    /// #[derive(Default)]
    /// struct Visits(AtomicU32);
    ///
    /// let visit = Tool::new(|cx: Context| {
    ///     let earlier = cx.session::<Visits>()?.0.fetch_add(1, Ordering::Relaxed);
    ///     Ok(format!("You have been here {earlier} times"))
    /// });
    /// ```
    ///
    /// # Errors
    /// If it [has none](Self::has_session). The model gets to read that error.
    pub fn session<T: Default + Send + Sync + 'static>(&self) -> Result<Arc<T>, HandlerError> {
        self.session_with(T::default)
    }

    /// [`session`](Self::session) for a value that `make` makes. If two calls make one at once, the first
    /// is kept.
    ///
    /// # Errors
    /// As `session`.
    pub fn session_with<T: Send + Sync + 'static>(
        &self,
        make: impl FnOnce() -> T,
    ) -> Result<Arc<T>, HandlerError> {
        if !self.has_session() {
            return Err(no_session());
        }
        self.note_caller_matters();
        let values = &self.call.inbox.session;
        if let Some(known) = values.find_or_keep(None)? {
            return Ok(known);
        }
        let new = Arc::new(make());
        Ok(values.find_or_keep(Some(&new))?.unwrap_or(new))
    }
}

impl fmt::Debug for SessionValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionValues").finish_non_exhaustive()
    }
}
