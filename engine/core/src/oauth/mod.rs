//! OAuth 2.1 for a client. Pure: no I/O, and time and entropy are arguments.

mod acquisition;
mod assertion;
mod challenge;
mod config;
mod credentials;
mod discovery;
mod document;
mod dpop;
mod effect;
mod errand;
mod error;
mod exchange;
mod flow;
mod form_post;
mod jwt;
mod metadata;
mod opt_ins;
mod policy;
mod refusal;
mod registration;
mod scopes;
mod secret;
mod sign_in;
mod sign_out;
mod signer;
mod store;
mod token;

pub use self::{
    assertion::{AssertionRequest, Audience, IdentityProvider},
    challenge::Challenge,
    config::OAuthConfig,
    credentials::{Credentials, SecretMethod},
    dpop::{DpopKey, DpopProof},
    effect::{Effect, Input},
    error::{OAuthError, OAuthErrorKind},
    flow::Flow,
    policy::Verdict,
    secret::Secret,
    sign_in::SignIn,
    sign_out::Revocation,
    signer::{PrivateKey, Signer},
    store::{StoreKey, VACANT_RECORD},
    token::Token,
};
