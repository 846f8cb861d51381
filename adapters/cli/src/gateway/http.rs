//! Where the gateway listens, and whom it lets in.

use std::net::SocketAddr;

use mcp_engine::{
    Server,
    runtime::Cancellation,
    server::{ApiKeys, HttpOptions, HttpService, Identity, ServeError, ServerBuilder},
};
use mcp_engine_jwt::JwtVerifier;
use mcp_engine_tokio::Tokio;
use tokio::net::{TcpListener, lookup_host};

use crate::{Failure, arguments::Http, output, target::secret};

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// There is none if the gateway is to serve standard input and output.
    pub async fn open(http: &Http) -> Result<Option<Self>, Failure> {
        let Some(given) = &http.address else { return Ok(None) };
        let address = match given.trim_start_matches(':').parse::<u16>() {
            Ok(port) if !given.starts_with("::") => format!("127.0.0.1:{port}"),
            _ => given.clone(),
        };
        let unusable = |cause| Failure::usage(format!("cannot listen on `{given}`: {cause}"));
        let addresses = Vec::from_iter(lookup_host(address).await.map_err(unusable)?);
        let is_private = addresses.iter().all(|it| it.ip().to_canonical().is_loopback());
        if !is_private && !has_authorization(http) && !http.allow_unauthenticated {
            return Err(Failure::usage(format!(
                "`{given}` is not loopback, so anyone who can connect could call every tool. \
                 Give --api-key-env or --jwt, or else --allow-unauthenticated"
            )));
        }
        if http.jwt.is_some() && http.public_url.is_none() && !is_private {
            return Err(Failure::usage(
                "--jwt needs --public-url here, since tokens are issued for that URL",
            ));
        }
        let socket = TcpListener::bind(&addresses[..]).await.map_err(unusable)?;
        Ok(Some(Self { address: socket.local_addr()?, socket }))
    }

    pub async fn serve(
        self,
        server: &Server,
        http: &Http,
        stop: Cancellation,
    ) -> Result<(), ServeError> {
        let own_url = format!("http://{}/mcp", self.address);
        let url = http.public_url.as_ref().unwrap_or(&own_url);
        let mut options = HttpOptions::new().url(url).path("/mcp").shutdown(stop);
        // The check of names guards against pages that borrow the user's place in the network, and those have no key.
        if has_authorization(http) {
            options = options.allow_host("*");
        }
        options = http.origins.iter().fold(options, HttpOptions::allow_origin);
        // Options that cannot work must fail before it says that it listens.
        HttpService::new(&server.with_runtime(Tokio::current()), options.clone())?;
        output::note(format_args!("listening on {own_url}"));
        mcp_engine_tokio::serve_http(server, self.socket, options).await
    }
}

fn has_authorization(http: &Http) -> bool {
    http.jwt.is_some() || !http.api_keys.is_empty()
}

pub fn authorize(server: ServerBuilder, http: &Http) -> Result<ServerBuilder, Failure> {
    if let Some(issuer) = &http.jwt {
        return Ok(server
            .auth(JwtVerifier::new(issuer, mcp_engine_tokio::fetcher()).map_err(Failure::usage)?));
    }
    let mut keys = ApiKeys::new();
    for variable in &http.api_keys {
        keys = keys.key(secret(variable)?, Identity::new(variable));
    }
    Ok(if http.api_keys.is_empty() { server } else { server.auth(keys) })
}
