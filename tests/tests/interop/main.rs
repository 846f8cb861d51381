//! The official TypeScript and Python clients and the Inspector against `fixture-server`.
//! `tests/interop/README.md` says what these tests need.

mod client;
mod inspector;
mod tools;
