//! TLS in front of a plain server, with a certificate that is made for the test.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    thread,
};

use futures_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring},
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use smol::{future::race, io, net};

pub type Authority = CertifiedIssuer<'static, KeyPair>;

pub fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Authority::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// Listens on loopback with a certificate for `name`, and passes what it gets to `plain`.
pub fn start(plain: SocketAddr, authority: &Authority, name: &str) -> SocketAddr {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, authority);
    #[allow(deprecated, reason = "it is the client's provider too")]
    let config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.unwrap().into()], key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for near in listener.incoming().map(Result::unwrap) {
            let near = acceptor.accept(net::TcpStream::try_from(near).unwrap());
            thread::spawn(move || {
                smol::block_on(async {
                    let (reader, writer) = io::split(near.await?);
                    let far = net::TcpStream::connect(plain).await?;
                    race(relay(reader, far.clone()), relay(far, writer)).await
                })
            });
        }
    });
    address
}

/// `io::copy` flushes only at the end, and TLS may hold bytes back until then.
async fn relay(
    mut from: impl io::AsyncReadExt + Unpin,
    mut to: impl io::AsyncWriteExt + Unpin,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    while let length @ 1.. = from.read(&mut buffer).await? {
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
    }
    Ok(())
}
