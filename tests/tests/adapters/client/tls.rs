//! HTTPS: our own server behind a relay whose certificate is made for the test.

use mcp_engine::client::{ClientErrorKind, HttpTarget};

use super::{http::serve, *};
use crate::tls_relay::{self, Authority, authority};

/// Serves at `localhost`, with a certificate for `name`.
fn serve_tls(server: Server, authority: &Authority, name: &str) -> HttpTarget {
    let address = tls_relay::start(serve(server), authority, name);
    HttpTarget::new(format!("https://localhost:{}/mcp", address.port()))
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
