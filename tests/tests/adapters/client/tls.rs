//! HTTPS: our own server behind a relay whose certificate is made for the test.

use std::sync::Arc;

use futures_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring},
};
use mcp_engine::client::{ClientErrorKind, HttpTarget};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use smol::{future::race, io, net};

use super::{
    http::{listen, serve},
    *,
};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Authority::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// Serves at `localhost`, with a certificate for `name`.
fn serve_tls(server: Server, authority: &Authority, name: &str) -> HttpTarget {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, authority);
    #[allow(deprecated, reason = "it is the client's provider too")]
    let config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.unwrap().into()], key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let (plain, (listener, address)) = (serve(server), listen());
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
    HttpTarget::new(format!("https://localhost:{}/mcp", address.port()))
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

#[track_caller]
fn assert_refused(adapter: Adapter, target: HttpTarget, why: &str) {
    let error = connect(adapter, target).unwrap_err();
    assert_eq!(error.kind(), ClientErrorKind::Transport);
    assert!(error.to_string().contains(why), "{error}");
}

on_every_adapter! {
    fn calls_and_cancellations_cross_tls(adapter) {
        let ((server, event), authority) = (server(), authority());
        let target = serve_tls(server, &authority, "localhost").root_certificate(authority.pem());
        assert_dropping_a_call_cancels_it(&connect(adapter, target).unwrap(), event);
    }

    fn an_untrusted_certificate_is_refused(adapter) {
        let untrusted = || serve_tls(server().0, &authority(), "localhost");
        assert_refused(adapter, untrusted(), "invalid peer certificate");
        let trusting_another = untrusted().root_certificate(authority().pem());
        assert_refused(adapter, trusting_another, "invalid peer certificate");
    }

    fn a_certificate_for_another_name_is_refused(adapter) {
        let authority = authority();
        let target = serve_tls(server().0, &authority, "other.test");
        assert_refused(adapter, target.root_certificate(authority.pem()), "not valid for name");
    }

    fn a_root_that_is_no_certificate_is_reported(adapter) {
        let target = serve_tls(server().0, &authority(), "localhost").root_certificate("text");
        assert_refused(adapter, target, "a root certificate is unusable");
    }
}
