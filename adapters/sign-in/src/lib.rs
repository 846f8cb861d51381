//! Signs an `mcp-engine` client in through the user's browser, and keeps it signed in. It uses
//! threads and the standard library's files, so it works on every adapter.
//!
//! [`through_browser`] is the loopback redirect and the browser in one call, and [`Loopback`] has
//! its settings. [`FileCredentialStore`] keeps the tokens for later runs and other processes.
//!
//! ```
//! use mcp_engine::client::HttpTarget;
//! use mcp_engine_sign_in::FileCredentialStore;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("credentials.json");
//! let store = FileCredentialStore::open(path)?;
//! let oauth = mcp_engine_sign_in::through_browser("My agent")?.store(store);
//! let target = HttpTarget::new("https://mcp.example.com/mcp").authorizer(oauth);
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

mod file_store;
mod listener;
mod loopback;
mod private_file;

pub use self::{
    file_store::{FileCredentialStore, StoreError},
    loopback::{Loopback, LoopbackError, through_browser},
};
