//! The official TypeScript and Python clients and the Inspector against `fixture-server`, and
//! `fixture-client` against the official servers.
//! `tests/interop/README.md` says what these tests need.

mod apps;
mod browser;
mod client;
mod inspector;
mod issuer;
mod jwt;
mod many_servers;
mod servers;
mod sign_in;
mod tools;
mod wasm;
