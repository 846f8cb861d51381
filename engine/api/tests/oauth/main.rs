//! OAuth, against servers that are simulated in memory. Nothing here opens a socket.

mod client;
mod credentials;
mod discovery;
mod machine;
mod policy;
mod refresh;
mod registration;
mod scopes;
mod sign_in;
mod store;
mod world;
