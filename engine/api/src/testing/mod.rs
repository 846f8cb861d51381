//! Tests and fuzzing with no transport and no real time.
//!
//! | To | Use |
//! |---|---|
//! | test a server in both eras | [`in_each_revision`] |
//! | the same, where handlers use real timers or I/O | [`in_each_revision_on`] |
//! | fuzz a server | `Fuzzer` or `fuzz`, with the `arbitrary` feature |
//! | control time | [`Clock`] |
//! | check the traffic of a transport or a loop of your own | [`Invariants`] |

mod clock;
#[cfg(feature = "arbitrary")]
mod fuzz;
mod invariants;
mod live;
mod pair;
mod rig;
mod tap;
pub use mcp_engine_core::audit::{Violation, ViolationKind};

#[cfg(feature = "arbitrary")]
pub use self::fuzz::{Fuzzer, fuzz};
pub use self::{
    clock::Clock,
    invariants::Invariants,
    live::{LivePair, in_each_revision_on},
    pair::{Pair, in_each_revision},
};
