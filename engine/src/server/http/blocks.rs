//! A request's body while it arrives.
//!
//! Blocks of one size can take one another's place. Buffers that grew side by side would leave holes
//! too small for the next size, and the process would hold twice its budget.

use bytes::{Buf, BufMut};

const BLOCK_BYTES: usize = 128 * 1024;

#[derive(Default)]
pub(super) struct Blocks {
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
}

impl Blocks {
    pub(super) fn len(&self) -> usize {
        self.full.len() * BLOCK_BYTES + self.last.len()
    }

    pub(super) fn push(&mut self, mut data: impl Buf) {
        while data.has_remaining() {
            if self.last.len() == BLOCK_BYTES {
                self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK_BYTES)));
            }
            self.last.put((&mut data).take(BLOCK_BYTES - self.last.len()));
        }
    }

    pub(super) fn join(mut self) -> Vec<u8> {
        if self.full.is_empty() {
            return self.last;
        }
        self.full.push(self.last);
        self.full.concat()
    }
}
