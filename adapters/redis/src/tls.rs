//! `rediss://`, through rustls.

use mcp_engine::tasks::StoreError;
use redis::{Client, ConnectionInfo, TlsCertificates};
use rustls::{
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, pem::PemObject},
};

/// A client that trusts the certificates in `roots`, or else those of the system.
pub(crate) fn client(info: ConnectionInfo, roots: Option<&[u8]>) -> Result<Client, StoreError> {
    if roots.is_some_and(|pem| CertificateDer::pem_slice_iter(pem).next().is_none()) {
        return Err(StoreError::unavailable("`root_certificates` holds no certificate in PEM"));
    }
    let certificates = TlsCertificates { client_tls: None, root_cert: roots.map(Into::into) };
    Client::build_with_tls(info, certificates).map_err(StoreError::unavailable)
}

/// The `redis` crate takes the process's default provider, and panics if there is none while the
/// build has two to choose from. This waits for the first connection, so the program's choice wins.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
pub(crate) fn ensure_provider() {
    if CryptoProvider::get_default().is_none() {
        _ = ring::default_provider().install_default();
    }
}
