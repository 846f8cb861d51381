//! OAuth, against servers that are simulated in memory. Nothing here opens a socket.

mod assertions;
mod client;
mod credentials;
mod discovery;
mod documents;
mod dpop;
mod machine;
mod opt_ins;
mod policy;
mod refresh;
mod registration;
mod scopes;
mod sign_in;
mod sign_out;
mod store;
mod world;
