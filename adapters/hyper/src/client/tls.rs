//! TLS, with rustls.

use std::{
    io,
    pin::Pin,
    sync::{Arc, LazyLock, OnceLock},
    task::{Context, Poll},
};

use futures_rustls::{
    TlsConnector,
    client::TlsStream,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
    rustls::{
        ClientConfig, RootCertStore,
        crypto::{CryptoProvider, ring},
    },
};
use futures_util::{AsyncRead, AsyncWrite, FutureExt, TryFutureExt, future::Shared};
use mcp_engine::{
    runtime::{BoxFuture, Runtime},
    transport::{ByteSink, ByteSource},
};

use super::{Duplex, off_executor};

/// Reading them blocks. One that cannot be read is left out.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

type Connector = Shared<BoxFuture<'static, Result<TlsConnector, Arc<io::Error>>>>;

pub(super) struct Tls {
    extra_roots: RootCertStore,
    /// Made at first use, so that plain HTTP never reads the system's roots.
    connector: OnceLock<Connector>,
}

impl Default for Tls {
    fn default() -> Self {
        Self { extra_roots: RootCertStore::empty(), connector: OnceLock::new() }
    }
}

impl Tls {
    pub(super) fn new(pems: &[Vec<u8>]) -> io::Result<Self> {
        let mut extra_roots = RootCertStore::empty();
        for pem in pems {
            let known = extra_roots.len();
            for certificate in CertificateDer::pem_slice_iter(pem) {
                extra_roots.add(certificate.map_err(unusable)?).map_err(unusable)?;
            }
            if extra_roots.len() == known {
                return Err(unusable("it is not a certificate in PEM form"));
            }
        }
        Ok(Self { extra_roots, connector: OnceLock::new() })
    }

    pub(super) async fn secure(
        &self,
        runtime: &dyn Runtime,
        host: &str,
        stream: Box<dyn Duplex>,
    ) -> io::Result<Box<dyn Duplex>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = self.connector.get_or_init(|| {
            let roots = self.extra_roots.clone();
            off_executor(runtime, || connector(roots)).map_err(Arc::new).boxed().shared()
        });
        let connector = connector.clone().await.map_err(io::Error::other)?;
        Ok(Box::new(Secure(connector.connect(name, Plain(stream)).await?)))
    }
}

fn unusable(why: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("a root certificate is unusable: {why}"))
}

fn connector(mut roots: RootCertStore) -> io::Result<TlsConnector> {
    roots.add_parsable_certificates(SYSTEM_ROOTS.iter().cloned());
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

/// The one that the program has installed as rustls's default, or else ring.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| ring::default_provider().into())
}

struct Plain(Box<dyn Duplex>);

impl AsyncRead for Plain {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Plain {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

struct Secure(TlsStream<Plain>);

impl ByteSource for Secure {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl ByteSink for Secure {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }
}
