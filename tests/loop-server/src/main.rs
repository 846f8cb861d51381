//! A server on `mcp-engine-core` alone: one thread, one poll loop and no futures.
//!
//! ```text
//! loop-server [--http ADDRESS]
//! ```

mod calls;
mod http;
mod offers;
#[cfg(unix)]
mod stdio;
mod system;

use mcp_engine_core::BoxError;

use crate::offers::Offers;

fn main() -> Result<(), BoxError> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match &arguments[..] {
        #[cfg(unix)]
        [] => stdio::serve(Offers::new()?),
        [flag, address] if flag == "--http" => http::serve(address.parse()?, Offers::new()?),
        _ => Err("usage: loop-server [--http ADDRESS]; stdio needs Unix".into()),
    }
}
