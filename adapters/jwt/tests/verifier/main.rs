//! The verifier on a fake clock, against an issuer in memory.

mod discovery;
mod keys;
mod rig;
mod rotation;
mod tokens;
