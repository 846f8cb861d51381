//! What can go wrong, and how much of it the model may read.

use mcp_engine::{HandlerError, server::Disclose};

#[derive(Debug, thiserror::Error)]
pub enum TrackerError {
    #[error("There is no issue {0}")]
    NotFound(u32),
    #[error("Name your tenant in the header `X-Tenant`")]
    NoTenant,
    #[error("You are no member of that tenant")]
    NoMember,
    #[error("the database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Engine(#[from] HandlerError),
}

impl Disclose for TrackerError {
    fn disclose(&self) -> Option<HandlerError> {
        match self {
            Self::NotFound(_) | Self::NoTenant | Self::NoMember => {
                Some(HandlerError::message(self.to_string()))
            }
            Self::Database(_) | Self::Engine(_) => None,
        }
    }
}
