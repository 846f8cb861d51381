//! A request's body while it arrives.
//!
//! Blocks of one size can take one another's place. Buffers that grew side by side would leave holes
//! too small for the next size, and the process would hold twice its budget.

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

    pub(super) fn start(&self) -> &[u8] {
        self.full.first().unwrap_or(&self.last)
    }

    pub(super) fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.last.len() == BLOCK_BYTES {
                self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK_BYTES)));
            }
            let (taken, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.last.len()));
            self.last.extend_from_slice(taken);
            bytes = rest;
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
