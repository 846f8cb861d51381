//! An issue tracker for many tenants, to copy for a server in production.
//!
//! ```text
//! tracker --database FILE --listen ADDRESS --url URL --issuer URL
//! tracker --database FILE --stdio
//! ```

mod error;
mod store;
mod tenant;
mod tools;
mod web;

use std::{path::PathBuf, process::ExitCode};

use mcp_engine::{BoxError, Server, server::Identity};

use self::{store::Store, tenant::Tenancy};

#[tokio::main]
async fn main() -> ExitCode {
    // Standard output may be the protocol's.
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<(), BoxError> {
    let mut flags = pico_args::Arguments::from_env();
    let database: PathBuf = flags.value_from_str("--database")?;
    let site = if flags.contains("--stdio") { None } else { Some(web::Site::read(&mut flags)?) };
    if let Some(unknown) = flags.finish().first() {
        return Err(format!("unknown argument {unknown:?}").into());
    }

    let server = Server::builder("tracker", env!("CARGO_PKG_VERSION"))
        .state(Store::open(&database)?)
        .mount("issues", tools::issues());
    match site {
        Some(site) => web::serve(server.state(Tenancy::ByHeader), site).await,
        None => {
            // Whoever can start the process can also open its database.
            let owner = Identity::new("owner").with_scopes([tools::READ, tools::WRITE]);
            let server = server.state(Tenancy::Single).local_identity(owner).build()?;
            Ok(mcp_engine_tokio::serve_stdio(&server).await?)
        }
    }
}
