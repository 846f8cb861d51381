//! The official TypeScript and Python clients against `fixture-server`, in both eras and on every
//! adapter. `tests/interop/README.md` says what these tests need.

mod client;
mod tools;
