//! Progress reports, and the rule that they only grow (basic/patterns/progress).

use crate::wire::{ProgressParams, ProgressToken};

/// How far a call has come.
///
/// ```
/// let progress = mcp_engine::machine::Progress::new(3).total(10).message("Reading chapter 4");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    done: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    /// This much is done, in any unit.
    pub fn new(done: impl Into<f64>) -> Self {
        Self { done: done.into(), total: None, message: None }
    }

    /// Sets how much there is to do.
    #[must_use]
    pub fn total(mut self, total: impl Into<f64>) -> Self {
        self.total = Some(total.into());
        self
    }

    /// Sets what is happening, for people to read.
    #[must_use]
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    pub(crate) fn follows(&self, earlier: Option<&Self>) -> bool {
        self.done.is_finite() && earlier.is_none_or(|earlier| self.done > earlier.done)
    }
}

#[derive(Debug)]
pub(super) struct ProgressState {
    token: ProgressToken,
    latest: Option<Progress>,
    unsent: bool,
}

impl ProgressState {
    pub(super) fn new(token: ProgressToken) -> Box<Self> {
        Box::new(Self { token, latest: None, unsent: false })
    }

    /// Says whether a notification must be queued; one that already is will carry the new value.
    pub(super) fn update(&mut self, progress: Progress) -> bool {
        if !progress.follows(self.latest.as_ref()) {
            return false;
        }
        self.latest = Some(progress);
        !std::mem::replace(&mut self.unsent, true)
    }

    pub(super) fn take(&mut self) -> Option<ProgressParams> {
        self.unsent = false;
        let latest = self.latest.as_mut()?;
        let mut params = ProgressParams::new(self.token.clone(), latest.done);
        if let Some(total) = latest.total.filter(|total| total.is_finite()) {
            params = params.total(total);
        }
        params.message = latest.message.take();
        Some(params)
    }
}
