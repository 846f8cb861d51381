//! What a check has found.

use std::fmt;

/// A broken invariant. Its text says how it was broken.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub struct Violation {
    kind: ViolationKind,
    message: String,
    conversation: Option<String>,
}

/// The ways to break an invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ViolationKind {
    /// A request that was not cancelled got no response, or its handler never ends.
    Unanswered,
    /// A message belongs to no open request: it is unasked, or follows a cancel or a response.
    Stray,
    /// A message is not valid in the peer's revision, or a result breaks its schema.
    Invalid,
    /// Something was still running once all was finished.
    Retained,
    /// A handler panicked.
    Panic,
    /// The server could not be built or connected to.
    Setup,
    /// A fuzzer could not reach something that the server offers.
    Unreached,
}

impl Violation {
    /// Which invariant it is.
    pub fn kind(&self) -> ViolationKind {
        self.kind
    }

    /// The messages that lead to it, if a fuzzer has found it.
    pub fn conversation(&self) -> Option<&str> {
        self.conversation.as_deref()
    }

    /// Adds the messages that lead to it.
    pub fn with_conversation(self, conversation: impl Into<String>) -> Self {
        Self { conversation: Some(conversation.into()), ..self }
    }

    /// Adds where it was found.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{}, in {subject}", self.message), ..self }
    }
}

impl ViolationKind {
    /// A violation of this kind.
    pub fn because(self, message: impl fmt::Display) -> Violation {
        Violation { kind: self, message: message.to_string(), conversation: None }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)?;
        match &self.conversation {
            Some(conversation) => write!(f, "\n\n{conversation}"),
            None => Ok(()),
        }
    }
}

/// As its text, since that is what `unwrap` shows.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
