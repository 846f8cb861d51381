//! Collects the responses to a batch, which go back as one array unless they are large.

use std::collections::BTreeMap;

use super::{CallId, encode::Encoded};
use crate::{Limits, machine::TransmitKind, wire::RpcError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BatchId(u64);

#[derive(Debug)]
struct Batch {
    /// Its open calls, plus one while its members are still being read.
    holds: usize,
    /// What has been added since any of it was last sent.
    bytes: usize,
    /// With the call of each, which may still be cancelled.
    responses: Vec<(Option<CallId>, Vec<u8>)>,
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

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn open(&mut self) -> BatchId {
        self.minted += 1;
        self.open.insert(BatchId(self.minted), Batch { holds: 1, bytes: 0, responses: Vec::new() });
        BatchId(self.minted)
    }

    pub(super) fn hold(&mut self, id: BatchId) {
        self.open.entry(id).and_modify(|batch| batch.holds += 1);
    }

    pub(super) fn add(&mut self, id: BatchId, call: Option<CallId>, response: Encoded) {
        let Some(batch) = self.open.get_mut(&id) else { return };
        self.bytes += response.json.len();
        batch.bytes += response.json.len();
        batch.responses.push((call, response.json));
    }

    /// Takes back a call's response, and says whether it had one.
    pub(super) fn withdraw(&mut self, id: BatchId, call: CallId) -> bool {
        let Some(Batch { responses, .. }) = self.open.get_mut(&id) else { return false };
        let at = responses.iter().position(|response| response.0 == Some(call));
        at.map(|at| self.bytes -= responses.remove(at).1.len()).is_some()
    }

    /// The array so far and its calls, once the last hold is gone or it has over `most_bytes`. JSON-RPC
    /// forbids an empty one.
    pub(super) fn release(
        &mut self,
        id: BatchId,
        most_bytes: usize,
    ) -> Option<(Encoded, Vec<CallId>)> {
        let batch = self.open.get_mut(&id)?;
        batch.holds -= 1;
        let responses = match batch.holds {
            0 => self.open.remove(&id)?.responses,
            _ if batch.bytes > most_bytes => {
                batch.bytes = 0;
                std::mem::take(&mut batch.responses)
            }
            _ => return None,
        };
        let length = responses.iter().map(|(_, json)| json.len()).sum::<usize>();
        let punctuation = responses.len() + "]\n".len();
        self.bytes -= length;
        let mut responses = responses.into_iter();
        // A large response often goes alone, and then need not be copied.
        let (call, mut json) = responses.next()?;
        json.reserve_exact(length + punctuation - json.len());
        json.insert(0, b'[');
        let mut calls = Vec::from_iter(call);
        for (call, response) in responses {
            json.push(b',');
            json.extend_from_slice(&response);
            calls.extend(call);
        }
        json.push(b']');
        Some((Encoded::new(json, TransmitKind::Batch), calls))
    }
}
