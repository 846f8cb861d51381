//! Progress reports, and the rule that they only grow (basic/patterns/progress).

use crate::wire::{ProgressParams, ProgressToken};

/// How far a call has come.
///
/// ```
/// let progress = mcp_engine_core::machine::Progress::new(3).total(10).message("Reading chapter 4");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    done: f64,
    total: Option<f64>,
    message: Option<String>,
}

/// Any primitive number, since counts are mostly `usize` and that is not `Into<f64>`.
pub trait Amount {
    /// The nearest `f64`.
    fn to_f64(self) -> f64;
}

macro_rules! amounts {
    ($($number:ty)*) => {$(
        impl Amount for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

amounts!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

impl Progress {
    /// This much is done, in any unit.
    pub fn new(done: impl Amount) -> Self {
        Self { done: done.to_f64(), total: None, message: None }
    }

    /// Sets how much there is to do.
    #[must_use]
    pub fn total(mut self, total: impl Amount) -> Self {
        self.total = Some(total.to_f64());
        self
    }

    /// Sets what is happening, for people to read.
    #[must_use]
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// Its message, if it has one.
    pub fn text(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// Whether it may be sent after `earlier`: only a finite value that has grown may.
    pub fn follows(&self, earlier: Option<&Self>) -> bool {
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
