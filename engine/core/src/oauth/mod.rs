//! OAuth 2.1 for a client. Pure: no I/O, and time and entropy are arguments.

mod acquisition;
mod challenge;
mod config;
mod discovery;
mod effect;
mod error;
mod exchange;
mod flow;
mod policy;
mod registration;
mod scopes;
mod secret;
mod sign_in;
mod signer;
mod store;
mod token;

pub use self::{
    challenge::Challenge,
    config::{Credentials, OAuthConfig},
    effect::{Effect, Input},
    error::{OAuthError, OAuthErrorKind},
    flow::Flow,
    policy::Verdict,
    secret::Secret,
    sign_in::SignIn,
    signer::{PrivateKey, Signer},
    store::StoreKey,
    token::Token,
};
