//! Serves the tracker in axum, to the holders of one issuer's tokens.

use std::{io, net::SocketAddr, time::Duration};

use axum::{Router, routing::get};
use mcp_engine::{
    BoxError,
    server::{HttpOptions, ServerBuilder},
};
use mcp_engine_jwt::JwtVerifier;
use tokio::net::TcpListener;

use crate::tools;

/// How long a stop may take. axum would wait for ever for a client that has sent half a request.
const LAST_CHANCE: Duration = Duration::from_secs(5);

pub struct Site {
    listen: SocketAddr,
    /// Where clients reach `/mcp`. Their tokens have it as their audience.
    url: String,
    issuer: String,
}

impl Site {
    pub fn read(flags: &mut pico_args::Arguments) -> Result<Self, pico_args::Error> {
        Ok(Self {
            listen: flags.value_from_str("--listen")?,
            url: flags.value_from_str("--url")?,
            issuer: flags.value_from_str("--issuer")?,
        })
    }
}

pub async fn serve(server: ServerBuilder, site: Site) -> Result<(), BoxError> {
    let verifier = JwtVerifier::new(&site.issuer, mcp_engine_tokio::fetcher())?;
    // A mistyped issuer shows now, and not at the first call.
    verifier.fetch_keys().await?;
    let server = server.auth(verifier.advertise_scopes([tools::READ])).build()?;
    let options = HttpOptions::new().url(site.url);
    let mcp = mcp_engine_tokio::http_service(&server, options, told_to_stop()?)?;
    let app = Router::new()
        .route("/health", get(async || "ok"))
        .nest_service("/mcp", mcp.clone())
        .nest_service("/.well-known/oauth-protected-resource", mcp.metadata());
    let listener = TcpListener::bind(site.listen).await?;
    tracing::info!("listening on {}", listener.local_addr()?);
    let served = async {
        axum::serve(listener, app).with_graceful_shutdown(mcp.stopping()).await?;
        mcp.drained().await;
        io::Result::Ok(())
    };
    let overdue = async {
        mcp.stopping().await;
        tokio::time::sleep(LAST_CHANCE).await;
    };
    tokio::select! {
        outcome = served => outcome?,
        () = overdue => tracing::warn!("some connections were cut"),
    }
    tracing::info!("stopped");
    Ok(())
}

#[cfg(unix)]
fn told_to_stop() -> io::Result<impl Future + Send> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}

#[cfg(not(unix))]
fn told_to_stop() -> io::Result<impl Future + Send> {
    Ok(tokio::signal::ctrl_c())
}
