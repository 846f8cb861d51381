//! Collects the responses to a batch, which go back as one array.

use std::collections::BTreeMap;

use super::encode::Encoded;
use crate::{Limits, machine::TransmitKind, wire::RpcError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BatchId(u64);

#[derive(Debug)]
struct Batch {
    /// Its open calls, plus one while its members are still being read.
    holds: usize,
    array: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Batches {
    minted: u64,
    open: BTreeMap<BatchId, Batch>,
    bytes: usize,
}

impl Batches {
    /// One slow member keeps all its batch's responses waiting, so they need a bound of their own.
    pub(super) fn check_room(&self, limits: &Limits) -> Result<(), RpcError> {
        if self.bytes < limits.call_bytes {
            return Ok(());
        }
        Err(RpcError::internal(format!(
            "Responses that wait for their batch fill {} bytes, the limit `call_bytes`",
            limits.call_bytes,
        )))
    }

    pub(super) fn open(&mut self) -> BatchId {
        self.minted += 1;
        self.open.insert(BatchId(self.minted), Batch { holds: 1, array: Vec::new() });
        BatchId(self.minted)
    }

    pub(super) fn hold(&mut self, id: BatchId) {
        self.open.entry(id).and_modify(|batch| batch.holds += 1);
    }

    pub(super) fn add(&mut self, id: BatchId, response: Encoded) {
        let Some(Batch { array, .. }) = self.open.get_mut(&id) else { return };
        array.push(if array.is_empty() { b'[' } else { b',' });
        array.extend_from_slice(&response.json);
        self.bytes += response.json.len() + 1;
    }

    /// The whole array once the last hold is gone. JSON-RPC forbids sending an empty one.
    pub(super) fn release(&mut self, id: BatchId) -> Option<Encoded> {
        let batch = self.open.get_mut(&id)?;
        batch.holds -= 1;
        if batch.holds > 0 {
            return None;
        }
        let mut json = self.open.remove(&id).map(|it| it.array).filter(|it| !it.is_empty())?;
        self.bytes -= json.len();
        json.push(b']');
        Some(Encoded { json, kind: TransmitKind::Batch })
    }
}
