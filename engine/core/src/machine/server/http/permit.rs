//! What one request takes of the budgets that all of an endpoint's requests share.

use super::endpoint::Shared;
use crate::{
    http::Takes,
    machine::{Caller, OutputBudget, Share},
};

/// A request's shares, and what its response must be like for its client to read it.
pub(super) struct Permit {
    pub(super) takes: Takes,
    pub(super) cors: Option<Box<http::HeaderMap>>,
    pub(super) bytes: Share,
    pub(super) place: Share,
    pub(super) output: OutputBudget,
}

impl Permit {
    pub(super) fn new(
        endpoint: &Shared,
        caller: Caller,
        takes: Takes,
        cors: Option<Box<http::HeaderMap>>,
    ) -> Self {
        Self {
            takes,
            cors,
            bytes: endpoint.request_bytes.share(caller),
            place: endpoint.requests.share(caller),
            output: endpoint.output.for_caller(caller),
        }
    }
}
