//! Reads a child's standard error, so that it never fills, and remembers how it ends.

use std::{
    collections::VecDeque,
    io::{self, Write},
    process::ChildStderr,
    sync::{Arc, Mutex, PoisonError},
};

/// How many of the last bytes are kept.
const TAIL: usize = 4096;

/// Shared, since a program may be launched more than once.
pub(super) type Forward = Arc<Mutex<dyn Write + Send>>;

#[derive(Clone, Default)]
pub(super) struct Tail(Arc<Mutex<VecDeque<u8>>>);

struct Tee(Tail, Option<Forward>);

impl Tail {
    /// Blocks until the last process that holds the pipe has let go of it.
    pub(super) fn drain(self, mut stderr: ChildStderr, forward: Option<Forward>) {
        _ = io::copy(&mut stderr, &mut Tee(self, forward));
    }

    pub(super) fn text(&self) -> String {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(kept.make_contiguous()).trim().into()
    }
}

impl Write for Tee {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Self(Tail(kept), forward) = self;
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(TAIL);
        kept.drain(..excess);
        drop(kept);
        if let Some(Ok(mut writer)) = forward.as_ref().map(|it| it.lock()) {
            _ = writer.write_all(bytes).and_then(|()| writer.flush());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
