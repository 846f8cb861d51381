//! OAuth 2.1 for a client. Pure: no I/O, and time and entropy are arguments.
//!
//! Most programs describe themselves with an [`OAuthConfig`] and hand it to
//! [`client::OAuth`](crate::client::OAuth), which does the rest. To run the machine yourself:
//!
//! 1. When the MCP server answers 401 or 403, read its [`Challenge`] and make a [`Flow`].
//! 2. Call [`Flow::step`], carry out the [`Effect`], and pass what came of it to the next step.
//! 3. The last effect holds a [`Token`]. [Apply](Token::apply) it to every request, and
//!    [renew](Flow::renew) it when it is [due](Token::is_due). Run one flow at a time.
//!
//! ```
//! use mcp_engine::{Now, oauth::{Challenge, Effect, Flow, Input, OAuthConfig}};
//!
//! let config = OAuthConfig::authorization_code("My agent", "http://127.0.0.1:8123/callback");
//! let request = http::Request::post("https://mcp.example.com/mcp").body(())?.into_parts().0;
//! let response = http::Response::builder().status(401).body(())?.into_parts().0;
//! # let random_bytes = [0; 32];
//!
//! let challenge = Challenge::read(&request, &response).expect("a 401 asks for a token");
//! let mut flow = Flow::answer(&config, challenge, None, random_bytes);
//! let Effect::Fetch(first) = flow.step(Now::default(), Input::Start)? else { panic!() };
//! assert_eq!(first.uri(), "https://mcp.example.com/.well-known/oauth-protected-resource/mcp");
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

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
    store::{CredentialStore, MemoryCredentialStore, StoreKey},
    token::Token,
};
