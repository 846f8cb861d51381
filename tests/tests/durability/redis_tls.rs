//! `rediss://`, with an authority of the test's own.

use mcp_engine::tasks::{TaskStore, check_store};
use mcp_engine_redis::{RedisOptions, RedisStore};
use mcp_engine_tests::services::Redis;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::assert_fails;

/// A Redis with a certificate for `name`, its URL, and the options that trust its authority.
fn serve_tls(name: &str) -> (Redis, String, RedisOptions) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "An authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority);
    let mut redis = Redis::start();
    let url = redis.restart_with_tls(&certificate.unwrap().pem(), &key.serialize_pem());
    (redis, url, RedisOptions::new().root_certificates(authority.pem()))
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn it_keeps_the_contract_over_tls() {
    let (_redis, url, options) = serve_tls("127.0.0.1");
    assert_eq!(check_store(&RedisStore::open_with(&url, options).unwrap()), Ok(()));
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_certificate_of_an_unknown_authority_or_for_another_name_is_refused() {
    let (_redis, url, options) = serve_tls("redis.example");
    assert_fails(RedisStore::open(&url).unwrap().load("a"), "UnknownIssuer");
    assert_fails(RedisStore::open_with(&url, options).unwrap().load("a"), "not valid for name");
}

#[test]
fn settings_that_would_leave_a_connection_unguarded_are_refused() {
    let open = |url| RedisStore::open_with(url, RedisOptions::new().root_certificates("no PEM"));
    assert_fails(open("redis://127.0.0.1"), "needs a rediss:// URL");
    assert_fails(open("rediss://127.0.0.1"), "holds no certificate");
    assert_fails(RedisStore::open("rediss://127.0.0.1/#insecure"), "its URL must be");
}
